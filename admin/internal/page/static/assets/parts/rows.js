// Shows a result of the rows endpoint as a grid.

import { el, icon } from "../lib/dom.js";
import { go, recordURL } from "../lib/routes.js";
import { findField, isNumber } from "../lib/schema.js";
import { asGrid } from "./grid.js";
import { recordLink, value } from "./value.js";

/** With onSort(name, keepOthers), headings sort, and order marks them. Such a grid's cells have ids, by which focus is restored. */
export function rowsGrid(entity, { columns, rows }, { order = [], onSort } = {}) {
  const fields = columns.map((name) => findField(entity, name));
  const table = el("table", { class: "rows", "aria-label": `Records of ${entity.name}` },
    el("thead", {}, el("tr", {}, fields.map((field) => heading(entity, field, order, onSort)))),
    el("tbody", {}, rows.map((row) => tableRow(entity, fields, row))));
  if (onSort) {
    [...table.rows].forEach((row, i) => [...row.cells].forEach((cell, j) => cell.setAttribute("id", `cell-${i}-${j}`)));
  }
  return asGrid(table);
}

function heading(entity, field, order, onSort) {
  const direction = (order.includes(field.name) && "ascending") || (order.includes(`-${field.name}`) && "descending");
  const label = [
    el("span", { class: "column-name" }, field.name === entity.key && icon("key"), field.name, direction && icon(direction)),
    el("span", { class: "column-type clip" }, field.ref ? `→ ${field.ref}` : field.type),
  ];
  const onclick = (event) => {
    event.currentTarget.parentElement.focus();
    onSort(field.name, event.shiftKey);
  };
  return el("th", { scope: "col", class: alignment(entity, field), "aria-sort": direction },
    onSort && field.sortable ? el("button", { type: "button", onclick }, label) : label);
}

function tableRow(entity, fields, row) {
  const url = recordURL(entity.name, row.key);
  const onclick = (event) => {
    const selecting = event.isTrusted && !getSelection().isCollapsed;
    if (!event.target.closest("a") && !selecting) go(url);
  };
  const ownLink = el("a", { href: url }, value({ text: row.key }));
  if (row.error) {
    return el("tr", { onclick }, el("td", { colspan: fields.length }, ownLink, " ", el("span", { class: "field-error" }, row.error)));
  }
  return el("tr", { onclick }, row.cells.map((cell, i) => {
    const content = fields[i].name === entity.key ? ownLink : cellContent(cell);
    return el("td", { class: alignment(entity, fields[i]), title: cell.text?.length > 40 && cell.text }, content);
  }));
}

function cellContent(cell) {
  return cell.link ? recordLink(cell.link) : value(cell);
}

function alignment(entity, field) {
  return isNumber(field) && !field.ref && field.name !== entity.key && "number";
}
