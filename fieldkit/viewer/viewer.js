// The viewer pans and zooms a picture. Positions are [x, y] in the picture's pixels, from its top left
// corner, and a box is [left, top, right, bottom].

const CLICK_TRAVEL_PX = 4;
const MAX_SCALE = 24;
const SCALE_BAR_PX = 160;
const ARROW_STEPS = { ArrowLeft: [-80, 0], ArrowRight: [80, 0], ArrowUp: [0, -80], ArrowDown: [0, 80] };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const pointerGap = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);

/**
 * The viewer keeps these children of its element in step: `.stage` by its CSS transform, `svg.view` by its
 * viewBox (with 1em as 13 screen pixels), and `.bar` as a scale bar. Draw anything else in `onMove`.
 *
 * `onClick(xy, event)` hears of a press that did not move. `onPress(xy, event)` may return a drag,
 * `{move(xy), end(xy)}`, to take the place of panning. With `inPage`, the wheel scrolls the page unless Ctrl
 * is held, which is also how browsers report a pinch on a trackpad.
 */
export class Viewer {
  #pointers = new Map();
  #press = null;

  constructor(element, { onClick, onPress, onMove, inPage = false } = {}) {
    Object.assign(this, { element, onClick, onPress, onMove, size: [1, 1], centre: [0, 0], scale: 1, pixelM: null });
    element.addEventListener("pointerdown", (event) => this.#startPress(event));
    element.addEventListener("pointermove", (event) => this.#continuePress(event));
    element.addEventListener("pointerup", (event) => this.#endPress(event));
    element.addEventListener("pointercancel", (event) => this.#pointers.delete(event.pointerId));
    element.addEventListener("keydown", (event) => {
      if (event.target !== element || event.altKey || !ARROW_STEPS[event.key]) return;
      event.preventDefault();
      this.panBy(ARROW_STEPS[event.key]);
    });
    const zoomByWheel = (event) => {
      if (inPage && !event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      const isPinch = event.ctrlKey && Math.abs(pixels) < 40; // A pinch comes in small steps.
      this.zoomBy(Math.exp(-pixels / (isPinch ? 100 : 400)), this.locate(event));
    };
    element.addEventListener("wheel", zoomByWheel, { passive: false });
    new ResizeObserver(() => this.moveTo(this.centre)).observe(element);
  }

  /** Take a picture of this [width, height]. It gets a scale bar if `pixelM`, its pixel in metres, is known. */
  setPicture(size, pixelM = null) {
    Object.assign(this, { size, pixelM });
  }

  get screen() {
    return [this.element.clientWidth, this.element.clientHeight];
  }

  /** The box that is in view. */
  get bounds() {
    return [...this.fromScreen([0, 0]), ...this.fromScreen(this.screen)];
  }

  /** Return the scale at which a box, or the whole picture, just fits. */
  scaleFor([left, top, right, bottom] = [0, 0, ...this.size]) {
    const [width, height] = this.screen;
    return Math.min(width / (right - left), height / (bottom - top)) || 1;
  }

  /** Show a box, or the whole picture, over a share of the view. A small box is magnified by `most` at most. */
  fit(box = [0, 0, ...this.size], share = 0.96, most = 3) {
    const scale = Math.min(share * this.scaleFor(box), Math.max(most, this.scaleFor()));
    this.moveTo([(box[0] + box[2]) / 2, (box[1] + box[3]) / 2], scale);
  }

  panBy([right, down]) {
    this.moveTo([this.centre[0] + right / this.scale, this.centre[1] + down / this.scale]);
  }

  /** Zoom so that the position `still` stays where it is on the screen. */
  zoomBy(factor, still = this.centre) {
    const whole = this.scaleFor();
    const scale = clamp(this.scale * factor, whole / 2, Math.max(MAX_SCALE, 2 * whole));
    this.moveTo(still.map((value, i) => value + ((this.centre[i] - value) * this.scale) / scale), scale);
  }

  moveTo(centre, scale = this.scale) {
    Object.assign(this, { centre: centre.map((value, i) => clamp(value, 0, this.size[i])), scale });
    if (!this.element.clientWidth) return;
    const [left, top, right, bottom] = this.bounds;
    for (const stage of this.element.querySelectorAll(":scope > .stage")) {
      stage.style.transformOrigin = "0 0";
      stage.style.transform = `scale(${scale}) translate(${-left}px, ${-top}px)`;
    }
    for (const svg of this.element.querySelectorAll(":scope > svg.view")) {
      svg.setAttribute("viewBox", [left, top, right - left, bottom - top].join(" "));
      svg.style.fontSize = `${13 / scale}px`;
    }
    for (const bar of this.element.querySelectorAll(":scope > .bar")) this.#drawScaleBar(bar);
    this.onMove?.();
  }

  toScreen(xy) {
    return this.screen.map((side, i) => (xy[i] - this.centre[i]) * this.scale + side / 2);
  }

  fromScreen(xy) {
    return this.screen.map((side, i) => (xy[i] - side / 2) / this.scale + this.centre[i]);
  }

  /** Return the position under the pointer of an event. */
  locate({ clientX, clientY }) {
    const { left, top } = this.element.getBoundingClientRect();
    return this.fromScreen([clientX - left - this.element.clientLeft, clientY - top - this.element.clientTop]);
  }

  #drawScaleBar(bar) {
    bar.hidden = !this.pixelM;
    if (!this.pixelM) return;
    const screenPixelM = this.pixelM / this.scale;
    const most = SCALE_BAR_PX * screenPixelM;
    const power = 10 ** Math.floor(Math.log10(most));
    const metres = power * [5, 2, 1].find((digit) => digit * power <= most * 1.001);
    bar.style.width = `${metres / screenPixelM}px`;
    bar.textContent = metres < 1 ? `${+(1000 * metres).toPrecision(1)} mm` : `${metres} m`;
  }

  #startPress(event) {
    if (event.target.closest("button, a, input, select")) return;
    this.#pointers.set(event.pointerId, event);
    this.element.setPointerCapture(event.pointerId);
    const isAlone = this.#pointers.size === 1;
    this.#press = { start: event, hasMoved: !isAlone, drag: isAlone && this.onPress?.(this.locate(event), event) };
  }

  #continuePress(event) {
    const last = this.#pointers.get(event.pointerId);
    if (!last || !(this.#press.hasMoved ||= pointerGap(event, this.#press.start) > CLICK_TRAVEL_PX)) return;
    const other = [...this.#pointers.values()].find((pointer) => pointer !== last);
    this.#pointers.set(event.pointerId, event);
    if (other) this.zoomBy(pointerGap(event, other) / (pointerGap(last, other) || 1), this.locate(other));
    else if (this.#press.drag) this.#press.drag.move(this.locate(event));
    else this.panBy([last.clientX - event.clientX, last.clientY - event.clientY]);
  }

  #endPress(event) {
    if (!this.#pointers.delete(event.pointerId)) return;
    const { start, hasMoved, drag } = this.#press;
    if (!hasMoved) this.onClick?.(this.locate(start), start);
    else if (drag) drag.end(this.locate(event));
  }
}
