import { el, fill } from "../lib/dom.js";
import { keepToken } from "../lib/token.js";

/** Shows the sign-in form in place of the page. The URL stays, so signing in leads to its view. */
export function showSignIn({ onToken, refused = false }) {
  const input = el("input", {
    id: "token",
    type: "password",
    required: true,
    autocomplete: "current-password",
    "aria-invalid": String(refused),
    "aria-describedby": "token-help",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    keepToken(input.value.trim());
    onToken();
  };
  const form = el("form", { class: "card", onsubmit },
    el("img", { src: "assets/logo.svg", alt: "", width: 40, height: 40 }),
    el("h1", {}, "Sign in to kvmap"),
    el("p", { id: "token-help", class: "muted" },
      "Enter the token in the link that ", el("code", {}, "kvmap ui"), " printed, or the one in your program's ", el("code", {}, "admin.Config"), "."),
    el("label", { for: "token" }, "Token"),
    input,
    refused && el("p", { class: "field-error", role: "alert" }, "That token was not accepted. It may have changed when the program restarted."),
    el("button", { class: "button primary" }, "Sign in"));

  document.title = "Sign in · kvmap";
  document.querySelector("dialog")?.close();
  fill(document.getElementById("app"), el("main", { class: "sign-in" }, form));
  input.focus();
}
