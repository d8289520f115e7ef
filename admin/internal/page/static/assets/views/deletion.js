// Asks before a record is deleted, and says what else that reaches.

import { call } from "../lib/api.js";
import { el, fill } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { entityURL, go, reloadView } from "../lib/routes.js";
import { expireCounts } from "../parts/counts.js";
import { showDialog } from "../parts/dialog.js";
import { errorNotice, notice, toast } from "../parts/messages.js";
import { region } from "../parts/region.js";

export function confirmDeletion(entity, key, revision) {
  const target = { entity: entity.name, key };
  const controller = new AbortController();
  const button = el("button", { id: "confirm", class: "button danger", disabled: true }, "Delete");
  const cancel = el("button", { class: "button", autofocus: true, onclick: () => dialog.close() }, "Cancel");

  const remove = async (cascade) => {
    cancel.focus();
    button.disabled = true;
    button.classList.add("working");
    try {
      await call("record", { ...target, revision, cascade }, { method: "DELETE" });
    } catch (error) {
      button.classList.remove("working");
      fill(element, error.kind === "changed" ? changedNotice() : errorNotice(error));
      return;
    }
    expireCounts();
    toast(`Deleted ${entity.name} ${key}`);
    if (dialog.open) go(entityURL(entity.name));
  };

  const { element } = region(controller.signal, "Checking what refers to it", async (options) => {
    const { reaches } = await call("deletion", target, options);
    button.disabled = false;
    button.addEventListener("click", () => remove(reaches.length > 0));
    return consequences(reaches);
  });
  const dialog = showDialog({ id: "deletion", title: `Delete ${entity.name} ${key}?` }, element, el("div", { class: "row end" }, cancel, button));
  dialog.addEventListener("close", () => controller.abort());
}

function consequences(reaches) {
  if (reaches.length === 0) return el("p", {}, "No other record changes. This cannot be undone.");
  const effects = reaches.flatMap(({ entity, deleted, changed }) => [
    deleted > 0 && el("li", {}, `deletes ${plural(deleted, "record")} of ${entity}`),
    changed > 0 && el("li", {}, `clears the reference in ${plural(changed, "record")} of ${entity}`),
  ]);
  return notice("warning", "This cannot be undone, and it also", el("ul", {}, effects));
}

function changedNotice() {
  return notice("danger", "Someone changed this record after you opened it",
    el("p", {}, "It was not deleted."), el("button", { class: "button", onclick: reloadView }, "Show it as it is now"));
}
