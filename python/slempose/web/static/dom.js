// Making elements. Strings become text nodes, so no file's name can become markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const put = (element, ...children) => element.replaceChildren(...children.flat().filter(Boolean));

/** A function that finds elements inside the one with this id. */
export const partsOf = (id) => (selector) => document.getElementById(id).querySelector(selector);

/** `kind` is "working", "empty", "failed" or nothing. */
export function say(element, text, kind = "") {
  element.textContent = text;
  element.dataset.kind = kind;
}

export const rectangle = ([x1, y1, x2, y2]) => ({ x: x1, y: y1, width: x2 - x1, height: y2 - y1 });

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** A pointer's place in a drawing's own coordinates. */
export function pointIn(drawing, event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(drawing.getScreenCTM().inverse());
  return [x, y];
}

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** The direction of an arrow key. With Alt it means Back or Forward, which is the browser's business. */
export const arrowOf = (event) => (event.altKey || event.metaKey ? undefined : ARROWS[event.key]);
