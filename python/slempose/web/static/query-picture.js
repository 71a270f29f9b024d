// The picture that is searched for. A box on it chooses a detail, and a skeleton a person.

import { go, linkTo } from "./address.js";
import { ask, pictureAddress } from "./api.js";
import { arrowOf, clamp, html, pointIn, put, rectangle, say, svg } from "./dom.js";
import { bones } from "./figure.js";
import { picture } from "./tiles.js";
import { counted, details, fileName, sentence } from "./words.js";

const LEAST_DRAG = 8; // In the screen's pixels. Anything shorter is a click.
const KEY_STEP = 0.02; // Of the picture's longer side.

const searchIn = (box) => go({ box: box && box.map(Math.round).join(), k: "" });

/** Of the entry `key`, or else of `file`. */
export function picturePanel(key, file, status) {
  const element = html("div");
  const note = html("p", { class: "state", role: "status" });
  const whole = html("button", { onclick: () => searchIn(null) }, "Clear the box");
  const people = svg("g");
  let box = null;
  let redraw = () => {};

  async function load() {
    const entry = await (file ? ask("preview", "", { body: file }) : ask("entry", { id: key }));
    const title = [html("h2", { class: "name" }, file?.name ?? fileName(entry)), html("small", {}, details(entry))];
    if (entry.stale || !entry.width) return put(element, picture(entry), title);
    const selector = boxSelector(entry, people);
    const skeletons = html("button", { onclick: () => showPeople(entry, selector) }, "Show skeletons");
    const buttons = [html("button", { onclick: selector.start }, "Select a box"), whole, !status.skeleton && skeletons];
    put(element, selector.drawing, title, html("div", { class: "buttons" }, buttons), note);
    redraw = () => selector.show(box);
    redraw();
    if (status.skeleton) await showPeople(entry, selector);
    else say(note, "Drag a box on the picture to search for a detail.");
  }

  async function showPeople(entry, selector) {
    say(note, "Looking for poses…", "working");
    try {
      const { subjects, links } = await ask("poses", file ? "" : { id: key }, { body: file });
      const drawn = subjects.map((subject, number) => person(subject, number, links, Boolean(status.skeleton)));
      put(people, drawn);
      if (!subjects.length) return say(note, `Nobody was found.${status.skeleton ? " Drag a box around a torso." : ""}`);
      const found = `${counted(subjects.length, "pose")} found.`;
      if (!status.skeleton) return say(note, found);
      redraw = () => {
        const chosen = subjects.findIndex((subject) => sameBox(subject.box, box ?? entry.box ?? subjects[0].box));
        selector.show(chosen < 0 ? box : null);
        drawn.forEach((each, number) => each.setAttribute("aria-pressed", number === chosen));
        say(note, `${found}${subjects.length > 1 ? " Click one to search for it." : ""} `);
        if (chosen >= 0) note.append(html("a", { href: figureLink(subjects[chosen], status.skeleton) }, "Change this pose"));
      };
      redraw();
    } catch (error) {
      say(note, sentence(error.message), "failed");
    }
  }

  if (key !== null || file) load().catch(() => (element.dataset.failed = true)); // The search fails too, and says why.
  const update = (address) => {
    box = address.get("box")?.split(",").map(Number);
    whole.hidden = !box;
    redraw();
    return {};
  };
  return { element, update };
}

const sameBox = (first, second) => first.every((value, at) => Math.abs(value - second[at]) <= 1);

const jointsOf = (subject, names) => Object.fromEntries(names.map((name) => [name, subject.keypoints[name]]));

/** A search measures from the anchors, so it needs them even where they are hidden. */
const figureLink = (subject, { anchors }) =>
  linkTo({ view: "pose", pose: JSON.stringify(jointsOf(subject, [...anchors, ...subject.seen])) });

function person(subject, number, links, canChoose) {
  const joints = jointsOf(subject, subject.seen);
  const dots = Object.values(joints).map(([x, y]) => svg("path", { class: "dot", d: `M${x} ${y}h0` }));
  const choose = () => searchIn(subject.box);
  const control = { role: "button", tabindex: 0, onclick: choose, onkeydown: (event) => ["Enter", " "].includes(event.key) && choose() };
  return svg(
    "g",
    { class: "person", "aria-label": `Pose ${number + 1}`, ...(canChoose ? control : { role: "img" }) },
    svg("rect", rectangle(subject.extent)),
    svg("g", { class: "left-out" }, bones(subject.keypoints, links)),
    bones(joints, links),
    dots,
  );
}

/** The picture, on which a box is dragged or moved with the keyboard. */
function boxSelector(entry, overlay) {
  const { width, height } = entry;
  const label = "The box. Arrows move it, Shift and arrows resize it, and Enter searches.";
  const outline = svg("rect", { class: "region", tabindex: 0, role: "application", "aria-label": label, onkeydown }, svg("title", {}, label));
  const drawing = svg(
    "svg",
    { class: "selector", viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "The picture searched for", onpointerdown },
    svg("image", { href: entry.source ?? pictureAddress(entry, true), width, height, preserveAspectRatio: "none" }),
    overlay,
    outline,
  );
  const inside = ([x, y]) => [clamp(x, 0, width), clamp(y, 0, height)];
  let box = null;

  function show(corners) {
    box = corners;
    outline.style.display = box ? "" : "none";
    for (const [name, value] of Object.entries(box ? rectangle(box) : {})) outline.setAttribute(name, value);
  }

  function onpointerdown(down) {
    if (down.button) return;
    const [before, [x1, y1]] = [box, inside(pointIn(drawing, down))];
    const isBox = (event) => Math.min(Math.abs(event.x - down.x), Math.abs(event.y - down.y)) >= LEAST_DRAG;
    const dragging = new AbortController();
    const during = (type, listener) => addEventListener(type, listener, { signal: dragging.signal });
    during("pointermove", (event) => {
      if (!isBox(event)) return;
      drawing.setPointerCapture(event.pointerId); // So that it is no click on a person.
      const [x2, y2] = inside(pointIn(drawing, event));
      show([Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)]);
    });
    during("pointerup", (event) => {
      dragging.abort();
      if (isBox(event)) searchIn(box);
      else show(before);
    });
    during("pointercancel", () => dragging.abort());
  }

  function onkeydown(event) {
    if (event.key === "Enter") searchIn(box);
    if (!arrowOf(event)) return;
    event.preventDefault();
    const step = KEY_STEP * Math.max(width, height);
    const [[dx, dy], [x1, y1, x2, y2]] = [arrowOf(event).map((way) => way * step), box];
    const [across, down] = [clamp(dx, -x1, width - x2), clamp(dy, -y1, height - y2)];
    if (event.shiftKey) show([x1, y1, ...inside([Math.max(x2 + dx, x1 + step), Math.max(y2 + dy, y1 + step)])]);
    else show([x1 + across, y1 + down, x2 + across, y2 + down]);
  }

  function start() {
    show(box ?? [width / 4, height / 4, (width * 3) / 4, (height * 3) / 4]);
    outline.focus();
  }

  return { drawing, show, start };
}
