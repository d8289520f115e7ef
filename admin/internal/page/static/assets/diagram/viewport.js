// Zooms and pans the diagram. It scrolls as any element does, and can also be dragged.

import { el } from "../lib/dom.js";
import { iconButton } from "../parts/buttons.js";

const zoomStep = 1.25;
const minScale = 0.1;
const maxScale = 2.5;
// A large diagram opens no smaller than this, where its names can still be read, and scrolls.
const minOpeningScale = 0.7;

export function viewport({ picture, width, height }, signal) {
  const scroller = el("div", { class: "diagram-scroller", tabindex: -1 }, picture);
  let scale = 1;

  const zoomTo = (next) => {
    const centreX = (scroller.scrollLeft + scroller.clientWidth / 2) / scroller.scrollWidth;
    const centreY = (scroller.scrollTop + scroller.clientHeight / 2) / scroller.scrollHeight;
    scale = Math.min(Math.max(next, minScale), maxScale);
    picture.setAttribute("width", Math.floor(width * scale));
    picture.setAttribute("height", Math.floor(height * scale));
    scroller.scrollTo(centreX * scroller.scrollWidth - scroller.clientWidth / 2, centreY * scroller.scrollHeight - scroller.clientHeight / 2);
  };
  const fittingScale = () => Math.min(scroller.offsetWidth / width, scroller.offsetHeight / height, 1.15);

  // The scroller has no size until the view is shown.
  const observer = new ResizeObserver(() => {
    if (!scroller.isConnected) return;
    observer.disconnect();
    zoomTo(Math.max(fittingScale(), minOpeningScale));
    scroller.scrollTop = 0;
  });
  observer.observe(scroller);
  signal.addEventListener("abort", () => observer.disconnect());

  scroller.addEventListener("pointermove", (event) => {
    if (event.pointerType === "mouse" && event.buttons === 1) scroller.scrollBy(-event.movementX, -event.movementY);
  });
  scroller.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoomTo(scale * zoomStep ** (-event.deltaY / 100));
  }, { passive: false });

  const controls = [
    iconButton("minus", "Zoom out", { "aria-keyshortcuts": "-", onclick: () => zoomTo(scale / zoomStep) }),
    iconButton("plus", "Zoom in", { "aria-keyshortcuts": "+ =", onclick: () => zoomTo(scale * zoomStep) }),
    el("button", { id: "fit", class: "button", "aria-keyshortcuts": "0", onclick: () => zoomTo(fittingScale()) }, "Fit"),
  ];
  return { scroller, controls };
}
