import { APIError, open } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { byteSize } from "../lib/format.js";
import { pageHeader } from "../parts/header.js";
import { job } from "../parts/job.js";
import { notice } from "../parts/messages.js";

const download = job({ action: "Download a backup", running: "Backing up", run: backUp });

// The last backup, which the browser holds until its URL is revoked.
let fileURL = "";

export function backupView() {
  const intro = el("p", { class: "intro" },
    "Copies the whole store to one file while the program goes on writing. The file is a store itself: ",
    el("code", {}, "mapper.Open"), " and ", el("code", {}, "kvmap --store"), " take it. Encrypted records stay encrypted.");
  return { title: "Backup", content: [pageHeader("Backup"), el("div", { class: "page stack narrow" }, intro, download)] };
}

async function backUp(options, elapsed) {
  URL.revokeObjectURL(fileURL);
  const response = await open("backup", {}, options);
  const { file } = await response.next();
  const blob = await receive(response.rest(), file.size, options.onProgress);

  fileURL = URL.createObjectURL(blob);
  const link = el("a", { href: fileURL, download: file.name }, file.name);
  link.click();
  return notice("success", "The backup is complete", el("p", {}, link, ` has ${byteSize(file.size)}, and took ${elapsed()}. Look for it in your downloads.`));
}

/** Collects the file, and fails unless all of it arrives. */
async function receive(stream, size, onProgress) {
  let received = 0;
  const counter = new TransformStream({
    transform(chunk, controller) {
      received += chunk.length;
      onProgress({ received, size });
      controller.enqueue(chunk);
    },
  });
  const headers = { "Content-Type": "application/octet-stream" };
  const blob = await new Response(stream.pipeThrough(counter), { headers }).blob().catch(() => null);
  if (blob?.size !== size) {
    throw new APIError({ kind: "failed", error: `The download stopped after ${byteSize(received)} of ${byteSize(size)}, so nothing was saved.` });
  }
  return blob;
}
