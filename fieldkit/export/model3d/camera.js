// This camera circles a target, with Y up. Positions on the screen run from -1 to 1, from left and bottom.

class OrbitCamera {
  static FOCAL = 2.8; // in half-heights of the view, which makes it 39 degrees high
  static dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  static step = (from, direction, length) => from.map((value, axis) => value + length * direction[axis]);

  aspect = 1;
  target = [0, 0, 0];
  distance = 1;
  yaw = 0;
  pitch = 0;
  reach = 1; // the greatest radius that has been framed, which is the model's

  /** Return the directions to the right, up, and back towards the eye. */
  get axes() {
    const [sinYaw, cosYaw] = [Math.sin(this.yaw), Math.cos(this.yaw)];
    const [sinPitch, cosPitch] = [Math.sin(this.pitch), Math.cos(this.pitch)];
    return [
      [cosYaw, 0, -sinYaw],
      [-sinYaw * sinPitch, cosPitch, -cosYaw * sinPitch],
      [sinYaw * cosPitch, sinPitch, cosYaw * cosPitch],
    ];
  }

  get far() {
    return this.distance + 4 * this.reach;
  }

  /** Return the matrix from the model to the screen, by columns. */
  get matrix() {
    const { FOCAL, dot, step } = OrbitCamera;
    const [right, up, back] = this.axes;
    const eye = step(this.target, back, this.distance);
    const [near, far] = [this.distance / 30, this.far];
    const row = (axis, scale, shift = 0) => [...axis.map((value) => scale * value), shift - scale * dot(axis, eye)];
    const rows = [
      row(right, FOCAL / this.aspect),
      row(up, FOCAL),
      row(back, (far + near) / (near - far), (2 * far * near) / (near - far)),
      row(back, -1),
    ];
    return [0, 1, 2, 3].flatMap((column) => rows.map((one) => one[column]));
  }

  /** Look at the parts from the side that `facing` points to, from as near as shows them whole. */
  frame(parts, facing, yaw = 0, pitch = 0) {
    const { FOCAL, dot, step } = OrbitCamera;
    this.yaw = Math.abs(facing[1]) > 0.99 ? 0 : Math.atan2(facing[0], facing[2]);
    this.pitch = Math.asin(Math.min(Math.max(facing[1], -1), 1));
    this.turn(yaw, pitch);
    const { axes } = this;
    const points = [];
    for (const { xyz } of parts) {
      const stride = 3 * Math.ceil(xyz.length / 6000);
      for (let at = 0; at < xyz.length; at += stride) points.push(axes.map((axis) => dot(axis, xyz.subarray(at))));
    }
    const most = (measure) => points.reduce((best, point) => Math.max(best, measure(point)), -Infinity);
    const middle = [0, 1, 2].map((axis) => (most((point) => point[axis]) - most((point) => -point[axis])) / 2);
    this.reach = Math.max(this.reach, most((point) => Math.hypot(...step(point, middle, -1))));
    // On each screen axis, two planes through the eye touch the points. They meet where the eye must be.
    const eyes = [this.aspect, 1].map((half, axis) => {
      const spread = half / (1.06 * FOCAL);
      const [high, low] = [1, -1].map((side) => most((point) => side * point[axis] + spread * point[2]));
      return { across: (high - low) / 2, back: (high + low) / (2 * spread) };
    });
    this.distance = Math.max(...eyes.map(({ back }) => back)) - middle[2];
    const target = [eyes[0].across, eyes[1].across, middle[2]];
    this.target = axes.reduce((sum, axis, index) => step(sum, axis, target[index]), [0, 0, 0]);
  }

  turn(yaw, pitch) {
    this.yaw += yaw;
    this.pitch = Math.min(Math.max(this.pitch + pitch, -Math.PI / 2), Math.PI / 2);
  }

  /** Return the point that shows at a position on the screen, if it lies at that depth. */
  pointAt(x, y, depth = this.distance) {
    const { FOCAL, step } = OrbitCamera;
    const lengths = [(x * this.aspect * depth) / FOCAL, (y * depth) / FOCAL, this.distance - depth];
    return this.axes.reduce((point, axis, index) => step(point, axis, lengths[index]), this.target);
  }

  pan(x, y) {
    this.target = this.pointAt(-x, -y);
  }

  /** Move towards a point, which stays where it is on the screen. */
  zoom(factor, point = this.target) {
    const { step } = OrbitCamera;
    const distance = Math.min(Math.max(this.distance / factor, this.reach / 300), 20 * this.reach);
    this.target = step(point, step(this.target, point, -1), distance / this.distance);
    this.distance = distance;
  }
}
