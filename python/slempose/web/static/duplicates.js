// Groups of copies side by side, and moving the redundant ones aside.

import { ask, latestOnly, post } from "./api.js";
import * as browse from "./browse.js";
import { html, partsOf, put, say } from "./dom.js";
import { tile } from "./tiles.js";
import { bytes, counted, details, sentence } from "./words.js";

const GROUPS_PER_PAGE = 40;
const KINDS = { bytes: "Identical files", picture: "The same picture", similar: "Similar" };
const OUTDATED = " The index has changed since they were looked for.";
const part = partsOf("duplicates");
const [state, list, more, again, undo, moveAll] = [".state", ".groups", ".more", ".again", ".undo", ".move-all"].map(part);
const nextSignal = latestOnly();
let groupsShown = GROUPS_PER_PAGE;
let asideInGroups = 0;

again.onclick = () => refresh({ anew: true });
undo.onclick = () => change("undo", [], (count) => `Put back ${counted(count, "file")}.`);

export function show(_address, status) {
  if (status.entries) return refresh();
  say(state, "There are no pictures to compare yet.", "empty");
}

/** Groups that are on show stay as they are. */
export function statusChanged(status) {
  if (!list.children.length) show(null, status);
  else if (!state.dataset.kind && !state.textContent.endsWith(OUTDATED)) state.append(OUTDATED);
}

async function refresh({ anew = false, outcome = null } = {}) {
  const signal = nextSignal();
  try {
    let found = await ask("duplicates", "", { signal });
    if (anew || !found.started) found = await post("duplicates/find");
    if (found.running) {
      put(list);
      for (const button of [more, again, undo, moveAll]) button.hidden = true;
      say(state, "Comparing the pictures. In a large collection this takes minutes; you can look around meanwhile.", "working");
    }
    while (found.running) {
      await new Promise((resume) => setTimeout(resume, 400));
      found = await ask("duplicates", "", { signal });
    }
    draw(found);
    say(state, ...(outcome ?? summary(found)));
  } catch (error) {
    if (!signal.aborted) say(state, sentence(error.message), "failed");
  }
}

const movable = ({ members }) => (members[0].stale ? [] : members.filter((each) => each.redundant && !each.stale));

function summary({ failure, groups, outdated }) {
  const caveat = outdated ? OUTDATED : "";
  if (failure) return [sentence(failure), "failed"];
  if (!groups.length) return [`No duplicates were found.${caveat}`, "empty"];
  const copies = groups.flatMap(movable);
  const space = bytes(copies.reduce((sum, each) => sum + each.bytes, 0));
  return [`${counted(groups.length, "group")}, with ${counted(copies.length, "redundant copy", "redundant copies")} (${space}).${caveat}`];
}

function draw(found) {
  const copies = found.groups.flatMap(movable);
  asideInGroups = found.groups.flatMap(({ members }) => members).filter(({ stale }) => stale === "aside").length;
  put(list, found.groups.slice(0, groupsShown).map((group) => groupCard(group, found.folder)));
  more.hidden = found.groups.length <= groupsShown;
  more.onclick = () => {
    groupsShown += GROUPS_PER_PAGE;
    draw(found);
  };
  again.hidden = false;
  undo.hidden = !found.can_undo;
  undo.title = `From ${found.folder}`;
  moveAll.hidden = !copies.length;
  moveAll.onclick = () => confirmMove(copies, found.folder);
}

function groupCard(group, folder) {
  const copies = movable(group);
  const role = (member, at) => {
    if (group.kind === "similar" || member.stale) return null;
    return html("span", { class: at ? "badge" : "badge good" }, !at ? "Best copy" : member.redundant ? "Redundant" : "Differs: keep");
  };
  const member = (each, at) => tile(each, html("small", { class: "path" }, html("bdi", {}, each.id)), html("small", {}, details(each)), role(each, at));
  const move = html("button", { onclick: () => confirmMove(copies, folder) }, `Move ${counted(copies.length, "copy", "copies")} aside`);
  return html(
    "div",
    { class: "group", role: "group", "aria-label": `${KINDS[group.kind]}: ${group.members[0].id}` },
    html("div", { class: "bar" }, html("h2", {}, KINDS[group.kind]), copies.length > 0 && move),
    html("div", { class: "members" }, group.members.map(member)),
  );
}

function confirmMove(copies, folder) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("h2").textContent = `Move ${counted(copies.length, "copy", "copies")} aside?`;
  dialog.querySelector("code").textContent = folder;
  dialog.returnValue = "";
  dialog.onclose = () => {
    if (dialog.returnValue !== "move") return;
    change("move", copies.map(({ key }) => key), (count) => `Moved ${counted(count, "file")} to ${folder}.`);
  };
  dialog.showModal();
}

async function change(action, keys, inWords) {
  say(state, "Moving files…", "working");
  try {
    const { count, problems } = await post(`duplicates/${action}`, keys);
    browse.forget();
    // Files that were away when the groups were looked for are in none of them.
    const anew = action === "undo" && count > asideInGroups;
    await refresh({ anew, outcome: [[inWords(count), ...problems].join("\n"), problems.length ? "failed" : ""] });
    (undo.hidden ? part("h1") : undo).focus({ preventScroll: !problems.length });
  } catch (error) {
    say(state, sentence(error.message), "failed");
  }
}
