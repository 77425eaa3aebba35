// One tool at a time takes the clicks on the map. It holds a draft until Enter saves it or Esc drops it.

import { define } from "./commands.js";
import { byId } from "./dom.js";
import { emit, on } from "./events.js";
import { drawOutline, makeOutline } from "./shapes.js";
import { views } from "./views.js";

export const DRAFT_COLOUR = "#0b57d0";
export const toolbox = { active: null, surface: null, viewer: null };
const tools = new Map();

/** A tool may define `click(xy, event)`, `press(xy, event)`, `draw(context, scale)` and `finish()`. */
export class Tool {
  marks = [];

  /** `hint` says what to do with it. */
  constructor(id, { label, keys, where = "map", hint, ...others }) {
    Object.assign(this, { id, hint, ...others });
    tools.set(id, this);
    define(id, { label, keys, where, run: () => pickTool(id) });
  }

  /** The marks have changed. */
  update() {
    emit("draft");
  }

  reset() {
    this.marks = [];
    this.update();
  }
}

/** This tool collects from `least` to `most` places, and gives them to `store`. */
export class ClickTool extends Tool {
  click(xy) {
    if (this.marks.length === this.most) this.marks = [];
    this.marks.push({ surface: toolbox.surface.id, xy });
    this.update();
    if (this.marks.length === this.most) this.onComplete();
  }

  onComplete() {
    return this.finish();
  }

  get points() {
    return this.marks.map(({ xy }) => xy);
  }

  get isReady() {
    return this.marks.length >= this.least;
  }

  async finish() {
    const { marks, points } = this;
    if (!this.isReady) return;
    this.reset();
    if ((await this.store({ surface: marks[0].surface, points, places: marks })) || this.marks.length) return;
    this.marks = marks; // It was not saved, so the work is given back.
    this.update();
  }

  draw(context, scale) {
    drawPoints(context, scale, this.marks.filter(({ surface }) => surface === toolbox.surface.id).map(({ xy }) => xy), this);
  }
}

export function drawDots(context, scale, points, colour = DRAFT_COLOUR) {
  drawOutline(context, scale, makeOutline(points.map((xy) => [xy])), { colour, shape: "line", width: 8 });
}

export function drawPoints(context, scale, points, { closed = false, colour = DRAFT_COLOUR } = {}) {
  if (!points.length) return;
  const outline = makeOutline([closed ? [...points, points[0]] : points]);
  drawOutline(context, scale, outline, { colour, shape: closed ? "area" : "line", width: 2, fill: 0.15 });
  drawDots(context, scale, points, colour);
}

/** Return a drag for the viewer that gathers a stroke. `onEnd` gets its points. */
export function recordStroke(points, onEnd) {
  return {
    move(xy) {
      if (Math.hypot(xy[0] - points.at(-1)[0], xy[1] - points.at(-1)[1]) * toolbox.viewer.scale > 3) points.push(xy);
      emit("draft");
    },
    end: (xy) => onEnd([...points, xy]),
  };
}

export function pickTool(id) {
  const last = toolbox.active;
  toolbox.active = tools.get(id);
  last?.reset();
  for (const button of document.querySelectorAll("button.tool")) button.ariaPressed = button.dataset.command === id;
  byId("map").dataset.tool = id;
  toolbox.active.start?.();
  emit("tool");
  emit("draft");
}

function showHint() {
  const { hint, result, marks, isReady } = toolbox.active;
  byId("tool-hint").textContent = hint;
  byId("tool-result").textContent = result ?? "";
  byId("draft-buttons").hidden = !marks.length;
  byId("finish").hidden = !isReady;
}

on("draft", showHint);
on("view frame", () => pickTool(views.current === "correct" ? "look" : "select"));

const where = "map correct";
define("finish", { label: "Save what is drawn", keys: ["Enter"], where, run: () => toolbox.active.finish?.() });
define("back", {
  label: "Take back the last click or stroke", keys: ["Backspace"], where,
  run() {
    toolbox.active.marks.pop();
    toolbox.active.update();
  },
});
define("cancel", {
  label: "Drop what is drawn, then the tool, then the selection", keys: ["Escape"], where,
  run() {
    const resting = views.current === "correct" ? "look" : "select";
    if (toolbox.active.marks.length) toolbox.active.reset();
    else if (toolbox.active.id === resting) toolbox.active.clear?.();
    else pickTool(resting);
  },
});
