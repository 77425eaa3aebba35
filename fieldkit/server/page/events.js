// The parts of the page tell each other of changes through named events.

const listeners = new Map();

/** Listen to one event, or to several that are separated by spaces. */
export function on(names, listener) {
  for (const name of names.split(" ")) listeners.set(name, [...(listeners.get(name) ?? []), listener]);
}

export function emit(name, detail) {
  for (const listener of listeners.get(name) ?? []) listener(detail);
}
