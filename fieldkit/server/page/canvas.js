// This is the shared viewer with a canvas in it, which can hold the outlines of thousands of defects.

import { make } from "./dom.js";
import { Viewer } from "./viewer.js";

/** Size a canvas to its place on the screen, and return its context, set up to draw a box of a picture. */
export function prepareCanvas(canvas, [left, top], scale) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  const zoom = scale * devicePixelRatio;
  context.reset();
  context.setTransform(zoom, 0, 0, zoom, -left * zoom, -top * zoom);
  return context;
}

export class CanvasViewer extends Viewer {
  #isDue = false;

  /** `draw(context)` paints in the picture's pixels, and returns whether the picture has loaded. */
  constructor(element, { draw, onMove, ...options }) {
    super(element, options);
    this.onMove = () => {
      element.ariaBusy = true;
      this.redraw();
      onMove?.();
    };
    Object.assign(this, { draw, canvas: make("canvas") });
    element.prepend(this.canvas, make("div", { className: "bar", hidden: true }));
  }

  redraw = () => {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      if (this.element.clientWidth) this.element.ariaBusy = !this.draw(prepareCanvas(this.canvas, this.bounds, this.scale));
    });
  };
}
