const pageRows = 10;

/**
 * Makes a table one stop of the Tab key, in which arrows move between cells.
 * Enter clicks a cell's link or button, or else the cell.
 */
export function asGrid(table) {
  table.role = "grid";
  for (const element of table.querySelectorAll("th, td, a, button")) element.tabIndex = -1;
  let current = table.tBodies[0].rows[0].cells[0];
  current.tabIndex = 0;

  table.addEventListener("focusin", ({ target }) => {
    current.tabIndex = -1;
    current = target.closest("th, td");
    current.tabIndex = 0;
  });
  table.addEventListener("keydown", (event) => {
    if (event.altKey || event.metaKey) return;
    if (event.key === "Enter") {
      event.preventDefault();
      const control = current.querySelector("a, button");
      const shiftKey = event.shiftKey && control?.matches("button");
      (control ?? current).dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, shiftKey }));
      return;
    }
    const next = cellAfter(table, current, event);
    if (!next) return;
    event.preventDefault();
    next.focus({ preventScroll: true });
    next.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  return table;
}

function cellAfter(table, cell, { key, ctrlKey }) {
  const row = cell.parentElement.rowIndex;
  const column = cell.cellIndex;
  const position = {
    ArrowUp: [row - 1, column],
    ArrowDown: [row + 1, column],
    ArrowLeft: [row, column - 1],
    ArrowRight: [row, column + 1],
    PageUp: [row - pageRows, column],
    PageDown: [row + pageRows, column],
    Home: [ctrlKey ? 0 : row, 0],
    End: [ctrlKey ? Infinity : row, Infinity],
  }[key];
  return position && nearest(nearest(table.rows, position[0]).cells, position[1]);
}

function nearest(items, index) {
  return items[Math.max(0, Math.min(index, items.length - 1))];
}
