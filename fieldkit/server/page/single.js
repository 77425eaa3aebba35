// This view shows one defect on the orthophoto and on its photos, and loads the next ones ahead.

import { get } from "./api.js";
import { CanvasViewer, prepareCanvas } from "./canvas.js";
import { define } from "./commands.js";
import { byId, debounce, make } from "./dom.js";
import { on } from "./events.js";
import { Loader } from "./loader.js";
import { defectsOn, drawDefects, marks, styleOf } from "./marks.js";
import { model, surfaceById } from "./model.js";
import { AHEAD, blockLoader, blocksOver, drawLayer, stepFor } from "./pyramid.js";
import { currentPlace, queue, upcoming } from "./queue.js";
import { selection } from "./selection.js";
import { drawUncovered, grow, makeOutline } from "./shapes.js";
import { views } from "./views.js";

const LOOK_AHEAD = 4;
const CONTEXT_PX = 24;
const MOST_MAGNIFIED = 3;
const [CHOSEN, NEXT, STRIP] = [0, 1, 2];

// The server decodes one photo at a time, so a second request would only stand before a more urgent one.
const photoLoader = new Loader({ connections: 1, capacity: 60 });
const photoLists = new Map();
let shown = { key: null, photos: null, index: 0 };

const orthoPane = new CanvasViewer(byId("ortho-pane"), { draw: drawOrtho });
const photoPane = new CanvasViewer(byId("photo-pane"), { draw: drawPhoto });

const keyOf = (defect) => JSON.stringify([defect.id, defect.wkb, defect.close_up, model.survey.missing_photos]);

function fetchPhotos(defect) {
  const key = keyOf(defect);
  if (!photoLists.has(key)) photoLists.set(key, get("photos", { id: defect.id }).catch(() => (photoLists.delete(key), [])));
  if (photoLists.size > 200) photoLists.delete(photoLists.keys().next().value);
  return photoLists.get(key);
}

/** Return the scale and the box at which the orthophoto shows a defect. */
function framing(defect) {
  const box = grow(defect.box, CONTEXT_PX);
  const scale = Math.min(0.85 * orthoPane.scaleFor(box), MOST_MAGNIFIED);
  const centre = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
  const bounds = [-1, 1].flatMap((side) => centre.map((value, i) => value + (side * orthoPane.screen[i]) / 2 / scale));
  return { centre, scale, bounds };
}

function drawOrtho(context) {
  const surface = surfaceById(selection.current?.surface);
  if (!surface?.layers.ortho) return true;
  const { bounds, scale, redraw } = orthoPane;
  const isComplete = drawLayer(context, { surface, layer: "ortho", bounds, scale, onLoad: redraw });
  drawDefects(context, orthoPane, defectsOn(surface).filter((one) => one.status !== "rejected" || one === selection.current), { quiet: true });
  return isComplete;
}

function paintPhoto(context, scale, photo, width) {
  const picture = photoLoader.get(photo.url);
  if (!picture || !selection.current) return picture === null;
  context.drawImage(picture, 0, 0, photo.width, photo.height);
  if (!marks.areHidden) drawUncovered(context, scale, makeOutline(photo.outline), { ...styleOf(selection.current), width });
  return true;
}

function drawPhoto(context) {
  const photo = shown.photos?.[shown.index];
  const isUnreadable = photo && photoLoader.get(photo.url) === null;
  byId("photo-absent").textContent = isUnreadable ? `${photo.name} cannot be read.` : shown.photos?.length === 0 ? "No photo of this defect is at hand." : "";
  return photo ? paintPhoto(context, photoPane.scale, photo, 2) : Boolean(shown.photos);
}

function drawStrip() {
  for (const [index, canvas] of [...byId("strip").querySelectorAll("canvas")].entries()) {
    const photo = shown.photos[index];
    const scale = Math.max(canvas.clientWidth / photo.width, canvas.clientHeight / photo.height);
    const corner = [(photo.width - canvas.clientWidth / scale) / 2, (photo.height - canvas.clientHeight / scale) / 2];
    if (scale) paintPhoto(prepareCanvas(canvas, corner, scale), scale, photo, 1);
  }
}

// Each photo must be decoded whole, so the others are fetched only for a defect that the user dwells on.
const loadStripSoon = debounce(() => photoLoader.want(STRIP, shown.photos?.map((photo) => photo.url) ?? [], drawStrip), 500);

function showPhoto(index) {
  const photo = shown.photos[index];
  shown.index = index;
  byId("photo-caption").textContent = photo ? `Photo ${index + 1} of ${shown.photos.length}: ${photo.caption}` : "Photo";
  for (const [place, button] of [...byId("strip").children].entries()) button.ariaPressed = place === index;
  byId("strip").children[index]?.scrollIntoView({ block: "nearest", inline: "nearest" });
  photoPane.setPicture(photo ? [photo.width, photo.height] : [1, 1], photo?.pixel_m);
  photoPane.fit(undefined, 1);
  photoLoader.want(CHOSEN, photo ? [photo.url] : [], () => (photoPane.redraw(), drawStrip()));
}

function showPhotos(photos) {
  shown.photos = photos;
  const makeButton = (photo, index) => make("button", { ariaLabel: photo.name, title: photo.caption, onclick: () => showPhoto(index) }, make("canvas"));
  byId("strip").replaceChildren(...photos.map(makeButton));
  showPhoto(0);
  drawStrip();
  loadStripSoon();
}

async function loadAhead() {
  const { key } = shown;
  const next = upcoming(LOOK_AHEAD).map((id) => model.defects.get(id)).filter((defect) => defect.wkb);
  const blocks = next.flatMap((defect) => {
    const [surface, { bounds, scale }] = [surfaceById(defect.surface), framing(defect)];
    return surface?.layers.ortho ? blocksOver(surface, "ortho", bounds, stepFor(surface, scale)) : [];
  });
  blockLoader.want(AHEAD, blocks.map((block) => block.url));
  const urls = [];
  for (const defect of next) {
    const [best] = await fetchPhotos(defect);
    if (key !== shown.key) return;
    if (best) urls.push(best.url);
    photoLoader.want(NEXT, urls);
  }
}

function frame() {
  const defect = selection.current;
  const surface = surfaceById(defect?.surface);
  orthoPane.setPicture(surface?.size ?? [1, 1], surface?.pixel_m);
  if (!defect?.wkb) return orthoPane.fit();
  const { centre, scale } = framing(defect);
  orthoPane.moveTo(centre, scale);
}

async function show() {
  if (views.current !== "single") return void (shown.key = null);
  const defect = selection.current;
  const key = defect ? keyOf(defect) : "";
  const where = surfaceById(defect?.surface)?.label ?? "on no surface";
  byId("ortho-caption").textContent = defect ? `${currentPlace() + 1} of ${queue.ids.length.toLocaleString("en")} · Orthophoto, ${where}` : "Orthophoto";
  orthoPane.redraw();
  photoPane.redraw();
  if (key === shown.key) return drawStrip();
  shown = { key, photos: null, index: 0 };
  orthoPane.element.ariaBusy = photoPane.element.ariaBusy = true;
  byId("strip").replaceChildren();
  photoLoader.want(STRIP, []);
  frame();
  const photos = defect ? await fetchPhotos(defect) : [];
  if (key !== shown.key) return;
  showPhotos(photos);
  loadAhead();
}

on("selection view defects survey marks queue", show);

const where = "single";
define("photo", {
  label: "Show the next or the previous photo", keys: ["ArrowDown", "ArrowUp"], keyLabel: "↓ ↑", hint: "Other photos", where, repeats: true,
  run(key) {
    const count = shown.photos?.length;
    if (count) showPhoto((shown.index + (key === "ArrowUp" ? count - 1 : 1)) % count);
  },
});
define("reframe", { label: "Frame the defect again", keys: ["F"], where, run: () => (frame(), photoPane.fit(undefined, 1)) });
define("magnify", {
  label: "Zoom in or out", keys: ["+", "-", "="], where, repeats: true,
  run: (key) => [orthoPane, photoPane].forEach((pane) => pane.zoomBy(key === "-" ? 1 / 1.5 : 1.5)),
});
