// Shows the view that the address names, and keeps an eye on the index.

import { current } from "./address.js";
import { ask } from "./api.js";
import * as browse from "./browse.js";
import { html, partsOf, put } from "./dom.js";
import { acceptFiles } from "./dropped.js";
import * as duplicates from "./duplicates.js";
import * as search from "./search.js";
import { moveWithArrows } from "./tiles.js";
import { counted, sentence } from "./words.js";

// The stick figure, "pose", is a search too.
const VIEWS = { browse, search, duplicates };
const notice = partsOf("notices");
const heading = () => document.querySelector("main > section:not([hidden]) h1");
let status = null;
let view = null;

function showView() {
  if (!status) return;
  const address = current();
  const asked = address.get("view") ?? "browse";
  const name = asked === "pose" ? "search" : Object.hasOwn(VIEWS, asked) ? asked : "browse";
  const isFirst = view === null;
  view = VIEWS[name];
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== name;
  for (const link of document.querySelectorAll("[data-view]")) link.ariaCurrent = link.dataset.view === asked ? "page" : null;
  document.title = `${document.getElementById(name).ariaLabel} · ${status.name} · slempose`;
  view.show(address, status);
  const focused = document.activeElement;
  if (!isFirst && (focused === document.body || !focused.checkVisibility())) heading().focus({ preventScroll: true });
}

function showStatus({ name, skeleton, building, progress, failure, skipped, reasons = [] }) {
  document.getElementById("name").textContent = name;
  document.querySelector("[data-view=pose]").hidden = !skeleton;
  showProblem(failure ? `Indexing failed: ${failure}` : "");
  notice("#building").hidden = !building;
  const [done, total] = progress ?? [];
  notice("#building-text").textContent = total ? `Indexing: ${done.toLocaleString("en")} of ${counted(total, "file")}` : "Looking for pictures…";
  if (total) notice("progress").value = done / total;
  notice("#skipped").hidden = !skipped;
  notice("summary").textContent = `${counted(skipped ?? 0, "file")} could not be read`;
  put(notice("ul"), reasons.map((reason) => html("li", {}, reason)));
}

function showProblem(text) {
  if (notice("#problem").textContent !== text) notice("#problem").textContent = text; // Or it is read out again.
}

async function watch() {
  try {
    const before = status;
    showStatus((status = await ask("status")));
    if (!before) showView();
    else if (before.revision !== status.revision || before.building !== status.building) view.statusChanged?.(status);
  } catch (error) {
    showProblem(sentence(error.message));
  }
  setTimeout(watch, status?.building ? 500 : 2000);
}

history.scrollRestoration = "manual";
addEventListener("hashchange", showView);
addEventListener("keydown", moveWithArrows);
document.getElementById("skip").onclick = () => heading().focus();
acceptFiles();
watch();
