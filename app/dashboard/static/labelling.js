// The form that labels the contact on show, and the report of what the model made of it.

import { choose } from "./choice.js";
import { UNKNOWN } from "./classes.js";
import { byId, html, say, update } from "./dom.js";
import { count, several } from "./format.js";
import { sendLabel } from "./server.js";

const input = byId("label");
let latest;
let lesson = null; // the last label sent from this page

const learnedOf = (label) => (Object.hasOwn(latest.learned, label) ? latest.learned[label] : 0);

function report({ contact }) {
  if (lesson?.id !== contact.id) {
    if (contact.name == null) return "A detection that names no contact cannot be labelled afterwards.";
    return contact.label == null ? "" : "This contact has its label, and the first label wins.";
  }
  const { label, before, problem } = lesson;
  if (problem) return problem;
  if (contact.label != null && contact.label !== label) return `Too late: it was labelled ${contact.label} first.`;
  if (learnedOf(label) <= before) return `Sent ${label}. Waiting for the classifier to learn it.`;
  return `The model has now learned ${label} from ${several(learnedOf(label), "detection")}, up from ${count(before)}.`;
}

export function showLabelling(picture) {
  latest = picture;
  if (!picture.contact) return;
  const classes = Object.keys(picture.learned).sort();
  update(byId("classes"), classes, () => classes.map((value) => html("option", { value })));
  input.disabled = picture.contact.name == null;
  byId("teach").disabled = input.disabled || picture.contact.label != null;
  say(byId("lesson"), report(picture));
}

// The contact must not change under somebody who is typing its label.
for (const type of ["focus", "input"]) input.addEventListener(type, () => choose(latest.contact.id));

byId("labelling").addEventListener("submit", async (event) => {
  event.preventDefault();
  const [{ contact }, label] = [latest, input.value.trim()];
  const before = learnedOf(label);
  const unfit = !label || label.toLowerCase() === UNKNOWN;
  const problem = unfit ? `A label names a class, and “${label}” is not one.` : await sendLabel(contact, label);
  lesson = { id: contact.id, label, before, problem };
  if (!problem) input.value = "";
  choose(contact.id);
});
