import { el } from "../lib/dom.js";
import { showDialog } from "../parts/dialog.js";
import { entityViews, storeViews } from "./sections.js";

const keysOf = (views) => views.map(({ key, label }) => [[key], label]);

const groups = {
  Anywhere: [
    [["Ctrl K"], "Jump to an entity or a record"],
    ...keysOf(storeViews),
    [["r"], "Load the view again"],
    [["Esc"], "Leave a field, or close a dialog"],
    [["?"], "This help"],
  ],
  "In a table": [
    [["←", "↑", "↓", "→"], "Move between cells"],
    [["Home", "End"], "First or last column"],
    [["PgUp", "PgDn"], "Ten rows up or down"],
    [["Enter"], "Open the link or the record, or sort"],
    [["Shift Enter"], "Sort by this column too"],
    [["f"], "Filter by the cell's value"],
    [["[", "]"], "Previous or next page"],
    [["t"], "Back to the table"],
  ],
  "In an entity": [...keysOf(entityViews), [["/"], "Add a filter"]],
  "In the diagram": [
    [["t"], "Go to the entities"],
    [["←", "↑", "↓", "→"], "Move between them"],
    [["+", "-", "0"], "Zoom in, zoom out, fit"],
  ],
  "With writes on": [
    [["n"], "New record"],
    [["e"], "Edit the record"],
    [["Delete"], "Delete the record"],
    [["Ctrl Enter"], "Save"],
    [["Shift Enter"], "New line in a field"],
  ],
};

export function showHelp() {
  const sections = Object.entries(groups).map(([title, shortcuts]) =>
    el("section", {}, el("h3", {}, title), el("dl", {}, shortcuts.map(([keys, action]) =>
      el("div", { class: "row spread" }, el("dt", {}, action), el("dd", {}, keys.map((key) => el("kbd", {}, key))))))));
  showDialog({ id: "help", title: "Keyboard shortcuts" }, sections);
}
