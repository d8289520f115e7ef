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
const swapDelay = 120;

let controller = new AbortController();
let shownRoute = {};

/** Cancels the requests of the current view. */
export function leaveView() {
  controller.abort();
}

export async function showCurrentView() {
  leaveView();
  controller = new AbortController();
  const { signal } = controller;
  const route = currentRoute();

  let schema;
  const loads = [];
  const visitRegion = (label, load) => {
    const { element, loaded } = region(signal, label, load);
    loads.push(loaded);
    return element;
  };
  const content = visitRegion("Loading", async () => {
    schema = await call("schema", {}, { signal });
    showSchemaInFrame(schema);
    const view = buildView(route, { schema, params: route.params, signal, region: visitRegion });
    document.title = `${view.title} · kvmap`;
    return view.content;
  });
  const loaded = loads[0].then(() => Promise.all(loads));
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
