// The state of things, in a word and in a sentence, and who is online.

import { byId, html, say, update } from "./dom.js";

const WORDS = {
  empty: "Waiting",
  live: "Live",
  quiet: "Quiet",
  finished: "Finished",
  disconnected: "No broker",
  unreachable: "Disconnected",
  locked: "Locked",
};

const command = (words, { broker, array }) =>
  html("code", {}, `keelwatch ${words} --broker ${broker}${array === "main" ? "" : ` --array ${array}`}`);

export const classifierIsOnline = ({ clients, metrics }) =>
  clients.some(({ name, online }) => online && name === metrics?.name);

function sentence(picture) {
  switch (picture.state) {
    case "unreachable":
      return ["The dashboard is not answering. This page will carry on when it is back."];
    case "locked":
      return picture.refused ? ["That is not the token."] : [];
    case "disconnected":
      return [`Lost the connection to ${picture.broker}. Trying again.`];
    case "finished":
      return ["The stream has ended. These are its final figures."];
    case "empty":
      return ["No stream is running. To start one: ", command("simulate harbour", picture)];
    case "quiet":
      return ["The stream has gone quiet."];
    case "live":
      if (classifierIsOnline(picture)) return [];
      return ["No classifier is online. To start one: ", command("classify", picture)];
  }
}

function showClients(clients) {
  update(byId("clients"), clients, () =>
    clients.map(({ name, online }) =>
      html("li", { class: online ? "online" : "offline" }, online ? name : `${name} (offline)`),
    ),
  );
}

export function showState(picture) {
  const { state } = picture;
  const cutOff = state === "disconnected" || state === "unreachable";
  say(byId("state"), state === "live" && picture.sampling ? "Live, sampled" : WORDS[state]);
  byId("state").dataset.state = state;
  byId("unlock").hidden = state !== "locked";
  document.querySelector("main").hidden = state === "locked";
  document.querySelector("main").classList.toggle("stale", cutOff);

  const notice = byId("notice");
  const parts = sentence(picture);
  update(notice, [state, parts.length], () => parts);
  notice.hidden = !parts.length;
  notice.classList.toggle("warning", cutOff);

  showClients(cutOff ? [] : (picture.clients ?? []));
  if (picture.array) {
    const model = picture.metrics ? [`${picture.metrics.model} model`] : [];
    say(byId("where"), [`${picture.array} array`, ...model, picture.broker].join(" · "));
  }
}
