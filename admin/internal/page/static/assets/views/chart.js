// A count or a sum for each group of records. The URL has by, sum, period, top and where.

import { call } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { number, plural, withSeparators } from "../lib/format.js";
import { withEmptyPeriods } from "../lib/periods.js";
import { entityURL, go } from "../lib/routes.js";
import { isNumber, isTime, relatedFields } from "../lib/schema.js";
import { barChart, groupName } from "../parts/bars.js";
import { filterBar } from "../parts/filter.js";
import { entityHeader } from "../parts/header.js";
import { emptyState } from "../parts/messages.js";
import { planSummary } from "../parts/plan.js";
import { numberColumn, simpleTable } from "../parts/tables.js";

export function chartView(visit) {
  const { schema, entity, params } = visit;
  const groupable = [...entity.fields, ...entity.fields.flatMap((field) => relatedFields(schema, field))].filter((field) => field.sortable);
  const by = params.get("by") ?? likelyGroup(entity)?.name;
  const overTime = groupable.some((field) => field.name === by && isTime(field));
  const query = {
    by,
    sum: params.get("sum"),
    period: overTime ? (params.get("period") ?? "month") : null,
    top: params.get("top") ?? "20",
    where: params.getAll("where"),
  };
  const change = (changes) => go(entityURL(entity.name, "chart", { ...query, ...changes }));
  const choice = (name, label, options) => selector(name, label, options, query[name] ?? "", (picked) => change({ [name]: picked || null }));
  const summable = entity.fields.filter((field) => isNumber(field) && !field.ref && field.name !== entity.key);

  const controls = el("div", { class: "toolbar wrap" },
    choice("sum", "Show", [["", "Count of records"], ...summable.map(({ name }) => [name, `Sum of ${name}`])]),
    choice("by", "by", [...(by ? [] : [["", "Choose a field"]]), ...groupable.map(({ name }) => [name, name])]),
    overTime && choice("period", "per", ["day", "month", "year"].map((period) => [period, period])),
    choice("top", overTime ? "latest" : "top", ["10", "20", "50", "100", "500"].map((top) => [top, top])),
    filterBar(visit, (where) => change({ where })));
  const result = by
    ? visit.region("Grouping records", async (options) => report(entity, query, await call("groups", { entity: entity.name, ...query }, options)))
    : emptyState("chart", "Choose a field to group by", "Each of its values gets a bar.");
  return { title: `Chart of ${entity.name}`, content: [entityHeader(visit, "chart"), controls, result] };
}

/** Picks a field that probably has few values, so that the view opens with a chart. */
function likelyGroup(entity) {
  const fields = entity.fields.filter((field) => field.sortable && field.name !== entity.key && !field.tags.includes("unique"));
  const tests = [
    (field) => /(status|state|type|kind|category|rating|role|country)$/i.test(field.name),
    (field) => field.kind === "bool",
    isTime,
    (field) => field.ref,
  ];
  return tests.map((test) => fields.find(test)).find(Boolean);
}

function selector(name, label, options, current, onChange) {
  const all = options.some(([option]) => option === current) ? options : [...options, [current, current]];
  return el("label", { class: "row muted" }, label,
    el("select", { id: `chart-${name}`, onchange: (event) => onChange(event.target.value) },
      all.map(([option, text]) => el("option", { value: option, selected: option === current }, text))));
}

function report(entity, query, result) {
  if (result.groups.length === 0) return emptyState("chart", "Nothing to chart", "No records match.");
  const measure = query.sum ? `Sum of ${query.sum}` : "Records";
  const title = `${measure} by ${query.by}${query.period ? `, per ${query.period} in UTC` : ""}`;
  const groups = result.groups.map((group) => ({
    ...group,
    url: group.where.length > 0 && entityURL(entity.name, "table", { where: [...query.where, ...group.where] }),
  }));
  const shown = result.rest ? `${number(groups.length)} of ${plural(result.distinct, "group")}` : plural(result.distinct, "group");
  return [
    el("div", { class: "plan-bar" }, planSummary(result.plan, { filtered: true })),
    el("div", { class: "page chart" },
      el("figure", { class: "card" },
        el("figcaption", { class: "row spread" }, el("h2", { class: "clip" }, title), el("span", { class: "muted" }, shown)),
        barChart(title, query.period ? withEmptyPeriods(groups) : groups, { upright: query.period !== null })),
      groupTable(title, query, groups, result)),
  ];
}

function groupTable(title, query, groups, { rest, total }) {
  const row = (label, group) => [label, number(group.count), ...(query.sum ? [withSeparators(group.value)] : [])];
  const rows = groups.map((group) => row(el(group.url ? "a" : "span", { href: group.url }, groupName(group)), group));
  if (rest) rows.push(row(el("span", { class: "muted" }, plural(rest.groups, "other group")), rest));
  rows.push(row("Total", total));
  return simpleTable(title, [query.by, numberColumn("Records"), ...(query.sum ? [numberColumn(`Sum of ${query.sum}`)] : [])], rows);
}
