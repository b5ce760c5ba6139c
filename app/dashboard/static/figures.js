// The row of headline figures. They are the classifier's own, so they are exact even when the page samples.

import { byId, html, update } from "./dom.js";
import { count, percent, several } from "./format.js";
import { classifierIsOnline } from "./header.js";

function figures(picture) {
  const { metrics, rejected } = picture;
  const m = metrics ?? {};
  const running = classifierIsOnline(picture); // retained metrics outlive it, and its last rate is then no rate
  const note = (text) => (metrics ? text : "no classifier yet");
  return [
    ["Contacts right", percent(m.contact_accuracy, 1), note(`baseline ${percent(m.baseline_contact_accuracy, 1)}`)],
    ["Detections right", percent(m.accuracy, 1), note(`from ${several(m.labels, "label")}`)],
    ["Rate", running ? `${count(m.rate)}/s` : count(null), note(several(m.detections, "verdict"))],
    [
      "Lag",
      running && m.lag != null ? `${count(m.lag)} ms` : count(null),
      note(`${several(m.behind, "event")} behind`),
    ],
    ["Lost", count(m.lost), note(several(m.duplicate, "duplicate")), m.lost],
    ["Rejected", count(m.rejected), rejected?.reason ?? note("bad messages"), m.rejected],
  ];
}

export function showFigures(picture) {
  const rows = figures(picture);
  update(byId("figures"), rows, () =>
    rows.map(([name, value, note, alarming]) =>
      html(
        "div",
        {},
        html("dt", {}, name),
        html("dd", { class: `value clip ${alarming ? "wrong" : ""}` }, value),
        html("dd", { class: "note clip", title: note }, note),
      ),
    ),
  );
}
