// The entities and their references. With "around=ENTITY" it shows only that one and its neighbours.

import { drawDiagram } from "../diagram/draw.js";
import { viewport } from "../diagram/viewport.js";
import { el, fill } from "../lib/dom.js";
import { entityURL, go, storeURL } from "../lib/routes.js";
import { findEntity } from "../lib/schema.js";
import { pageHeader } from "../parts/header.js";
import { entityLink } from "../parts/value.js";
import { emptyStore } from "./overview.js";

export function diagramView({ schema, params, signal }) {
  if (schema.entities.length === 0) return { title: "Diagram", content: [pageHeader("Diagram"), emptyStore()] };
  const centre = findEntity(schema, params.get("around"));
  const entities = centre ? neighbourhood(schema, centre) : schema.entities;

  const details = el("aside", { class: "diagram-details stack", "aria-label": "The selected entity" },
    centre ? describe(centre) : el("p", { class: "muted" }, "Point at an entity, or press t and use the arrow keys, to see its fields and references. Click it or press Enter for its records."));
  const { scroller, controls } = viewport(drawDiagram(entities, (entity) => fill(details, describe(entity))), signal);

  const onchange = (event) => go(storeURL("diagram", { around: event.target.value || null }));
  const chooser = el("select", { id: "around", "aria-label": "Entities to show", onchange },
    el("option", { value: "" }, "All entities"),
    schema.entities.map(({ name }) => el("option", { value: name, selected: name === centre?.name }, `Around ${name}`)));
  const header = pageHeader("Diagram", "An arrow leads to the entity that is referred to.", chooser, controls);
  return { title: "Diagram", content: el("div", { class: "full-height" }, header, el("div", { class: "diagram" }, scroller, details)) };
}

function neighbourhood(schema, centre) {
  const names = new Set([centre.name, ...centre.refs.map((ref) => ref.to), ...centre.referrers.map((ref) => ref.from)]);
  return schema.entities.filter((entity) => names.has(entity.name));
}

function describe(entity) {
  const line = (left, right) => el("li", { class: "row spread" }, el("span", { class: "clip" }, left), el("span", { class: "column-type clip" }, right));
  const fields = entity.fields.filter((field) => !field.nested || field.ref);
  return [
    el("h2", { class: "clip" }, entityLink(entity.name)),
    el("ul", {}, fields.map((field) => line(field.name, field.ref ? ["→ ", entityLink(field.ref)] : field.type))),
    entity.referrers.length > 0 && el("div", {},
      el("h3", { class: "muted" }, "Referred to by"),
      el("ul", {}, entity.referrers.map((ref) => line(entityLink(ref.from), ref.field)))),
    el("div", { class: "row wrap" },
      el("a", { class: "button", href: storeURL("diagram", { around: entity.name }) }, "Only its neighbours"),
      el("a", { class: "button", href: entityURL(entity.name, "fields") }, "Fields")),
  ];
}
