import { el } from "../lib/dom.js";
import { storeURL } from "../lib/routes.js";
import { entityHeader } from "../parts/header.js";
import { section, simpleTable } from "../parts/tables.js";
import { entityLink } from "../parts/value.js";

export function fieldsView(visit) {
  const { entity } = visit;
  const related = entity.refs.length + entity.referrers.length > 0;
  const page = el("div", { class: "page stack narrow" },
    listing("Fields", ["Name", "Type", "Tags"], entity.fields.map(fieldRow)),
    listing("Indexes", ["Name", "Fields", "Kind"], entity.indexes.map(indexRow)),
    listing("Refers to", ["Entity", "By the field", "If it is deleted", "Index"], entity.refs.map((ref) => referenceRow(ref.to, ref))),
    listing("Referred to by", ["Entity", "By its field", "On delete", "Index"], entity.referrers.map((ref) => referenceRow(ref.from, ref))),
    related && el("p", {}, el("a", { href: storeURL("diagram", { around: entity.name }) }, "Show these in the diagram")),
    el("p", { class: "muted" }, `Codec: ${entity.codecs.join(", ")}.`, entity.tags.length > 0 && ` Tags: ${entity.tags.join(", ")}.`));
  return { title: `Fields of ${entity.name}`, content: [entityHeader(visit, "fields"), page] };
}

function listing(title, columns, rows) {
  return section(title, rows.length > 0 ? simpleTable(title, columns, rows) : el("p", { class: "muted" }, "None."));
}

function fieldRow(field) {
  return [
    el("bdi", { class: field.nested ? "nested" : "strong" }, field.name),
    el("code", {}, field.type),
    el("span", { class: "row wrap" }, field.tags.map((tag) => el("span", { class: "badge" }, tag))),
  ];
}

function indexRow(index) {
  return [
    el("bdi", { class: "strong" }, index.name),
    index.fields.join(", "),
    [index.unique ? "unique " : "not unique ", index.building && el("span", { class: "badge warning" }, "being built")],
  ];
}

function referenceRow(other, ref) {
  return [entityLink(other), el("bdi", {}, ref.field), ref.onDelete || "not enforced", ref.indexed ? "indexed" : "none"];
}
