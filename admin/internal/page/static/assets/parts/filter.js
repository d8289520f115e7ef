// The conditions of a table or a chart, and the input that adds one.

import { el, icon } from "../lib/dom.js";
import { iconButton } from "./buttons.js";
import { combobox } from "./combobox.js";
import { completions } from "./conditions.js";

/** onChange gets the new list of conditions. */
export function filterBar({ schema, entity, params }, onChange) {
  const conditions = params.getAll("where");
  let editing = -1;

  const input = el("input", {
    id: "filter",
    "aria-label": "Add a filter",
    "aria-keyshortcuts": "/",
    placeholder: conditions.length > 0 ? "and…" : "Filter: a field, an operator and a value",
  });
  const type = (text) => {
    input.value = text;
    input.focus();
    input.dispatchEvent(new Event("input"));
  };
  const apply = (text) => {
    input.value = "";
    onChange(editing < 0 ? [...conditions, text] : conditions.with(editing, text));
  };
  const edit = (index) => {
    editing = index;
    chips.forEach((chip, i) => chip.classList.toggle("editing", i === index));
    if (index >= 0) type(conditions[index]);
  };
  const remove = (index) => {
    input.focus();
    onChange(conditions.toSpliced(index, 1));
  };

  const chips = conditions.map((condition, i) =>
    el("span", { class: "chip" },
      el("button", { type: "button", class: "clip", title: "Edit this filter", onclick: () => edit(i) }, condition),
      iconButton("close", `Remove the filter ${condition}`, { onclick: () => remove(i) })));
  const list = combobox(input, {
    // After a filter is added the list stays shut, so that it does not cover the result.
    suggest: (text) => (text === "" && conditions.length > 0 ? [] : completions(schema, entity, text)),
    choose: (option) => (option.complete ? apply(option.text) : type(option.text)),
  });
  input.addEventListener("input", () => input.value === "" && edit(-1));
  input.addEventListener("keydown", (event) => {
    if (event.key === "Backspace" && !event.repeat && input.value === "" && conditions.length > 0) remove(conditions.length - 1);
  });

  const onsubmit = (event) => {
    event.preventDefault();
    if (input.value.trim()) apply(input.value.trim());
  };
  return el("form", { class: "filter", role: "search", onsubmit }, icon("filter"), chips, el("div", { class: "filter-input" }, input, list));
}
