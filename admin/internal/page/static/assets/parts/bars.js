// Draws a bar chart. It rounds long values, which the table beside it has in full.

import { el } from "../lib/dom.js";
import { withSeparators } from "../lib/format.js";
import { value } from "./value.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const maxUprightLabels = 8;
const maxExactLength = 8;

/** Takes groups, { text, value, url }. It is one image to a screen reader, which has the table beside it. */
export function barChart(title, groups, { upright }) {
  const sizes = groups.map((group) => (Number.isFinite(Number(group.value)) ? Number(group.value) : 0));
  const ticks = axisTicks(Math.min(0, ...sizes), Math.max(0, ...sizes));
  const fraction = (size) => (size - ticks[0]) / (ticks.at(-1) - ticks[0]);
  const labelEvery = upright ? Math.ceil(groups.length / maxUprightLabels) : 1;

  const axis = ticks.map((tick) => placed(el("span", { class: "tick" }, el("span", {}, compact.format(tick))), fraction(tick), 0));
  const bars = groups.map((group, i) => {
    const bar = placed(el("span", { class: "bar" }), fraction(Math.min(sizes[i], 0)), Math.abs(fraction(sizes[i]) - fraction(0)));
    return el("a", { class: "bar-row", href: group.url, tabindex: -1, title: `${group.text}: ${group.value}` },
      el("span", { class: "bar-label clip" }, i % labelEvery === 0 && groupName(group)),
      el("span", { class: "bar-track" }, bar),
      !upright && el("span", { class: "bar-value clip" }, shortValue(group.value)));
  });
  return el("div", { class: upright ? "bars upright" : "bars level", role: "img", "aria-label": title }, el("div", { class: "axis" }, axis), bars);
}

/** A group of a ref field also has the label of the record that it refers to. */
export function groupName(group) {
  return [value(group), group.label && [" · ", el("bdi", {}, group.label)]];
}

function shortValue(digits) {
  return digits.length > maxExactLength ? compact.format(digits) : withSeparators(digits);
}

function placed(element, start, length) {
  element.style.setProperty("--start", `${100 * start}%`);
  element.style.setProperty("--length", `${100 * length}%`);
  return element;
}

/** Returns about five round numbers that span low to high. */
function axisTicks(low, high) {
  if (low === high) return [0, 1];
  const rough = high / 5 - low / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((candidate) => candidate >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, i) => (first + i) * step);
}
