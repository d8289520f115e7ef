// Calls the API. Each response is JSON Lines: lines of progress, and then the result or an error.
// Stored values arrive as strings, so no number is rounded.

import { LineReader } from "./lines.js";
import { queryString } from "./routes.js";
import { currentToken } from "./token.js";

/** Sends "unauthorized" when the token is refused, and "disconnected" when the program does not answer. */
export const apiEvents = new EventTarget();

/** Has the members of the API's error line, such as kind and field. */
export class APIError extends Error {
  constructor({ error, ...details }) {
    super(error);
    Object.assign(this, details);
  }
}

/** Returns an endpoint's result. The options are method, body, signal and onProgress. */
export async function call(endpoint, params, options = {}) {
  const response = await open(endpoint, params, options);
  return response.next();
}

/** Starts a call. Its next gives each line that is not progress, and its rest the bytes after those. */
export async function open(endpoint, params, { method = "GET", body, signal, onProgress } = {}) {
  const request = { method, signal, headers: headers(), body: JSON.stringify(body), cache: "no-store" };
  const response = await overNetwork(fetch(`api/${endpoint}${queryString(params)}`, request), signal);
  if (response.status === 401) throw unauthorized();
  if (!response.headers.get("Content-Type")?.includes("json")) throw await notFromAPI(response);

  const lines = new LineReader(response.body);
  const next = async () => {
    for (;;) {
      const text = await overNetwork(lines.next(), signal);
      signal?.throwIfAborted();
      const line = JSON.parse(text);
      if (line.error) throw new APIError(line);
      if (!line.progress) return line;
      onProgress?.(line.progress);
    }
  };
  return { next, rest: () => lines.rest() };
}

function headers() {
  try {
    return new Headers({ Authorization: `Bearer ${currentToken()}`, "Content-Type": "application/json" });
  } catch {
    throw unauthorized(); // What was typed has characters that no header can hold.
  }
}

async function overNetwork(promise, signal) {
  try {
    return await promise;
  } catch {
    signal?.throwIfAborted();
    throw disconnected();
  }
}

/** Makes the error for an answer from something in front of the API, such as a proxy. */
async function notFromAPI(response) {
  if (response.status === 502) return disconnected();
  const text = await response.text();
  return new APIError({ kind: "failed", error: `HTTP ${response.status}: ${text.slice(0, 300)}` });
}

function unauthorized() {
  apiEvents.dispatchEvent(new Event("unauthorized"));
  return new APIError({ kind: "unauthorized", error: "The token was not accepted." });
}

function disconnected() {
  apiEvents.dispatchEvent(new Event("disconnected"));
  return new APIError({ kind: "disconnected", error: "The program that serves this page did not answer." });
}
