// The theme follows the system's until the user picks one.

const storageKey = "kvmap theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(storageKey) ?? "system";
}

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem(storageKey) ?? system) === "dark" ? "light" : "dark";
  if (next === system) {
    localStorage.removeItem(storageKey);
  } else {
    localStorage.setItem(storageKey, next);
  }
  applyTheme();
}
