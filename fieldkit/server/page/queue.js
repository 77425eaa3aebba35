// The queue is the list that the gallery and the one-by-one view work through. A defect keeps its place once
// it is decided, so that nothing moves under the hand, until the list is made again.

import { post } from "./api.js";
import { byId, plural, setOptions } from "./dom.js";
import { emit, on } from "./events.js";
import { model } from "./model.js";
import { complain } from "./notices.js";
import { select, selection } from "./selection.js";
import { views } from "./views.js";

export const queue = { ids: [], groups: [], loners: new Set(), places: new Map() };

const FILTERS = ["status", "class", "surface", "sort"];
const filter = (name) => byId(`filter-${name}`);
let likeId = null;
let requests = 0;

export const isUndecided = (id) => model.defects.get(id)?.status === "proposed";

export function readFilters() {
  return Object.fromEntries(FILTERS.map((name) => [name, filter(name).value]));
}

export function setFilters(values) {
  for (const name of FILTERS) {
    if ([...filter(name).options].some((option) => option.value === values[name])) filter(name).value = values[name];
  }
}

function passFilters(ids) {
  const { status, class: kind, surface } = readFilters();
  const passes = (defect) =>
    (!status || (status === "flagged" ? defect.flag : defect.status === status)) &&
    (!kind || defect.class === kind) &&
    (!surface || defect.surface === surface);
  return ids.filter((id) => model.defects.has(id) && passes(model.defects.get(id)));
}

/** Make the list again. With `keepPlace`, the selected defect stays selected if it is still listed. */
export async function rebuildQueue({ keepPlace = false } = {}) {
  const [ids, sort] = [passFilters([...model.defects.keys()]), filter("sort").value];
  const request = ++requests;
  byId("count").textContent = "Sorting…";
  const { groups } = await post("order", { ids, sort, like: likeId }).catch((error) => complain(error) ?? { groups: [ids] });
  if (request !== requests) return;
  // Those that are like no other make one last group, rather than a row each.
  const isAlone = (group) => sort === "likeness" && group.length === 1;
  queue.loners = new Set(groups.filter(isAlone).flat());
  setQueue([...groups.filter((group) => !isAlone(group)), [...queue.loners]]);
  if (!keepPlace || !queue.places.has(selection.current?.id)) select(queue.ids.slice(0, 1));
}

function setQueue(groups) {
  queue.groups = groups.filter((group) => group.length);
  queue.ids = groups.flat();
  queue.places = new Map(queue.ids.map((id, place) => [id, place]));
  showCount();
  emit("queue");
}

/** Add to the end of the list any of these that it lacks. They never join a group of alike ones. */
export function ensureQueued(ids) {
  const added = [...new Set(ids)].filter((id) => !queue.places.has(id));
  if (!added.length) return;
  const groups = [...queue.groups];
  const last = filter("sort").value !== "likeness" || queue.loners.has(groups.at(-1)?.[0]) ? groups.pop() : null;
  for (const id of added) queue.loners.add(id);
  setQueue([...groups, [...(last ?? []), ...added]]);
}

export function sortLike(id) {
  likeId = id;
  filter("sort").querySelector("[value=like]").hidden = false;
  filter("sort").value = "like";
  return rebuildQueue({ keepPlace: true });
}

export const currentPlace = () => queue.places.get(selection.current?.id) ?? -1;

export function step(by) {
  const id = queue.ids[Math.min(Math.max(currentPlace() + by, 0), queue.ids.length - 1)];
  if (id) select([id]);
}

/** Return the next few defects that a decision would lead to, from a place in the queue. */
export function upcoming(count, from = currentPlace()) {
  const { ids } = queue;
  if (filter("status").value !== "proposed") return ids.slice(from + 1, from + 1 + count);
  const found = [];
  for (let place = from + 1; place < ids.length + Math.max(from, 0) && found.length < count; place++) {
    if (isUndecided(ids[place % ids.length])) found.push(ids[place % ids.length]);
  }
  return found;
}

/** Move on after a decision. On the map, the selection stays. */
export function advance() {
  if (views.current === "map") return;
  const first = selection.ids.reduce((least, id) => Math.min(least, queue.places.get(id) ?? least), Infinity);
  const [next] = upcoming(1, filter("status").value === "proposed" ? first : currentPlace());
  if (next) select([next]);
}

function showCount() {
  const left = queue.ids.filter(isUndecided).length;
  byId("count").textContent = `${plural(queue.ids.length, "defect")} listed, ${left.toLocaleString("en")} to decide`;
  byId("finished").hidden = left > 0 || filter("status").value !== "proposed";
}

on("survey", () => {
  const { classes, surfaces } = model.survey;
  setOptions(filter("class"), [["", "All classes"], ...classes.map(({ name, title }) => [name, title])]);
  setOptions(filter("surface"), [["", "All surfaces"], ...surfaces.map(({ id, label }) => [id, label])]);
});

on("defects", (ids) => {
  const isGone = (id) => !model.defects.has(id);
  if (ids.some((id) => isGone(id) && queue.places.has(id))) setQueue(queue.groups.map((group) => group.filter((id) => !isGone(id))));
  if (requests) ensureQueued(passFilters(ids));
  showCount();
});

for (const name of FILTERS) {
  filter(name).addEventListener("change", () => {
    filter(name).blur();
    rebuildQueue();
  });
}
