// Accuracy over time, beside the baseline, with drift marked.

import { byId, html, say, update } from "./dom.js";
import { count, percent, several } from "./format.js";
import { colour, font } from "./theme.js";

const SERIES = [
  { label: "contacts", ink: "accent", width: 2.25, look: "" },
  { label: "single detections", ink: "ink", width: 1, look: "thin" },
  { label: "commonest class", ink: "soft", width: 1.5, look: "dashed", dash: [5, 4] },
];
const box = byId("accuracy");
const timeOfDay = (seconds) => new Date(1000 * seconds).toTimeString().slice(0, 8);
let drifts = [];
let plotted = "";

function markDrifts({ ctx, bbox }) {
  const scale = uPlot.pxRatio;
  let labelled = -Infinity;
  ctx.save();
  ctx.strokeStyle = ctx.fillStyle = colour("warn");
  Object.assign(ctx, {
    lineWidth: 1.25 * scale,
    font: font(10.5 * scale, 600),
    textAlign: "center",
    textBaseline: "bottom",
  });
  ctx.setLineDash([2 * scale, 3 * scale]);
  for (const time of drifts) {
    const x = plot.valToPos(time, "x", true);
    ctx.stroke(new Path2D(`M${x} ${bbox.top}v${bbox.height}`));
    if (x - labelled < 32 * scale) continue;
    ctx.fillText("drift", x, bbox.top - 2 * scale);
    labelled = x;
  }
  ctx.restore();
}

/** The values under the pointer, or else the latest. */
function showKey({ data, cursor }) {
  const values = SERIES.map((_, n) => percent(data[n + 1]?.at(cursor.idx ?? -1)));
  update(byId("accuracy-key"), values, () =>
    SERIES.map(({ label, ink, look }, n) => {
      const stroke = html("i", { class: `stroke ${look}`, style: { color: `var(--${ink})` } });
      return html("li", {}, stroke, label, html("b", {}, values[n]));
    }),
  );
}

const span = (times) => (times.length ? [times[0], Math.max(times.at(-1), times[0] + 10)] : [0, 10]);

const axis = {
  stroke: () => colour("soft"),
  font: font(10.5),
  ticks: { show: false },
  grid: { stroke: () => colour("rule"), width: 1 },
};

const plot = new uPlot(
  {
    width: 300,
    height: 180,
    padding: [16, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    scales: { x: { range: ({ data }) => span(data[0]) }, y: { range: [0, 1] } },
    axes: [
      {
        ...axis,
        size: 24,
        space: 90,
        grid: { show: false },
        values: (_, times) => times.map(timeOfDay),
      },
      {
        ...axis,
        size: 42,
        splits: () => [0, 0.25, 0.5, 0.75, 1],
        values: (_, shares) => shares.map((s) => percent(s)),
      },
    ],
    series: [
      {},
      ...SERIES.map(({ ink, width, dash }, n) => ({
        width,
        dash,
        stroke: () => colour(ink),
        fill: n === 0 ? () => `${colour(ink)}14` : undefined,
        points: { show: ({ data }) => data[0].length === 1, fill: () => colour(ink) },
      })),
    ],
    hooks: { draw: [markDrifts], setCursor: [showKey], setData: [showKey] },
  },
  [[], [], [], []],
  box,
);

export function showAccuracy({ history, drifts: times, metrics }) {
  byId("accuracy-empty").hidden = history.length > 0;
  box.style.visibility = history.length ? "visible" : "hidden";
  const noticed =
    metrics?.drifts && `${several(metrics.drifts, "drift")}, the last at contact ${count(metrics.last_drift)}`;
  say(byId("drift-note"), noticed || (history.length ? "no drift announced" : ""));

  const key = JSON.stringify([history.length, history.at(-1), times]);
  if (key === plotted) return;
  [plotted, drifts] = [key, times];
  plot.setData([0, 1, 2, 3].map((column) => history.map((point) => point[column])));
}

new ResizeObserver(() => box.clientWidth && plot.setSize({ width: box.clientWidth, height: box.clientHeight })).observe(
  box,
);
addEventListener("themechange", () => plot.redraw());
