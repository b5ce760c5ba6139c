// Two lists of contacts: the latest, and those most worth labelling.
// While somebody may be aiming at a row, rows keep their places, and their contents stay current.

import { choice, choose } from "./choice.js";
import { outcome, paint, tag } from "./classes.js";
import { byId, html, show } from "./dom.js";
import { nameOf, percent, several } from "./format.js";

const ROWS = 9;
let byTouch = !matchMedia("(hover: hover)").matches; // a laptop may have both, so the last one used decides
addEventListener("pointerover", ({ pointerType }) => (byTouch = pointerType === "touch"));

function row(contact) {
  const fill = html("i", { style: { width: percent(contact.probability ?? 0), background: paint(contact.class) } });
  const button = html(
    "button",
    { type: "button", value: contact.key, "aria-current": contact.key === choice.key },
    html("span", { class: "name clip", title: nameOf(contact) }, html("bdi", {}, nameOf(contact))),
    tag(contact.class, contact.group),
    html("span", { class: "bar" }, fill),
    html("span", { class: "figure" }, percent(contact.probability)),
    html("span", { class: "figure looks clip note" }, several(contact.looks, "look")),
    outcome(contact),
  );
  return html("li", {}, button);
}

class ContactList {
  rows = [];
  inView = false;

  constructor(name) {
    [this.name, this.element, this.refresh] = [name, byId(name), byId(`${name}-refresh`)];
    new IntersectionObserver((entries) => (this.inView = entries.at(-1).isIntersecting)).observe(this.element);
    this.refresh.addEventListener("click", () => {
      this.rows = [];
      this.show(this.picture);
    });
    this.element.addEventListener("click", ({ target }) => {
      const button = target.closest("button");
      if (!button) return;
      choose(button.value);
      byId("contact-card").scrollIntoView({ block: "nearest" });
    });
  }

  /** A finger gives no warning, so on a touch screen the list holds still whenever it can be seen. */
  get held() {
    const { element } = this;
    return element.querySelector(":focus-visible") || (byTouch ? this.inView : element.matches(":hover"));
  }

  show(picture) {
    this.picture = picture;
    const offered = picture[this.name].map((key) => picture.byKey.get(key)).filter(Boolean);
    const kept = this.held ? this.rows.map((one) => picture.byKey.get(one.key) ?? one) : [];
    const others = offered.filter(({ key }) => !kept.some((one) => one.key === key));
    this.rows = [...kept, ...others].slice(0, ROWS);
    show(this.element, ...this.rows.map(row));
    byId(`${this.name}-empty`).hidden = this.rows.length > 0;
    this.refresh.hidden = !byTouch;
    this.refresh.disabled = this.rows.every((one, n) => one.key === offered[n]?.key);
  }
}

const lists = ["latest", "uncertain"].map((name) => new ContactList(name));

export const showLists = (picture) => lists.forEach((list) => list.show(picture));
export const heldKeys = () => lists.flatMap((list) => (list.held ? list.rows.map(({ key }) => key) : []));
export const releaseLists = () => lists.forEach((list) => (list.rows = []));
