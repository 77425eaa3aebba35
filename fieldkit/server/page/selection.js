// The selection is the defects that the next key acts on. Every view shares it.

import { emit, on } from "./events.js";
import { model } from "./model.js";

export const selection = {
  ids: [],
  /** The defect that was chosen last. */
  get current() {
    return model.defects.get(this.ids.at(-1));
  },
  get defects() {
    return this.ids.map((id) => model.defects.get(id)).filter(Boolean);
  },
};

export function select(ids) {
  selection.ids = ids.filter((id) => model.defects.has(id));
  emit("selection");
}

export function toggleSelected(id) {
  select(selection.ids.includes(id) ? selection.ids.filter((other) => other !== id) : [...selection.ids, id]);
}

on("defects", () => selection.ids.every((id) => model.defects.has(id)) || select(selection.ids));
