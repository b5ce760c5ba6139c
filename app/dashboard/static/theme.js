// Light or dark: the system's choice, until the button overrules it.

import { byId } from "./dom.js";

const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;
const resolved = new Map();

/** A colour from theme.css, for a canvas, which cannot read variables itself. */
export function colour(name) {
  if (!resolved.has(name)) resolved.set(name, getComputedStyle(root).getPropertyValue(`--${name}`));
  return resolved.get(name);
}

export const font = (size, weight = 400) => `${weight} ${size}px Inter, system-ui, sans-serif`;

function apply() {
  const chosen = localStorage.getItem("theme");
  root.classList.toggle("dark", chosen ? chosen === "dark" : system.matches);
  resolved.clear();
  dispatchEvent(new Event("themechange"));
}

byId("theme").addEventListener("click", () => {
  localStorage.setItem("theme", root.classList.contains("dark") ? "light" : "dark");
  apply();
});
system.addEventListener("change", apply);
apply();
