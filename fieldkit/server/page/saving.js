// Edits go to the server one at a time, in order. The page says "saved" only when the server has said so.

import { CONFLICT, LOCKED, post, STOPPED } from "./api.js";
import { byId, plural } from "./dom.js";
import { fetchChanges, held, merge, model, nameOf, showUnsaved } from "./model.js";
import { complain, dismiss, notify } from "./notices.js";

const POLL_MS = 1200;
const RETRY_MS = 1000;

const waiting = [];
const typedIn = new Set();
let conflicts = 0;
let sending = Promise.resolve();
let hasFailed = false;
let isStalled = false;
let isOffline = false;

const hasJob = () => model.job?.state === "running";
const hasLosses = () => Boolean(byId("notices").querySelector(".loss"));
const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

/**
 * Queue an edit, and return a promise of the server's reply, or of null if it was not saved.
 *
 * `ids` are the defects that it changes, and `seenAt` the revision at which the user saw them. `changes` are
 * shown at once. `field` names a form's field that is no defect's. `overrule` is the user's answer to a conflict.
 * `after()` fetches what the edit changes outside the model, and is awaited whether or not it was saved.
 */
export function save(path, body = {}, { ids = [], changes = {}, seenAt = model.revision, frame = model.survey.frame, ...options } = {}) {
  return new Promise((resolve) => {
    waiting.push({ ...options, path, body, ids, changes, seenAt, frame, resolve });
    hasFailed = false;
    showUnsaved(waiting);
    showState();
    sending = sending.then(sendNext).catch(complain);
  });
}

/** Note whether a field holds text that has not yet been queued. */
export function setTyping(field, isTyping) {
  if (isTyping) typedIn.add(field);
  else typedIn.delete(field);
  showState();
}

export const whenSaved = () => sending;

async function sendNext() {
  const [edit] = waiting;
  const reply = await send(edit);
  await edit.after?.();
  waiting.shift();
  if (reply) dismiss(topicOf(edit));
  if (reply?.changes) merge(reply.changes, reply.touched);
  showUnsaved(waiting);
  showState();
  edit.resolve(reply);
}

async function send(edit) {
  const versionSeen = (id) => (model.changedElsewhere.get(id) > edit.seenAt ? "" : (model.stored.get(id)?.version ?? ""));
  for (;;) {
    const versions = Object.fromEntries(edit.ids.map((id) => [id, versionSeen(id)]));
    try {
      return await post(edit.path, { ...edit.body, versions, frame: edit.frame, overrule: edit.overrule }, held());
    } catch (error) {
      if (error.status !== LOCKED) return await reportFailure(edit, error);
      isStalled = true;
      notify(`${error.message} Your changes wait in this tab, and are saved as soon as it is free.`, { topic: "locked", tone: "warning" });
      showState();
      await pause(RETRY_MS);
      await fetchChanges().then(merge, () => {});
    }
  }
}

/** Only a later edit of the same thing takes away the notice that one was refused. */
const topicOf = ({ path, ids, changes, field }) => `refused ${path} ${field} ${Object.keys(changes)} ${ids}`;

function describeSubject({ ids, field }) {
  if (ids.length > 1) return plural(ids.length, "defect");
  return field ?? (model.defects.has(ids[0]) ? nameOf(model.defects.get(ids[0])) : "");
}

async function reportFailure(edit, error) {
  hasFailed = true;
  const [isConflict, hasStopped] = [error.status === CONFLICT, error.status === STOPPED];
  if (isConflict) await fetchChanges().then(merge, () => {});
  const { path, body, field, changes } = edit;
  // The user may have moved on, so the notice may hold the only copy of what was decided or typed.
  const isLoss = isConflict ? !["undo", "redo"].includes(path) : Boolean(field ?? Object.keys(changes)[0]);
  const again = isConflict
    ? { "Use mine": () => save(path, body, { ...edit, seenAt: model.revision, overrule: true }) }
    : { "Try again": () => save(path, body, edit) };
  const subject = isConflict ? "" : describeSubject(edit);
  const topic = isConflict ? `conflict ${conflicts++}` : topicOf(edit);
  const typed = hasStopped && (field ? body.value : changes.note);
  const text = `Not saved${subject && `: ${subject}`}. ${error.message}${typed ? `\n${typed}` : ""}`;
  notify(text, { topic, tone: isLoss ? "fault loss" : "fault", actions: isLoss ? again : {} });
  return null;
}

function showState() {
  if (isStalled && !waiting.length) dismiss("locked");
  isStalled &&= waiting.length > 0;
  const [state, text] = isStalled ? ["fault", `${plural(waiting.length, "change")} not saved yet`]
    : waiting.length ? ["busy", "Saving…"]
    : typedIn.size ? ["busy", "Typing…"]
    : hasFailed || hasLosses() ? ["fault", "Not saved"]
    : isOffline ? ["fault", "Not connected"]
    : ["saved", "Saved"];
  Object.assign(byId("saved"), { className: state, textContent: text });
}

/** Fetch what other tabs, QGIS and jobs have changed. */
export async function poll() {
  if (waiting.length) return;
  try {
    const changes = await fetchChanges();
    if (!waiting.length) merge(changes); // Otherwise this tab's own edit could pass for another's.
    if (isOffline) dismiss("offline");
    isOffline = false;
  } catch (error) {
    if (error.status === LOCKED) return;
    if (!isOffline) notify(error.message, { topic: "offline", tone: "fault" });
    isOffline = true;
  }
  showState();
}

export async function keepPolling() {
  addEventListener("beforeunload", (event) => void ((waiting.length || typedIn.size || hasLosses()) && event.preventDefault()));
  new MutationObserver(showState).observe(byId("notices"), { childList: true });
  showState();
  for (;;) {
    await pause(hasJob() ? POLL_MS / 3 : POLL_MS);
    if (!document.hidden || hasJob()) await poll(); // The report's tab hides this one, and waits for it.
  }
}
