// Shows stored values and links to records.

import { el } from "../lib/dom.js";
import { entityURL, recordURL } from "../lib/routes.js";

/** Takes { text, cut }, where a text of null is nil. Nil and the empty string look unlike any stored text. */
export function value({ text, cut }) {
  if (text === null) return el("span", { class: "absent" }, "null");
  if (text === "") return el("span", { class: "absent" }, "empty");
  return el("bdi", {}, text, cut && el("span", { class: "absent", title: "The value is longer than this" }, "…"));
}

/** Takes a link of the API: { entity, key, label, missing }. */
export function recordLink({ entity, key, label, missing }) {
  if (missing) return el("span", { class: "ref" }, el("bdi", {}, key), el("span", { class: "badge danger" }, `not in ${entity}`));
  return el("a", { class: "ref", href: recordURL(entity, key), title: `${entity} ${key}` },
    el("bdi", { class: "ref-key" }, key), label && label !== key && el("bdi", { class: "clip" }, label));
}

export function entityLink(name) {
  return el("a", { href: entityURL(name) }, el("bdi", {}, name));
}
