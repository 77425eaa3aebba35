// These tools add defects. The server finds each outline, and the page only gathers the clicks.

import { post } from "./api.js";
import { classChoice } from "./decisions.js";
import { debounce } from "./dom.js";
import { emit, on } from "./events.js";
import { model } from "./model.js";
import { complain, mention } from "./notices.js";
import { save } from "./saving.js";
import { select, selection } from "./selection.js";
import { decodeRuns, drawOutline, makeOutline } from "./shapes.js";
import { DRAFT_COLOUR, drawDots, recordStroke, Tool, toolbox } from "./toolbox.js";

const [INSIDE_COLOUR, OUTSIDE_COLOUR] = ["#12803c", "#c4161c"];
const LOAD_AFTER_MS = 5000;

/** Each mark is `{points, isOutside}`. `ask()` returns the server's draft for the marks. */
class DrawingTool extends Tool {
  draft = null;
  #answer = Promise.resolve();
  #turn = 0;

  get kind() {
    const fitting = model.survey.classes.filter(({ shape }) => shape === this.shape);
    return fitting.find(({ name }) => name === this.chosen) ?? fitting[0];
  }

  get isReady() {
    return Boolean(this.draft);
  }

  click(xy, event) {
    this.add({ points: [xy], isOutside: isOutside(event) });
  }

  add(mark) {
    if (selection.ids.length) select([]);
    this.marks.push(mark);
    this.update();
  }

  /** Ask for one draft at a time, and pass over marks that have changed again meanwhile. */
  update() {
    const turn = ++this.#turn;
    if (this.marks.length < this.least) return this.#show(null, "");
    this.#show(this.draft, "Working…");
    this.#answer = this.#answer.then(async () => {
      if (turn !== this.#turn) return;
      const query = { surface: toolbox.surface.id, frame: model.survey.frame };
      const reply = await this.ask(query).catch(complain);
      if (turn !== this.#turn) return;
      this.#show(reply?.wkb ? { wkb: reply.wkb, ...makeOutline(decodeRuns(reply.wkb)) } : null, reply?.size ?? "");
    });
  }

  #show(draft, result) {
    Object.assign(this, { draft, result });
    emit("draft");
  }

  async finish() {
    await this.#answer;
    if (!this.draft) return;
    const { marks, draft } = this;
    this.reset();
    const reply = await save("defects/draw", { surface: toolbox.surface.id, wkb: draft.wkb, class_name: this.kind.name });
    if (this.marks.length || toolbox.active !== this) return;
    if (reply) return select(reply.created);
    this.marks = marks; // It was not saved, so the work is given back.
    this.#show(draft, "");
  }

  choose(kind) {
    if (kind.shape !== this.shape) return mention(`${kind.title} is not drawn with this tool.`);
    this.chosen = kind.name;
    emit("tool");
    return this.finish();
  }

  draw(context, scale) {
    const style = { colour: this.kind.colour, shape: this.shape, width: 2.5, fill: 0.25 };
    if (this.draft) drawOutline(context, scale, this.draft, style);
    for (const { points, isOutside } of [...this.marks, this.stroke].filter(Boolean)) {
      const colour = !this.hasSides ? DRAFT_COLOUR : isOutside ? OUTSIDE_COLOUR : INSIDE_COLOUR;
      if (points.length === 1) drawDots(context, scale, points, colour);
      else drawOutline(context, scale, makeOutline([points]), { colour, shape: "line", width: 3 });
    }
  }

  press(xy, event) {
    if (!this.takesStrokes) return null;
    const stroke = { points: [xy], isOutside: isOutside(event) };
    const drag = recordStroke(stroke.points, (points) => {
      this.stroke = null;
      this.add({ ...stroke, points });
    });
    return { ...drag, move: (to) => ((this.stroke = stroke), drag.move(to)) };
  }

  get points() {
    return this.marks.flatMap((mark) => mark.points);
  }
}

const isOutside = (event) => event.shiftKey || event.altKey || event.button === 2;

const outlineTool = new DrawingTool("outline", {
  label: "Outline an area from clicks or strokes", keys: ["O"], shape: "area", least: 1, hasSides: true, takesStrokes: true,
  hint: "Click or stroke inside the area. Shift+click what is outside. Hold Space to drag the map.",
  start: () => prepareSoon(),
  ask(query) {
    const strokes = (side) => this.marks.filter((mark) => mark.isOutside === side).map((mark) => mark.points);
    return post("tools/outline", { ...query, inside: strokes(false), outside: strokes(true), view: toolbox.viewer.bounds, class_name: this.chosen });
  },
});

new DrawingTool("trace", {
  label: "Trace a crack or a joint from two clicks", keys: ["T"], shape: "line", least: 2,
  hint: "Click each end of the crack. More clicks carry it on.",
  ask(query) {
    return post("tools/trace", { ...query, points: this.points });
  },
});

function askByHand(query) {
  return post("tools/shape", { ...query, points: this.points, shape: this.shape });
}

new DrawingTool("polygon", {
  label: "Draw an area by hand", keys: ["B"], shape: "area", least: 1, takesStrokes: true, ask: askByHand,
  hint: "Click the corners, or drag round the area. Hold Space to drag the map.",
});

new DrawingTool("polyline", {
  label: "Draw a line by hand", keys: ["K"], shape: "line", least: 2, ask: askByHand,
  hint: "Click along the line.",
});

new DrawingTool("point", {
  label: "Drop a point defect", keys: ["P"], shape: "point", least: 1, ask: askByHand,
  hint: "Click the defect, such as a rusty cramp or a blocked outlet.",
  click(xy) {
    this.marks = [];
    this.add({ points: [xy] });
    return this.finish();
  },
});

// The encoder describes what is in view while the user is still aiming.
const prepareSoon = debounce(() => {
  if (toolbox.active !== outlineTool || outlineTool.marks.length) return;
  post("tools/prepare", { surface: toolbox.surface.id, view: toolbox.viewer.bounds }).catch(() => {});
}, 250);

// It is loaded once the page has opened and fetched its first pictures. A click shows any fault in that.
setTimeout(() => post("tools/load").catch(() => {}), LOAD_AFTER_MS);

on("moved", prepareSoon);
on("tool", () => (classChoice.takenBy = toolbox.active.shape ? (kind) => toolbox.active.choose(kind) : null));
