// Each class's colour and shape. A class keeps them for as long as the page is open.

import { html, svg } from "./dom.js";

export const UNKNOWN = "unknown";

const CIRCLE = "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0z";
const RING = `${CIRCLE}M-3 0a3 3 0 1 1 6 0a3 3 0 1 1-6 0z`;
const SHAPES = [
  CIRCLE,
  "M-4.5-4.5h9v9h-9z",
  "M0-5.5 6 5H-6z",
  "M0-6 6 0 0 6-6 0z",
  "M0 5.5 6-5H-6z",
  "M-2-5.5h4V-2h3.5v4H2v3.5h-4V2h-3.5v-4H-2z",
  "M0-6 1.8-2 6-1.7 2.8 1.2 3.8 5.5 0 3.2-3.8 5.5-2.8 1.2-6-1.7-1.8-2z",
];
const COLOURS = 8;
const MOST_CLASSES = 512;
const numbers = new Map();

export function styleOf(name) {
  if (name == null || name === UNKNOWN) return { colour: "unknown", shape: RING };
  if (!numbers.has(name)) {
    if (numbers.size === MOST_CLASSES) numbers.clear();
    numbers.set(name, numbers.size);
  }
  const number = numbers.get(name);
  return { colour: `class-${number % COLOURS}`, shape: SHAPES[number % SHAPES.length] };
}

export const paint = (name) => `var(--${styleOf(name).colour})`;

export const mark = (name, attributes = {}) =>
  svg("path", { d: styleOf(name).shape, style: { fill: paint(name) }, ...attributes });

export const swatch = (name) => svg("svg", { viewBox: "-6 -6 12 12", "aria-hidden": true }, mark(name));

export const tag = (name, group) =>
  html("span", { class: "tag", title: name }, swatch(name), html("span", {}, group ?? name));

/** What a contact's label says of its verdict. */
export function outcome(contact) {
  if (contact.label == null) return html("span", { class: "outcome note", title: "It has no label" }, "–");
  const right = contact.label === contact.class;
  return html(
    "span",
    { class: `outcome ${right ? "" : "wrong"}`, title: contact.label },
    right ? "✓ " : "✗ was ",
    contact.label,
  );
}
