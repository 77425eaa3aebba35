// The gallery shows the queue as cards. It adds them as the user scrolls, since there may be thousands.

import { define } from "./commands.js";
import { decide } from "./decisions.js";
import { byId, capitalise, make, makeSvg, makeSwatch, plural } from "./dom.js";
import { on } from "./events.js";
import { styleOf } from "./marks.js";
import { classOf, model, nameOf, surfaceById } from "./model.js";
import { windowAddress } from "./pyramid.js";
import { currentPlace, isUndecided, queue, step } from "./queue.js";
import { select, selection, toggleSelected } from "./selection.js";
import { outlineOf, pathData } from "./shapes.js";
import { showView, views } from "./views.js";

const BATCH = 48;
const LEAST_WIDTH_PX = 144;
const THUMBNAIL_PX = 400;

const grid = byId("cards");
const cards = new Map();
let lanes = 0;
let groupStarts = new Map();
let shown = { from: 0, to: 0 };

function makeThumbnail(defect) {
  const surface = surfaceById(defect.surface);
  if (!surface?.layers.ortho || !defect.wkb) return make("div", { className: "thumbnail" });
  const [left, top, right, bottom] = defect.box;
  const reach = Math.max(1.25 * (right - left), (1.25 * 4 * (bottom - top)) / 3, LEAST_WIDTH_PX);
  const step = 2 ** Math.max(Math.ceil(Math.log2(reach / THUMBNAIL_PX)), 0);
  const unit = step * Math.ceil(reach / 4 / step);
  const [x, y] = [Math.round((left + right) / 2 - 2 * unit), Math.round((top + bottom) / 2 - 1.5 * unit)];
  const src = windowAddress(surface, "ortho", [x, y, x + 4 * unit, y + 3 * unit], step);
  const d = pathData(outlineOf(defect).runs);
  const paths = makeSvg("g", {}, makeSvg("path", { d, class: "halo" }), makeSvg("path", { d }));
  const outline = makeSvg("svg", { viewBox: [x, y, 4 * unit, 3 * unit].join(" ") }, paths);
  if (defect.shape !== "area") {
    // A line is drawn as the two sides of a lane, so that the crack itself can be judged.
    const [id, whole] = [`lane-${lanes++}`, { x, y, width: 4 * unit, height: 3 * unit }];
    const cutOut = [makeSvg("rect", { ...whole, fill: "white" }), makeSvg("path", { d })];
    outline.append(makeSvg("mask", { id, maskUnits: "userSpaceOnUse", ...whole }, ...cutOut));
    outline.classList.add("lane");
    paths.setAttribute("mask", `url(#${id})`);
  }
  return make("div", { className: "thumbnail" }, make("img", { loading: "lazy", alt: "", draggable: false, src }), outline);
}

function fillCard(card, defect) {
  const kind = classOf(defect);
  if (!card.firstChild || card.wkb !== defect.wkb) card.replaceChildren(makeThumbnail(defect), make("div"));
  Object.assign(card, { wkb: defect.wkb, className: `card ${defect.status}` });
  card.ariaLabel = `${nameOf(defect)}, ${kind.title}, ${defect.status}`;
  card.style.setProperty("--colour", styleOf(defect).colour);
  card.lastChild.replaceChildren(
    make("p", {}, makeSwatch(kind), make("b", {}, kind.title)),
    make("p", {}, make("span", {}, nameOf(defect)), defect.size, defect.severity && make("em", { className: defect.severity }, defect.severity)),
    defect.status === "proposed" ? "" : make("span", { className: `badge ${defect.status}` }, capitalise(defect.status)),
    defect.flag ? make("span", { className: "badge flag", title: defect.flag }, "Flag") : "",
  );
}

function makeCard(id) {
  const card = make("div", { role: "option", id: `card-${queue.places.get(id)}`, ariaSelected: selection.ids.includes(id) });
  card.onclick = (event) => {
    if (event.shiftKey) selectUpTo(queue.places.get(id));
    else if (event.ctrlKey || event.metaKey) toggleSelected(id);
    else select([id]);
  };
  card.ondblclick = () => showView("single");
  cards.set(id, card);
  fillCard(card, model.defects.get(id));
  return card;
}

function selectUpTo(place) {
  const anchor = queue.places.get(selection.ids[0]) ?? place;
  const ids = queue.ids.slice(Math.min(anchor, place), Math.max(anchor, place) + 1);
  select(anchor <= place ? ids : ids.reverse());
}

function decideGroup(group, status) {
  if (!group.some(isUndecided)) return;
  select(group.filter(isUndecided));
  decide({ status });
}

function makeHeading(group) {
  const button = (label, onclick) => make("button", { onclick }, label);
  const isRest = queue.loners.has(group.at(-1));
  const title = isRest ? "The rest" : classOf(model.defects.get(group[0])).title;
  return make(
    "div",
    { className: "group", role: "group", ariaLabel: `Group of ${group.length}: ${title}` },
    make("h2", {}, title, make("span", {}, `${group.length} ${isRest ? "like no other" : "alike"}`)),
    button("Select", () => select(group)),
    button("Accept the undecided", () => decideGroup(group, "accepted")),
    button("Reject the undecided", () => decideGroup(group, "rejected")),
  );
}

function makeRange(from, to) {
  return queue.ids.slice(from, to).flatMap((id) => [...(groupStarts.has(id) ? [makeHeading(groupStarts.get(id))] : []), makeCard(id)]);
}

function extend(to) {
  grid.append(...makeRange(shown.to, to));
  shown.to = Math.min(Math.max(to, shown.to), queue.ids.length);
}

/** Start the cards again from near a place in the queue. Those before it come back on request. */
function restart(place) {
  const from = place < 4 * BATCH ? 0 : place - (place % BATCH) - BATCH;
  cards.clear();
  shown = { from, to: from };
  const earlier = make("button", { className: "earlier", onclick: () => select([queue.ids[from - 1]]) }, `Show the ${plural(from, "earlier defect")}`);
  grid.replaceChildren(from ? earlier : "");
  extend(Math.max(place, 0) + BATCH);
}

function showSelection() {
  if (views.current !== "gallery") return;
  const [place, selected] = [currentPlace(), new Set(selection.ids)];
  if (place >= 0 && (place < shown.from || place > shown.to + BATCH)) restart(place);
  else if (place + BATCH / 2 > shown.to) extend(place + BATCH);
  for (const [id, card] of cards) if (card.ariaSelected !== String(selected.has(id))) card.ariaSelected = selected.has(id);
  grid.setAttribute("aria-activedescendant", `card-${place}`);
  cards.get(selection.current?.id)?.scrollIntoView({ block: "nearest" });
}

/** Return the place of the card above or below the current one, as headings may break the rows. */
function placeInNextRow(direction) {
  const here = cards.get(selection.current?.id);
  const isBeyond = (card) => direction * (card.offsetTop - here.offsetTop) > 0;
  const distance = (card) => 10 * Math.abs(card.offsetTop - here.offsetTop) + Math.abs(card.offsetLeft - here.offsetLeft);
  const [id] = [...cards].filter(([, card]) => here && isBeyond(card)).sort((a, b) => distance(a[1]) - distance(b[1]))[0] ?? [];
  return queue.places.get(id) ?? currentPlace();
}

on("queue view", () => {
  if (views.current !== "gallery") return;
  groupStarts = new Map(queue.groups.length > 1 ? queue.groups.map((group) => [group[0], group]) : []);
  restart(currentPlace());
  showSelection();
});
on("selection", showSelection);
on("defects", (ids) => {
  for (const id of ids) if (cards.has(id) && model.defects.has(id)) fillCard(cards.get(id), model.defects.get(id));
});
grid.addEventListener("scroll", () => grid.scrollTop + 2.5 * grid.clientHeight > grid.scrollHeight && extend(shown.to + BATCH));

const where = "gallery";
const currentGroup = () => queue.groups.find((group) => group.includes(selection.current?.id)) ?? [];
define("row", {
  label: "Move up or down a row", keys: ["ArrowUp", "ArrowDown"], where, repeats: true,
  run: (key) => step(placeInNextRow(key === "ArrowUp" ? -1 : 1) - currentPlace()),
});
define("extend", {
  label: "Select a range, as Shift+click does", keyLabel: "Shift+arrows", hint: "Select several", where, repeats: true,
  keys: ["Shift+ArrowLeft", "Shift+ArrowRight", "Shift+ArrowUp", "Shift+ArrowDown"],
  run(key) {
    const direction = /Left|Up/.test(key) ? -1 : 1;
    const place = /Up|Down/.test(key) ? placeInNextRow(direction) : currentPlace() + direction;
    if (queue.ids[place]) selectUpTo(place);
  },
});
define("group", {
  label: "Select the undecided of this group, or of the list", keys: ["S", "Ctrl+A"], hint: "Select the group", where,
  run() {
    const { id } = selection.current ?? {};
    const ids = currentGroup().filter(isUndecided).sort((a, b) => (a === id) - (b === id));
    if (ids.length) select(ids);
  },
});
define("one", { label: "Select only this one", keys: ["Escape"], where, run: () => select(selection.ids.slice(-1)) });
define("open", { label: "Look at this one closely", keys: ["Enter"], hint: "Look closely", where, run: () => showView("single") });
