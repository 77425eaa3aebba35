// A command has keys and buttons. The buttons, the line of hints and the list of keys all come from here.

import { byId, make } from "./dom.js";
import { on } from "./events.js";
import { complain } from "./notices.js";
import { views } from "./views.js";

const KEY_NAMES = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc", " ": "Space" };
const commands = new Map();

/**
 * Define a command that works in the views named in `where`, or in all. A button with `data-command` runs
 * it. `hint` puts it in the line at the foot of the page, and `keyLabel` stands for a range of keys.
 */
export function define(id, { label, keys = [], where, hint = false, keyLabel, repeats = false, run }) {
  commands.set(id, { label, keys, where: where?.split(" "), hint, keyLabel, repeats, run });
}

const isHere = ({ where }) => !where || where.includes(views.current);
export const makeKey = (key) => make("kbd", { ariaHidden: true }, KEY_NAMES[key] ?? key);

function keyOf(event) {
  const isLetter = /^[a-z]$/i.test(event.key);
  const key = isLetter ? event.key.toUpperCase() : event.key;
  const isShifted = event.shiftKey && (isLetter || key.startsWith("Arrow"));
  return `${event.ctrlKey || event.metaKey ? "Ctrl+" : ""}${isShifted ? "Shift+" : ""}${key}`;
}

async function run(command, key) {
  try {
    await command.run(key);
  } catch (error) {
    complain(error);
  }
}

function handleKey(event) {
  const { target } = event;
  if (event.defaultPrevented || event.altKey || document.querySelector("dialog[open]")) return;
  if (target.matches("input:not([type=checkbox]), textarea, select")) return void (event.key === "Escape" && target.blur());
  if (target.matches("button, a, input, summary") && ["Enter", " "].includes(event.key)) return;
  const key = keyOf(event);
  const command = [...commands.values()].find((one) => isHere(one) && one.keys.includes(key));
  if (!command) return;
  event.preventDefault();
  if (command.repeats || !event.repeat) run(command, key); // A key that is held down must not decide a run.
}

function handleClick(event) {
  const control = event.target.closest("button, [type=checkbox]");
  // A button that kept the focus after a click would take the next Enter or Space.
  if (control && event.detail) control.blur();
  if (control?.dataset.command) run(commands.get(control.dataset.command));
}

function describeKeys({ keyLabel, keys }, most) {
  return (keyLabel ? [keyLabel] : keys.slice(0, most)).map((key) => make("kbd", {}, KEY_NAMES[key] ?? key));
}

function showHints() {
  const here = [...commands.values()].filter((command) => isHere(command) && command.keys.length);
  const hints = here.filter((command) => command.hint);
  byId("hints").replaceChildren(...hints.map((one) => make("span", {}, ...describeKeys(one, 1), one.hint)));
  byId("key-list").replaceChildren(
    ...here.map((one) => make("div", {}, make("dt", {}, one.label), make("dd", {}, ...describeKeys(one, 2)))),
  );
}

export function startCommands() {
  define("help", { label: "List the keys", keys: ["?"], run: () => byId("help").showModal() });
  for (const button of document.querySelectorAll("[data-command]")) {
    const { label, keys } = commands.get(button.dataset.command);
    button.title = keys.length ? `${label} (${KEY_NAMES[keys[0]] ?? keys[0]})` : label;
    if (!keys.length) continue;
    button.ariaKeyShortcuts = keys[0].replace("Ctrl", "Control");
    if (!button.classList.contains("bare")) button.append(makeKey(keys[0]));
  }
  addEventListener("keydown", handleKey);
  addEventListener("click", handleClick);
  on("view", showHints);
}
