// Entries as pictures in a grid, and one of them enlarged.

import { linkTo } from "./address.js";
import { pictureAddress } from "./api.js";
import { arrowOf, html, partsOf, put, rectangle, svg } from "./dom.js";
import { details, fileName } from "./words.js";

const STALE = { missing: "File has gone", changed: "File has changed", aside: "Moved aside" };
const ICONS = {
  right: "M5 12.5l4.5 4.5L19 7.5",
  wrong: "M6 6l12 12M18 6L6 18",
  enlarge: "M14 5h5v5M19 5l-6 6M10 19H5v-5M5 19l6-6",
};

const entryOfTile = new WeakMap();
const blank = (why) => html("span", { class: "blank" }, why);

/** With the matched region, if there is one. */
export function picture(entry, large = false) {
  if (entry.stale || entry.path === null) return html("span", { class: "picture" }, blank(STALE[entry.stale] ?? "No picture"));
  const onerror = () => put(frame, blank("Cannot be shown"));
  const frame = html(
    "span",
    { class: "picture" },
    html("img", { loading: "lazy", src: pictureAddress(entry, large), alt: large ? entry.id : "", draggable: "false", onerror }),
    entry.match_box && entry.width &&
      svg(
        "svg",
        { viewBox: `0 0 ${entry.width} ${entry.height}`, role: "img", "aria-label": "The matched region" },
        svg("rect", { class: "region", ...rectangle(entry.match_box) }),
      ),
  );
  return frame;
}

export function iconButton(icon, label, onclick) {
  const drawing = svg("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[icon] }));
  return html("button", { class: `icon ${icon}`, "aria-label": label, title: label, onclick }, drawing);
}

/** A click on it searches with the entry. `below` goes under the name. */
export function tile(entry, ...below) {
  const element = html(
    "article",
    { class: "tile", "aria-label": entry.id },
    html(
      "a",
      { href: linkTo({ view: "search", id: entry.key }), "aria-label": `Search with ${entry.id}`, title: entry.id, draggable: "false" },
      picture(entry),
    ),
    iconButton("enlarge", `Enlarge ${entry.id}`, () => enlarge(element)),
    html("div", { class: "caption" }, html("bdi", { class: "name" }, fileName(entry)), ...below),
  );
  entryOfTile.set(element, entry);
  return element;
}

function enlarge(element) {
  const part = partsOf("viewer");
  const viewer = document.getElementById("viewer");
  const tiles = [...element.closest("section").querySelectorAll(".tile")];
  const entry = entryOfTile.get(element);
  const step = (by) => enlarge(tiles[tiles.indexOf(element) + by] ?? element);
  put(part(".shown"), picture(entry, true));
  put(part("p"), html("bdi", {}, entry.path ?? entry.id), html("small", {}, details(entry)));
  part(".previous").onclick = () => step(-1);
  part(".next").onclick = () => step(1);
  viewer.onkeydown = (event) => arrowOf(event) && step(arrowOf(event)[0]);
  viewer.onclose = () => element.querySelector("a").focus();
  if (!viewer.open) viewer.showModal();
}

/** Arrow keys go from a tile to its neighbours. */
export function moveWithArrows(event) {
  const [from, arrow] = [event.target.closest?.(".tile"), arrowOf(event)];
  if (!from || !arrow) return;
  event.preventDefault();
  const tiles = [...from.closest("section").querySelectorAll(".tile")];
  const [at, [across, down]] = [tiles.indexOf(from), arrow];
  const ahead = across + down > 0 ? tiles.slice(at + 1) : tiles.slice(0, at).reverse();
  const rowTop = ahead.find((each) => each.offsetTop !== from.offsetTop)?.offsetTop;
  const offset = (each) => Math.abs(each.offsetLeft - from.offsetLeft);
  const [next] = across ? ahead : ahead.filter((each) => each.offsetTop === rowTop).sort((a, b) => offset(a) - offset(b));
  next?.querySelector("a").focus();
}
