// This module starts the page. The address keeps the view and the place, so that a reload comes back to them.

import "./classes.js";
import "./corrections.js";
import "./coverage.js";
import "./details.js";
import "./drawing.js";
import "./editing.js";
import "./gallery.js";
import "./guides.js";
import "./jobs.js";
import "./looking.js";
import "./photos.js";
import "./report.js";
import "./single.js";
import "./surface.js";
import { define, startCommands } from "./commands.js";
import { byId, debounce } from "./dom.js";
import { on } from "./events.js";
import { isMapShown, map, showSurface } from "./map.js";
import { fetchChanges, merge, model } from "./model.js";
import { complain } from "./notices.js";
import { ensureQueued, queue, readFilters, rebuildQueue, setFilters, upcoming } from "./queue.js";
import { keepPolling } from "./saving.js";
import { select, selection } from "./selection.js";
import { toolbox } from "./toolbox.js";
import { showView, views } from "./views.js";

const TABS = {
  gallery: ["Show the gallery", "G"],
  single: ["Show one defect at a time", "I"],
  map: ["Show the map", "M"],
  correct: ["Put the survey right"],
  report: ["Write and build the report"],
};

function openTab(name) {
  const isNewToMap = name === "map" && !isMapShown();
  const surface = selection.current?.surface;
  if (name === "gallery" && !queue.places.has(selection.current?.id)) select([]);
  showView(name);
  if (isNewToMap) {
    select([]);
    showSurface(surface ?? toolbox.surface?.id);
  }
}

/** The gallery and the one-by-one view always have a current defect. */
function chooseCurrent() {
  if (!["gallery", "single"].includes(views.current)) return;
  ensureQueued(selection.ids);
  if (!selection.current) select(queue.ids.length ? [upcoming(1, -1)[0] ?? queue.ids[0]] : []);
  else if (views.current === "single" && selection.ids.length > 1) select([selection.current.id]);
}

function rememberPlace() {
  const at = isMapShown() ? [...map.centre, map.scale].map((value) => +value.toPrecision(6)) : "";
  const place = { view: views.current, ...readFilters(), defect: selection.current?.id ?? "", on: toolbox.surface?.id ?? "", at };
  history.replaceState(null, "", `${location.pathname}${location.search}#${new URLSearchParams(place)}`);
}

async function start() {
  const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  merge(await fetchChanges());
  document.title = `${model.survey.name} – fieldkit review`;
  byId("name").textContent = model.survey.name;
  setFilters(place.sort === "like" ? { ...place, sort: "likeness" } : place);
  await rebuildQueue();
  if ("defect" in place) select([place.defect]);
  showSurface(place.on);
  showView(Object.hasOwn(TABS, place.view ?? "") ? place.view : "gallery");
  const [x, y, scale] = (place.at ?? "").split(",").map(Number);
  if (scale > 0 && Number.isFinite(x + y)) map.moveTo([x, y], scale);
  on("view", rememberPlace);
  on("selection queue moved", debounce(rememberPlace, 200));
  document.body.ariaBusy = false;
  keepPolling();
}

for (const [name, [label, ...keys]] of Object.entries(TABS)) define(name, { label, keys, run: () => openTab(name) });
on("view selection", () => (selection.current || queue.ids.length) && chooseCurrent());
startCommands();
start().catch(complain);
