import { el, icon } from "../lib/dom.js";
import { entityURL } from "../lib/routes.js";
import { entityViews } from "../shell/sections.js";

export function pageHeader(title, subtitle, ...actions) {
  return el("header", { class: "page-header" },
    el("div", { class: "titles" }, el("h1", { class: "clip" }, title), subtitle && el("p", { class: "muted clip" }, subtitle)),
    el("div", { class: "row" }, actions));
}

/** Makes the header of an entity's views. Its filter goes along between the table and the chart. */
export function entityHeader({ schema, entity, params }, current) {
  const tabs = entityViews.map(({ view, label, key }) => {
    const where = ["table", "chart"].includes(view) ? params.getAll("where") : [];
    const href = entityURL(entity.name, view, { where });
    return el("a", { href, "aria-keyshortcuts": key, "aria-current": view === current && "page" }, icon(view), label);
  });
  const create = el("a", { class: "button", href: entityURL(entity.name, "new"), "aria-keyshortcuts": "n" }, icon("plus"), "New record");
  return el("header", { class: "page-header" },
    el("h1", { class: "clip" }, entity.name),
    el("nav", { class: "tabs", "aria-label": "Views of the entity" }, tabs),
    schema.writes && create);
}

/** Makes the title of a view below an entity: "orders / 42". */
export function trail(entity, ...steps) {
  const all = [el("a", { href: entityURL(entity.name) }, entity.name), ...steps];
  return all.map((step, i) => [i > 0 && el("span", { class: "separator" }, " / "), el("bdi", {}, step)]);
}
