import { el, icon } from "../lib/dom.js";

/** Makes a button that shows only an icon. With an href it is a link. */
export function iconButton(name, label, attributes) {
  const common = { class: "button icon-only", title: label, "aria-label": label, ...attributes };
  return attributes.href ? el("a", common, icon(name)) : el("button", { type: "button", ...common }, icon(name));
}
