// Tells the user how things stand: notices, errors, empty states and toasts.

import { el, fill, icon } from "../lib/dom.js";

const errorTitles = new Map(Object.entries({
  invalid: "That is not valid",
  not_found: "Not found",
  read_only: "Writes are off",
  changed: "The record has changed",
  exists: "That key or value is taken",
  referenced: "Other records refer to this one",
  busy: "The program is busy",
  too_large: "That is too large",
  schema: "The entity is being changed",
  locked: "The entity is encrypted",
  damaged: "The stored data is damaged",
  unsupported: "This store cannot do that",
  unavailable: "The store cannot be reached",
  unknown_outcome: "The change may or may not have been saved",
  timeout: "That took too long",
  disconnected: "No connection",
}));

/** Makes a coloured box. Its tone is "success", "warning" or "danger". */
export function notice(tone, title, ...details) {
  return el("div", { class: `notice ${tone}`, role: tone === "danger" ? "alert" : "status" },
    icon(tone === "success" ? "check" : "warning"),
    el("div", {}, el("strong", {}, title), details));
}

export function errorNotice(error, ...actions) {
  return notice("danger", errorTitles.get(error.kind) ?? "That did not work", el("p", { class: "text" }, error.message), actions);
}

export function unfinishedNotices(unfinished) {
  return unfinished.map((work) => notice("warning", `Unfinished ${work.kind}`, el("p", { class: "text" }, work.message)));
}

export function emptyState(iconName, title, text, ...more) {
  return el("div", { class: "empty" }, icon(iconName), el("h2", {}, title), el("p", {}, text), more);
}

export function toast(text) {
  const message = el("p", {}, icon("check"), el("span", { class: "clip" }, text));
  fill(document.getElementById("toast"), message);
  setTimeout(() => message.remove(), 4000);
}
