import { el, fill } from "../lib/dom.js";

/**
 * Gives an input a list of suggestions, and returns the list for the caller to place.
 * suggest maps the input's text to options, { label, detail }, and choose is called with the one picked.
 * Enter picks nothing until an arrow key has selected an option, unless selectFirst is set.
 */
export function combobox(input, { suggest, choose, selectFirst = false }) {
  const list = el("ul", { id: `${input.id}-options`, class: "options", role: "listbox", "aria-label": "Suggestions", tabindex: -1 });
  let options = [];
  let selected = -1;

  const show = (next) => {
    options = next;
    fill(list, options.map((option, i) =>
      el("li", { id: `${list.id}-${i}`, role: "option", onclick: () => choose(option) },
        el("span", { class: "clip" }, option.label), el("span", { class: "muted clip" }, option.detail))));
    input.ariaExpanded = String(options.length > 0);
    select(selectFirst ? 0 : -1);
  };
  const select = (index) => {
    selected = index;
    [...list.children].forEach((item, i) => item.setAttribute("aria-selected", i === selected));
    input.setAttribute("aria-activedescendant", list.children[selected]?.id ?? "");
    list.children[selected]?.scrollIntoView({ block: "nearest" });
  };
  const update = () => show(suggest(input.value));

  const onKeyDown = (event) => {
    if (event.key === "ArrowDown" && options.length === 0) {
      update();
    } else if (event.key === "ArrowDown") {
      select((selected + 1) % options.length);
    } else if (event.key === "ArrowUp") {
      select((selected > 0 ? selected : options.length) - 1);
    } else if (event.key === "Enter" && options[selected]) {
      choose(options[selected]);
    } else {
      return;
    }
    event.preventDefault();
  };

  Object.assign(input, { role: "combobox", ariaAutoComplete: "list", ariaExpanded: "false", autocomplete: "off", spellcheck: false });
  input.setAttribute("aria-controls", list.id);
  input.addEventListener("keydown", onKeyDown);
  input.addEventListener("input", update);
  input.addEventListener("focus", update);
  input.addEventListener("blur", () => show([]));
  // A click on the list must not take focus from the input, which would close it.
  list.addEventListener("mousedown", (event) => event.preventDefault());
  return list;
}
