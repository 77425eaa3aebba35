// The map marks what was not inspected, since wall with no defect on it would otherwise pass for sound.

import { get } from "./api.js";
import { byId } from "./dom.js";
import { on } from "./events.js";
import { isMapShown, map, overlays } from "./map.js";
import { marks } from "./marks.js";
import { complain } from "./notices.js";
import { decodeRuns, makeOutline } from "./shapes.js";
import { toolbox } from "./toolbox.js";

const HATCH_PX = 11; // between two lines, on the screen
const FADED = "#dfe3e6a0";

let shown = { key: null, paths: {} };

/** Make one repeat of a hatch whose lines are dark and light, so that it shows on any wall. */
function makeHatch() {
  const context = new OffscreenCanvas(HATCH_PX, HATCH_PX).getContext("2d");
  for (const shift of [0, 1, 2]) {
    context.moveTo(shift * HATCH_PX + 2, -2);
    context.lineTo(-2, shift * HATCH_PX + 2);
  }
  for (const [strokeStyle, lineWidth] of [["#ffffff90", 3], ["#3d4650", 1]]) Object.assign(context, { strokeStyle, lineWidth }).stroke();
  return context.createPattern(context.canvas, "repeat");
}

const hatch = makeHatch();

function showPaths(key, paths) {
  shown = { key, paths };
  for (const name of ["unseen", "others"]) byId(`legend-${name}`).hidden = !paths[name];
  map.redraw();
}

async function load() {
  const { surface } = toolbox;
  const key = JSON.stringify([surface.id, surface.facts, surface.layers]);
  if (!isMapShown() || key === shown.key) return;
  showPaths(key, {});
  const outlines = await get(`surfaces/${encodeURIComponent(surface.id)}/uninspected`).catch(complain);
  if (key !== shown.key) return;
  const paths = Object.entries(outlines ?? {}).map(([name, wkb]) => [name, makeOutline(decodeRuns(wkb)).path]);
  showPaths(outlines ? key : null, Object.fromEntries(paths));
}

overlays.push((context, scale) => {
  const { unseen, others } = marks.areHidden ? {} : shown.paths;
  hatch.setTransform(new DOMMatrix().scale(1 / scale));
  if (others) Object.assign(context, { fillStyle: FADED }).fill(others, "evenodd");
  if (!unseen) return;
  Object.assign(context, { fillStyle: hatch }).fill(unseen, "evenodd");
  Object.assign(context, { strokeStyle: "#ffffffc0", lineWidth: 1 / scale }).stroke(unseen);
});
on("surface", load);
