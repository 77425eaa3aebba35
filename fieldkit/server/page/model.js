// The model is the page's copy of the survey. The server sends what has changed since the revision held here.

import { get } from "./api.js";
import { emit } from "./events.js";

export const model = {
  revision: 0,
  survey: null,
  job: null,
  defects: new Map(), // as shown, which includes the changes that are still being saved
  stored: new Map(), // as the GeoPackage holds them
  changedElsewhere: new Map(), // the revision at which another tab or program last changed each defect
};

let unsaved = [];

export const surfaceById = (id) => model.survey.surfaces.find((surface) => surface.id === id);

export const classOf = ({ class: name, shape }) =>
  model.survey.classes.find((kind) => kind.name === name) ?? { name, shape, title: name, colour: "#5f6b7a" };

export const nameOf = (defect) => (defect.number ? `No. ${defect.number}` : defect.id);

/** Show these edits, each `{ids, changes}`, ahead of the server's answer, and no others. */
export function showUnsaved(edits) {
  const ids = [...unsaved, ...edits].flatMap((edit) => edit.ids);
  unsaved = edits.map(({ ids, changes }) => ({ ids, changes }));
  refresh(ids);
}

function refresh(ids) {
  for (const id of ids) {
    if (model.stored.has(id)) model.defects.set(id, model.stored.get(id));
    else model.defects.delete(id);
  }
  for (const { ids, changes } of unsaved) {
    for (const id of ids) if (model.defects.has(id)) model.defects.set(id, { ...model.defects.get(id), ...changes });
  }
  if (ids.length) emit("defects", ids);
}

/** Take in what the server says has changed. `own` are the ids that this tab's edit has touched. */
export function merge({ revision, survey, defects, removed, job }, own = []) {
  if (revision < model.revision) return;
  const mine = new Set(own);
  for (const defect of defects) {
    const isForeign = !mine.has(defect.id) && model.stored.get(defect.id)?.version !== defect.version;
    if (isForeign) model.changedElsewhere.set(defect.id, revision);
    model.stored.set(defect.id, defect);
  }
  for (const id of removed) model.stored.delete(id);
  const [wasFrame, wasJob] = [model.survey?.frame, model.job];
  Object.assign(model, { revision, survey: survey ?? model.survey, job });
  refresh([...defects.map((defect) => defect.id), ...removed]);
  if (survey) emit("survey");
  if (model.survey.frame !== wasFrame) emit("frame");
  if (JSON.stringify(job) !== JSON.stringify(wasJob)) emit("job", wasJob);
}

/** Return what tells the server which changes this tab lacks. */
export const held = () => ({ since: model.revision, survey: model.survey?.version ?? "" });

export const fetchChanges = () => get("changes", held());
