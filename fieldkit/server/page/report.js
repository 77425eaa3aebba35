// This view holds the report's text and rates, what is still to be done, and the documents.

import { get } from "./api.js";
import { byId, make } from "./dom.js";
import { on } from "./events.js";
import { Field, labelled } from "./fields.js";
import { complain } from "./notices.js";
import { save } from "./saving.js";
import { views } from "./views.js";

const fields = new Map();
let layout = null;
let requests = 0;

function makeControl({ key, label, kind, most }) {
  const control = kind === "prose" ? make("textarea", { rows: 5 }) : make("input", { type: "text", inputMode: kind === "number" ? "decimal" : "text" });
  Object.assign(control, { name: key, ariaLabel: label }, most && { maxLength: most });
  fields.set(key, new Field(control, { prose: kind === "prose" }));
  return control;
}

function build({ text, prices, repairs }) {
  const makeField = (field) => labelled(field.label, makeControl(field));
  byId("report-lines").replaceChildren(...text.filter(({ kind }) => kind !== "prose").map(makeField));
  byId("report-prose").replaceChildren(...text.filter(({ kind }) => kind === "prose").map(makeField));
  byId("prices").replaceChildren(...prices.map(makeField));
  const makeRow = ({ title, unit, fields }) =>
    make("tr", {}, make("th", { scope: "row" }, title), make("td", {}, unit),
      ...fields.map((field) => make("td", {}, makeControl({ ...field, label: `${field.label}, ${title}` }))));
  const headings = ["Repair", "Unit", ...(repairs[0]?.fields.map(({ label }) => label) ?? [])];
  byId("rates").replaceChildren(make("tr", {}, ...headings.map((heading) => make("th", { scope: "col" }, heading))), ...repairs.map(makeRow));
}

async function show() {
  if (views.current === "report") await load();
}

async function load() {
  const request = ++requests;
  const form = await get("report").catch(complain);
  if (!form || request !== requests) return;
  const all = [...form.text, ...form.prices, ...form.repairs.flatMap((repair) => repair.fields)];
  if (layout !== (layout = all.map(({ key }) => key).join())) build(form);
  for (const { key, value, placeholder } of all) {
    const store = (typed, { was }) => save("report", { name: key, value: typed, was }, { field: fields.get(key).control.ariaLabel, after: load });
    fields.get(key).control.placeholder = placeholder ?? "";
    fields.get(key).show(value, store);
  }
  byId("total").textContent = form.total ?? "";
  byId("outstanding").replaceChildren(...form.outstanding.map((text) => make("li", {}, text)));
  const makeLink = (name) => make("li", {}, make("a", { href: `files/${encodeURIComponent(name)}`, target: "_blank" }, name));
  byId("documents").replaceChildren(...form.documents.map(makeLink));
}

on("view survey idle", show);
addEventListener("focus", show);
