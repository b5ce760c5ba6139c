// The panel on one contact: its verdict, how that was reached, and its readings.

import { choose, chosen } from "./choice.js";
import { outcome, tag } from "./classes.js";
import { drawConvergence } from "./convergence.js";
import { byId, html, say, update } from "./dom.js";
import { nameOf, percent, several } from "./format.js";
import { showReadings } from "./readings.js";

let latest;

function headline(contact) {
  if (contact.class == null) return [html("span", { class: "note" }, "No verdict yet.")];
  return [
    tag(contact.class),
    html("b", {}, contact.probability == null ? "" : percent(contact.probability)),
    html("span", { class: "note" }, `after ${several(contact.answered, "look")}`),
    ...(contact.label == null ? [] : [html("span", { class: "note labelled" }, "label"), outcome(contact)]),
  ];
}

export function showContact(picture) {
  const { contact } = (latest = picture);
  if (chosen && chosen !== contact?.id) choose(null); // the server has forgotten it
  byId("follow").setAttribute("aria-pressed", !chosen);
  byId("follow").disabled = !contact;
  byId("find").disabled = !picture.unlabelled;
  byId("contact").hidden = !contact;
  byId("contact-empty").hidden = Boolean(contact);
  if (!contact) return;

  say(byId("contact-title"), `${contact.name == null ? "Detection" : "Contact"} ${nameOf(contact)}`);
  update(byId("contact-verdict"), [contact.id, contact.answered, contact.label], () => headline(contact));
  drawConvergence(contact);
  showReadings(contact);
}

byId("follow").addEventListener("click", () => choose(chosen ? null : latest.contact.id));
byId("find").addEventListener("click", () => choose(latest.unlabelled));
