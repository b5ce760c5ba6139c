// The two requests that the page makes.

const PATIENCE_MS = 5000;

// A token may come after the # of the address, which browsers send to no server.
const given = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
if (given) {
  useToken(given);
  history.replaceState(null, "", location.pathname);
}

export function useToken(token) {
  sessionStorage.setItem("token", token.replace(/[^!-~]/g, ""));
}

function request(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  return fetch(path, { ...options, headers, signal: AbortSignal.timeout(PATIENCE_MS) });
}

/** The picture or, if there is none to be had, only a `state` that says why. */
export async function fetchPicture(contact) {
  try {
    const response = await request(`api/picture?${new URLSearchParams(contact ? { contact } : {})}`);
    if (response.status === 401) return { state: "locked", refused: Boolean(sessionStorage.getItem("token")) };
    return await response.json();
  } catch {
    return { state: "unreachable" };
  }
}

/** Resolves to what went wrong, or to null. */
export async function sendLabel(contact, label) {
  const body = JSON.stringify({ stream: contact.stream, contact: contact.name, class: label });
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await request("api/label", { method: "POST", headers, body });
    const text = await response.text();
    return response.ok ? null : text;
  } catch {
    return "The dashboard did not answer, so the label may not have been sent.";
  }
}
