// A strip for each reading: a band for each class, crossed by the contact's own looks.

import { mark, paint } from "./classes.js";
import { byId, html, say, svg, update } from "./dom.js";
import { measure } from "./format.js";

const UNITS = { range: " m", speed: " m/s" };
const LANE = 5;
const EDGE = 4;

/** Position as a percentage. The bands and the middle of the looks set the scale, so a spike cannot crush it. */
function scaleFor(bands, looks) {
  const sorted = looks.toSorted((a, b) => a - b);
  const trim = Math.floor(sorted.length / 6);
  const values = [...bands.flatMap((band) => band.slice(1)), ...sorted.slice(trim, sorted.length - trim)];
  const warp = values.every((value) => value > 0) ? (value) => Math.log(Math.max(value, 1e-300)) : (value) => value;
  const [low, high] = [warp(Math.min(...values)), warp(Math.max(...values))];
  return (value) => (high > low ? Math.min(Math.max(6 + (88 * (warp(value) - low)) / (high - low), 0.7), 99.3) : 50);
}

function strip({ name, value, looks, bands }, classes) {
  const place = scaleFor(bands, looks);
  const x = (number) => `${place(number)}%`;
  const height = Math.max(classes.length, 3) * LANE + 2 * EDGE - 2;
  const lanes = bands.map(([label, low, middle, high]) => {
    const y = EDGE + 1.5 + classes.indexOf(label) * LANE;
    const line = { x1: x(low), x2: x(high), y1: y, y2: y, "stroke-width": 3, "stroke-linecap": "round", opacity: 0.6 };
    return svg(
      "g",
      {},
      svg("title", {}, `${label}: ${measure(low)} to ${measure(high)}`),
      svg("line", { ...line, style: { stroke: paint(label) } }),
      svg("svg", { x: x(middle), y, overflow: "visible" }, mark(label, { transform: "scale(0.62)" })),
    );
  });
  const tick = (number, y1, look) =>
    svg("line", { x1: x(number), x2: x(number), y1, y2: height, style: { stroke: "var(--ink)" }, ...look });
  const earlier = looks.map((look) => tick(look, 0, { opacity: 0.13 }));
  const latest = value == null ? [] : [tick(value, 0, { "stroke-width": 2 })];
  const description = bands.map(([label, low, , high]) => `${label} ${measure(low)} to ${measure(high)}`).join(", ");
  return [
    html("span", { class: "clip", title: name }, name),
    svg("svg", { height, role: "img", "aria-label": `Expected: ${description}` }, ...earlier, ...lanes, ...latest),
    value == null
      ? html("span", { class: "missing note" }, "missing")
      : html("span", { class: "value" }, measure(value)),
  ];
}

function explanation({ readings, basis, conditions }, classes) {
  if (!readings.length) return "None of its detections were heard here.";
  if (!classes.length) return "Each class gets a band once it has been labelled.";
  if (basis === "model") return "Bands: each class over all conditions, until more labels pass. Line: the latest look.";
  const adjusted = Object.keys(conditions).length ? " in these conditions" : "";
  return `Bands: the middle 80% of each class${adjusted}. Lines: its looks, latest in bold.`;
}

export function showReadings(contact) {
  const { readings, conditions } = contact;
  const classes = [...new Set(readings.flatMap(({ bands }) => bands.map(([label]) => label)))].sort();
  update(byId("readings"), readings, () => readings.flatMap((reading) => strip(reading, classes)));
  const given = Object.entries(conditions).map(
    ([name, value]) => `${name.replace("_", " ")} ${measure(value)}${UNITS[name] ?? ""}`,
  );
  say(byId("conditions"), given.join(" · "));
  say(byId("readings-note"), explanation(contact, classes));
}
