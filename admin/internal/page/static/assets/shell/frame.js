// What surrounds every view: the sidebar, and in a narrow window the bar that opens it.

import { el, fill, icon } from "../lib/dom.js";
import { entityURL, storeURL } from "../lib/routes.js";
import { signOut } from "../lib/token.js";
import { iconButton } from "../parts/buttons.js";
import { countOf } from "../parts/counts.js";
import { showHelp } from "./help.js";
import { showPalette } from "./palette.js";
import { storeViews } from "./sections.js";
import { switchTheme } from "./theme.js";

let schema = { entities: [] };

export const main = el("main", { id: "view", tabindex: -1 });
const entityLinks = el("nav", { class: "entity-links", "aria-label": "Entities" });
const mode = el("span", { id: "mode" });
const menuButton = iconButton("menu", "Menu", { "aria-controls": "sidebar", onclick: () => openMenu(menuButton.ariaExpanded !== "true") });

const frame = el("div", { class: "frame" },
  el("button", { class: "button skip", onclick: () => main.focus() }, "Skip to the view"),
  el("header", { class: "top-bar" }, menuButton, brand()),
  el("aside", { id: "sidebar" },
    el("div", { class: "row spread" }, brand(), mode),
    el("button", { class: "jump", "aria-keyshortcuts": "Control+k Meta+k", onclick: () => showPalette(schema) },
      icon("search"), "Jump to…", el("kbd", {}, "Ctrl K")),
    el("nav", { "aria-label": "Store" }, storeViews.map(({ view, label, key }) =>
      el("a", { href: storeURL(view), "aria-keyshortcuts": key }, icon(view), label))),
    entityLinks,
    el("div", { class: "row" },
      iconButton("keyboard", "Keyboard shortcuts", { "aria-keyshortcuts": "?", onclick: showHelp }),
      iconButton("theme", "Switch between light and dark", { onclick: switchTheme }),
      iconButton("sign-out", "Sign out", { onclick: signOut }))),
  main);

function brand() {
  return el("span", { class: "brand" }, el("img", { src: "assets/logo.svg", alt: "", width: 22, height: 22 }), "kvmap");
}

function openMenu(open) {
  menuButton.ariaExpanded = String(open);
}

export function showSchemaInFrame(latest) {
  const names = ({ entities }) => JSON.stringify(entities.map((entity) => entity.name));
  // The links stay if they can, and with them the list's scroll position.
  if (names(latest) !== names(schema)) {
    fill(entityLinks, el("h2", {}, "Entities"), latest.entities.map(({ name }) =>
      el("a", { href: entityURL(name), title: name }, el("span", { class: "clip" }, name), countOf(name))));
  }
  schema = latest;
  mode.className = schema.writes ? "badge warning" : "badge";
  fill(mode, schema.writes ? "Writes on" : "Read-only");
}

/** Puts a view in the frame, and marks its link. */
export function showInFrame(route, content) {
  if (!frame.isConnected) fill(document.getElementById("app"), frame);
  openMenu(false);
  fill(main, content);
  const url = route.entity === undefined ? storeURL(route.view) : entityURL(route.entity);
  for (const link of frame.querySelectorAll("#sidebar nav a")) {
    link.ariaCurrent = link.getAttribute("href") === url ? "page" : null;
  }
  entityLinks.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
}
