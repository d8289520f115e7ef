import { apiEvents } from "../lib/api.js";
import { el, fill } from "../lib/dom.js";
import { errorNotice } from "./messages.js";
import { progressBar } from "./progress.js";

const worthRetrying = new Set(["busy", "conflict", "schema", "unavailable", "timeout", "disconnected", "failed"]);

/**
 * Makes an element that shows progress, and then what load returns or its error. load gets the options for its calls.
 * Once the signal aborts, the element no longer changes. Returns { element, loaded }, where loaded never rejects.
 */
export function region(signal, label, load) {
  const element = el("div", { class: "region" });

  const run = async () => {
    const progress = progressBar(label);
    element.ariaBusy = "true";
    fill(element, progress.element);
    const content = await load({ signal, onProgress: progress.update }).catch(failure);
    if (signal.aborted) return;
    element.ariaBusy = null;
    fill(element, content);
  };

  const failure = (error) => {
    if (signal.aborted) return null;
    if (!error.kind) reportError(error);
    if (error.kind === "disconnected") apiEvents.addEventListener("reconnected", run, { once: true, signal });
    return errorNotice(error, worthRetrying.has(error.kind) && el("button", { class: "button", onclick: run }, "Try again"));
  };

  return { element, loaded: run() };
}
