// This script filters and lists the defects of the whole building, shows them on their drawings, and opens
// their cards. It follows the shared viewer in one module. Each change of a filter sends the event "filtered",
// whose detail tells whether a defect's number passes. `openCard(number)` is there for other scripts too.
const MAX_LISTED = 200;
const MAX_LABELLED = 400;
const LABEL_CELL_PX = [38, 18];
const CUT_OUT_PX = [640, 480];

const byId = (id) => document.getElementById(id);
const { entries, drawings } = JSON.parse(byId("defects").textContent);
const numbers = Object.keys(entries).map(Number);
const places = new Map(drawings.flatMap((drawing) => drawing.marks.map((mark) => [mark.number, { drawing, mark }])));
const pictureOf = (drawing) => document.querySelectorAll(".screen-picture, .sheet img")[drawing.sheet];
const currentDrawing = () => drawings[byId("drawing").selectedIndex];
let passing = new Set(numbers);
let chosen = null;

function makeElement(name, properties, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

function makeShape(name, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
}

// The drawing

const viewer = new Viewer(byId("window"), { inPage: true, onClick: openMarkNear, onMove: drawLabels });

function showDrawing(drawing) {
  byId("drawing").selectedIndex = drawings.indexOf(drawing);
  const [width, height] = drawing.size;
  byId("picture").replaceChildren(makeShape("image", { href: pictureOf(drawing).src, width, height }));
  byId("unseen").setAttribute("d", drawing.unseen);
  byId("north").hidden = !drawing.north;
  byId("caution").hidden = !(byId("caution").textContent = drawing.caution);
  byId("legend").replaceChildren(...drawing.legend.map(({ text, colour, symbol }) => {
    const key = makeElement("i", { className: symbol });
    key.style.color = colour;
    return makeElement("span", {}, key, text);
  }));
  drawMarks();
  viewer.setPicture(drawing.size, drawing.pixelM);
  viewer.fit();
}

const shownMarks = () => currentDrawing().marks.filter((mark) => passing.has(mark.number));

function drawMarks() {
  const paths = document.createDocumentFragment();
  for (const { number, path, shape, colour, dashed } of shownMarks()) {
    const shared = { d: path, "data-n": number };
    // A red line is lost on brick without a halo.
    if (shape !== "area") paths.append(makeShape("path", { ...shared, class: `halo ${shape}` }));
    paths.append(makeShape("path", { ...shared, color: colour, class: `mark ${shape}${dashed ? " dashed" : ""}` }));
  }
  byId("marks").replaceChildren(paths);
  highlightChosen();
}

function highlightChosen() {
  byId("marks").querySelector(".chosen")?.classList.remove("chosen");
  byId("marks").querySelector(`.mark[data-n="${chosen}"]`)?.classList.add("chosen");
  drawLabels();
}

/** Number the marks in view, as far as there is room. More appear as the reader zooms in. */
function drawLabels() {
  const [left, top, right, bottom] = viewer.bounds;
  const inView = shownMarks().filter(({ anchor: [x, y] }) => x > left && x < right && y > top && y < bottom);
  const first = inView.filter((mark) => mark.number === chosen);
  const taken = [];
  const labels = [];
  for (const { number, anchor } of inView.length > MAX_LABELLED ? first : [...first, ...inView]) {
    const at = viewer.toScreen(anchor);
    if (taken.some((other) => LABEL_CELL_PX.every((room, i) => Math.abs(other[i] - at[i]) < room))) continue;
    taken.push(at);
    labels.push(makeShape("text", { x: anchor[0], y: anchor[1], dx: "0.6em", dy: "-0.4em", "data-n": number }, number));
  }
  byId("labels").replaceChildren(...labels);
  byId("hatch").setAttribute("patternTransform", `rotate(45) scale(${1 / viewer.scale})`);
}

/** A crack is too thin to hit exactly, so look in rings round the pointer. */
function openMarkNear(_, { clientX, clientY }) {
  for (const radius of [0, 3, 6, 9, 13]) {
    for (let angle = 0; angle < 2 * Math.PI; angle += radius ? 3 / radius : Infinity) {
      const hit = document.elementFromPoint(clientX + radius * Math.cos(angle), clientY + radius * Math.sin(angle));
      if (hit?.dataset.n) return openCard(Number(hit.dataset.n));
    }
  }
  closeCard();
}

function frameMark(number) {
  if (!places.has(number)) return;
  const { drawing, mark } = places.get(number);
  if (drawing !== currentDrawing()) showDrawing(drawing);
  viewer.fit(mark.box, 0.5);
}

function showOnDrawing(number) {
  if (!passing.has(number)) {
    byId("filters").reset();
    applyFilters();
  }
  frameMark(number);
  byId("window").scrollIntoView({ block: matchMedia("(max-width: 760px)").matches ? "start" : "nearest" });
}

// The filters and the list

function addFilters() {
  for (const facet of new Set(numbers.flatMap((number) => Object.keys(entries[number].facets)))) {
    const values = [...new Set(numbers.map((number) => entries[number].facets[facet]))].sort();
    if (values.length < 2) continue;
    const select = makeElement("select", { name: facet }, new Option("All", ""), ...values.map((one) => new Option(one, one)));
    byId("filters").append(makeElement("label", {}, `${facet} `, select));
  }
}

function applyFilters() {
  const wanted = [...byId("filters").querySelectorAll("select")].filter((select) => select.value);
  const sought = byId("search").value.trim().toLowerCase();
  const matches = (number, { title, facts }) =>
    /^\d+$/.test(sought) ? number === Number(sought) : [title, ...facts.map(([, value]) => value)].join(" ").toLowerCase().includes(sought);
  const shown = numbers.filter((number) =>
    wanted.every(({ name, value }) => entries[number].facets[name] === value) && (!sought || matches(number, entries[number])));
  passing = new Set(shown);
  const cut = shown.length > MAX_LISTED ? `. The first ${MAX_LISTED} are listed.` : "";
  byId("count").textContent = `${shown.length.toLocaleString("en")} of ${numbers.length.toLocaleString("en")} in the whole survey${cut}`;
  byId("list").replaceChildren(...shown.slice(0, MAX_LISTED).map((number) => {
    const where = makeElement("small", {}, places.get(number)?.drawing.title ?? "");
    const button = makeElement("button", {}, entries[number].title, where);
    button.dataset.show = number;
    return makeElement("li", {}, button);
  }));
  const counts = drawings.map((drawing) => drawing.marks.filter((mark) => passing.has(mark.number)).length);
  drawings.forEach(({ title }, index) => (byId("drawing").options[index].text = `${title} · ${counts[index]} shown`));
  if (shown.length && !counts[byId("drawing").selectedIndex]) showDrawing(drawings[counts.indexOf(Math.max(...counts))]);
  else drawMarks();
  document.dispatchEvent(new CustomEvent("filtered", { detail: (number) => passing.has(number) }));
}

// The card

function openCard(number) {
  if (!entries[number]) return;
  chosen = Number(number);
  const { title, facets, facts, pictures } = entries[number];
  const shown = pictures.length || !places.has(chosen) ? pictures : [cutOut(places.get(chosen))];
  const figures = shown.map(({ jpeg, caption }) =>
    makeElement("figure", {}, makeElement("img", { src: jpeg, alt: caption, className: "enlargeable", tabIndex: 0 }),
      makeElement("figcaption", { className: "small" }, caption)));
  const rows = [...new Map([...Object.entries(facets), ...facts])].flatMap(([name, value]) =>
    [makeElement("dt", {}, name), makeElement("dd", {}, value)]);
  byId("chosen").replaceChildren(makeElement("h4", {}, title), ...figures, makeElement("dl", {}, ...rows));
  byId("locate").dataset.show = number;
  byId("locate").hidden = !places.has(chosen);
  byId("card").hidden = false;
  byId("card").scrollTop = 0;
  highlightChosen();
}

/** Open the next or the previous defect that passes the filters, and bring it into the drawing's window. */
function stepCard(step) {
  const listed = [...passing];
  if (!listed.length) return;
  openCard(listed.at((listed.indexOf(chosen) + step) % listed.length));
  frameMark(chosen);
}

function closeCard() {
  byId("card").hidden = true;
  chosen = null;
  highlightChosen();
}

/** Return a defect's place on its drawing, for a card that has no photo of its own. */
function cutOut({ drawing, mark: { box: [left, top, right, bottom], path, colour, shape } }) {
  const [width, height] = CUT_OUT_PX;
  const scale = Math.min((0.7 * width) / (right - left), (0.7 * height) / (bottom - top), 4);
  const canvas = makeElement("canvas", { width, height });
  const pen = canvas.getContext("2d");
  pen.setTransform(scale, 0, 0, scale, (width - scale * (left + right)) / 2, (height - scale * (top + bottom)) / 2);
  pen.drawImage(pictureOf(drawing), 0, 0, ...drawing.size);
  Object.assign(pen, { strokeStyle: colour, lineWidth: (shape === "point" ? 12 : 2) / scale, lineCap: "round" });
  pen.stroke(new Path2D(path));
  return { jpeg: canvas.toDataURL(), caption: "Marked on the drawing" };
}

const magnifier = new Viewer(byId("enlarged").querySelector(".window"));

function enlarge({ src, alt, naturalWidth, naturalHeight }) {
  Object.assign(byId("enlarged").querySelector("img"), { src, alt });
  byId("enlarged").querySelector("p").textContent = alt;
  byId("enlarged").showModal();
  magnifier.setPicture([naturalWidth, naturalHeight]);
  magnifier.fit();
}

document.addEventListener("click", ({ target }) => {
  const { show, card = show } = target.closest("[data-show], [data-card]")?.dataset ?? {};
  if (show) showOnDrawing(Number(show));
  if (card) openCard(card);
  if (target.matches(".enlargeable")) enlarge(target);
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !byId("enlarged").open) closeCard();
  if (event.key === "Enter" && event.target.matches(".enlargeable")) {
    event.preventDefault();
    enlarge(event.target);
  }
});
byId("filters").addEventListener("input", applyFilters);
byId("search").addEventListener("keydown", ({ key }) => key === "Enter" && byId("list").querySelector("button")?.click());
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("drawing").addEventListener("change", () => showDrawing(currentDrawing()));
byId("marked").addEventListener("change", ({ target }) => byId("window").classList.toggle("bare", !target.checked));
byId("in").addEventListener("click", () => viewer.zoomBy(1.6));
byId("out").addEventListener("click", () => viewer.zoomBy(1 / 1.6));
byId("fit").addEventListener("click", () => viewer.fit());
byId("previous").addEventListener("click", () => stepCard(-1));
byId("next").addEventListener("click", () => stepCard(1));
byId("close").addEventListener("click", closeCard);
window.openCard = openCard;

byId("drawing").append(...drawings.map(() => new Option()));
showDrawing(drawings.reduce((most, drawing) => (drawing.marks.length > most.marks.length ? drawing : most)));
addFilters();
applyFilters();
