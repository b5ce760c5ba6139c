// The map's behaviour: it keeps contacts moving between pictures, and lets one be chosen.

import { choose } from "./choice.js";
import { UNKNOWN, tag } from "./classes.js";
import { byId, html, say, update } from "./dom.js";
import { several } from "./format.js";
import { drawMap } from "./map-drawing.js";

const canvas = byId("map");
const stillness = matchMedia("(prefers-reduced-motion: reduce)");
const FRAME_MS = 30;
const FASTEST_PACE = 1500; // beyond this a pass is over in a few frames
const MOST_AHEAD = 0.6; // seconds that it will run on without a new picture
const REACH = 28; // pixels
const MOST_IN_LEGEND = 12;

let picture;
let receivedAt = 0;
let drawnAt = 0;
let clock = 0; // the simulated time on show
let spots = [];
let frame = 0;

const moving = () =>
  picture.state === "live" && !picture.sampling && picture.map.pace < FASTEST_PACE && !stillness.matches;

function draw() {
  const { map, contact } = picture;
  const now = performance.now();
  const ahead = (now - receivedAt) / 1000;
  const animated = moving() && map.pace > 0 && ahead < MOST_AHEAD;
  if (animated) {
    // Run at the stream's pace and lean towards its clock, because jumping to that would look like a stutter.
    const running = clock + (map.pace * (now - drawnAt)) / 1000;
    const error = map.clock + map.pace * ahead - running;
    clock = running + (Math.abs(error) > map.pace ? error : 0.06 * error);
  } else if (!moving() || !map.pace) {
    clock = map.clock ?? 0;
  }
  drawnAt = now;
  spots = drawMap(canvas, map, clock - (map.clock ?? 0), contact?.id);
  clearTimeout(frame);
  if (animated) frame = setTimeout(draw, FRAME_MS);
}

function describe({ nodes, contacts, range }, sampling) {
  if (!nodes.length) return "";
  const dead = nodes.filter((node) => node.dead).map((node) => node.name);
  return [
    several(nodes.length, "node"),
    dead.length && `${dead.length > 4 ? dead.length : dead.join(", ")} silent`,
    several(contacts.length, "contact"),
    range == null ? "no layout, so not to scale" : contacts.some((c) => c.vx == null) && "dashed: position estimated",
    sampling && "snapshots of a fast stream",
  ]
    .filter(Boolean)
    .join(" · ");
}

export function showMap(latest) {
  [picture, receivedAt] = [latest, performance.now()];
  const { map, learned } = picture;
  say(byId("map-note"), describe(map, picture.sampling));
  byId("map-empty").hidden = map.nodes.length > 0;
  say(
    byId("map-empty"),
    picture.contact ? "This stream names no nodes, so there is no map." : "The array will appear here.",
  );
  const classes = [...Object.keys(learned).sort().slice(0, MOST_IN_LEGEND), UNKNOWN];
  update(byId("legend"), classes, () => classes.map((name) => html("li", {}, tag(name))));
  draw();
}

canvas.addEventListener("click", ({ offsetX, offsetY }) => {
  const distance = ({ x, y }) => Math.hypot(x - offsetX, y - offsetY);
  const [nearest] = spots.toSorted((a, b) => distance(a) - distance(b));
  if (nearest && distance(nearest) < REACH) choose(nearest.contact.id);
});

canvas.addEventListener("keydown", (event) => {
  if (event.key === "Escape") choose(null);
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
  if (!step || !spots.length) return;
  event.preventDefault();
  const contacts = spots.map(({ contact }) => contact).sort((a, b) => a.number - b.number);
  const place = contacts.findIndex(({ id }) => id === picture.contact?.id);
  choose(contacts.at((place + step) % contacts.length).id);
});

addEventListener("themechange", () => picture && draw());
