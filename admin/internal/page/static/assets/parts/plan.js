import { el, icon } from "../lib/dom.js";

let expanded = false;

/** Shows how a query finds its records: a verdict in plain words, which opens to the plan's text. */
export function planSummary(plan, { filtered }) {
  const ontoggle = (event) => {
    expanded = event.target.open;
  };
  return el("details", { class: "plan", open: expanded, ontoggle },
    el("summary", {}, verdict(plan, filtered), el("code", { class: "clip" }, plan.text)),
    el("pre", {}, plan.text),
    plan.fullScan && el("p", { class: "muted" }, "No index serves this query, so it may read every record."),
    plan.sorts && el("p", { class: "muted" }, "No index has this order, so each page reads and sorts all the matches."));
}

function verdict({ fullScan, sorts }, filtered) {
  if (fullScan) return el("span", { class: "badge warning" }, icon("warning"), "Full scan");
  if (!filtered) return el("span", { class: "badge" }, "Reads one page");
  return el("span", { class: "badge success" }, icon("check"), sorts ? "Indexed, then sorted" : "Indexed");
}
