// An entity's changes as they are committed, newest first. With "from=oldest" it begins with those that the log has kept.

import { open } from "../lib/api.js";
import { delay } from "../lib/delay.js";
import { el, fill } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { entityURL } from "../lib/routes.js";
import { entityHeader } from "../parts/header.js";
import { emptyState, errorNotice, notice } from "../parts/messages.js";
import { recordLink, value } from "../parts/value.js";

const maxShown = 200;
const drawInterval = 150;
const retryInterval = 1000;
const passingErrors = new Set(["disconnected", "unavailable", "timeout", "busy"]);
const operations = { insert: ["Created", "success"], update: ["Changed", "accent"], delete: ["Deleted", "danger"] };

export function changesView(visit) {
  const { entity } = visit;
  return { title: `Changes of ${entity.name}`, content: [entityHeader(visit, "changes"), entity.changes ? feed(visit) : noLog(entity)] };
}

function noLog(entity) {
  return emptyState("changes", `${entity.name} keeps no log of changes`, "Add the changes tag to its struct, and each write appears here as it is committed:",
    el("pre", {}, `_ struct{} \`kv:"entity=${entity.name},changes"\``));
}

function feed({ entity, params, signal }) {
  const fromOldest = params.get("from") === "oldest";
  const state = el("span", { id: "feed-state", class: "badge", role: "status" }, "Connecting");
  const tally = el("span", { class: "muted" });
  const notices = el("div", { class: "stack" });
  const list = el("ol", { class: "feed stack tight", "aria-label": "Changes, newest first" });
  const waiting = emptyState("changes", "Waiting for changes", `Each write to ${entity.name} appears here as it is committed.`);
  let undrawn = [];
  let received = 0;
  let paused = false;
  let connected = false;
  let receivedAtLastDraw = 0;

  const setState = (text, tone) => {
    state.className = `badge ${tone}`;
    if (state.textContent !== text) fill(state, text);
  };

  // A busy entity changes faster than anyone reads, so changes are drawn in batches and only the latest are kept.
  const draw = () => {
    const catchingUp = fromOldest && received - receivedAtLastDraw > maxShown;
    receivedAtLastDraw = received;
    if (connected) setState(catchingUp ? "Catching up" : "Live", catchingUp ? "accent working" : "success");
    if (received === 0) return;
    waiting.remove();
    fill(tally, plural(received, "change"), received > maxShown && `, of which the last ${maxShown} are shown`);
    if (paused || catchingUp) return;
    list.prepend(...undrawn.reverse().map((change) => changeItem(entity, change)));
    undrawn = [];
    while (list.children.length > maxShown) list.lastChild.remove();
  };
  const timer = setInterval(draw, drawInterval);
  signal.addEventListener("abort", () => clearInterval(timer));

  follow(entity.name, fromOldest ? "oldest" : null, signal, {
    onLine({ change }) {
      connected = true;
      if (!change) return;
      received++;
      undrawn.push({ ...change, seen: fromOldest ? null : new Date() });
      if (undrawn.length > maxShown) undrawn.shift();
    },
    onBreak() {
      connected = false;
      setState("Reconnecting", "warning");
    },
    onGap: () => fill(notices, notice("warning", "Some changes are missing", el("p", {}, "The log no longer reaches back to the last one shown."))),
  }).catch((error) => {
    connected = false;
    setState("Stopped", "danger");
    waiting.remove();
    fill(notices, errorNotice(error));
  });

  const togglePause = ({ currentTarget }) => {
    paused = !paused;
    fill(currentTarget, paused ? "Resume" : "Pause");
  };
  const otherStart = entityURL(entity.name, "changes", { from: fromOldest ? null : "oldest" });
  const toolbar = el("div", { class: "toolbar spread wrap" },
    el("div", { class: "row" }, state, tally),
    el("div", { class: "row" },
      el("a", { id: "start-from", class: "button", href: otherStart }, fromOldest ? "Only new changes" : "Show earlier changes"),
      el("button", { id: "pause", class: "button", onclick: togglePause }, "Pause")));
  return [toolbar, el("div", { class: "page stack narrow" }, notices, waiting, list)];
}

/** Reads the log until the signal aborts. After a break it goes on from the last cursor, so no change is missed. */
async function follow(entity, cursor, signal, { onLine, onBreak, onGap }) {
  while (!signal.aborted) {
    try {
      const response = await open("changes", { entity, cursor }, { signal });
      for (;;) {
        const line = await response.next();
        cursor = line.cursor;
        onLine(line);
      }
    } catch (error) {
      if (signal.aborted) return;
      if (error.kind === "too_old") {
        cursor = null;
        onGap();
      } else if (!passingErrors.has(error.kind)) {
        throw error;
      }
      onBreak();
      await delay(retryInterval);
    }
  }
}

function changeItem(entity, { op, key, label, fields, seen }) {
  const [verb, tone] = operations[op];
  const subject = op === "delete" ? el("bdi", { class: "clip" }, key, " ", label) : recordLink({ entity: entity.name, key, label });
  return el("li", { class: "card change" },
    el("header", { class: "row" }, el("span", { class: `badge ${tone}` }, verb), subject, seen && el("time", { class: "muted" }, seen.toLocaleTimeString())),
    el("dl", { class: op }, fields.map((field) => el("div", {}, el("dt", {}, field.name), el("dd", { class: "text" }, difference(field))))));
}

function difference({ old, new: next }) {
  if (old && next) return [el("del", {}, value(old)), " → ", el("ins", {}, value(next))];
  return value(old ?? next);
}
