// These tools put the survey right. Each correction is stored at once, and takes effect when the survey is redone.

import { get } from "./api.js";
import { define } from "./commands.js";
import { byId, make } from "./dom.js";
import { on } from "./events.js";
import { map, overlays } from "./map.js";
import { complain } from "./notices.js";
import { save } from "./saving.js";
import { ClickTool, drawPoints, Tool, toolbox } from "./toolbox.js";
import { views } from "./views.js";

const STORED_COLOUR = "#b25b00";
const where = "correct";
const sizes = byId("correction-sizes");
let stored = [];

const change = (path, body) => save(path, body, { after: list });

/** `lengths` name the inputs that the correction needs besides its places. */
class CorrectionTool extends ClickTool {
  lengths = this.lengths ?? [];

  onComplete() {
    if (this.lengths.length) sizes.elements[this.lengths[0]].focus();
    else this.finish();
  }

  finish() {
    return this.isReady && sizes.reportValidity() && super.finish();
  }

  async store({ places }) {
    const lengths_m = this.lengths.map((name) => sizes.elements[name].valueAsNumber);
    const reply = await change("corrections/add", { kind: this.id, places, lengths_m });
    if (reply) sizes.reset();
    document.activeElement.blur();
    return reply;
  }
}

new Tool("look", { label: "Move about", keys: ["V"], where, hint: "Choose a correction on the right." });
new CorrectionTool("distance", {
  label: "Give a taped distance", keys: ["T"], where, least: 2, most: 2, lengths: ["distance"], spansSurfaces: true,
  hint: "Click both ends of what you taped, which may be on two surfaces. Then type the distance.",
});
new CorrectionTool("up", {
  label: "Say which way is up", keys: ["P"], where, least: 2, most: 2, spansSurfaces: true,
  hint: "Click the foot of something plumb, such as a door jamb, and then its top.",
});
new CorrectionTool("wall", {
  label: "Add a wall", keys: ["A"], where, least: 2, spansSurfaces: true,
  hint: "Click along the foot of the wall, on the plan or on any surface. Then press Enter.",
});
new CorrectionTool("exclude", {
  label: "Leave an area out", keys: ["X"], where, least: 3, closed: true,
  hint: "Click round the area to leave out. Then press Enter.",
});
new CorrectionTool("corners", {
  label: "Give the four corners of the photo", keys: ["C"], where, least: 4, most: 4, closed: true, lengths: ["width", "height"],
  hint: "Click the corners of a rectangle on the wall, clockwise from the top left. Then type its size.",
});
define("drop", {
  label: "Drop this surface from the survey", where,
  run: () => change("corrections/add", { kind: "drop", places: [{ surface: toolbox.surface.id, xy: [0, 0] }], lengths_m: [] }),
});

function showSizes() {
  const lengths = toolbox.active.lengths ?? [];
  sizes.hidden = !lengths.length;
  for (const input of sizes.querySelectorAll("input")) input.parentElement.hidden = input.disabled = !lengths.includes(input.name);
}

async function list() {
  const reply = views.current === "correct" && (await get("corrections").catch(complain));
  if (!reply) return;
  stored = reply.corrections;
  for (const button of byId("correction-tools").children) button.hidden = !reply.offered.includes(button.dataset.command);
  const makeItem = ({ id, description, applied }) =>
    make(
      "li",
      {},
      make("span", {}, description, make("small", {}, applied ? "Applied" : "Not applied yet")),
      make("button", { ariaLabel: `Remove: ${description}`, onclick: () => change("corrections/remove", { id }) }, "Remove"),
    );
  byId("corrections").replaceChildren(...stored.map(makeItem));
  byId("redo-survey").hidden = !reply.needs_redo;
  map.redraw();
}

overlays.push((context, scale) => {
  if (views.current !== "correct") return;
  for (const { kind, surface, points } of stored) {
    const closed = ["exclude", "corners"].includes(kind);
    if (surface === toolbox.surface.id) drawPoints(context, scale, points, { closed, colour: STORED_COLOUR });
  }
});
sizes.addEventListener("submit", (event) => (event.preventDefault(), toolbox.active.finish()));
on("tool", showSizes);
on("view survey idle", list);
addEventListener("focus", list);
