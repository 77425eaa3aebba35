// A surface's rasters are drawn from square blocks, at the level of detail that suits the zoom.

import { address } from "./api.js";
import { Loader } from "./loader.js";

const BLOCK_PX = 512;
export const [IN_VIEW, OVERVIEW, AHEAD] = [0, 1, 2];
export const blockLoader = new Loader({ connections: 3, capacity: 240 });

/** Return the address of a box of a layer, with `step` x `step` pixels averaged into one. */
export function windowAddress(surface, layer, box, step) {
  const version = surface.layers[layer];
  return address(`surfaces/${encodeURIComponent(surface.id)}/${layer}.jpg`, { box, step, version });
}

const topStep = (surface) => 2 ** Math.max(Math.ceil(Math.log2(Math.max(...surface.size) / BLOCK_PX)), 0);

export function stepFor(surface, scale) {
  return Math.min(2 ** Math.max(Math.floor(0.3 - Math.log2(scale * devicePixelRatio)), 0), topStep(surface));
}

/** Return the blocks that cover a box, each `{box, url}`, from the middle outwards. */
export function blocksOver(surface, layer, [left, top, right, bottom], step) {
  const [side, [width, height], blocks] = [BLOCK_PX * step, surface.size, []];
  for (let y = Math.max(Math.floor(top / side), 0) * side; y < Math.min(bottom, height); y += side) {
    for (let x = Math.max(Math.floor(left / side), 0) * side; x < Math.min(right, width); x += side) {
      const box = [x, y, x + side, y + side];
      const distance = Math.hypot(2 * x + side - left - right, 2 * y + side - top - bottom);
      blocks.push({ box, distance, url: windowAddress(surface, layer, box, step) });
    }
  }
  return blocks.sort((a, b) => a.distance - b.distance);
}

/** Draw a layer, with coarser blocks under those that have not arrived. Return whether all of them have. */
export function drawLayer(context, { surface, layer, bounds, scale, rank = IN_VIEW, onLoad }) {
  const finest = stepFor(surface, scale);
  const wanted = blocksOver(surface, layer, bounds, finest).map((block) => block.url);
  const isComplete = wanted.every((url) => blockLoader.get(url));
  blockLoader.want(rank, wanted, onLoad);
  context.imageSmoothingEnabled = scale < 6;
  for (let step = isComplete ? finest : topStep(surface); step >= finest; step /= 2) {
    for (const { box, url } of blocksOver(surface, layer, bounds, step)) {
      const picture = blockLoader.get(url);
      // The blocks overlap by half a screen pixel, or the ground would show between them.
      const side = box[2] - box[0] + 0.5 / scale;
      if (picture) context.drawImage(picture, box[0], box[1], side, side);
    }
  }
  return isComplete;
}
