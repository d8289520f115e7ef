// Keeps the token for as long as the tab is open. A new tab gets it from one that is signed in,
// so it never has to be in localStorage, which outlives the browser.

const name = `kvmap token ${location.pathname}`;
const otherTabs = new BroadcastChannel(name);

export function currentToken() {
  return sessionStorage.getItem(name);
}

export function keepToken(token) {
  sessionStorage.setItem(name, token);
}

export function forgetToken() {
  sessionStorage.removeItem(name);
}

/** Moves the token of "#token=…" out of the address bar and the history. It reports whether there was one. */
export function takeTokenFromURL() {
  const prefix = "#token=";
  if (!location.hash.startsWith(prefix)) return false;
  // A plus sign is part of a base64 token, and not a space.
  const fragment = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  keepToken(fragment.get("token"));
  history.replaceState(null, "", "#/");
  return true;
}

/** Calls restart whenever another tab signs this one in or out. */
export function shareTokenWithOtherTabs(restart) {
  otherTabs.onmessage = ({ data }) => {
    if (data.type === "ask" && currentToken()) {
      otherTabs.postMessage({ type: "token", token: currentToken() });
    } else if (data.type === "token" && !currentToken()) {
      keepToken(data.token);
      restart();
    } else if (data.type === "sign out") {
      forgetToken();
      location.reload();
    }
  };
  if (!currentToken()) otherTabs.postMessage({ type: "ask" });
}

/** Signs out every tab. Reloading drops the records that the page holds. */
export function signOut() {
  forgetToken();
  otherTabs.postMessage({ type: "sign out" });
  location.reload();
}
