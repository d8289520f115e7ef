// Jumps to an entity by part of its name, to one of its views ("orders chart"), or to a record ("orders 42").

import { el } from "../lib/dom.js";
import { entityURL, go, recordURL, storeURL } from "../lib/routes.js";
import { combobox } from "../parts/combobox.js";
import { showDialog } from "../parts/dialog.js";
import { entityViews, storeViews } from "./sections.js";

export function showPalette(schema) {
  const input = el("input", { id: "palette-input", autofocus: true, "aria-label": "Jump to", placeholder: "An entity, or an entity and a key" });
  const list = combobox(input, {
    selectFirst: true,
    suggest: (text) => destinations(schema, text.trimStart()),
    choose: ({ url }) => {
      dialog.close();
      go(url);
    },
  });
  const dialog = showDialog({ id: "palette", title: "Jump to" }, input, list);
}

function destinations(schema, text) {
  const typed = text.toLowerCase();
  const position = ({ label }) => label.toLowerCase().indexOf(typed.trimEnd());
  const byName = [
    ...schema.entities.map(({ name }) => ({ label: name, detail: "entity", url: entityURL(name) })),
    ...storeViews.map(({ view, label }) => ({ label, detail: "view", url: storeURL(view) })),
  ].filter((place) => position(place) >= 0);
  if (typed) byName.sort((a, b) => position(a) - position(b) || a.label.length - b.label.length);

  const inside = schema.entities
    .filter(({ name }) => typed.startsWith(`${name.toLowerCase()} `))
    .flatMap(({ name }) => destinationsInside(name, text.slice(name.length + 1)));
  return [...byName, ...inside];
}

function destinationsInside(entity, text) {
  const views = entityViews
    .filter(({ label }) => label.toLowerCase().startsWith(text.toLowerCase()))
    .map(({ view, label }) => ({ label: `${entity} › ${label}`, detail: "view", url: entityURL(entity, view) }));
  if (!text) return views;
  return [...views, { label: `${entity} › ${text}`, detail: "record with this key", url: recordURL(entity, text) }];
}
