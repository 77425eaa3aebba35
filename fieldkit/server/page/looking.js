// This module records what has been on the screen in enough detail, and shows what has not.

import { post } from "./api.js";
import { prepareCanvas } from "./canvas.js";
import { define } from "./commands.js";
import { byId, debounce } from "./dom.js";
import { on } from "./events.js";
import { currentLayer, isMapShown, map, overlays } from "./map.js";
import { model } from "./model.js";
import { mention } from "./notices.js";
import { drawLayer, OVERVIEW } from "./pyramid.js";
import { poll } from "./saving.js";
import { select } from "./selection.js";
import { outlineOf } from "./shapes.js";
import { toolbox } from "./toolbox.js";
import { views } from "./views.js";

const LEAST_SCALE = 0.5; // of full resolution
const DWELL_MS = 500;
const [MAP_VEIL, OVERVIEW_VEIL] = ["#5c9dff38", "#7fb2ff8c"]; // On the map, the wall must show through.
const OVERVIEW_PX = [264, 120];

const overview = byId("overview");
let recorded = null;
let recording = Promise.resolve();

const isCloseEnough = () => map.scale * devicePixelRatio >= LEAST_SCALE;
const overviewScale = () => Math.min(...OVERVIEW_PX.map((side, i) => side / toolbox.surface.size[i]));

function drawVeil(context, colour) {
  const { id, unlooked, reviewed } = toolbox.surface;
  context.fillStyle = colour;
  if (unlooked && !reviewed) context.fill(outlineOf({ id: `unlooked ${id}`, wkb: unlooked }).path, "evenodd");
}

function drawOverview() {
  const { surface } = toolbox;
  if (!isMapShown() || !surface?.layers.ortho || !overview.offsetParent) return;
  const scale = overviewScale();
  [overview.style.width, overview.style.height] = surface.size.map((side) => `${Math.max(side * scale, 1)}px`);
  const context = prepareCanvas(overview, [0, 0], scale);
  drawLayer(context, { surface, layer: "ortho", bounds: [0, 0, ...surface.size], scale, rank: OVERVIEW, onLoad: drawOverview });
  drawVeil(context, OVERVIEW_VEIL);
  const [left, top, right, bottom] = map.bounds;
  for (const [strokeStyle, width] of [["#17212b", 3.5], ["#ffd23f", 2]]) {
    Object.assign(context, { strokeStyle, lineWidth: width / scale }).strokeRect(left, top, right - left, bottom - top);
  }
}

function showShare() {
  const { looked_share: share } = toolbox.surface;
  byId("looked").value = share;
  byId("looked-text").textContent = `${Math.floor(100 * share)}% looked at closely`;
  drawOverview();
}

/** Record what is in view, if it has loaded and is large enough. */
function record() {
  const { surface } = toolbox;
  const isSeen = views.current === "map" && currentLayer() === "ortho" && map.element.ariaBusy === "false" && !document.hidden;
  const body = { surface: surface?.id, frame: model.survey.frame, view: map.bounds };
  if (!isSeen || !isCloseEnough() || !surface.unlooked || JSON.stringify(body) === recorded) return;
  recorded = JSON.stringify(body);
  // If this fails, the part simply stays marked as not looked at.
  recording = post("looked", body).then(poll, () => (recorded = null));
}

async function goToUnlooked() {
  record();
  await recording;
  const scale = isCloseEnough() ? map.scale : 1 / devicePixelRatio;
  const size = map.screen.map((side) => side / scale);
  const { centre } = await post("unlooked", { surface: toolbox.surface.id, frame: model.survey.frame, size });
  select([]);
  if (centre) return map.moveTo(centre, scale);
  map.fit();
  mention("You have looked at all of this surface. Give it a grade, and tick Reviewed.");
}

overlays.push((context) => views.current === "map" && byId("show-unlooked").checked && !isCloseEnough() && drawVeil(context, MAP_VEIL));
on("drawn", debounce(record, DWELL_MS));
on("moved selection", drawOverview);
on("surface", showShare);
byId("show-unlooked").addEventListener("change", map.redraw);
overview.addEventListener("click", ({ offsetX, offsetY }) => {
  map.moveTo([offsetX / overviewScale(), offsetY / overviewScale()], Math.max(map.scale, 1 / devicePixelRatio));
});

define("walk", { label: "Go to the next part not looked at", keys: ["W"], hint: "Next part not looked at", where: "map", run: goToUnlooked });
