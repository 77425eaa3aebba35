// These tools select, reshape, split, merge and measure.

import { post } from "./api.js";
import { define } from "./commands.js";
import { emit } from "./events.js";
import { shownDefects } from "./map.js";
import { model } from "./model.js";
import { complain, mention } from "./notices.js";
import { save } from "./saving.js";
import { select, selection, toggleSelected } from "./selection.js";
import { drawOutline, isOnEdge, makeOutline, pick } from "./shapes.js";
import { ClickTool, DRAFT_COLOUR, drawPoints, recordStroke, Tool, toolbox } from "./toolbox.js";

// These are in screen pixels.
const REACH_PX = 9;
const PULL_PX = 36;

const reach = () => REACH_PX / toolbox.viewer.scale;

function selectAt(xy, event) {
  const found = pick(shownDefects(), xy, reach());
  if (!event.shiftKey && !event.ctrlKey && !event.metaKey) select(found ? [found.id] : []);
  else if (found) toggleSelected(found.id);
}

const selectedHere = () => (selection.current?.surface === toolbox.surface.id ? selection.current : null);

/** Return a drag that shows its stroke, and then gives it to `store`. */
function dragStroke(tool, xy, store) {
  tool.stroke = [xy];
  return recordStroke(tool.stroke, async (points) => {
    await store(points);
    tool.stroke = null;
    emit("draft");
  });
}

function drawStroke(context, scale, points) {
  if (points?.length > 1) drawOutline(context, scale, makeOutline([points]), { colour: DRAFT_COLOUR, shape: "line", width: 2 });
}

new Tool("select", {
  label: "Select", keys: ["V"], click: selectAt, clear: () => select([]),
  hint: "Click a defect, and Shift+click for more. Drag to move, and scroll or pinch to zoom.",
});

new Tool("reshape", {
  label: "Reshape the selected defect", keys: ["E"], click: selectAt,
  hint: "Drag the edge to move it. Or draw a loop: begin inside to add it, or outside to cut it away.",
  press(xy) {
    const defect = selectedHere();
    if (!defect) return null;
    const ids = [defect.id];
    this.isPull = isOnEdge(defect, xy, reach());
    if (!this.isPull) return dragStroke(this, xy, (points) => save("defects/lasso", { points }, { ids }));
    const radius = PULL_PX / toolbox.viewer.scale;
    return dragStroke(this, xy, (points) => save("defects/pull", { points: [xy, points.at(-1)], radius }, { ids }));
  },
  draw(context, scale) {
    if (this.isPull && this.stroke?.length > 1) drawPoints(context, scale, [this.stroke[0], this.stroke.at(-1)]);
    else drawStroke(context, scale, this.stroke);
  },
});

new ClickTool("split", {
  label: "Split the selected defect", keys: ["X"], least: 2,
  hint: "Select a defect. Then drag across it, or click a line across it and press Enter.",
  click(xy, event) {
    if (selectedHere()) ClickTool.prototype.click.call(this, xy);
    else selectAt(xy, event);
  },
  press(xy) {
    return selectedHere() && !this.marks.length ? dragStroke(this, xy, (points) => this.store({ points })) : null;
  },
  draw(context, scale) {
    drawStroke(context, scale, this.stroke);
    drawPoints(context, scale, this.points);
  },
  store: ({ points }) => save("defects/split", { points }, { ids: selection.ids.slice(-1) }),
});

new ClickTool("measure", {
  label: "Measure a length or an area", keys: ["L"], least: Infinity,
  hint: "Click along what you want to measure. Nothing is saved.",
  async update() {
    const { points } = this;
    this.result = "";
    emit("draft");
    if (points.length < 2) return;
    const reply = await post("tools/measure", { surface: toolbox.surface.id, frame: model.survey.frame, points }).catch(complain);
    if (points.length === this.marks.length) this.result = reply?.size;
    emit("draft");
  },
});

define("merge", {
  label: "Merge the selected defects", keys: ["Y"], where: "map",
  async run() {
    if (selection.ids.length < 2) return mention("Select two defects or more, with Shift+click.");
    await save("defects/merge", {}, { ids: selection.ids });
  },
});
