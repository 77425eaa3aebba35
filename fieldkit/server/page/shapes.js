// The server sends each outline as well-known binary (WKB), in the pixels of its orthophoto.

const [POINT, LINE, POLYGON] = [1, 2, 3];
const POINT_RADIUS_PX = 9;
const LANE_WIDTHS = 12; // of the pen
const REJECTED_COLOUR = "#6d7780";
const decoded = new Map();

/** Return the points, lines and rings of little-endian WKB, each as a list of [x, y]. */
export function decodeRuns(base64) {
  const text = atob(base64);
  const bytes = new DataView(Uint8Array.from({ length: text.length }, (_, i) => text.charCodeAt(i)).buffer);
  let at = 0;
  const readInteger = () => bytes.getUint32((at += 4) - 4, true);
  const readPoint = () => [bytes.getFloat64((at += 16) - 16, true), bytes.getFloat64(at - 8, true)];
  const readMany = (read) => Array.from({ length: readInteger() }, read);
  const readGeometry = () => {
    at += 1;
    const type = readInteger();
    if (type === POINT) return [[readPoint()]];
    if (type === LINE) return [readMany(readPoint)];
    return type === POLYGON ? readMany(() => readMany(readPoint)) : readMany(readGeometry).flat();
  };
  return readGeometry();
}

/** Return the runs as the `d` of an SVG path. A point is a dot, which a round line cap makes visible. */
export const pathData = (runs) => runs.map((run) => `M${run.join(" ")}${run.length === 1 ? "h0.01" : ""}`).join("");

export function makeOutline(runs) {
  const path = new Path2D();
  for (const [first, ...others] of runs) {
    path.moveTo(...first);
    for (const point of others.length ? others : [[first[0] + 0.01, first[1]]]) path.lineTo(...point);
  }
  return { runs, path };
}

/** Return a defect's `{runs, path}`, which is decoded when it is first needed. */
export function outlineOf({ id, wkb }) {
  if (decoded.get(id)?.wkb !== wkb) decoded.set(id, { wkb, ...makeOutline(decodeRuns(wkb)) });
  return decoded.get(id);
}

export const colourOf = (defect, kind) => (defect.status === "rejected" ? REJECTED_COLOUR : kind.colour);

/** Draw an outline with a white edge, so that it shows on any wall. Widths are in screen pixels. */
export function drawOutline(context, scale, { runs, path }, { colour, shape, dashed = false, fill = 0, width = 1.5 }) {
  if (shape === "point") {
    path = new Path2D();
    for (const [[x, y]] of runs) {
      path.moveTo(x + POINT_RADIUS_PX / scale, y);
      path.arc(x, y, POINT_RADIUS_PX / scale, 0, 2 * Math.PI);
    }
  }
  Object.assign(context, { lineJoin: "round", lineCap: "round", fillStyle: colour, globalAlpha: fill });
  if (fill && shape !== "line") context.fill(path, "evenodd");
  context.setLineDash(dashed ? [7 / scale, 6 / scale] : []);
  Object.assign(context, { globalAlpha: 0.8, strokeStyle: "#fff", lineWidth: (width + 2) / scale });
  context.stroke(path);
  Object.assign(context, { globalAlpha: 1, strokeStyle: colour, lineWidth: width / scale });
  context.stroke(path);
  context.setLineDash([]);
}

const scratch = new OffscreenCanvas(1, 1);

/** Draw a line as the two sides of a lane, so that the crack itself can be judged. Draw other shapes as usual. */
export function drawUncovered(context, scale, outline, style) {
  if (style.shape !== "line") return drawOutline(context, scale, outline, { ...style, dashed: false });
  const { width, height } = context.canvas;
  const lane = Object.assign(scratch, { width, height }).getContext("2d");
  lane.setTransform(context.getTransform());
  drawOutline(lane, scale, outline, { ...style, dashed: false, width: (LANE_WIDTHS + 2) * style.width });
  Object.assign(lane, { globalCompositeOperation: "destination-out", lineWidth: (LANE_WIDTHS * style.width) / scale });
  lane.stroke(outline.path);
  context.save();
  context.resetTransform();
  context.drawImage(scratch, 0, 0);
  context.restore();
}

export const overlaps = (a, b) => a[0] <= b[2] && b[0] <= a[2] && a[1] <= b[3] && b[1] <= a[3];
export const grow = ([left, top, right, bottom], by) => [left - by, top - by, right + by, bottom + by];

const probe = new OffscreenCanvas(1, 1).getContext("2d");

export function isOnEdge(defect, xy, reach) {
  Object.assign(probe, { lineWidth: 2 * reach, lineCap: "round", lineJoin: "round" });
  return probe.isPointInStroke(outlineOf(defect).path, ...xy);
}

/** Return the smallest of the defects that lie within `reach` of a position. */
export function pick(defects, xy, reach) {
  const extent = ({ box, shape }) => (shape === "area" ? (box[2] - box[0]) * (box[3] - box[1]) : 0);
  const isInside = (defect) => defect.shape === "area" && probe.isPointInPath(outlineOf(defect).path, ...xy, "evenodd");
  return defects
    .filter((defect) => overlaps(defect.box, grow([...xy, ...xy], reach)))
    .filter((defect) => isInside(defect) || isOnEdge(defect, xy, reach))
    .sort((a, b) => extent(a) - extent(b))[0];
}
