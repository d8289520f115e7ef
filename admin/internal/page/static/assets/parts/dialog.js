import { el } from "../lib/dom.js";
import { iconButton } from "./buttons.js";

/** Shows a modal dialog, which is removed when it closes. The browser keeps focus inside it, and gives it back. */
export function showDialog({ id, title }, ...content) {
  const close = () => dialog.close();
  const dialog = el("dialog", { id, "aria-labelledby": `${id}-title`, closedby: "any", onclose: () => dialog.remove() },
    el("header", { class: "row spread" }, el("h2", { id: `${id}-title` }, title), iconButton("close", "Close", { onclick: close })),
    el("div", { class: "dialog-body" }, content));
  document.body.append(dialog);
  dialog.showModal();
  addEventListener("hashchange", close, { once: true });
  return dialog;
}
