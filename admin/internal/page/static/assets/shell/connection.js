// While the program does not answer, shows a banner and asks again. Then it sends "reconnected" on apiEvents.

import { apiEvents, call } from "../lib/api.js";
import { delay } from "../lib/delay.js";
import { el, icon } from "../lib/dom.js";

const retryInterval = 1000;

export function watchConnection() {
  apiEvents.addEventListener("disconnected", reconnect, { once: true });
}

async function reconnect() {
  const banner = el("div", { id: "offline", role: "alert" }, icon("warning"), "The connection is lost. Trying again…");
  document.body.append(banner);
  do {
    await delay(retryInterval);
  } while (!(await answers()));
  banner.remove();
  watchConnection();
  apiEvents.dispatchEvent(new Event("reconnected"));
}

async function answers() {
  try {
    await call("schema", {});
    return true;
  } catch (error) {
    return error.kind !== "disconnected";
  }
}
