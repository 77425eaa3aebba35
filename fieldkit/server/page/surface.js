// The side panel of the map holds the surveyor's judgement of the surface.

import { byId, setOptions } from "./dom.js";
import { on } from "./events.js";
import { Field } from "./fields.js";
import { defectsOn } from "./marks.js";
import { model } from "./model.js";
import { save } from "./saving.js";
import { selection } from "./selection.js";
import { toolbox } from "./toolbox.js";

const fields = new Map(["title", "grade", "comment", "reviewed"].map((name) => [name, new Field(byId(`surface-${name}`))]));

function show() {
  const { surface } = toolbox;
  byId("surface-marks").hidden = !surface || selection.ids.length > 0;
  if (!surface) return;
  setOptions(byId("surface-grade"), [["", "Not graded"], ...model.survey.grades]);
  const counted = defectsOn(surface).filter((defect) => defect.status !== "rejected");
  const left = counted.filter((defect) => defect.status === "proposed").length;
  byId("surface-facts").textContent = `${surface.facts}\n${counted.length - left} accepted, ${left} to decide`;
  for (const [name, field] of fields) {
    const store = (value, { was }) => save("surfaces/mark", { surface: surface.id, name, value, was }, { field: `the ${name} of ${surface.id}` });
    field.show(surface[name], store, surface.id);
  }
}

on("surface selection defects", show);
