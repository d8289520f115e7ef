import { el } from "../lib/dom.js";

/** Makes a plain table. A column is its heading, or { heading, class }. A row has the content of each cell. */
export function simpleTable(label, columns, rows) {
  const head = columns.map((column) => el("th", { scope: "col", class: column.class }, column.heading ?? column));
  const body = rows.map((cells) => el("tr", {}, cells.map((cell, i) => el("td", { class: columns[i].class }, cell))));
  return el("div", { class: "card scroll-x" },
    el("table", { "aria-label": label }, el("thead", {}, el("tr", {}, head)), el("tbody", {}, body)));
}

export function numberColumn(heading) {
  return { heading, class: "number" };
}

export function section(title, ...content) {
  return el("section", { class: "stack tight" }, el("h2", {}, title), content);
}
