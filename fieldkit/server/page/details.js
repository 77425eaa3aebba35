// The side panel shows the selected defects, with the surveyor's judgement of them.

import { define } from "./commands.js";
import { changeDefects } from "./decisions.js";
import { byId, capitalise, debounce, plural, setOptions } from "./dom.js";
import { on } from "./events.js";
import { Field } from "./fields.js";
import { classOf, model, nameOf } from "./model.js";
import { mention } from "./notices.js";
import { advance } from "./queue.js";
import { save } from "./saving.js";
import { selection } from "./selection.js";

const SUGGESTED = ["element", "cause", "action"];
const CHOSEN = ["urgency", "severity", "work"];
const MOST_SUGGESTIONS = 50;
const fields = new Map([...SUGGESTED, ...CHOSEN, "note"].map((name) => [name, new Field(byId(`defect-${name}`))]));

function show() {
  const { defects, current, ids } = selection;
  byId("chosen").hidden = byId("judgement").hidden = !current;
  if (!current) return;
  const isOne = defects.length === 1;
  byId("defect-title").textContent = isOne ? `${nameOf(current)}: ${classOf(current).title}` : `${plural(defects.length, "defect")} selected`;
  Object.assign(byId("defect-status"), { className: `badge ${current.status}`, textContent: capitalise(current.status), hidden: !isOne });
  byId("defect-facts").textContent = isOne ? current.facts : "A key or a field applies to all of them.";
  byId("defect-flag").hidden = !isOne || !current.flag;
  byId("defect-flag").firstElementChild.textContent = capitalise(current.flag ?? "");
  byId("remove-close-up").hidden = !isOne || !current.close_up;
  for (const [name, field] of fields) {
    const isShared = defects.every((defect) => defect[name] === current[name]);
    field.control.placeholder = isShared ? "" : "These differ";
    field.show(isShared ? current[name] : null, (value, { seenAt }) => changeDefects(ids, { [name]: value }, seenAt), ids.join());
  }
}

/** Offer what has been typed for other defects, the commonest first. */
function suggest() {
  for (const name of SUGGESTED) {
    const uses = Map.groupBy([...model.defects.values()].filter((defect) => defect[name]), (defect) => defect[name]);
    const commonest = [...uses].sort((a, b) => b[1].length - a[1].length).slice(0, MOST_SUGGESTIONS);
    setOptions(byId(`${name}-suggestions`), commonest.map(([text]) => [text, text]));
  }
}

function attachCloseUp(file) {
  const ids = [selection.current.id];
  const reader = new FileReader();
  reader.onload = async () => (await save("defects/attach", { picture: reader.result.split(",").at(-1) }, { ids })) && mention(`${file.name} is attached.`);
  reader.readAsDataURL(file);
}

on("selection defects survey", show);
on("defects", debounce(suggest, 300));
on("survey", () => {
  for (const name of CHOSEN) {
    setOptions(fields.get(name).control, [["", "–"], ...model.survey.choices[name].map((value) => [value, capitalise(value)])]);
  }
  show();
});

byId("close-up-file").addEventListener("change", ({ target }) => {
  if (target.files.length && selection.current) attachCloseUp(target.files[0]);
  target.value = "";
});

const where = "gallery single map";
const withSelection = (action) => () => (selection.current ? action() : mention("Select a defect first."));
define("note", { label: "Write a note", keys: ["N"], hint: "Note", where, run: withSelection(() => byId("defect-note").focus()) });
define("judge", {
  label: "Fill in element, cause and action; Tab moves on", keys: ["J"], hint: "Judgement", where,
  run: withSelection(() => byId("defect-element").focus()),
});
define("attach", { label: "Attach your own close-up", keys: ["C"], where, run: withSelection(() => byId("close-up-file").click()) });
define("detach", { label: "Go back to the flight's photo", where, run: () => changeDefects(selection.ids, { crop: null }) });
define("unflag", { label: "Clear the flag", where, run: () => changeDefects(selection.ids, { flag: null }) });
define("delete", {
  label: "Delete", keys: ["Delete"], where,
  run: withSelection(() => {
    save("defects/delete", {}, { ids: selection.ids });
    advance();
  }),
});
