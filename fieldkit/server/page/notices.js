// Notices lie over the foot of the view, and never take the keyboard.

import { byId, make } from "./dom.js";

const PASSING_MS = 4000;

/** Show a notice until it is closed, in place of the last of its `topic`. `actions` maps labels to functions. */
export function notify(text, { topic = "general", tone = "info", actions = {} } = {}) {
  dismiss(topic);
  const notice = make("div", { className: `notice ${tone}`, role: tone.includes("fault") ? "alert" : "status" });
  const buttons = Object.entries({ ...actions, Close: null }).map(([label, action]) =>
    make("button", { onclick: () => (notice.remove(), action?.()) }, label),
  );
  notice.dataset.topic = topic;
  notice.append(make("p", {}, text), ...buttons);
  byId("notices").append(notice);
  return notice;
}

export function dismiss(topic) {
  for (const notice of [...byId("notices").children]) if (notice.dataset.topic === topic) notice.remove();
}

/** Say something that needs no answer, and goes away by itself. */
export function mention(text) {
  const notice = notify(text, { topic: "passing" });
  setTimeout(() => notice.remove(), PASSING_MS);
}

export const complain = (error) => void notify(error.message, { topic: "fault", tone: "fault" });
