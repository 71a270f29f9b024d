// A stick figure whose joints are dragged into the pose to search for.

import { go } from "./address.js";
import { arrowOf, clamp, html, pointIn, put, svg } from "./dom.js";

const SIZE = 400;
const MARGIN = 14;
const KEY_STEP = 10;
const LEAST_DRAG = 4; // In the screen's pixels. A hand shakes during a double click.

// Someone who faces us, so their left is at our right: the distance from the middle, and the height.
const STANDING = { nose: [0, 88], shoulder: [34, 128], elbow: [52, 182], wrist: [62, 230], hip: [22, 228], knee: [26, 298], ankle: [28, 366] };
const isTooFine = (name) => /^(left|right)_(eye|ear)$/.test(name);

export function bones(joints, links) {
  return links
    .filter((ends) => ends.every((name) => joints[name]?.every(Number.isFinite)))
    .map((ends) => svg("path", { class: `bone ${sideOf(...ends)}`, d: `M${ends.map((name) => joints[name]).join("L")}` }));
}

const sideOf = (...names) => ["left", "right"].find((side) => names.every((name) => name.startsWith(side))) ?? "";

export function figurePanel(skeleton) {
  const rest = restingPose(skeleton);
  const lines = svg("g");
  const handles = Object.keys(rest).map((name) => [name, handle(name)]);
  const drawing = svg(
    "svg",
    { class: "figure", viewBox: `0 0 ${SIZE} ${SIZE}`, role: "group", "aria-label": "Stick figure" },
    lines,
    handles.map(([, circle]) => circle),
  );
  let joints, leftOut, searched, timer;

  const used = () => Object.fromEntries(Object.entries(joints).filter(([name]) => !leftOut.has(name)));
  const search = () => go({ pose: (searched = JSON.stringify(used())), k: "" });

  function draw() {
    const ghost = svg("g", { class: "left-out" }, bones(joints, skeleton.links));
    put(lines, ghost, head(used()), bones(used(), skeleton.links));
    for (const [name, circle] of handles) {
      circle.setAttribute("transform", `translate(${joints[name]})`);
      circle.setAttribute("aria-label", `${name.replaceAll("_", " ")}${leftOut.has(name) ? ", left out" : ""}`);
      circle.classList.toggle("left-out", leftOut.has(name));
    }
  }

  function move(name, point) {
    joints[name] = point.map((value) => Math.round(clamp(value, MARGIN, SIZE - MARGIN)));
    leftOut.delete(name);
    draw();
  }

  function toggle(name) {
    if (!leftOut.delete(name) && !skeleton.anchors.includes(name)) leftOut.add(name);
    draw();
    search();
  }

  function handle(name) {
    let down, isDragged;
    const listeners = {
      onpointerdown(event) {
        [down, isDragged] = [event, false];
        event.target.setPointerCapture(event.pointerId);
      },
      onpointermove(event) {
        if (!event.target.hasPointerCapture(event.pointerId)) return;
        isDragged ||= Math.hypot(event.x - down.x, event.y - down.y) >= LEAST_DRAG;
        if (isDragged) move(name, pointIn(drawing, event));
      },
      onlostpointercapture: () => isDragged && search(),
      ondblclick: () => toggle(name),
      onkeydown(event) {
        if (event.key === "Enter") toggle(name);
        if (!arrowOf(event)) return;
        event.preventDefault();
        move(name, joints[name].map((value, axis) => value + KEY_STEP * arrowOf(event)[axis]));
        clearTimeout(timer);
        timer = setTimeout(() => drawing.checkVisibility() && search(), 300);
      },
    };
    const attributes = { class: `joint ${sideOf(name)}`, r: 8, tabindex: 0, role: "application", "aria-describedby": "figure-help" };
    return svg("circle", { ...attributes, ...listeners }, svg("title", {}, name.replaceAll("_", " ")));
  }

  function update(address) {
    if (address.get("pose") !== searched) {
      searched = address.get("pose");
      const given = Object.entries(JSON.parse(searched) ?? rest).filter(([name]) => name in rest);
      joints = { ...rest, ...fitted(given, rest) };
      leftOut = new Set(Object.keys(rest).filter((name) => !given.some(([other]) => other === name)));
      draw();
    }
    return { pose: searched ?? JSON.stringify(rest) };
  }

  const element = html(
    "div",
    {},
    drawing,
    html("p", { id: "figure-help", class: "state" }, "Drag a joint, or move it with the arrow keys. A double click or Enter leaves it out."),
    html("button", { onclick: () => go({ pose: "" }) }, "Reset the figure"),
  );
  return { element, update };
}

function head({ nose, left_shoulder: left, right_shoulder: right }) {
  if (!(nose && left && right)) return null;
  const neck = svg("path", { class: "bone", d: `M${nose}L${(left[0] + right[0]) / 2} ${(left[1] + right[1]) / 2}` });
  return svg("g", {}, neck, svg("circle", { class: "bone", cx: nose[0], cy: nose[1], r: 21 }));
}

/** A pose from a picture is in that picture's pixels. It gets the figure's size and place; one's own stays. */
function fitted(given, rest) {
  const isOwn = (value) => Number.isInteger(value) && value >= MARGIN && value <= SIZE - MARGIN;
  if (given.every(([, point]) => point.every(isOwn))) return Object.fromEntries(given);
  const [from, to] = [bounds(given.map(([, point]) => point)), bounds(given.map(([name]) => rest[name]))];
  const scale = Math.max(...to.size) / Math.max(...from.size, 1);
  const place = (value, axis) => Math.round(clamp(to.middle[axis] + scale * (value - from.middle[axis]), MARGIN, SIZE - MARGIN));
  return Object.fromEntries(given.map(([name, point]) => [name, point.map(place)]));
}

function bounds(points) {
  const ranges = [0, 1].map((axis) => [Math.min, Math.max].map((end) => end(...points.map((point) => point[axis]))));
  return { middle: ranges.map(([low, high]) => (low + high) / 2), size: ranges.map(([low, high]) => high - low) };
}

/** A person stands upright. Any other skeleton is drawn as its tree, the root at the top. */
function restingPose({ names, parents }) {
  const coarse = names.filter((name) => !isTooFine(name));
  const standing = (name) => STANDING[name.replace(/^(left|right)_/, "")];
  if (coarse.every(standing)) {
    const place = (name, [out, y]) => [SIZE / 2 + (sideOf(name) === "left" ? out : -out), y];
    return Object.fromEntries(coarse.map((name) => [name, place(name, standing(name))]));
  }
  const depthOf = (joint) => (parents[joint] < 0 ? 0 : 1 + depthOf(parents[joint]));
  const rows = [];
  names.forEach((name, joint) => (rows[depthOf(joint)] ??= []).push(name));
  const spread = (at, all) => Math.round(MARGIN + ((SIZE - 2 * MARGIN) * (at + 1)) / (all.length + 1));
  return Object.fromEntries(rows.flatMap((row, depth) => row.map((name, at) => [name, [spread(at, row), spread(depth, rows)]])));
}
