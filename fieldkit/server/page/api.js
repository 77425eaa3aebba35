// This module talks to the server. The page's base address holds the key, so every address here is relative.

export const [STOPPED, CONFLICT, LOCKED] = [0, 409, 423];

// A tab undoes only its own edits. Its name is stored only while it reloads, since a duplicate copies the store.
const TAB = sessionStorage.getItem("tab") ?? crypto.randomUUID();
sessionStorage.removeItem("tab");
addEventListener("pagehide", () => sessionStorage.setItem("tab", TAB));
addEventListener("pageshow", () => sessionStorage.removeItem("tab"));

export class ServerError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const address = (path, query) => `${path}?${new URLSearchParams(query)}`;

async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new ServerError("fieldkit review has stopped. Run it again, and open the address that it prints.", STOPPED);
  });
  const reply = await response.json().catch(() => ({ error: `The server failed (${response.status}).` }));
  if (!response.ok) throw new ServerError(reply.error, response.status);
  return reply;
}

export const get = (path, query = {}) => request(address(path, query));

export const post = (path, body = {}, query = {}) =>
  request(address(path, query), {
    method: "POST",
    headers: { "Content-Type": "application/json", "Fieldkit-Tab": TAB },
    body: JSON.stringify(body),
  });
