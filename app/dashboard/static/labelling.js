// The form that labels the contact on show, and what became of each label, by its own receipt.

import { choice, choose } from "./choice.js";
import { byId, html, offer, show } from "./dom.js";
import { sendLabel } from "./server.js";

const [input, confirmation] = [byId("label"), byId("confirm")];
const MOST_LISTED = 5;
const unanswered = new Map(); // by id: a dashboard that restarts has forgotten them, and is given them again
let picture;
let shownKey = null;
let problem = null;
let sending = false;

const newId = () => `page-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(16)}`;

function fate({ class: label, receipt, delayed }) {
  if (!receipt) {
    return delayed
      ? `${label} is not delivered yet. It will be when a classifier can be reached.`
      : `Sent ${label}. Waiting for its receipt.`;
  }
  const later = delayed ? "Delivered later. " : "";
  if (receipt.outcome === "learned")
    return later + (receipt.frozen ? `Scored ${label}: a frozen classifier does not learn.` : `Learned ${label}.`);
  if (receipt.outcome === "replaced")
    return later + (label === "unknown" ? "Removed its label." : `Changed its label to ${label}.`);
  if (receipt.outcome === "repeated") return `${later}It already had the label ${label}.`;
  return `${later}${label} was not learned: ${receipt.reason ?? receipt.outcome}.`;
}

function report(contact, sent) {
  if (problem) return problem;
  if (sent) return fate(sent);
  if (contact.name == null) return "A detection that names no contact cannot be labelled afterwards.";
  return contact.label == null ? "" : "This contact has a label. Type another to replace it, or unknown to remove it.";
}

function keepDelivering(labels) {
  for (const [id, label] of unanswered) {
    const known = labels.find((one) => one.id === id);
    if (known?.receipt) unanswered.delete(id);
    else if (!known) sendLabel(label);
  }
}

function showForm() {
  const { contact, labels } = picture;
  if (!contact) return;
  const sent = labels.find(({ key }) => key === contact.key);
  const waiting = sending || [...unanswered.values()].some(({ key }) => key === contact.key) || (sent && !sent.receipt);
  input.disabled = contact.name == null;
  byId("teach").disabled = input.disabled || Boolean(waiting);
  show(byId("teach"), contact.label == null ? "Teach" : "Replace");
  show(byId("label-report"), report(contact, sent));
}

export function showLabelling(latest) {
  picture = latest;
  if (shownKey !== choice.key) [shownKey, input.value, problem, confirmation.hidden] = [choice.key, "", null, true];
  keepDelivering(picture.labels);
  offer(byId("classes"), picture.classes.toSorted());
  const listed = picture.labels.filter(({ receipt }, n) => n < MOST_LISTED || !receipt);
  byId("sent-empty").hidden = listed.length > 0;
  show(byId("sent"), ...listed.map((sent) => html("li", {}, html("b", {}, `${sent.contact} `), fate(sent))));
  showForm();
}

async function teach(confirmed) {
  if (sending || byId("teach").disabled || !picture.contact) return;
  const { key, stream, name, last } = picture.contact;
  const replace = picture.contact.label != null;
  const label = { id: newId(), key, stream, contact: name, elapsed: last, label: input.value, confirmed, replace };
  sending = true;
  showForm();
  const { status, text } = await sendLabel(label);
  sending = false;
  if (status === 202) unanswered.set(label.id, { ...label, confirmed: true });
  if (key === shownKey) {
    [problem, confirmation.hidden] = [status === 202 ? null : text, status !== 409];
    if (status === 202) input.value = "";
  }
  choose(choice.key);
}

// The contact must not change under somebody who is typing its label.
input.addEventListener("focus", () => choose(choice.key));
input.addEventListener("input", () => {
  [problem, confirmation.hidden, choice.byUser] = [null, true, true];
  showForm();
});
confirmation.addEventListener("click", () => teach(true));
byId("labelling").addEventListener("submit", (event) => {
  event.preventDefault();
  teach(false);
});
