// Learning, the report and a redo run on the server, one at a time. A strip shows how far each has got.

import { post } from "./api.js";
import { define } from "./commands.js";
import { byId, plural } from "./dom.js";
import { emit, on } from "./events.js";
import { model } from "./model.js";
import { dismiss, notify } from "./notices.js";
import { rebuildQueue, setFilters } from "./queue.js";
import { poll, whenSaved } from "./saving.js";
import { selection } from "./selection.js";
import { toolbox } from "./toolbox.js";
import { showView } from "./views.js";

const TITLES = { learn: "Finding more like these", report: "Building the report", redo: "Redoing the survey", remake_preview: "Making the preview" };

let started = null; // what this tab knew when it started the job

async function start(kind, extra = {}) {
  document.activeElement.blur();
  await whenSaved();
  dismiss("job");
  const known = new Set(model.defects.keys());
  const { number } = await post("jobs/start", { kind, surface: toolbox.surface?.id });
  started = { number, known, className: selection.current?.class, ...extra };
  await poll();
}

/** A browser opens a tab only during a click, so the report's tab is opened at once and waits. */
async function buildReport() {
  const tab = open("waiting");
  await start("report", { tab }).catch((error) => {
    tab?.close();
    throw error;
  });
}

function showProposals(fresh, className) {
  setFilters({ status: "proposed", class: fresh.every((one) => one.class === className) ? className : "", surface: "", sort: "newest" });
  showView("gallery");
  return rebuildQueue();
}

function describeResult({ kind }, { known, className, tab }) {
  if (kind === "report") {
    const report = new URL("files/report.html", document.baseURI);
    if (tab && !tab.closed) tab.location = report;
    return ["The report is built.", { "Open it": () => open(report) }];
  }
  if (kind !== "learn") return [kind === "redo" ? "The survey has been redone." : "The preview has been made again."];
  const fresh = [...model.defects.values()].filter((defect) => !known.has(defect.id));
  if (!fresh.length) return ["Nothing new was found. Accept or draw more examples, from different places."];
  return [`${plural(fresh.length, "new proposal")} found.`, { "Show them first": () => showProposals(fresh, className) }];
}

function finish(job) {
  const mine = started?.number === job.number ? started : { known: new Set(model.defects.keys()) };
  started = null;
  emit("idle");
  if (job.state !== "done") {
    mine.tab?.close();
    const text = job.state === "failed" ? `${TITLES[job.kind]} failed. ${job.error}` : `${TITLES[job.kind]} was cancelled.`;
    const actions = job.error?.includes("has been moved") ? { "Say where it is": () => emit("lost") } : {};
    return notify(text, { topic: "job", tone: job.state === "failed" ? "fault" : "info", actions });
  }
  if (["learn", "redo"].includes(job.kind)) rebuildQueue({ keepPlace: true });
  if (!mine.number) return;
  const [text, actions] = describeResult(job, mine);
  notify([text, ...job.warnings].join("\n"), { topic: "job", tone: job.warnings.length ? "warning" : "info", actions });
}

on("job", (before) => {
  const { job } = model;
  const isRunning = job?.state === "running";
  byId("job").hidden = !isRunning;
  for (const button of document.querySelectorAll("button.job")) button.disabled = isRunning;
  if (!isRunning) return void (job && (before?.state === "running" || started?.number === job.number) && finish(job));
  byId("job-title").textContent = TITLES[job.kind];
  byId("job-step").textContent = job.time_left ? `${job.step}. ${job.time_left}` : job.step;
  byId("first-look").hidden = !job.has_first_look;
  if (job.total) Object.assign(byId("job-progress"), { max: job.total, value: job.done });
  else byId("job-progress").removeAttribute("value");
});

define("learn", { label: "Learn from your decisions and drawings, and propose more areas", run: () => start("learn") });
define("build", { label: "Build the report again, and open it", run: buildReport });
define("redo-survey", { label: "Run again what the corrections affect", run: () => start("redo") });
define("remake", { label: "Make this surface's preview again", run: () => start("remake_preview") });
define("stop", { label: "Stop the job", run: () => post("jobs/cancel").then(poll) });
