// The collection as a grid, by folder and date.

import { bindFilters, changed, current, folderName, go, linkTo } from "./address.js";
import { ask, latestOnly } from "./api.js";
import { html, partsOf, put, say } from "./dom.js";
import { tile } from "./tiles.js";
import { counted, lastPart, month, place, sentence } from "./words.js";

const part = partsOf("browse");
const [grid, more, state] = [".grid", ".more", ".state"].map(part);
const nextSignal = latestOnly();
const nearTheEnd = new IntersectionObserver(([seen]) => seen.isIntersecting && more.click(), { rootMargin: "600px" });

// What the grid holds, so that Back returns to the same place in it.
let shown = null;

part("select").onchange = (event) => go({ order: event.target.value });
more.onclick = () => loadPage(shown);
addEventListener("scroll", () => shown && grid.offsetParent && (shown.scroll = scrollY));

export function show(address, status) {
  if (shown?.address.toString() !== address.toString()) return reload(address, status);
  scrollTo(0, shown.scroll);
  if (shown.status.revision !== status.revision) statusChanged(status);
}

/** Pictures must not move away under someone who is looking at them. */
export function statusChanged(status) {
  const busy = scrollY > 100 || document.activeElement.closest("#browse :is(.grid, aside), dialog");
  if (!busy || !shown?.keys.size) return reload(current(), status);
  part(".refresh").hidden = shown.status.revision === status.revision;
  part(".refresh").onclick = () => reload(current(), status);
}

export function forget() {
  shown = null;
}

function reload(address, status) {
  shown = { address, status, keys: new Set(), start: 0, scroll: 0, signal: nextSignal() };
  scrollTo(0, 0);
  bindFilters(part("form"), address);
  part("select").value = address.get("order") ?? "newest";
  part("h1").textContent = folderName(address.get("within") ?? "All pictures");
  part(".refresh").hidden = more.hidden = true;
  if (status.entries) return loadPage(shown);
  put(grid);
  if (status.building) say(state, "Pictures appear here as they are indexed.", "working");
  else say(state, status.failure ? "There is nothing to show." : "The index is empty. Add pictures with slempose index.", "empty");
}

async function loadPage(list) {
  if (list.loading) return;
  list.loading = true;
  nearTheEnd.unobserve(more);
  if (!list.start) say(state, "Loading…", "working");
  try {
    const page = await ask("entries", changed(list.address, { start: list.start }), { signal: list.signal });
    if (!list.start) showOverview(page, list);
    addTiles(page.entries, list);
    list.start += page.entries.length;
    more.hidden = list.start >= page.total || !page.entries.length;
    nearTheEnd.observe(more);
  } catch (error) {
    if (list.signal.aborted) return;
    if (!list.start) put(grid);
    say(state, sentence(error.message), "failed");
  } finally {
    list.loading = false;
  }
}

function addTiles(entries, list) {
  // A page may overlap the one before, if the index has grown meanwhile.
  for (const entry of entries.filter(({ key }) => !list.keys.has(key))) {
    const heading = list.address.get("order") !== "name" && entry.date && month(entry.date);
    if (heading && heading !== list.heading) grid.append(html("h2", {}, (list.heading = heading)));
    grid.append(tile(entry, place(entry) && html("small", {}, place(entry))));
    list.keys.add(entry.key);
  }
}

function showOverview(page, { address, status }) {
  const link = (changes, text, count) =>
    html("a", { href: linkTo(changes, address) }, html("bdi", {}, text), count && html("small", {}, count.toLocaleString("en")));
  const within = address.get("within");
  const parent = within?.split("/").slice(0, -1).join("/");
  const folders = [
    within && link({ within: parent }, `← ${lastPart(folderName(parent)) || "All folders"}`),
    ...page.folders.map(({ key, name, count }) => link({ within: key }, lastPart(name), count)),
  ];
  const dates = [
    (address.has("since") || address.has("until")) && link({ since: "", until: "" }, "← All dates"),
    ...periods(page.months).map(([date, count]) => link({ since: date, until: date }, date.length > 4 ? month(date) : date, count)),
  ];
  put(part(".folders"), folders.some(Boolean) && html("h2", {}, "Folders"), folders);
  put(part(".dates"), dates.some(Boolean) && html("h2", {}, "Dates"), dates);
  put(grid);
  if (!page.total) say(state, "No picture is in this folder with these dates.", "empty");
  else if (status.skeleton) say(state, `${counted(page.total, "pose")}. Click one to find others like it.`);
  else say(state, `${counted(page.total, "picture")}. Click one to search with it, or drop or paste a file.`);
}

/** Years with their counts, or the months of a single year; the latest first. */
function periods(months) {
  const years = new Map();
  for (const [date, count] of Object.entries(months)) years.set(date.slice(0, 4), count + (years.get(date.slice(0, 4)) ?? 0));
  return (years.size > 1 ? [...years] : Object.entries(months)).reverse();
}
