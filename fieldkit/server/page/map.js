// The map shows one surface at any zoom, with its defects and the draft of the tool in use.

import { CanvasViewer } from "./canvas.js";
import { define } from "./commands.js";
import { byId, setOptions } from "./dom.js";
import { emit, on } from "./events.js";
import { defectsOn, drawDefects } from "./marks.js";
import { model, surfaceById } from "./model.js";
import { drawLayer } from "./pyramid.js";
import { select, selection } from "./selection.js";
import { grow, overlaps } from "./shapes.js";
import { toolbox } from "./toolbox.js";
import { showView, views } from "./views.js";

const LAYER_NAMES = { ortho: "Orthophoto", relief: "Relief", restored: "Preview" };

/** Other modules add functions that draw over the picture. */
export const overlays = [];
export const isMapShown = () => ["map", "correct"].includes(views.current);
export const currentLayer = () => byId("layer").value;
let isSpaceHeld = false;
let needsFit = true;

export const map = new CanvasViewer(byId("map"), {
  draw,
  onMove: () => emit("moved"),
  onClick: (xy, event) => toolbox.surface && event.button !== 1 && !isSpaceHeld && toolbox.active.click?.(xy, event),
  onPress: (xy, event) => toolbox.surface && event.button === 0 && !isSpaceHeld && toolbox.active.press?.(xy, event),
});
toolbox.viewer = map;

export function shownDefects() {
  const isShown = (defect) => defect.status !== "rejected" || byId("show-rejected").checked || selection.ids.includes(defect.id);
  return defectsOn(toolbox.surface).filter(isShown);
}

function draw(context) {
  const { surface, active } = toolbox;
  if (!surface) return true;
  const { bounds, scale, redraw } = map;
  const layer = currentLayer();
  const isComplete = !surface.layers[layer] || drawLayer(context, { surface, layer, bounds, scale, onLoad: redraw });
  for (const overlay of overlays) overlay(context, scale);
  if (views.current === "map") drawDefects(context, map, shownDefects());
  active.draw?.(context, scale);
  if (isComplete) emit("drawn");
  return isComplete;
}

export function showSurface(id) {
  const surface = surfaceById(id) ?? model.survey.surfaces[0];
  if (!surface) return;
  if (surface.id !== toolbox.surface?.id) {
    needsFit = true;
    if (!toolbox.active?.spansSurfaces) toolbox.active?.reset();
  }
  toolbox.surface = surface;
  byId("surface").value = surface.id;
  setOptions(byId("layer"), Object.keys(LAYER_NAMES).filter((name) => surface.layers[name]).map((name) => [name, LAYER_NAMES[name]]));
  map.setPicture(surface.size, surface.pixel_m);
  if (needsFit && isMapShown()) {
    needsFit = false;
    map.fit();
  }
  showLayer();
  emit("surface");
}

function showLayer() {
  byId("synthetic").hidden = currentLayer() !== "restored";
  emit("layer");
  map.redraw();
}

/** Bring the selected defect into view. Unless `closely`, the map stays put if it is there already. */
function reveal(closely) {
  const defect = selection.current;
  if (!defect?.wkb || !surfaceById(defect.surface)) return;
  showSurface(defect.surface);
  if (closely || !overlaps(defect.box, map.bounds)) map.fit(grow(defect.box, 30), 0.6, 2);
}

function stepThrough(select, by) {
  select.selectedIndex = (select.selectedIndex + by + select.length) % select.length;
  select.dispatchEvent(new Event("change"));
}

on("frame", () => (needsFit = true));
on("survey frame", () => {
  setOptions(byId("surface"), model.survey.surfaces.map(({ id, label, reviewed }) => [id, reviewed ? `${label} ✓` : label]));
  showSurface(toolbox.surface?.id);
});
on("view", () => isMapShown() && showSurface(toolbox.surface?.id));
on("defects selection marks draft", map.redraw);
on("reveal", () => views.current === "map" && reveal(false));

byId("surface").addEventListener("change", ({ target }) => {
  target.blur();
  select([]);
  showSurface(target.value);
});
byId("layer").addEventListener("change", ({ target }) => (target.blur(), showLayer()));
byId("show-rejected").addEventListener("change", map.redraw);
map.element.addEventListener("contextmenu", (event) => event.preventDefault());
map.element.addEventListener("dblclick", () => toolbox.active.id === "select" && selection.current && showView("single"));
for (const type of ["keyup", "blur"]) addEventListener(type, (event) => (isSpaceHeld &&= type === "keyup" && event.key !== " "));

const where = "map correct";
const PAN_STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
define("locate", {
  label: "Show this defect on the map, to edit it", keys: ["E"], hint: "Edit on the map", where: "gallery single",
  run: () => (showView("map"), reveal(true)),
});
define("pan", {
  label: "Move the map", keys: Object.keys(PAN_STEPS), keyLabel: "Arrows", hint: "Move", where, repeats: true,
  run: (key) => map.panBy(PAN_STEPS[key].map((sign) => 120 * sign)),
});
define("grab", { label: "Hold to drag the map with any tool", keys: [" "], where, run: () => (isSpaceHeld = true) });
define("closer", { label: "Zoom in", keys: ["+", "="], where, repeats: true, run: () => map.zoomBy(1.5) });
define("further", { label: "Zoom out", keys: ["-"], where, repeats: true, run: () => map.zoomBy(1 / 1.5) });
define("fit", { label: "Show the whole surface", keys: ["F"], hint: "Whole surface", where, run: () => map.fit() });
define("actual", { label: "Zoom to full resolution", keys: ["Z"], hint: "Full resolution", where, run: () => map.moveTo(map.centre, 1) });
define("layer", { label: "Show the next layer", keys: ["D"], hint: "Layer", where, run: () => stepThrough(byId("layer"), 1) });
define("surface", {
  label: "Go to the next or the previous surface", keys: ["S", "Shift+S"], hint: "Next surface", where,
  run: (key) => stepThrough(byId("surface"), key === "S" ? 1 : -1),
});
