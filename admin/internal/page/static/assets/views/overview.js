import { el, icon } from "../lib/dom.js";
import { number, plural } from "../lib/format.js";
import { entityURL } from "../lib/routes.js";
import { countOf, expireCounts } from "../parts/counts.js";
import { asGrid } from "../parts/grid.js";
import { pageHeader } from "../parts/header.js";
import { emptyState, unfinishedNotices } from "../parts/messages.js";
import { numberColumn, simpleTable } from "../parts/tables.js";
import { entityLink } from "../parts/value.js";

export function overviewView({ schema }) {
  expireCounts();
  const { entities } = schema;
  const references = entities.flatMap((entity) => entity.refs).length;
  const subtitle = `${plural(entities.length, "entity", "entities")}, ${plural(references, "reference")}`;
  const page = el("div", { class: "page stack" }, unfinishedNotices(schema.unfinished), entities.length > 0 ? entityTable(entities) : emptyStore());
  return { title: "Overview", content: [pageHeader("Overview", subtitle), page] };
}

export function emptyStore() {
  return emptyState("table", "The store is empty", "An entity appears here once a program registers it, or once you import a file:",
    el("pre", {}, "kvmap import people.csv --entity people --create"));
}

function entityTable(entities) {
  const columns = ["Entity", numberColumn("Records"), numberColumn("Fields"), numberColumn("Indexes"), "Key", "Refers to"];
  const card = simpleTable("Entities", columns, entities.map(entityRow));
  const table = asGrid(card.querySelector("table"));
  table.setAttribute("aria-keyshortcuts", "t");
  table.querySelector("td").toggleAttribute("data-autofocus");
  return card;
}

function entityRow(entity) {
  const targets = [...new Set(entity.refs.map((ref) => ref.to))];
  return [
    el("span", { class: "row strong" },
      entityLink(entity.name),
      entity.tags.map((tag) => el("span", { class: "badge" }, tag)),
      entity.unreadable && el("span", { class: "badge warning", title: entity.unreadable.error }, icon("lock"), "cannot be read")),
    countOf(entity.name),
    el("a", { href: entityURL(entity.name, "fields"), class: "quiet" }, number(entity.fields.filter((field) => !field.nested).length)),
    number(entity.indexes.length),
    el("code", {}, entity.key),
    targets.map((target, i) => [i > 0 && ", ", entityLink(target)]),
  ];
}
