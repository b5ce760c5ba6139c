// Which contact the user has chosen. With none, the server picks one and moves on from time to time.

export let chosen = null;

export function choose(id) {
  chosen = id;
  dispatchEvent(new Event("choice"));
}
