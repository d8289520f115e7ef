import { el, fill } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { errorNotice, notice } from "./messages.js";
import { progressBar } from "./progress.js";

/**
 * Makes the button, progress and result of a long task. A view keeps the element, so the task goes on while others are shown.
 * run gets the options for its call and a function that tells the time taken, and returns what to show.
 */
export function job({ action, running, run }) {
  let controller = null;
  const output = el("div", { class: "stack" });
  const button = el("button", { id: "start", class: "button primary", "data-autofocus": true, onclick: () => (controller ? controller.abort() : start()) }, action);

  const start = async () => {
    controller = new AbortController();
    const { signal } = controller;
    const progress = progressBar(running);
    const began = performance.now();
    fill(button, "Cancel");
    button.classList.remove("primary");
    fill(output, el("div", { class: "card" }, progress.element));
    try {
      fill(output, await run({ method: "POST", signal, onProgress: progress.update }, () => duration(performance.now() - began)));
    } catch (error) {
      fill(output, signal.aborted ? notice("warning", "Cancelled") : errorNotice(error));
    }
    controller = null;
    fill(button, action);
    button.classList.add("primary");
  };
  return el("div", { class: "stack" }, el("div", {}, button), output);
}
