// The panel on one contact: its verdict, how that was reached, and its readings.

import { choice, choose } from "./choice.js";
import { outcome, tag } from "./classes.js";
import { showConvergence } from "./convergence.js";
import { byId, html, show } from "./dom.js";
import { nameOf, percent, several } from "./format.js";
import { showReadings } from "./readings.js";

const [card, panel] = [byId("contact-card"), byId("evidence")];
let mostUncertain;

function headline(contact) {
  const passing = contact.state === "open" ? ", still open" : "";
  return [
    tag(contact.class, contact.group),
    html("b", {}, contact.probability == null ? "" : percent(contact.probability)),
    html("span", { class: "note" }, `after ${several(contact.looks, "look")}${passing}`),
    contact.label != null &&
      html("span", { class: "labelled" }, html("span", { class: "note" }, "label "), outcome(contact)),
  ];
}

function absence({ evidence, classifier }) {
  if (evidence) return "The classifier no longer holds this contact's looks.";
  return classifier?.online ? "Asking the classifier…" : "Its looks are with the classifier, which is down.";
}

export function showContact(picture) {
  const { contact, evidence, uncertain, labels } = picture;
  mostUncertain = uncertain.find((key) => key !== choice.key && !labels.some((sent) => sent.key === key));
  byId("follow").setAttribute("aria-pressed", !choice.byUser);
  byId("follow").disabled = !choice.key;
  byId("find").disabled = !mostUncertain;
  byId("contact").hidden = !contact;
  byId("contact-empty").hidden = Boolean(contact);
  show(
    byId("contact-empty"),
    evidence && choice.byUser
      ? "The classifier does not know that contact now."
      : "A contact's evidence will appear here.",
  );
  show(
    byId("contact-title"),
    contact ? `${contact.name == null ? "Detection" : "Contact"} ${nameOf(contact)}` : "Contact",
  );
  if (!contact) return;

  show(byId("contact-verdict"), ...headline(contact));
  const any = evidence?.readings.length > 0;
  byId("evidence-empty").hidden = any;
  show(byId("evidence-empty"), absence(picture));
  panel.style.visibility = any ? "visible" : "hidden"; // it keeps its room, or all below it would jump
  if (!any) return;
  showConvergence(evidence);
  showReadings(evidence);
  card.style.minHeight = `${card.offsetHeight}px`; // nor does it shrink for a shorter name
}

byId("follow").addEventListener("click", () => choose(choice.byUser ? null : choice.key));
byId("find").addEventListener("click", () => choose(mostUncertain));
addEventListener("resize", () => (card.style.minHeight = ""));
