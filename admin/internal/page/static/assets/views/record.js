// One record, with links to those that it refers to, and the first of those that refer to it.

import { call } from "../lib/api.js";
import { el, fill, icon } from "../lib/dom.js";
import { byteSize, number, plural } from "../lib/format.js";
import { entityURL } from "../lib/routes.js";
import { findEntity, findField } from "../lib/schema.js";
import { pageHeader, trail } from "../parts/header.js";
import { errorNotice } from "../parts/messages.js";
import { rowsGrid } from "../parts/rows.js";
import { section } from "../parts/tables.js";
import { entityLink, recordLink, value } from "../parts/value.js";
import { confirmDeletion } from "./deletion.js";

const previewRows = 5;

export function recordView(visit) {
  const { schema, entity } = visit;
  const key = visit.params.get("key") ?? "";
  const header = (record, ...actions) => pageHeader(trail(entity, key), record?.label, schema.writes && actions);
  const deleteButton = (revision) =>
    el("button", { id: "delete", class: "button", "aria-keyshortcuts": "Delete", onclick: () => confirmDeletion(entity, key, revision) }, icon("delete"), "Delete");
  const editLink = el("a", { class: "button", href: entityURL(entity.name, "edit", { key }), "aria-keyshortcuts": "e" }, icon("edit"), "Edit");

  const content = visit.region("Reading the record", async (options) => {
    try {
      const record = await call("record", { entity: entity.name, key }, options);
      return [header(record, editLink, deleteButton(record.revision)), recordPage(visit, record)];
    } catch (error) {
      if (!["not_found", "invalid", "damaged"].includes(error.kind)) throw error;
      return [header(null, error.kind === "damaged" && deleteButton()), errorNotice(error)];
    }
  });
  return { title: `${entity.name} ${key}`, content };
}

function recordPage(visit, record) {
  const fields = el("dl", { class: "card fields" }, record.fields.map((stored) => fieldRow(visit.entity, record, stored)));
  const json = record.json && el("details", {}, el("summary", { class: "muted" }, `As JSON (${byteSize(record.size)} stored)`), el("pre", {}, record.json));
  return el("div", { class: "page record" },
    section("Fields", fields, json),
    record.referrers.length > 0 && section("Referred to by", record.referrers.map((referrer) => referrerCard(visit, referrer))));
}

function fieldRow(entity, record, stored) {
  const field = findField(entity, stored.name);
  const ownRef = record.refs.find((ref) => ref.field === stored.name && ref.links.length > 0);
  const innerRefs = record.refs.filter((ref) => ref.field.startsWith(`${stored.name}.`) && ref.links.length > 0);
  return el("div", {},
    el("dt", {}, el("bdi", {}, stored.name), el("span", { class: "column-type clip" }, field?.ref ? `→ ${field.ref}` : field?.type)),
    el("dd", {},
      ownRef ? links(ownRef) : el("div", { class: "text" }, value(stored)),
      innerRefs.map((ref) => links(ref, el("span", { class: "muted" }, ref.field)))));
}

function links(ref, caption) {
  return el("div", { class: "row wrap" }, caption, ref.links.map(recordLink), ref.more > 0 && el("span", { class: "muted" }, `and ${number(ref.more)} more`));
}

function referrerCard(visit, { entity, field, indexed, where }) {
  const total = el("a", { href: entityURL(entity, "table", { where }) }, "Open as a table");
  const preview = () => visit.region(`Reading ${entity}`, async (options) => {
    const page = await call("rows", { entity, where, limit: previewRows }, options);
    if (page.rows.length === 0) {
      total.replaceWith(el("span", { class: "muted" }, "None"));
      return null;
    }
    const counting = page.next ? call("count", { entity, where }, { signal: options.signal }) : Promise.resolve({ count: page.rows.length });
    counting.then(({ count }) => fill(total, plural(count, "record"), icon("next")), () => {}); // Without a count the link still works.
    return el("div", { class: "scroll-x", tabindex: -1 }, rowsGrid(findEntity(visit.schema, entity), withoutColumn(page, field)));
  });
  // Without an index each look-up reads the whole entity, which is for the user to ask for.
  const scan = () => {
    total.focus();
    offer.replaceWith(preview());
  };
  const offer = el("p", { class: "row spread padded muted" },
    `No index: finding them reads all of ${entity}.`, el("button", { class: "button", onclick: scan }, "Find them"));
  return el("article", { class: "card referrer" },
    el("header", { class: "row spread" }, el("h3", { class: "clip" }, entityLink(entity), el("span", { class: "muted" }, ` by ${field}`)), total),
    indexed ? preview() : offer);
}

/** Leaves out the column that would only repeat this record's key. */
function withoutColumn({ columns, rows }, name) {
  const index = columns.indexOf(name);
  const keep = (_, i) => i !== index || columns.length === 1;
  return { columns: columns.filter(keep), rows: rows.map((row) => ({ ...row, cells: row.cells.filter(keep) })) };
}
