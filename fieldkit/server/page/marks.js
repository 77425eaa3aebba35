// This module draws the defects of a surface over its picture.

import { define } from "./commands.js";
import { byId } from "./dom.js";
import { emit, on } from "./events.js";
import { classOf, model } from "./model.js";
import { selection } from "./selection.js";
import { colourOf, drawOutline, drawUncovered, grow, outlineOf, overlaps } from "./shapes.js";

const SPECK_PX = 7; // A defect that is smaller on the screen is drawn as a dot.
const MOST_DASHED = 400;

export const marks = { areHidden: false };
let bySurface = null;

on("defects", () => (bySurface = null));

export function defectsOn(surface) {
  bySurface ??= Map.groupBy([...model.defects.values()].filter((defect) => defect.wkb), (defect) => defect.surface);
  return bySurface.get(surface.id) ?? [];
}

export function styleOf(defect) {
  return { colour: colourOf(defect, classOf(defect)), shape: defect.shape, dashed: defect.status === "proposed" };
}

/** Draw the defects that are in view, and the selected ones boldly. `quiet` makes the others thin. */
export function drawDefects(context, { bounds, scale }, defects, { quiet = false } = {}) {
  if (marks.areHidden) return;
  const selected = new Set(selection.ids);
  const view = grow(bounds, 12 / scale);
  const shown = defects.filter((defect) => overlaps(defect.box, view));
  for (const defect of shown.filter(({ id }) => !selected.has(id))) {
    const [[left, top, right, bottom], style] = [defect.box, styleOf(defect)];
    if (defect.shape !== "point" && Math.max(right - left, bottom - top) * scale < SPECK_PX) {
      context.fillStyle = style.colour;
      context.fillRect((left + right) / 2 - 2 / scale, (top + bottom) / 2 - 2 / scale, 4 / scale, 4 / scale);
    } else {
      const dashed = style.dashed && shown.length < MOST_DASHED;
      drawOutline(context, scale, outlineOf(defect), { ...style, dashed, width: quiet ? 0.8 : 1.6, fill: quiet ? 0 : 0.14 });
    }
  }
  for (const defect of shown.filter(({ id }) => selected.has(id))) {
    if (quiet) drawUncovered(context, scale, outlineOf(defect), { ...styleOf(defect), width: 2 });
    else drawOutline(context, scale, outlineOf(defect), { ...styleOf(defect), width: 3.2, fill: 0.22 });
  }
}

define("brighten", {
  label: "Brighten the pictures on this screen", keys: ["Shift+B"], where: "gallery single map correct",
  run: () => (byId("brighten").ariaPressed = document.body.classList.toggle("bright")),
});
define("hide", {
  label: "Hide or show the outlines",
  keys: ["H"],
  hint: "Hide outlines",
  where: "gallery single map",
  run() {
    marks.areHidden = !marks.areHidden;
    document.body.classList.toggle("no-outlines", marks.areHidden);
    emit("marks");
  },
});
