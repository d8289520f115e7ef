// Draws the diagram as SVG, and highlights the references of the entity under the pointer or in focus.

import { svg } from "../lib/dom.js";
import { entityURL } from "../lib/routes.js";
import { countOf } from "../parts/counts.js";
import { boxHeight, layOut } from "./layout.js";

const maxNameLength = 28;
const minBoxWidth = 132;
const boxPadding = 14;
const directions = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** onSelect gets the entity that the user points at or focuses. */
export function drawDiagram(entities, onSelect) {
  const names = new Set(entities.map((entity) => entity.name));
  const references = entities.flatMap((entity) => entity.refs).filter((ref) => names.has(ref.to));
  const { width, height, boxes, lines } = layOut(measure(entities), references);
  const paths = new Map(lines.map((line) => [line, drawLine(line)]));
  const links = new Map(boxes.map((box) => [box, drawBox(box)]));
  const lineLayer = svg("g", {}, [...paths.values()]);
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "Entities and their references", "aria-keyshortcuts": "t" },
    svg("defs", {}, arrowhead("arrow"), arrowhead("arrow-near")), lineLayer, [...links.values()]);

  const highlight = (name) => {
    const near = lines.filter((line) => line.from === name || line.to === name);
    const nearNames = new Set([name, ...near.flatMap((line) => [line.from, line.to])]);
    picture.classList.toggle("highlighting", name !== null);
    paths.forEach((path, line) => path.classList.toggle("near", near.includes(line)));
    links.forEach((link, box) => link.classList.toggle("near", nearNames.has(box.name)));
    lineLayer.append(...near.map((line) => paths.get(line)));
  };
  links.forEach((link, box) => {
    const select = () => {
      highlight(box.name);
      onSelect(box.entity);
    };
    link.addEventListener("pointerenter", select);
    link.addEventListener("pointerleave", () => highlight(null));
    link.addEventListener("blur", () => highlight(null));
    link.addEventListener("focus", () => {
      links.forEach((other) => other.setAttribute("tabindex", other === link ? 0 : -1));
      select();
    });
    link.addEventListener("keydown", (event) => {
      if (!directions[event.key] || event.altKey) return;
      event.preventDefault();
      links.get(nextBox(boxes, box, directions[event.key]))?.focus();
    });
  });
  links.get(boxes[0]).setAttribute("tabindex", 0);
  return { picture, width, height };
}

function measure(entities) {
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.font = `600 13px ${getComputedStyle(document.body).fontFamily}`;
  return entities.map((entity) => {
    const characters = [...entity.name];
    const label = characters.length > maxNameLength ? `${characters.slice(0, maxNameLength).join("")}…` : entity.name;
    return { entity, name: entity.name, label, width: Math.max(minBoxWidth, context.measureText(label).width + 2 * boxPadding) };
  });
}

function drawBox({ entity, name, label, x, y, width }) {
  const targets = entity.refs.map((ref) => ref.to).join(", ");
  return svg("a", { class: "box", href: entityURL(name), tabindex: -1, "aria-label": targets ? `${name}, which refers to ${targets}` : name },
    svg("rect", { x: x - width / 2, y: y - boxHeight / 2, width, height: boxHeight, rx: 8 }),
    svg("text", { class: "box-name", x, y: y - 3 }, label),
    svg("text", { class: "box-count", x, y: y + 13 }, countOf(name, svg)));
}

function drawLine({ from, field, to, path }) {
  return svg("path", { class: "line", d: path }, svg("title", {}, `${from}.${field} → ${to}`));
}

function arrowhead(id) {
  return svg("marker", { id, viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse", orient: "auto" },
    svg("path", { d: "M0,0.5 L8,4 L0,7.5 z" }));
}

/** Returns the nearest box beside this one in its row, or in the next row up or down. So the arrow keys reach every box. */
function nextBox(boxes, from, [dx, dy]) {
  const ahead = boxes.filter(({ x, y }) => (dy === 0 ? y === from.y && (x - from.x) * dx > 0 : (y - from.y) * dy > 0));
  return ahead.sort((a, b) => (a.y - b.y) * dy || Math.abs(a.x - from.x) - Math.abs(b.x - from.x))[0];
}
