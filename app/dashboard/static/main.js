// Asks for the picture, hands it to each panel, and asks again. A hidden tab asks for nothing.

import { showAccuracy } from "./accuracy.js";
import { chosen } from "./choice.js";
import { styleOf } from "./classes.js";
import { showConfusion } from "./confusion.js";
import { showContact } from "./contact.js";
import { byId } from "./dom.js";
import { showFigures } from "./figures.js";
import { showState } from "./header.js";
import { showLabelling } from "./labelling.js";
import { showMap } from "./map.js";
import { fetchPicture, useToken } from "./server.js";
import { showVerdicts } from "./verdicts.js";

const PANELS = [showFigures, showMap, showContact, showLabelling, showAccuracy, showConfusion, showVerdicts];
const BRISK_MS = 250;
const CALM_MS = 1000;
let timer;
let asked = 0;

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  const mine = ++asked;
  const picture = await fetchPicture(chosen);
  if (mine !== asked) return;
  if (picture.state !== "locked") {
    timer = setTimeout(refresh, picture.state === "live" && !picture.sampling ? BRISK_MS : CALM_MS);
  }
  showState(picture);
  if (!picture.map) return;
  // In the classifier's order, so that a class looks the same in every browser.
  Object.keys(picture.learned).forEach(styleOf);
  for (const show of PANELS) show(picture);
}

byId("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  useToken(byId("token").value);
  event.target.reset();
  refresh();
});
document.addEventListener("visibilitychange", refresh);
addEventListener("choice", refresh);
addEventListener("resize", refresh);
refresh();
