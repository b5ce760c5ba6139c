// The latest verdict on each of the latest contacts.

import { choose } from "./choice.js";
import { outcome, paint, tag } from "./classes.js";
import { byId, html, update } from "./dom.js";
import { nameOf, percent, several } from "./format.js";

const list = byId("verdicts");
const canHover = matchMedia("(hover: hover)");

function cells(contact) {
  const fill = html("i", { style: { width: percent(contact.probability ?? 0), background: paint(contact.class) } });
  return [
    html("span", { class: "clip soft" }, nameOf(contact)),
    tag(contact.class),
    html("span", { class: "bar" }, fill),
    html("span", { class: "figure" }, percent(contact.probability)),
    html("span", { class: "figure looks clip note" }, several(contact.answered, "look")),
    outcome(contact),
  ];
}

export function showVerdicts({ latest, contact: current }) {
  byId("verdicts-empty").hidden = latest.length > 0;
  // Rows keep their places while the user is aiming at one.
  const held =
    list.children.length && (list.querySelector(":focus-visible") || (canHover.matches && list.matches(":hover")));
  if (!held) {
    while (list.children.length > latest.length) list.lastChild.remove();
    while (list.children.length < latest.length) list.append(html("li", {}, html("button", { type: "button" })));
  }
  list.querySelectorAll("button").forEach((button, row) => {
    const contact = held ? latest.find(({ id }) => id === button.value) : latest[row];
    if (contact) {
      button.value = contact.id;
      update(button, contact, () => cells(contact));
    }
    button.setAttribute("aria-current", button.value === current?.id);
  });
}

// A row's cells may be replaced between press and release, and no click would then be reported.
for (const type of ["mousedown", "click"]) {
  list.addEventListener(type, ({ target }) => {
    const button = target.closest("button");
    if (!button) return;
    choose(button.value);
    if (!canHover.matches && type === "click") byId("contact-card").scrollIntoView({ block: "nearest" });
  });
}
