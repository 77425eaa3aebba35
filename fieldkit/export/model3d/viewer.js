// This script shows the model once it is scrolled to, and turns the reader's gestures into moves of the camera.

class ModelViewer {
  static CLICK_PX = 5; // A pointer that travels further is dragging.

  camera = new OrbitCamera();
  pointers = new Map();
  travelled = 0;
  passes = () => true;

  /** `onPick` is given the number of a defect that is clicked. */
  constructor(element, onPick) {
    Object.assign(this, { element, onPick, canvas: element.querySelector("canvas") });
    const observer = new IntersectionObserver((entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      this.start();
    });
    observer.observe(element);
  }

  /** Show only the defects whose number passes. */
  filter(passes) {
    this.passes = passes;
    if (!this.renderer) return;
    const { checked } = this.control("defects");
    this.renderer.showDefects((number) => checked && passes(number));
    this.redraw();
  }

  control(name) {
    return this.element.querySelector(`[name="${name}"]`);
  }

  async start() {
    const gl = this.canvas.getContext("webgl2", { alpha: false });
    if (!gl) {
      this.element.dataset.state = "unsupported";
      return;
    }
    this.model = await readModel(this.element.querySelector("script").textContent);
    this.renderer = new ModelRenderer(gl, this.model, this.camera);
    this.control("view").append(...this.model.surfaces.map(({ name }) => new Option(name)));
    this.listenToControls();
    this.listenToGestures();
    this.resize();
    this.showView();
    this.filter(this.passes);
    new ResizeObserver(() => this.resize()).observe(this.canvas);
    this.element.dataset.state = "ready";
  }

  listenToControls() {
    this.control("view").addEventListener("change", () => this.showView());
    this.control("fit").addEventListener("click", () => this.showView());
    this.control("defects").addEventListener("change", () => this.filter(this.passes));
    this.control("in").addEventListener("click", () => this.zoom(1.5, [0, 0]));
    this.control("out").addEventListener("click", () => this.zoom(1 / 1.5, [0, 0]));
  }

  listenToGestures() {
    const { canvas, pointers } = this;
    // The plain wheel scrolls the page. A pinch on a touchpad arrives as the wheel with Ctrl.
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const pixels = Math.min(Math.max(event.deltaY * (event.deltaMode ? 30 : 1), -30), 30);
      this.zoom(Math.exp(-pixels / 100), this.position(event));
    }, { passive: false });
    canvas.addEventListener("pointerdown", (event) => {
      this.travelled = pointers.size ? Infinity : 0;
      pointers.set(event.pointerId, event);
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => pointers.has(event.pointerId) && this.drag(event));
    for (const name of ["pointerup", "pointercancel"]) {
      canvas.addEventListener(name, (event) => pointers.delete(event.pointerId));
    }
    canvas.addEventListener("click", (event) => this.travelled < ModelViewer.CLICK_PX && this.pick(event));
    canvas.addEventListener("dblclick", (event) => this.zoom(2.5, this.position(event)));
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    canvas.addEventListener("keydown", (event) => {
      const turn = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
      if (!turn) return;
      event.preventDefault();
      this.camera.turn(...turn.map((way) => way / 8));
      this.redraw();
    });
  }

  drag(event) {
    const last = this.pointers.get(event.pointerId);
    const other = [...this.pointers.values()].find((pointer) => pointer !== last);
    const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    const [[x, y], [lastX, lastY]] = [event, last].map((pointer) => this.position(pointer));
    this.pointers.set(event.pointerId, event);
    this.travelled += apart(event, last);
    if (other) this.zoom(apart(event, other) / (apart(last, other) || 1), this.position(other));
    else if (event.shiftKey || event.buttons > 1) this.camera.pan(x - lastX, y - lastY);
    else this.camera.turn((last.clientX - event.clientX) / 200, (event.clientY - last.clientY) / 200);
    this.redraw();
  }

  pick(event) {
    const index = (this.renderer.chosen = this.renderer.defectAt(...this.position(event)));
    this.redraw();
    if (index >= 0) this.onPick(this.model.defects[index].number);
  }

  zoom(factor, position) {
    this.camera.zoom(factor, this.renderer.pointAt(...position));
    this.redraw();
  }

  /** Show a surface square on, or the whole from a little above and beside its first wall. */
  showView() {
    const { surfaces } = this.model;
    const chosen = surfaces[this.control("view").selectedIndex - 1];
    const wall = surfaces.find(({ kind }) => kind !== "plan");
    if (chosen) this.camera.frame([chosen], chosen.facing);
    else this.camera.frame(surfaces, (wall ?? surfaces[0]).facing, 0.35, wall ? 0.25 : -0.7);
    this.redraw();
  }

  position({ clientX, clientY }) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    return [(2 * (clientX - left)) / width - 1, 1 - (2 * (clientY - top)) / height];
  }

  resize() {
    const { canvas } = this;
    if (!canvas.clientHeight) return;
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    this.camera.aspect = canvas.width / canvas.height;
    this.redraw();
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.renderer.draw();
    });
  }
}
