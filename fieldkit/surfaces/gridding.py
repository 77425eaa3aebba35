"""From the points that a surface shows to its relief."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import ndimage

from fieldkit.core.arrays import Array
from fieldkit.core.masks import close, fill_gaps, grow, specks, touching
from fieldkit.core.raster import Grid, resample
from fieldkit.surfaces.relief import Relief

_MAX_CELLS = 9_000_000
_CANOPY_CELLS = 14
_CANOPY_SLOPE = 0.4
_PLAN_GAP_CELLS = 10
_CLEARING_CELLS = 400  # a smaller measured patch among trees is more of the trees
_STRAY_CELLS = 40  # a smaller measured patch in a window or a dark recess is a false match
_MIN_ISLAND = 0.01  # of the whole extent
_STEEP = 1.5  # rise over run, past which a cell is the side of something and not its face


@dataclass(frozen=True)
class Marks:
    """The cloud's points as one surface sees them."""

    xy_layer: Array
    w: Array
    own: Array  # boolean
    others: Array  # boolean: another surface's, and only drawn on this one
    plant: Array  # boolean


@dataclass(frozen=True)
class Layer:
    """The frontmost points, as rasters. All but ``w`` are boolean."""

    grid: Grid
    w: Array
    measured: Array  # the cell holds points
    covered: Array  # it lies among such cells
    own: Array
    others: Array
    foliage: Array

    def on(self, grid: Grid) -> "Layer":
        rasters = (self.w, self.measured, self.covered, self.own, self.others, self.foliage)
        return Layer(grid, *(resample(values, self.grid, grid) for values in rasters))


def relief_grid(pixels: Grid, cell_px: int) -> Grid:
    """Return a grid with cells of this many pixels, or larger ones if so many would not fit in memory."""
    return pixels.coarser(max(cell_px, math.ceil(math.sqrt(math.prod(pixels.shape) / _MAX_CELLS))))


def plan_relief(grid: Grid, marks: Marks, noise: float, bridge: float) -> Relief:
    """The top of the site, carried smoothly across gaps of up to twice ``bridge``."""
    layer = _front_layer(grid, marks, noise, 6)
    depth, measured, covered, mine = _smoothed(layer.w, noise), layer.measured, layer.covered, layer.own
    extent = _extent(close(grow(measured, 1), bridge / grid.pixel), measured & mine)
    # A wide gap in the ground is drawn on a guess, which nothing should be measured on.
    firm = (covered | close(covered & ~specks(covered, _CLEARING_CELLS), _PLAN_GAP_CELLS)) & ~layer.foliage
    firm &= ~specks(firm, min(_CLEARING_CELLS, firm.sum() / 10))
    base = fill_gaps(depth, firm)
    canopy = cv2.GaussianBlur(depth - base, (0, 0), _CANOPY_CELLS)
    limit = _CANOPY_SLOPE * grid.pixel * ndimage.distance_transform_edt(~firm).astype(np.float32)
    drape = base + np.clip(canopy, -limit, limit)
    return Relief(grid, depth, drape, covered, extent, mine & extent & firm, steps(depth, grid), ~firm)


def elevation_layer(grid: Grid, marks: Marks, noise: float) -> Layer:
    """Return flat faces and sharp steps."""
    layer = _front_layer(grid, marks, noise, _STRAY_CELLS)
    return replace(layer, w=_smoothed(_behind_steps(layer.w, layer.covered, grid.pixel), noise))


def _front_layer(grid: Grid, marks: Marks, noise: float, stray: int) -> Layer:
    cell, inside = grid.cells(marks.xy_layer)
    w = marks.w[inside]
    front: Array = np.full(grid.shape, -np.inf, np.float32)
    np.maximum.at(front.ravel(), cell, w)
    # The median drops stray points, and keeps a step sharp.
    front = cv2.medianBlur(_filled(front, np.isfinite(front)), 5)
    on_front = np.abs(w - front.ravel()[cell]) < grid.pixel + 3 * noise
    flags = (flag[inside][on_front] for flag in (marks.own, marks.others, marks.plant))
    count, total, *flagged = (
        np.bincount(cell[on_front], weights, front.size).reshape(grid.shape).astype(np.float32)
        for weights in (None, w[on_front], *flags)
    )
    measured = (count > 0) & ~specks(close(count > 0, 1.5), stray)
    masks = (cv2.blur(fill_gaps(part / np.maximum(count, 1), measured), (5, 5)) > 0.5 for part in flagged)
    return Layer(grid, _filled(total / np.maximum(count, 1), measured), measured, close(measured, 2), *masks)


def _smoothed(depth: Array, noise: float) -> Array:
    for _ in range(2):
        depth = cv2.bilateralFilter(depth, 9, 2.5 * noise, 3)
    return depth


def _extent(outline: Array, seeds: Array) -> Array:
    whole = ndimage.binary_fill_holes(outline)
    return touching(whole & ~specks(whole, _MIN_ISLAND * whole.sum()), seeds)


def steps(depth: Array, grid: Grid) -> Array:
    rise = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    return rise > 2 * _STEEP * grid.pixel


def _filled(values: Array, known: Array) -> Array:
    """Pinholes take their nearest value, which keeps steps; wider gaps are bridged smoothly."""
    distance, (row, column) = ndimage.distance_transform_edt(~known, return_indices=True)
    near = (distance <= 1.5) & known.any()
    return fill_gaps(values[row, column], near)


def _behind_steps(depth: Array, known: Array, cell: float) -> Array:
    """Return the depth with its gaps mended.

    A gap with the same depth on both sides is plain wall. One at a step is the far face, in the shadow
    of the near one: a ramp there would bend everything drawn on it.
    """
    sides = []
    for axis in (0, 1):
        place = np.indices(depth.shape)[axis]
        before = np.maximum.accumulate(np.where(known, place, -1), axis)
        after = np.flip(
            np.minimum.accumulate(np.flip(np.where(known, place, depth.shape[axis]), axis), axis), axis
        )
        sides += [
            np.where(
                (at >= 0) & (at < depth.shape[axis]),
                np.take_along_axis(depth, at % depth.shape[axis], axis),
                np.inf,
            )
            for at in (before, after)
        ]
    far = np.sort(sides, axis=0)[1]  # the farthest but one, in case that is a stray
    stepped = ~known & np.isfinite(far) & (np.abs(far - depth) > 2 * cell)
    mended = cv2.medianBlur(np.where(stepped, far, depth).astype(np.float32), 5)
    return np.where(known, depth, mended)
