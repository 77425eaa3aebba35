// Guides are lines that a conservator draws on the preview, to say how a loss should be filled.

import { get } from "./api.js";
import { byId, make } from "./dom.js";
import { on } from "./events.js";
import { currentLayer, map, overlays } from "./map.js";
import { complain } from "./notices.js";
import { save } from "./saving.js";
import { ClickTool, drawPoints, toolbox } from "./toolbox.js";

const GUIDE_COLOUR = "#7a2fb5";
const LABELS = { copy: "Copy from here", mirror: "Mirror this", follow: "Follow this line" };

let guides = [];

const change = (path, body) => save(path, body, { after: list });

const tools = Object.entries(LABELS).map(
  ([kind, label]) =>
    new ClickTool(kind, {
      label, least: 2, most: kind === "follow" ? Infinity : 2,
      store: ({ surface, points }) => change("guides/add", { kind, surface, points }),
    }),
);

const isShown = () => currentLayer() === "restored";
const guidesHere = () => guides.filter((guide) => guide.surface === toolbox.surface.id);

async function list() {
  byId("guide-panel").hidden = !isShown();
  const reply = isShown() && (await get("guides").catch(complain));
  if (!reply) return;
  guides = reply.guides;
  for (const tool of tools) tool.hint = reply.hints[tool.id];
  map.redraw();
  const makeItem = ({ id, kind }) =>
    make("li", {}, make("span", {}, LABELS[kind]), make("button", { onclick: () => change("guides/remove", { id }) }, "Remove"));
  byId("guides").replaceChildren(...guidesHere().map(makeItem));
}

overlays.push((context, scale) => {
  for (const { points } of isShown() ? guidesHere() : []) drawPoints(context, scale, points, { colour: GUIDE_COLOUR });
});
on("layer", list);
