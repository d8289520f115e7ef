import { el, fill } from "../lib/dom.js";
import { byteSize, number, plural } from "../lib/format.js";

/** Makes a progress bar. Its update takes a progress line of the API, or { received, size } for a download. */
export function progressBar(label) {
  const bar = el("progress", { "aria-label": label });
  const detail = el("span", { class: "muted" });
  const title = el("span", {}, `${label}…`);
  const began = performance.now();
  const update = ({ read, total, written, received, size }) => {
    const seconds = Math.floor((performance.now() - began) / 1000);
    fill(title, `${label}…`, seconds > 0 && ` ${seconds} s`);
    if (size) {
      bar.value = received / size;
      fill(detail, `${byteSize(received)} of ${byteSize(size)} received`);
      return;
    }
    // The total is an estimate, so the bar stops short of its end.
    if (total) bar.value = Math.min(read / total, 0.99);
    const records = total > read ? `${number(read)} of ${plural(total, "record")}` : plural(read, "record");
    fill(detail, [read > 0 && `${records} read`, written > 0 && `${byteSize(written)} written`].filter(Boolean).join(", "));
  };
  return { element: el("div", { class: "progress" }, title, bar, detail), update };
}
