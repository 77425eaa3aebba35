// These helpers build elements. Text reaches the page only as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);

/** Make an element. `properties` are those of the DOM, such as `className` and `onclick`. */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

export function makeSvg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export function makeSwatch({ colour, shape }) {
  const swatch = make("i", { className: `swatch ${shape}` });
  swatch.style.color = colour;
  return swatch;
}

/** Give a select these [value, label] pairs. It keeps its choice, and stays open, if they are the same. */
export function setOptions(select, pairs) {
  const { value } = select;
  if (JSON.stringify(pairs) === select.dataset.options) return;
  select.dataset.options = JSON.stringify(pairs);
  select.replaceChildren(...pairs.map(([option, label]) => new Option(label, option)));
  if (pairs.some(([option]) => option === value)) select.value = value;
}

export const capitalise = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Return a function that runs `action` once its calls have paused for `delayMs`. */
export function debounce(action, delayMs) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, delayMs);
  };
}
