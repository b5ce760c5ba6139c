// A contact's verdicts, look by look. A verdict names only its top class, so the line changes colour with that.

import { mark, paint } from "./classes.js";
import { byId, svg, update } from "./dom.js";
import { percent } from "./format.js";

const chart = byId("convergence");
const [LEFT, RIGHT, EDGE] = [36, 8, 7];
const FEWEST_STEPS = 20;

function marks(verdicts, width, height) {
  const x = (n) => LEFT + 6 + (n * (width - LEFT - RIGHT - 6)) / Math.max(verdicts.length - 1, FEWEST_STEPS);
  const y = (probability) => EDGE + (1 - probability) * (height - 2 * EDGE);
  const at = (n, probability, scale) => `translate(${x(n)} ${y(probability)}) scale(${scale})`;

  const grid = [0, 0.5, 1].flatMap((share) => [
    svg("path", { d: `M${LEFT} ${y(share)}H${width}`, style: { stroke: "var(--rule)" } }),
    svg("text", { x: LEFT - 6, y: y(share) + 3.5, "text-anchor": "end" }, percent(share)),
  ]);
  const alone = verdicts.map((verdict, n) =>
    mark(verdict.class, { transform: at(n, verdict.probability, 0.55), opacity: 0.6 }),
  );
  const pooled = verdicts.slice(1).flatMap((verdict, n) => {
    const d = `M${x(n)} ${y(verdicts[n].contact_probability)}L${x(n + 1)} ${y(verdict.contact_probability)}`;
    const ink = paint(verdict.contact_class);
    return [
      svg("path", { d: `${d}V${y(0)}H${x(n)}z`, opacity: 0.1, "shape-rendering": "crispEdges", style: { fill: ink } }),
      svg("path", { d, "stroke-width": 2.5, "stroke-linecap": "round", style: { stroke: ink } }),
    ];
  });
  const last = verdicts.at(-1);
  const head = last
    ? [mark(last.contact_class, { transform: at(verdicts.length - 1, last.contact_probability, 1) })]
    : [];
  return [...grid, ...alone, ...pooled, ...head];
}

export function drawConvergence({ id, answered, verdicts }) {
  const { clientWidth: width, clientHeight: height } = chart;
  update(chart, [id, answered, width], () => marks(verdicts, width, height));
}
