// If the photos have moved, a strip asks where they are. The page works without them meanwhile.

import { byId, plural } from "./dom.js";
import { on } from "./events.js";
import { model } from "./model.js";
import { mention } from "./notices.js";
import { save } from "./saving.js";

const form = byId("moved");
let isDeclined = false;
let isAsked = false; // for an input that a redo could not find

function show() {
  const count = model.survey.missing_photos;
  form.hidden = !isAsked && (isDeclined || !count);
  byId("moved-text").textContent = `${count ? plural(count, "photo") : "The input"} cannot be found. Where ${count > 1 ? "are they" : "is it"} now?`;
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const reply = await save("photos/relocate", { folder: form.elements.folder.value });
  if (!reply) return;
  document.activeElement.blur();
  isAsked = false;
  show();
  mention(`${plural(reply.found, "photo")} found.`);
});
form.addEventListener("reset", () => {
  [isDeclined, isAsked] = [true, false];
  show();
});
on("survey", show);
on("lost", () => {
  isAsked = true;
  show();
  form.elements.folder.focus();
});
