// The page shows one view at a time. An element with `data-views` appears only in the views that it names.

import { byId } from "./dom.js";
import { emit } from "./events.js";

export const views = { current: null };

export function showView(name) {
  if (name === views.current) return;
  document.activeElement.blur();
  views.current = name;
  for (const element of document.querySelectorAll("[data-views]")) {
    element.classList.toggle("elsewhere", !element.dataset.views.split(" ").includes(name));
  }
  for (const tab of byId("tabs").children) tab.ariaSelected = tab.dataset.command === name;
  emit("view");
}
