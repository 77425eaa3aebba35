// This script runs the lists, the buttons and the keys. Names reach the page only as textContent.

const byId = (id) => document.getElementById(id);
const survey = JSON.parse(byId("data").textContent);
const { photos, targets } = survey;

const ENOUGH_MARKS = 3;
// Each basis of a prediction gives how much of the photo's width to show to each side of it, and a hint.
const BASES = {
  marks: [0.04, "The ring is where your other marks put this target."],
  targets: [0.07, "The ring is where the other targets put this one."],
  elsewhere: [0.2, "These marks are on another target, or its coordinates are wrong. The list puts it at the ring."],
  misfit: [0.04, "The marked targets do not lie as the list says. One has the wrong name: mark another to see which."],
  ray: [0.2, "The target lies on the dashed line. Mark it in a photo taken from somewhere else."],
  gps: [0.2, "The ring is where the photos' positions put this target. It may be metres off."],
  nothing: [1, "Find this target yourself. Once three targets have two marks each, the rest are predicted."],
};

let target = targets[0];
let passed = new Set(); // photos already offered for this target
let isOnlyInTab = false;

const viewer = new PhotoViewer(byId("view"), {
  onClick: mark,
  onMove: drawOverlay,
  onError: () => warn(`${viewer.photo.name} has moved, changed or is damaged. Run fieldkit mark again.`),
});

function warn(text) {
  byId("warning").textContent = text;
}

function tryStorage(action) {
  try {
    action();
  } catch {
    isOnlyInTab = true;
    warn("This browser will not keep your marks. Save the list before you close the tab.");
  }
}

const predictPixel = (point, photo) => (point.guess && photo.camera ? project(photo.camera, point.guess) : null);

/** Return a mark's reprojection error, or null if its target is not triangulated. */
function errorPx(point, photo) {
  return point.triangulated && photo.camera ? reprojectionError({ camera: photo.camera, pixel: point.marks.get(photo) }, point.triangulated) : null;
}

const isOutlier = (point, photo) => errorPx(point, photo) > MAX_ERROR * photo.width;

/** Rank the photos: the marked ones, then those that show the target largest and most centrally, then the rest. */
function rankPhotos() {
  const entries = photos.map((photo) => {
    const seen = predictPixel(target, photo);
    if (target.marks.has(photo)) {
      const error = errorPx(target, photo);
      return { photo, group: 0, cost: 0, note: error === null ? "marked" : `marked, ${error.toFixed(1)} px off` };
    }
    if (!seen) return { photo, group: 3, cost: 0, note: !photo.camera ? "not aligned" : target.guess ? "out of view" : "" };
    const offCentre = norm(sub(seen.pixel, [photo.width / 2, photo.height / 2])) / photo.width;
    const hidden = isOccluded(photo.camera, seen);
    const cost = (seen.depth / photo.camera.fx) * (1 + 2 * offCentre);
    return { photo, group: hidden ? 2 : 1, cost, note: hidden ? "may be hidden" : "in view" };
  });
  return entries.sort((a, b) => a.group - b.group || a.cost - b.cost);
}

/** Return a target's note and colour. Marks that agree with each other may still all be on the wrong target. */
function status(point) {
  const count = point.marks.size;
  const outliers = [...point.marks.keys()].filter((photo) => isOutlier(point, photo)).length;
  if (point.fit === "wrong") return ["does not fit the list", "slip"];
  if (outliers) return [outliers === 1 ? "one mark is off" : "marks disagree", "slip"];
  const note = `${count} mark${count === 1 ? "" : "s"}`;
  return count < ENOUGH_MARKS ? [note, ""] : point.fit ? [note, "done"] : [`${note}, unchecked`, ""];
}

function listItem(name, note, kind, isCurrent, onclick) {
  const item = Object.assign(document.createElement("button"), { className: kind, onclick });
  item.ariaCurrent = isCurrent;
  for (const [tag, textContent] of [["span", name], ["small", note]]) {
    item.append(Object.assign(document.createElement(tag), { textContent }));
  }
  return item;
}

function drawLists() {
  byId("targets").replaceChildren(
    ...targets.map((point) => listItem(point.name, ...status(point), point === target, () => openTarget(point))),
  );
  byId("photos").replaceChildren(
    ...rankPhotos().map(({ photo, group, note }) => {
      const isBad = group === 0 && (target.fit === "wrong" || isOutlier(target, photo));
      const kind = isBad ? "slip" : group === 0 && target.fit ? "done" : group > 1 && note ? "faint" : "";
      return listItem(photo.name, note, kind, photo === viewer.photo, () => openPhoto(photo));
    }),
  );
  for (const item of document.querySelectorAll("[aria-current=true]")) item.scrollIntoView({ block: "nearest" });
  byId("title").textContent = `${target.name} in ${viewer.photo.name}`;
  byId("hint").textContent = BASES[target.basis][1];
  byId("remove").disabled = !target.marks.has(viewer.photo);
  byId("save").disabled = !targets.some((point) => point.marks.size);
}

function drawOverlay() {
  const { photo } = viewer;
  const show = (id, pixel) => {
    byId(id).style.display = pixel ? "" : "none";
    if (pixel) byId(id).setAttribute("transform", `translate(${viewer.storedToScreen(pixel)})`);
  };
  const marked = target.marks.get(photo);
  show("cross", marked);
  show("ring", target.basis === "ray" && marked ? null : predictPixel(target, photo)?.pixel);
  const line = [];
  if (target.basis === "ray" && photo.camera && !marked) {
    const [{ from, along, camera }] = raysOf(target);
    for (let distance = camera.depth / 5; distance < 5 * camera.depth; distance *= 1.02) {
      const seen = project(photo.camera, add(from, times(along, distance)));
      if (seen) line.push(viewer.storedToScreen(seen.pixel));
    }
  }
  byId("line").setAttribute("points", line.join(" "));
}

function openPhoto(photo) {
  if (!isOnlyInTab && photo !== viewer.photo) warn("");
  passed.add(photo);
  const marked = target.marks.get(photo);
  const reach = BASES[marked && target.fit !== "wrong" ? "marks" : target.basis][0];
  viewer.open(photo, marked ?? predictPixel(target, photo)?.pixel, reach * photo.width);
  drawLists();
}

function nextPhoto() {
  const ranked = rankPhotos().map((entry) => entry.photo);
  if (ranked.every((photo) => passed.has(photo) || target.marks.has(photo))) passed = new Set([viewer.photo]);
  openPhoto(ranked.find((photo) => !passed.has(photo) && !target.marks.has(photo)) ?? ranked[0]);
}

function openTarget(point) {
  target = point;
  passed = new Set();
  openPhoto(rankPhotos()[0].photo);
}

function stepTarget(by) {
  openTarget(targets.at((targets.indexOf(target) + by) % targets.length));
}

/** Set the mark in this photo, or with null remove it. */
function mark(pixel) {
  putMark(target, viewer.photo, pixel);
  tryStorage(() => storeMark(survey.list, target, viewer.photo));
  refresh();
}

function refresh() {
  predict(survey);
  drawLists();
  drawOverlay();
}

function save() {
  const href = URL.createObjectURL(new Blob([formatGcpList(survey)], { type: "text/plain" }));
  Object.assign(document.createElement("a"), { href, download: "gcp_list.txt" }).click();
  const thin = targets.filter((point) => point.marks.size < 2).map((point) => point.name);
  const red = targets.filter((point) => status(point)[1] === "slip").map((point) => point.name);
  const notes = [[red, "Look again at"], [thin, "A target needs two marks to be of use. These have fewer"]];
  warn(notes.flatMap(([names, text]) => (names.length ? [`${text}: ${names.join(", ")}.`] : [])).join(" "));
}

const ACTIONS = {
  next: [nextPhoto, "n", "ArrowRight"],
  later: [() => stepTarget(1), "t", "ArrowDown"],
  earlier: [() => stepTarget(-1), "ArrowUp"],
  remove: [() => mark(null), "Delete", "Backspace"],
  whole: [() => viewer.open(viewer.photo), "f"],
  closer: [() => viewer.zoomBy(1.5), "+", "="],
  further: [() => viewer.zoomBy(1 / 1.5), "-"],
  save: [save],
};
for (const [id, [action]] of Object.entries(ACTIONS)) byId(id)?.addEventListener("click", action);
onkeydown = (event) => {
  const [action] = Object.values(ACTIONS).find((entry) => entry.includes(event.key)) ?? [];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
};
onbeforeunload = (event) => void (isOnlyInTab && event.preventDefault());
onstorage = () => {
  restoreMarks(survey);
  refresh();
};

for (const point of targets) {
  point.listed = new Map(point.marks);
  point.marks = new Map(point.marks.map(([name, pixel]) => [photos.find((photo) => photo.name === name), pixel]));
}
tryStorage(() => restoreMarks(survey));
predict(survey);
openTarget(targets.find((point) => point.marks.size < ENOUGH_MARKS) ?? targets[0]);
