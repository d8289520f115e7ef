import { call } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { number, plural } from "../lib/format.js";
import { pageHeader } from "../parts/header.js";
import { job } from "../parts/job.js";
import { notice, unfinishedNotices } from "../parts/messages.js";
import { simpleTable } from "../parts/tables.js";
import { recordLink } from "../parts/value.js";

const verification = job({ action: "Verify the store", running: "Verifying", run: verify });

export function verifyView() {
  const intro = el("p", { class: "intro" },
    "Reads every record, and checks its checksum, its index entries and its references. It changes nothing, and goes on while you look at other views.");
  return { title: "Verify", content: [pageHeader("Verify"), el("div", { class: "page stack narrow" }, intro, verification)] };
}

async function verify(options, elapsed) {
  const report = await call("verify", {}, options);
  return [
    verdict(report, el("p", {}, `It took ${elapsed()}, and ended at ${new Date().toLocaleTimeString()}.`)),
    report.failures.map((failure) => notice("danger", "Not checked", el("p", { class: "text" }, failure))),
    unfinishedNotices(report.unfinished),
    report.problems.length > 0 && simpleTable("Problems", ["Problem", "Entity", "Record", "Details"], report.problems.map(problemRow)),
    report.more > 0 && el("p", { class: "muted" }, `${number(report.more)} more are not listed.`),
  ];
}

function verdict({ problems, more, failures }, summary) {
  const found = plural(problems.length + more, "problem");
  if (problems.some((problem) => problem.damage)) return notice("danger", `Found ${found}`, summary);
  if (problems.length > 0) return notice("warning", `Found ${found}`, summary);
  if (failures.length > 0) return notice("warning", "Part of the store could not be checked", summary);
  return notice("success", "No problems found", summary);
}

function problemRow({ kind, entity, key, message, damage }) {
  return [
    el("span", { class: damage ? "badge danger" : "badge warning" }, kind),
    entity,
    key !== undefined && recordLink({ entity, key }),
    el("span", { class: "text" }, message),
  ];
}
