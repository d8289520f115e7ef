// Builds elements. A string child always becomes a text node, so stored text is never parsed as markup.

import { iconPaths } from "./icons.js";

/** Makes an HTML element. An attribute "onNAME" is a listener, and one that is false or null is left out. */
export function el(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/** Makes an SVG element, as el does. */
export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replaces an element's children. They may be in nested arrays, and false and null are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return element;
}

/** Makes a decorative icon. */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: iconPaths[name] }));
}

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (!isPresent(value)) continue;
    if (name.startsWith("on")) {
      element.addEventListener(name.slice(2), value);
    } else {
      element.setAttribute(name, value === true ? "" : value);
    }
  }
  return fill(element, children);
}

function isPresent(value) {
  return value !== false && value !== null && value !== undefined;
}
