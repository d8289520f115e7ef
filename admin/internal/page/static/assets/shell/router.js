// Shows the view that the URL names.
//
// A view is a function from a visit to { title, content }. A visit has the schema, the entity, the URL's params,
// a signal that aborts when another visit begins, and region, through which the view loads its data.

import { call } from "../lib/api.js";
import { delay } from "../lib/delay.js";
import { el } from "../lib/dom.js";
import { currentRoute, storeURL } from "../lib/routes.js";
import { findEntity } from "../lib/schema.js";
import { countMissing } from "../parts/counts.js";
import { emptyState } from "../parts/messages.js";
import { region } from "../parts/region.js";
import { backupView } from "../views/backup.js";
import { changesView } from "../views/changes.js";
import { chartView } from "../views/chart.js";
import { diagramView } from "../views/diagram.js";
import { editView, newView } from "../views/editor.js";
import { fieldsView } from "../views/fields.js";
import { overviewView } from "../views/overview.js";
import { recordView } from "../views/record.js";
import { tableView } from "../views/table.js";
import { verifyView } from "../views/verify.js";
import { rememberFocus } from "./focus.js";
import { main, showInFrame, showSchemaInFrame } from "./frame.js";

const viewsOfStore = new Map(Object.entries({ overview: overviewView, diagram: diagramView, verify: verifyView, backup: backupView }));
const viewsOfEntity = new Map(Object.entries({
  table: tableView, fields: fieldsView, chart: chartView, changes: changesView, record: recordView, edit: editView, new: newView,
}));

// The old view stays for up to this many milliseconds, so that a quick one replaces it without a flash of progress.
const swapDelay = 100;

let controller = new AbortController();
let schema = null;
let shownRoute = {};

/** Cancels the requests of the current view. */
export function leaveView() {
  controller.abort();
}

export async function showCurrentView({ schemaIsFresh = false } = {}) {
  leaveView();
  controller = new AbortController();
  const { signal } = controller;
  const route = currentRoute();
  const { content, loaded } = schema ? startView(route, signal, schemaIsFresh) : startWithoutSchema(signal);
  await Promise.race([loaded, delay(swapDelay)]);
  if (signal.aborted) return;

  const sameView = route.view === shownRoute.view && route.entity === shownRoute.entity;
  const restoreFocus = rememberFocus(main, sameView);
  shownRoute = route;
  showInFrame(route, content);
  restoreFocus();
  await loaded;
  if (signal.aborted || !schema) return;
  restoreFocus();
  countMissing(schema.entities, signal);
}

function startWithoutSchema(signal) {
  const { element, loaded } = region(signal, "Loading", () => refreshSchema(signal));
  return { content: element, loaded };
}

/** Builds the view at once from the known schema. Its regions load when that has proved to be current. */
function startView(route, signal, schemaIsFresh) {
  // If this fails, so do the regions' calls, and they say why.
  const refreshed = schemaIsFresh ? null : refreshSchema(signal).catch(() => {});
  const loads = [refreshed];
  const viewRegion = (label, load) => {
    const { element, loaded } = region(signal, label, async (options) => {
      await refreshed;
      signal.throwIfAborted();
      return load(options);
    });
    loads.push(loaded);
    return element;
  };
  const { title, content } = buildView(route, { schema, params: route.params, signal, region: viewRegion });
  document.title = `${title} · kvmap`;
  return { content, loaded: Promise.all(loads) };
}

/** Reads the schema, and starts the view again if it has changed. */
async function refreshSchema(signal) {
  const latest = await call("schema", {}, { signal });
  if (JSON.stringify(latest) === JSON.stringify(schema)) return;
  schema = latest;
  showSchemaInFrame(schema);
  showCurrentView({ schemaIsFresh: true });
}

function buildView(route, visit) {
  const view = (route.entity === undefined ? viewsOfStore : viewsOfEntity).get(route.view);
  if (!view) return notFound("No such view", "Check the address.");
  if (route.entity === undefined) return view(visit);
  const entity = findEntity(visit.schema, route.entity);
  if (!entity) return notFound("No such entity", `The store has no entity named ${route.entity}.`);
  return view({ ...visit, entity });
}

function notFound(title, text) {
  return { title, content: emptyState("search", title, text, el("a", { class: "button", href: storeURL("overview") }, "Go to the overview")) };
}
