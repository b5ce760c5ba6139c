// One frame of the map. The seabed changes seldom, so it is drawn once and copied.

import { styleOf } from "./classes.js";
import { count, nameOf, percent } from "./format.js";
import { colour, font } from "./theme.js";

const MARGIN = 34;
const CAPTION = 48; // kept clear at the top and bottom, for the heading and the legend
const MOST_NAMED_NODES = 32;
const MOST_NAMED_CONTACTS = 16;
const WAKE = 150; // pixels
const seabed = document.createElement("canvas");
let seabedKey = "";

/** Fits the nodes, and the water that they cover, to the canvas. */
function projection({ nodes, range }, width, height) {
  const extent = (axis) => {
    const values = nodes.map((node) => node[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return [(low + high) / 2, high - low + 2 * (range ?? 0.3)];
  };
  const [[east, wide], [north, tall]] = [extent("x"), extent("y")];
  const scale = Math.max(Math.min((width - MARGIN) / wide, (height - 3 * MARGIN) / tall), 0);
  return { scale, x: (x) => width / 2 + (x - east) * scale, y: (y) => height / 2 - (y - north) * scale };
}

function prepare(canvas, width, height) {
  const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(pen, { lineCap: "round", textBaseline: "middle" });
}

function circle(x, y, radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}

function stroke(pen, path, ink, alpha, width = 1, dash = []) {
  Object.assign(pen, { strokeStyle: ink, globalAlpha: alpha, lineWidth: width }).setLineDash(dash);
  pen.stroke(typeof path === "string" ? new Path2D(path) : path);
}

function fill(pen, path, ink, alpha = 1) {
  Object.assign(pen, { fillStyle: ink, globalAlpha: alpha }).fill(path);
}

function write(pen, text, x, y, ink, { align = "left", size = 11, weight = 400 } = {}) {
  Object.assign(pen, { fillStyle: colour(ink), globalAlpha: 1, textAlign: align, font: font(size, weight) });
  const clipped = text.length > 24 ? `${text.slice(0, 23)}…` : text;
  // An outline in the water's colour keeps it readable over wakes and nodes.
  Object.assign(pen, { strokeStyle: `${colour("shallow")}b0`, lineWidth: 3, lineJoin: "round" }).setLineDash([]);
  pen.strokeText(clipped, x, y);
  pen.fillText(clipped, x, y);
}

/** A grid whose squares are a round number of metres, and a bar that says how many. */
function drawGrid(pen, view, width, height) {
  const power = 10 ** Math.floor(Math.log10(90 / view.scale));
  const metres = power * [5, 2, 1].find((factor) => factor * power * view.scale <= 90.01);
  const step = metres * view.scale;
  if (!(step > 10)) return;
  let lines = "";
  for (let x = view.x(0) % step; x < width; x += step) lines += `M${x} 0V${height}`;
  for (let y = view.y(0) % step; y < height; y += step) lines += `M0 ${y}H${width}`;
  stroke(pen, lines, colour("sonar"), 0.06);
  const bottom = height - (width < 600 ? 62 : 20);
  stroke(pen, `M${width - 18} ${bottom - 4}v4h${-step}v-4`, colour("soft"), 1);
  write(pen, `${count(metres)} m`, width - 18 - step / 2, bottom - 10, "soft", { align: "center", size: 10 });
}

function drawSeabed(pen, { nodes, range }, view, width, height) {
  if (range != null) drawGrid(pen, view, width, height);
  const few = nodes.length <= MOST_NAMED_NODES;
  for (const { x, y, dead } of range == null ? [] : nodes) {
    const reach = circle(view.x(x), view.y(y), range * view.scale);
    if (!dead) fill(pen, reach, colour("sonar"), few ? 0.03 : 0.015);
    stroke(pen, reach, colour(dead ? "warn" : "sonar"), dead ? 0.55 : few ? 0.16 : 0.07, 1, dead ? [3, 6] : []);
  }
  for (const node of nodes) {
    const [x, y] = [view.x(node.x), view.y(node.y)];
    if (node.dead) {
      stroke(pen, `M${x - 5} ${y - 5}l10 10m0-10l-10 10`, colour("warn"), 1, 2.25);
      write(pen, `${node.name} silent`, x, y + 18, "warn", { align: "center", weight: 600 });
    } else {
      fill(pen, circle(x, y, few ? 2.5 : 1.75), colour("soft"));
      if (few) stroke(pen, circle(x, y, 6), colour("soft"), 0.6);
      if (few) write(pen, node.name, x, y + 17, "soft", { align: "center", size: 10 });
    }
  }
}

function drawWake(pen, { contact, x, y }, scale, ahead, longest) {
  const speed = Math.hypot(contact.vx, contact.vy);
  const length = Math.min(speed * (contact.age + ahead) * scale, longest);
  if (!(length > 1)) return;
  const [tailX, tailY] = [x - (contact.vx / speed) * length, y + (contact.vy / speed) * length];
  const ink = colour(styleOf(contact.class).colour);
  const fade = pen.createLinearGradient(x, y, tailX, tailY);
  fade.addColorStop(0, ink);
  fade.addColorStop(1, `${ink}00`);
  stroke(pen, `M${x} ${y}L${tailX} ${tailY}`, fade, 0.8, 2.5);
}

function drawContact(pen, { contact, x, y }, isChosen, size) {
  const style = styleOf(contact.class);
  const ink = colour(style.colour);
  if (contact.vx == null) stroke(pen, circle(x, y, 11 * size), ink, 0.8, 1, [2, 4]);
  else fill(pen, circle(x, y, 11 * size), ink, 0.16);
  if (isChosen) stroke(pen, circle(x, y, 13 * size), colour("ink"), 0.9, 1.5);
  pen.save();
  pen.transform(size, 0, 0, size, x, y);
  fill(pen, new Path2D(style.shape), ink);
  pen.restore();
}

/** Names as many contacts as there is room for, the chosen one first. */
function nameContacts(pen, spots, width) {
  const named = [];
  for (const { contact, x, y } of spots) {
    const leftwards = x > width - 110 || (contact.vx < 0 && x > 110); // ahead of it, clear of its wake
    const [left, align] = leftwards ? [x - 22, "right"] : [x + 22, "left"];
    const middle = x + (leftwards ? -50 : 50);
    if (named.some((other) => Math.abs(other.middle - middle) < 70 && Math.abs(other.y - y) < 28)) continue;
    named.push({ middle, y });
    write(pen, contact.class ?? "no verdict", left, y - 6, "ink", { align, size: 12, weight: 600 });
    const sureness = contact.probability == null ? "" : ` · ${percent(contact.probability)}`;
    write(pen, nameOf(contact) + sureness, left, y + 8, "soft", { align, size: 10.5 });
  }
}

/** Draws the map as it will be `ahead` simulated seconds on, and returns where each contact is on the canvas. */
export function drawMap(canvas, map, ahead, chosenId) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const pen = prepare(canvas, width, height);
  if (!map.nodes.length || !width) return [];
  const view = projection(map, width, height);

  const key = JSON.stringify([map.nodes, map.range, canvas.width, canvas.height, colour("sonar")]);
  if (key !== seabedKey) drawSeabed(prepare(seabed, width, height), map, view, width, height);
  seabedKey = key;
  pen.drawImage(seabed, 0, 0, width, height);

  const spots = map.contacts
    .map((contact) => ({
      contact,
      x: view.x(contact.x + (contact.vx ?? 0) * ahead),
      y: view.y(contact.y + (contact.vy ?? 0) * ahead),
    }))
    .filter(({ x, y }) => x > 0 && x < width && y > CAPTION && y < height - CAPTION)
    .sort((a, b) => (b.contact.id === chosenId) - (a.contact.id === chosenId) || a.contact.number - b.contact.number);
  const few = spots.length <= MOST_NAMED_CONTACTS && width > 500;
  for (const spot of spots) {
    const { contact, x, y } = spot;
    const isChosen = contact.id === chosenId;
    for (const node of isChosen ? map.nodes.filter(({ name }) => contact.heard_by.includes(name)) : []) {
      stroke(pen, `M${x} ${y}L${view.x(node.x)} ${view.y(node.y)}`, colour("ink"), 0.45, 1, [1, 4]);
    }
    if (contact.vx != null) drawWake(pen, spot, view.scale, ahead, few ? WAKE : WAKE / 3);
    drawContact(pen, spot, isChosen, few ? 1.25 : 0.9);
  }
  nameContacts(pen, few ? spots : spots.filter(({ contact }) => contact.id === chosenId), width);
  return spots;
}
