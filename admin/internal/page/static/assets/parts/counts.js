// Each entity's number of records, wherever it is shown. A count reads every key, so views do not wait for one.

import { call } from "../lib/api.js";
import { el, fill } from "../lib/dom.js";
import { number } from "../lib/format.js";

const texts = new Map();
const fresh = new Set();

/** Makes an element that shows the entity's last known count, and later ones. make is el, or svg for a tspan. */
export function countOf(entity, make = el) {
  return make(make === el ? "span" : "tspan", { class: "count", "data-count-of": entity }, texts.get(entity));
}

export function setCount(entity, count) {
  texts.set(entity, count === null ? "?" : number(count));
  fresh.add(entity);
  for (const element of document.querySelectorAll("[data-count-of]")) {
    if (element.dataset.countOf === entity) fill(element, texts.get(entity));
  }
}

/** Has every entity counted again, once the next view has loaded. */
export function expireCounts() {
  fresh.clear();
}

/** Counts two entities at a time: a large one does not hold up the rest, and connections stay free for other work. */
export function countMissing(entities, signal) {
  const queue = entities.values();
  countEach(queue, signal);
  countEach(queue, signal);
}

async function countEach(queue, signal) {
  for (const { name } of queue) {
    if (fresh.has(name)) continue;
    try {
      const { count } = await call("count", { entity: name }, { signal });
      setCount(name, count);
    } catch (error) {
      if (signal.aborted || error.kind === "disconnected") return;
      setCount(name, null);
    }
  }
}
