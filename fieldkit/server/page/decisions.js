// One key accepts, rejects, reclasses or undoes, in any view.

import { define } from "./commands.js";
import { byId } from "./dom.js";
import { emit, on } from "./events.js";
import { classOf, model } from "./model.js";
import { mention } from "./notices.js";
import { advance, ensureQueued, sortLike, step } from "./queue.js";
import { save } from "./saving.js";
import { select, selection } from "./selection.js";
import { showView, views } from "./views.js";

export const CLASS_KEYS = [..."1234567890"];
const SHAPE_NAMES = { line: "lines", area: "areas", point: "points" };

/** While a tool is drawing, it takes the class that is chosen. */
export const classChoice = { takenBy: null };

export function changeDefects(ids, changes, seenAt) {
  return save("defects/change", { changes }, { ids, changes, seenAt });
}

export function decide(changes) {
  if (!selection.ids.length) return mention("Select a defect first.");
  changeDefects(selection.ids, changes);
  advance();
}

export function chooseClass(kind) {
  if (classChoice.takenBy) return classChoice.takenBy(kind);
  const misfit = selection.defects.find((defect) => defect.shape !== kind.shape);
  if (!misfit) return decide({ class: kind.name, status: "accepted" });
  mention(`${kind.title} is for ${SHAPE_NAMES[kind.shape]}, and ${classOf(misfit).title} is for ${SHAPE_NAMES[misfit.shape]}. Reject this one, and draw it on the map.`);
}

async function travel(path) {
  const reply = await save(path);
  if (!reply) return;
  mention(reply.message);
  const ids = reply.touched.filter((id) => model.defects.has(id));
  if (!ids.length) return;
  if (views.current !== "map") ensureQueued(ids);
  select(ids.toReversed());
  emit("reveal");
}

function showProgress() {
  const total = model.defects.size;
  const decided = [...model.defects.values()].filter((defect) => defect.status !== "proposed").length;
  Object.assign(byId("decided"), { max: total || 1, value: decided });
  byId("decided-text").textContent = `${decided.toLocaleString("en")} of ${total.toLocaleString("en")} decided`;
}

on("defects frame", showProgress);

const where = "gallery single map";
define("accept", { label: "Accept", keys: ["A"], where, run: () => decide({ status: "accepted" }) });
define("reject", { label: "Reject", keys: ["R"], where, run: () => decide({ status: "rejected" }) });
define("reopen", { label: "Make it a proposal again", keys: ["Q"], where, run: () => decide({ status: "proposed" }) });
define("reclass", {
  label: "Accept as another class", keys: CLASS_KEYS, keyLabel: "1–0", where,
  run(key) {
    const kind = model.survey.classes[CLASS_KEYS.indexOf(key)];
    if (kind) chooseClass(kind);
  },
});
define("undo", { label: "Undo", keys: ["U", "Ctrl+Z"], where, run: () => travel("undo") });
define("redo", { label: "Redo", keys: ["Shift+U", "Ctrl+Y", "Ctrl+Shift+Z"], where, run: () => travel("redo") });
define("step", {
  label: "Go to the previous or the next defect", keys: ["ArrowLeft", "ArrowRight"], keyLabel: "← →", hint: "Previous, next",
  where: "gallery single", repeats: true, run: (key) => step(key === "ArrowLeft" ? -1 : 1),
});
define("like", {
  label: "Sort by likeness to this one", keys: ["K"], hint: "Sort like this", where: "gallery single",
  run: () => selection.current && sortLike(selection.current.id).then(() => showView("gallery")),
});
