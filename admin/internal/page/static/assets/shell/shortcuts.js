// A control declares its shortcut in aria-keyshortcuts. Pressing it clicks the control, or focuses it if it takes input.

import { reloadView } from "../lib/routes.js";

export function listenForShortcuts() {
  document.addEventListener("keydown", onKeyDown);
}

function onKeyDown(event) {
  if (event.defaultPrevented || !event.key || document.querySelector("dialog[open]")) return;
  const shortcut = shortcutName(event);
  const typing = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (typing && shortcut === "Escape") document.getElementById("view")?.focus();
  if (typing && shortcut === event.key) return;
  if (shortcut === "r") reloadView();

  const control = document.querySelector(`[aria-keyshortcuts~="${CSS.escape(shortcut)}"]`);
  if (!control) return;
  event.preventDefault();
  if (control.matches("a, button")) {
    control.click();
  } else {
    (control.querySelector('[tabindex="0"]') ?? control).focus();
  }
}

function shortcutName({ key, ctrlKey, metaKey, altKey }) {
  // Some layouts type a bracket with AltGr or Option. With a letter or a digit, Alt is the browser's.
  if (altKey) return /^\w/.test(key) ? `Alt+${key}` : key;
  if (ctrlKey) return `Control+${key}`;
  if (metaKey) return `Meta+${key}`;
  return key;
}
