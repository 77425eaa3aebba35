// The class buttons reclass the selection, or choose what a tool draws. The surveyor may add a class.

import { makeKey } from "./commands.js";
import { chooseClass, CLASS_KEYS } from "./decisions.js";
import { byId, make, makeSwatch, setOptions } from "./dom.js";
import { on } from "./events.js";
import { model } from "./model.js";
import { save } from "./saving.js";
import { selection } from "./selection.js";
import { toolbox } from "./toolbox.js";

const form = byId("new-class");

function list() {
  const makeButton = (kind, index) =>
    make(
      "button",
      { title: kind.title, onclick: () => chooseClass(kind), ariaKeyShortcuts: CLASS_KEYS[index] ?? null },
      CLASS_KEYS[index] && makeKey(CLASS_KEYS[index]),
      makeSwatch(kind),
      make("span", {}, kind.title),
    );
  byId("class-buttons").replaceChildren(...model.survey.classes.map(makeButton));
  setOptions(form.elements.repair, [["", "None"], ...model.survey.repairs]);
  show();
}

function show() {
  const { shape, kind: drawn } = toolbox.active ?? {};
  const subject = shape ? { shape, class: drawn?.name } : selection.current;
  byId("classes").hidden = !subject;
  byId("classes-heading").textContent = shape ? "Draw as" : "Accept as";
  if (!form.parentElement.open) form.elements.shape.value = subject?.shape ?? "area";
  for (const [index, button] of [...byId("class-buttons").children].entries()) {
    const kind = model.survey.classes[index];
    Object.assign(button, { disabled: kind?.shape !== subject?.shape, ariaPressed: kind?.name === subject?.class });
  }
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const reply = await save("classes", Object.fromEntries(new FormData(form)));
  if (!reply) return;
  form.reset();
  form.parentElement.open = false;
  document.activeElement.blur();
  const kind = model.survey.classes.find(({ name }) => name === reply.name);
  if (kind.shape === toolbox.active?.shape) chooseClass(kind);
});
form.parentElement.addEventListener("toggle", ({ target }) => target.open && form.elements.title.focus());

on("survey", list);
on("selection defects tool", () => model.survey && show());
