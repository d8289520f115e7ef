// An entity's records. The URL has where, order, limit, cursor, and "at": the position of the page's first row,
// counted from the end if it is negative.

import { call } from "../lib/api.js";
import { el, fill } from "../lib/dom.js";
import { number, plural } from "../lib/format.js";
import { entityURL, go, reloadView } from "../lib/routes.js";
import { findField } from "../lib/schema.js";
import { iconButton } from "../parts/buttons.js";
import { equalTo } from "../parts/conditions.js";
import { setCount } from "../parts/counts.js";
import { filterBar } from "../parts/filter.js";
import { entityHeader } from "../parts/header.js";
import { emptyState } from "../parts/messages.js";
import { planSummary } from "../parts/plan.js";
import { rowsGrid } from "../parts/rows.js";

const pageSizes = [25, 50, 100, 250, 500];
const defaultPageSize = 50;

export function tableView(visit) {
  const { entity, params } = visit;
  const query = {
    entity: entity.name,
    where: params.getAll("where"),
    order: params.getAll("order"),
    limit: Number(params.get("limit") ?? defaultPageSize),
    cursor: params.get("cursor"),
  };
  const plan = el("div", { class: "plan-bar" });
  const rows = visit.region("Reading records", async (options) => {
    // The plan comes at once, and explains a slow query while it runs. If it fails, the rows fail for the same reason.
    const showPlan = (result) => fill(plan, planSummary(result, { filtered: query.where.length > 0 }));
    const [page] = await Promise.all([call("rows", query, options), call("plan", query, options).then(showPlan, () => {})]);
    return [page.rows.length > 0 ? grid(entity, query, page) : noRows(query), footer(visit, query, page)];
  });
  const toolbar = el("div", { class: "toolbar" },
    filterBar(visit, (where) => go(urlWith(query, { where }))),
    iconButton("reload", "Load again", { id: "reload", onclick: reloadView }));
  return { title: entity.name, content: el("div", { class: "full-height" }, entityHeader(visit, "table"), toolbar, plan, rows) };
}

/** Returns the URL of the query with some changes: of its first page, unless they have a cursor. */
function urlWith({ entity, where, order, limit }, changes) {
  return entityURL(entity, "table", { where, order, limit: limit === defaultPageSize ? null : limit, ...changes });
}

function grid(entity, query, page) {
  const onSort = (name, keepOthers) => go(urlWith(query, { order: nextOrder(query.order, name, keepOthers) }));
  const table = rowsGrid(entity, page, { order: query.order, onSort });
  table.setAttribute("aria-keyshortcuts", "t");
  table.querySelector("td").toggleAttribute("data-autofocus");
  table.tBodies[0].addEventListener("keydown", (event) => {
    if (event.key !== "f" || event.ctrlKey || event.metaKey || event.altKey) return;
    const { cellIndex, parentElement } = event.target.closest("td");
    const cell = page.rows[parentElement.sectionRowIndex].cells[cellIndex];
    const condition = cell && equalTo(findField(entity, page.columns[cellIndex]), cell);
    if (condition && !query.where.includes(condition)) go(urlWith(query, { where: [...query.where, condition] }));
  });
  return el("div", { class: "scroller", tabindex: -1 }, table);
}

/** A column goes from unsorted to ascending, to descending, and back. */
function nextOrder(order, name, keepOthers) {
  const descending = `-${name}`;
  const kept = keepOthers ? order : order.filter((term) => term === name || term === descending);
  if (kept.includes(name)) return kept.with(kept.indexOf(name), descending);
  if (kept.includes(descending)) return kept.filter((term) => term !== descending);
  return [...kept, name];
}

function noRows(query) {
  const link = (label, changes) => el("a", { class: "button", href: urlWith(query, changes) }, label);
  if (query.cursor) return emptyState("table", "Nothing on this page", "Its records are gone.", link("Go to the first page"));
  if (query.where.length > 0) return emptyState("search", "No records match", "A record must meet every filter.", link("Remove the filters", { where: [] }));
  return emptyState("table", "No records yet", `Nothing is stored in ${query.entity}.`);
}

function footer(visit, query, page) {
  const at = page.prev ? Number(visit.params.get("at")) || 0 : 0;
  const step = (id, label, url, key) =>
    iconButton(id, label, { id: `page-${id}`, href: url, "aria-disabled": !url && "true", "aria-keyshortcuts": key });
  const onchange = (event) => go(urlWith(query, { limit: event.target.value }));
  const sizes = [...new Set([...pageSizes, query.limit])].map((size) => el("option", { selected: size === query.limit }, size));
  return el("footer", { class: "table-footer" },
    position(visit, query, page, at),
    el("label", { class: "row muted" }, "Rows", el("select", { id: "page-size", onchange }, sizes)),
    el("nav", { class: "row", "aria-label": "Pages" },
      step("first", "First page", page.prev && urlWith(query)),
      step("previous", "Previous page", page.prev && urlWith(query, { cursor: page.prev, at: at - query.limit }), "["),
      step("next", "Next page", page.next && urlWith(query, { cursor: page.next, at: at + page.rows.length }), "]"),
      step("last", "Last page", page.next && urlWith(query, { cursor: "last", at: -query.limit }))));
}

/** Shows "51–100 of 1,000 records". The total follows the rows, since it may take a scan. */
function position({ signal }, { entity, where, cursor }, page, at) {
  const element = el("p", { id: "position", role: "status" });
  const range = (start) => `${number(start + 1)}–${number(start + page.rows.length)}`;
  const showTotal = (count) => {
    if (where.length === 0) setCount(entity, count);
    const partial = page.rows.length > 0 && page.rows.length < count;
    fill(element, partial && `${range(at < 0 ? Math.max(count + at, 0) : at)} of `, el("strong", {}, plural(count, "record")));
  };
  if (!cursor && !page.next) {
    showTotal(page.rows.length);
    return element;
  }
  const showRows = (note) => fill(element, at < 0 ? plural(page.rows.length, "row") : range(at), " ", note);
  showRows(el("span", { class: "muted working" }, "counting"));
  call("count", { entity, where }, { signal }).then(
    ({ count }) => showTotal(count),
    (error) => signal.aborted || showRows(el("span", { class: "muted", title: error.message }, "of an unknown number")));
  return element;
}
