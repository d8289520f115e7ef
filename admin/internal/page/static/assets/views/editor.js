// The form that creates or edits a record. It sends only the fields that the user changed, with the revision that was read.

import { call } from "../lib/api.js";
import { el, fill } from "../lib/dom.js";
import { entityURL, go, recordURL } from "../lib/routes.js";
import { expireCounts } from "../parts/counts.js";
import { pageHeader, trail } from "../parts/header.js";
import { FieldInput } from "../parts/input.js";
import { emptyState, errorNotice, notice, toast } from "../parts/messages.js";

// Editors by their URL. One with unsaved changes is shown again, so neither a link nor signing in again loses them.
const editors = new Map();

addEventListener("beforeunload", (event) => {
  if (editors.get(location.hash)?.changed) event.preventDefault();
});

export function newView(visit) {
  const content = editorPage(visit, ["New record"], async () => null);
  return { title: `New record in ${visit.entity.name}`, content };
}

export function editView(visit) {
  const entity = visit.entity.name;
  const key = visit.params.get("key") ?? "";
  const steps = [el("a", { href: recordURL(entity, key) }, key), "Edit"];
  const content = editorPage(visit, steps, (options) => call("record", { entity, key }, options));
  return { title: `Edit ${entity} ${key}`, content };
}

function editorPage({ schema, entity, region }, steps, readRecord) {
  const header = pageHeader(trail(entity, ...steps));
  if (!schema.writes) {
    return [header, emptyState("lock", "Writes are off", "The program that serves this page allows only reading.")];
  }
  const url = location.hash;
  return [header, region("Reading the record", async (options) => {
    if (!editors.get(url)?.changed) editors.set(url, new Editor(entity, await readRecord(options), url));
    return editors.get(url).element;
  })];
}

class Editor {
  #entity;
  #record;
  #url;
  #inputs;
  #saving = false;
  #status = el("div");
  #saveButton = el("button", { id: "save", class: "button primary", "aria-keyshortcuts": "Control+Enter Meta+Enter" }, "Save");

  /** record is null for a new one. */
  constructor(entity, record, url) {
    this.#entity = entity;
    this.#record = record;
    this.#url = url;
    this.#inputs = entity.fields
      .filter((field) => !field.nested)
      .map((field, i) => new FieldInput(field, this.#stored(field.name), `field-${i}`));

    const onsubmit = (event) => {
      event.preventDefault();
      if (!this.#saving) this.#save();
    };
    const cancel = () => this.#leave(record ? recordURL(entity.name, record.key) : entityURL(entity.name));
    this.element = el("form", { class: "page stack narrow", onsubmit },
      this.#status,
      el("div", { class: "card" }, this.#inputs.map((input) => input.element)),
      el("div", { class: "row form-actions" },
        this.#saveButton,
        el("button", { type: "button", class: "button", onclick: cancel }, "Cancel"),
        el("span", { class: "muted" }, el("kbd", {}, "Ctrl Enter"), record ? " saves the fields that you changed." : " saves. A field left empty is zero.")));
    this.element.querySelector("input, textarea, select")?.toggleAttribute("data-autofocus");
  }

  get changed() {
    return this.#inputs.some((input) => input.changed);
  }

  #stored(name) {
    return this.#record?.fields.find((field) => field.name === name);
  }

  async #save() {
    this.#setSaving(true);
    fill(this.#status);
    this.#inputs.forEach((input) => input.say(null));
    try {
      const saved = await this.#send();
      expireCounts();
      toast(`Saved ${saved.entity} ${saved.key}`);
      this.#leave(recordURL(saved.entity, saved.key));
    } catch (error) {
      this.#showFailure(error);
    }
    this.#setSaving(false);
  }

  /** A write takes no signal: leaving the view must not leave its outcome unknown. */
  async #send() {
    const entity = this.#entity.name;
    const fields = this.#inputs.filter((input) => input.changed).map((input) => input.entry);
    if (!this.#record) return call("record", { entity }, { method: "POST", body: { fields } });
    if (fields.length === 0) return this.#record;
    const { key, revision } = this.#record;
    return call("record", { entity, key }, { method: "PATCH", body: { revision, fields } });
  }

  #setSaving(saving) {
    this.#saving = saving;
    this.#saveButton.classList.toggle("working", saving);
  }

  #leave(url) {
    editors.delete(this.#url);
    if (this.element.isConnected) go(url);
  }

  #showFailure(error) {
    if (error.kind === "changed" && error.current) {
      this.#merge(error.current);
      return;
    }
    const input = this.#inputs.find(({ name }) => name === error.field?.split(".")[0]);
    if (input) {
      input.say(el("p", { class: "field-error text", role: "alert" }, error.message), { invalid: true });
      input.focus();
      return;
    }
    const unsure = error.kind === "disconnected" && el("p", {}, "The record may or may not have been saved.");
    fill(this.#status, errorNotice(error, unsure, el("p", {}, "What you typed is still here.")));
    this.#status.scrollIntoView({ block: "nearest" });
  }

  /** Puts the user's changes on top of the record as it is now, for the user to look at and save again. */
  #merge(current) {
    this.#record = current;
    const clashes = this.#inputs.filter((input) => input.merge(this.#stored(input.name)));
    const advice = clashes.length > 0
      ? `You both changed ${clashes.map((input) => input.name).join(", ")}. Saving again puts your value over theirs.`
      : "You changed other fields than they did. Saving again keeps both.";
    fill(this.#status, notice("danger", "Someone changed this record while you were editing it",
      el("p", {}, "Nothing was saved, and what you typed is still here. ", advice)));
    this.#status.scrollIntoView({ block: "nearest" });
    (clashes[0] ?? this.#saveButton).focus();
  }
}
