// Starts the page: the sign-in form without a token, and the current view with one.

import { apiEvents } from "./lib/api.js";
import { currentToken, forgetToken, shareTokenWithOtherTabs, takeTokenFromURL } from "./lib/token.js";
import { watchConnection } from "./shell/connection.js";
import { leaveView, showCurrentView } from "./shell/router.js";
import { listenForShortcuts } from "./shell/shortcuts.js";
import { showSignIn } from "./shell/signin.js";
import { applyTheme } from "./shell/theme.js";

function show() {
  takeTokenFromURL();
  if (currentToken()) {
    showCurrentView();
  } else {
    showSignIn({ onToken: show });
  }
}

function onTokenRefused() {
  leaveView();
  forgetToken();
  showSignIn({ onToken: show, refused: true });
}

applyTheme();
listenForShortcuts();
watchConnection();
apiEvents.addEventListener("unauthorized", onTokenRefused);
addEventListener("hashchange", show);
show();
shareTokenWithOtherTabs(show);
