import { el, fill } from "../lib/dom.js";
import { isComposite } from "../lib/schema.js";
import { value } from "./value.js";

const examples = { time: "2030-01-31T09:00:00Z", date: "2030-01-31", bytes: "base64" };

/** One field's row in the editor. It knows the stored value, so it can tell whether the user has changed it. */
export class FieldInput {
  #field;
  #stored;
  #control;
  #nil;
  #format;
  #lineEnd;
  #initial;
  #body = el("div", { class: "row top" });
  #message = el("div");

  /** stored is a field of the API's record, or undefined for a new record. */
  constructor(field, stored, id) {
    this.#field = field;
    this.id = id;
    this.name = field.name;
    this.element = el("div", { class: "input-row" },
      el("label", { for: id }, el("bdi", {}, field.name), el("span", { class: "column-type clip" }, field.ref ? `→ ${field.ref}` : field.type)),
      el("div", {}, this.#body, this.#message));
    this.#message.id = `${id}-message`;
    this.reset(stored);
  }

  get changed() {
    return this.#control !== null && this.#input() !== this.#initial;
  }

  /** The value as the API takes it. */
  get entry() {
    return { name: this.name, input: this.#input(), format: this.#format };
  }

  /** Shows a stored value, and drops what was typed. */
  reset(stored) {
    this.#stored = stored;
    this.#control = null;
    this.say(null);
    const reason = this.#whyFixed();
    if (reason) {
      fill(this.#body, el("output", { id: this.id, class: "fixed text" }, stored && value(stored), " ", el("span", { class: "badge" }, reason)));
      return;
    }
    const text = stored?.input ?? null;
    this.#format = stored?.format ?? (isComposite(this.#field) ? "json" : "text");
    this.#lineEnd = text?.includes("\r\n") ? "\r\n" : "\n";
    this.#control = this.#newControl();
    this.#control.value = text ?? "";
    this.#nil = el("input", { type: "checkbox", "aria-label": `${this.name} is null`, checked: this.#field.nullable && text === null });
    this.#control.addEventListener("input", () => {
      this.#nil.checked = false;
    });
    this.#control.addEventListener("keydown", submitOnEnter);
    this.#initial = this.#input();
    fill(this.#body, this.#control, this.#field.nullable && el("label", { class: "row nil" }, this.#nil, "null"));
  }

  /** Takes in the value that another writer left. What the user has typed stays. Returns whether the two clash. */
  merge(stored) {
    if (stored.text === this.#stored.text && stored.input === this.#stored.input) return false;
    const before = this.#stored;
    if (!this.changed) {
      this.reset(stored);
      this.say(el("p", { class: "theirs text" }, "Changed by someone else. It was ", value(before)));
      return false;
    }
    this.#stored = stored;
    this.#initial = stored.input;
    const useTheirs = () => {
      this.reset(stored);
      this.focus();
    };
    this.say(el("div", { class: "theirs clash row spread" },
      el("p", { class: "text" }, "Someone else changed this from ", el("del", {}, value(before)), " to ", el("ins", {}, value(stored))),
      el("button", { type: "button", class: "button", onclick: useTheirs }, "Use theirs")));
    return true;
  }

  /** Shows a message below the control, or with null removes it. */
  say(message, { invalid = false } = {}) {
    fill(this.#message, message);
    this.#control?.setAttribute("aria-invalid", invalid);
  }

  focus() {
    this.#control?.focus();
  }

  #input() {
    // A textarea turns every line end into a line feed.
    return this.#nil.checked ? null : this.#control.value.replaceAll("\n", this.#lineEnd);
  }

  #whyFixed() {
    const isKey = this.#field.tags.includes("key");
    if (this.#field.readOnly && !isKey) return "set by kvmap";
    if (this.#stored && isKey) return "key";
    if (this.#stored && this.#stored.input === undefined) return "cannot be edited here";
    const lineEnds = new Set(this.#stored?.input?.match(/\r\n|\r|\n/g));
    if (lineEnds.size > 1 || lineEnds.has("\r")) return "has line ends that an edit would change";
    return null;
  }

  #newControl() {
    const { kind, tags } = this.#field;
    const attributes = { id: this.id, name: this.name, spellcheck: "false", autocomplete: "off", "aria-describedby": this.#message.id };
    if (this.#format === "json") return el("textarea", { ...attributes, rows: 1, class: "code", placeholder: "JSON" });
    if (kind === "bool") return el("select", attributes, el("option", {}, "false"), el("option", {}, "true"));
    const placeholder = tags.includes("auto") ? "assigned when saved" : examples[kind];
    return kind === "string" ? el("textarea", { ...attributes, rows: 1, placeholder }) : el("input", { ...attributes, placeholder });
  }
}

/** In a value of one line Enter saves, as it does in an input, and Shift Enter begins a second line. */
function submitOnEnter(event) {
  const { target } = event;
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || !target.matches("textarea") || target.value.includes("\n")) return;
  event.preventDefault();
  target.form.requestSubmit();
}
