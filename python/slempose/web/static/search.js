// A search: the query at the side, and its hits.

import { bindFilters, changed, current, folderName, go } from "./address.js";
import { ask, latestOnly, request } from "./api.js";
import { html, partsOf, put, say } from "./dom.js";
import { droppedFile } from "./dropped.js";
import { figurePanel } from "./figure.js";
import { picturePanel } from "./query-picture.js";
import { iconButton, picture, tile } from "./tiles.js";
import { counted, place, sentence } from "./words.js";

const HITS_PER_PAGE = 30;
const part = partsOf("search");
const [grid, more, state, download, refresh] = [".grid", ".more", ".state", ".download", ".refresh"].map(part);
const nextSignal = latestOnly();

// The query's panel stays while only its box, pose or marks change, so that it keeps the focus.
let panel = null;
let newerStatus = null;

export function show(address, status) {
  bindFilters(part("form"), address);
  part(".options").open = ["within", "since", "until", "mirror"].some((name) => address.has(name));
  search(address, status);
}

/** Hits that are on show stay as they are. A search that had none may have come too early. */
export function statusChanged(status) {
  newerStatus = status;
  if (grid.ariaBusy === "true") return;
  refresh.onclick = () => search(current(), status);
  if (grid.children.length) refresh.hidden = false;
  else if (grid.checkVisibility()) refresh.onclick();
}

async function search(address, status) {
  const signal = nextSignal();
  newerStatus = null;
  showMarks(address);
  download.disabled = refresh.hidden = true;
  grid.ariaBusy = "true";
  say(state, "Searching…", "working");
  try {
    const body = fileOf(address, status);
    const asked = changed(address, showQuery(address, status, body));
    const { hits } = await ask("search", asked, { body, signal });
    showHits(hits, address, status);
    download.disabled = !hits.length;
    download.onclick = () => saveCsv(asked, body);
  } catch (error) {
    if (signal.aborted) return;
    put(grid);
    more.hidden = true;
    say(state, sentence(error.message), "failed");
  }
  grid.ariaBusy = "false";
  if (newerStatus) statusChanged(newerStatus);
}

function refuse(why) {
  panel = null;
  put(part(".query"));
  throw new Error(why);
}

function fileOf(address, { limits }) {
  if (!address.has("dropped")) return undefined;
  const file = droppedFile(address.get("dropped"));
  if (file?.size && file.size <= limits.bytes) return file;
  if (!file) refuse("this search was for a dropped file, and those are not kept. Drop it again.");
  refuse(file.size ? `the file is larger than the limit of ${limits.bytes / 1e6} MB` : "the file is empty");
}

/** Returns what the panel adds to the search. */
function showQuery(address, status, file) {
  const isFigure = address.get("view") === "pose";
  if (isFigure && !status.skeleton) refuse("this is not an index of poses");
  const identity = JSON.stringify([isFigure, address.get("id"), address.get("dropped"), status.skeleton]);
  if (panel?.identity !== identity || panel.element.dataset.failed) {
    panel = { identity, ...(isFigure ? figurePanel(status.skeleton) : picturePanel(address.get("id"), file, status)) };
    put(part(".query"), panel.element);
    put(grid);
    more.hidden = true;
    scrollTo(0, 0);
  }
  return panel.update(address);
}

function showHits(hits, address, status) {
  const k = Number(address.get("k") ?? HITS_PER_PAGE);
  const verifies = status.verifies && (address.has("id") || address.has("dropped"));
  // The keyboard stays at its place in the grid, where the next hit now is.
  const focused = document.activeElement;
  const rank = focused === more ? grid.children.length : [...grid.children].indexOf(focused.closest(".tile"));
  put(grid, hits.map((hit) => hitTile(hit, verifies)));
  const control = focused.matches(".right") ? ".right" : focused.matches(".wrong") ? ".wrong" : "a";
  grid.children[Math.min(rank, hits.length - 1)]?.querySelector(control).focus({ preventScroll: true });
  more.hidden = hits.length < k || k >= status.limits.hits;
  more.onclick = () => go({ k: Math.min(2 * k, status.limits.hits) });

  const verified = hits.filter((hit) => hit.verified).length;
  const summary = counted(hits.length, "hit");
  if (!hits.length) say(state, "Nothing was found.", "empty");
  else if (!verifies) say(state, `${summary}, the most alike first.`);
  else if (verified) say(state, `${summary}. ${verified} verified: the same details were found there, in the marked region.`);
  else say(state, `${summary}. None is verified: these only look alike.`);
}

function hitTile(hit, verifies) {
  const mark = (name) => () => go({ [name]: [...new Set([...current().getAll(name), hit.key])] });
  const verdict = hit.verified ? html("span", { class: "badge good" }, "Verified") : verifies && html("small", {}, "Lookalike");
  return tile(
    hit,
    place(hit) && html("small", {}, place(hit)),
    html(
      "div",
      { class: "verdict" },
      verdict,
      html("small", { class: "score", title: "Score" }, hit.score.toFixed(2)),
      iconButton("right", `Mark ${hit.id} as right`, mark("like")),
      iconButton("wrong", `Mark ${hit.id} as wrong`, mark("unlike")),
    ),
  );
}

function showMarks(address) {
  const lists = Object.entries({ like: "Marked right", unlike: "Marked wrong" }).filter(([name]) => address.has(name));
  const marked = (name, key) => {
    const label = `Unmark ${folderName(key)}`;
    const onclick = () => go({ [name]: address.getAll(name).filter((each) => each !== key) });
    return html("button", { class: name, "aria-label": label, title: label, onclick }, picture({ key }));
  };
  put(part(".marks"), lists.flatMap(([name, title]) => [html("h2", {}, title), ...address.getAll(name).map((key) => marked(name, key))]));
}

async function saveCsv(asked, body) {
  try {
    const href = URL.createObjectURL(await (await request("search.csv", asked, { body })).blob());
    html("a", { href, download: "hits.csv" }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    say(state, sentence(error.message), "failed");
  }
}
