"""This module rasterises the points that a surface shows into its relief."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import ndimage

from fieldkit.core.arrays import Array
from fieldkit.core.masks import close_disk, dilate_disk, fill_gaps, seeded_components, small_components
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
class ProjectedPoints:
    """These are the cloud's points in the coordinates of one surface."""

    xy_layer: Array
    w: Array
    own: Array  # boolean
    others: Array  # boolean: another surface's, and only drawn on this one
    plant: Array  # boolean


@dataclass(frozen=True)
class FrontLayer:
    """A front layer holds the frontmost points as rasters. All but ``w`` are boolean."""

    grid: Grid
    w: Array
    measured: Array  # the cell holds points
    covered: Array  # it lies among such cells
    own: Array
    others: Array
    foliage: Array

    def resample_to(self, grid: Grid) -> "FrontLayer":
        rasters = (self.w, self.measured, self.covered, self.own, self.others, self.foliage)
        return FrontLayer(grid, *(resample(values, self.grid, grid) for values in rasters))


def relief_grid(pixels: Grid, cell_px: int) -> Grid:
    """Return a grid with cells of this many pixels, or larger ones if so many would not fit in memory."""
    return pixels.coarser(max(cell_px, math.ceil(math.sqrt(math.prod(pixels.shape) / _MAX_CELLS))))


def build_plan_relief(grid: Grid, points: ProjectedPoints, noise: float, bridge: float) -> Relief:
    """Return the top of the site, interpolated smoothly across gaps of up to twice ``bridge``."""
    layer = _rasterise_front(grid, points, noise, 6)
    depth, measured, covered, mine = _smooth(layer.w, noise), layer.measured, layer.covered, layer.own
    whole = ndimage.binary_fill_holes(close_disk(dilate_disk(measured, 1), bridge / grid.pixel))
    extent = seeded_components(whole & ~small_components(whole, _MIN_ISLAND * whole.sum()), measured & mine)
    # A wide gap in the ground is drawn on a guess, which nothing should be measured on.
    firm = (
        covered | close_disk(covered & ~small_components(covered, _CLEARING_CELLS), _PLAN_GAP_CELLS)
    ) & ~layer.foliage
    firm &= ~small_components(firm, min(_CLEARING_CELLS, firm.sum() / 10))
    base = fill_gaps(depth, firm)
    canopy = cv2.GaussianBlur(depth - base, (0, 0), _CANOPY_CELLS)
    limit = _CANOPY_SLOPE * grid.pixel * ndimage.distance_transform_edt(~firm).astype(np.float32)
    drape = base + np.clip(canopy, -limit, limit)
    own = extent & np.where(firm, mine, ~covered)  # A wide gap is the plan's, to list as unseen.
    return Relief(grid, depth, drape, covered, extent, own, find_steps(depth, grid), ~firm)


def build_elevation_layer(grid: Grid, points: ProjectedPoints, noise: float) -> FrontLayer:
    """Return the front layer of an elevation, with flat faces and sharp steps."""
    layer = _rasterise_front(grid, points, noise, _STRAY_CELLS)
    return replace(layer, w=_smooth(_fill_behind_steps(layer.w, layer.covered, grid.pixel), noise))


def _rasterise_front(grid: Grid, points: ProjectedPoints, noise: float, stray: int) -> FrontLayer:
    cell, inside = grid.cells(points.xy_layer)
    w = points.w[inside]
    front: Array = np.full(grid.shape, -np.inf, np.float32)
    np.maximum.at(front.ravel(), cell, w)
    # The median drops stray points, and keeps a step sharp.
    front = cv2.medianBlur(_fill_holes(front, np.isfinite(front)), 5)
    on_front = np.abs(w - front.ravel()[cell]) < grid.pixel + 3 * noise
    flags = (flag[inside][on_front] for flag in (points.own, points.others, points.plant))
    count, total, *flagged = (
        np.bincount(cell[on_front], weights, front.size).reshape(grid.shape).astype(np.float32)
        for weights in (None, w[on_front], *flags)
    )
    measured = (count > 0) & ~small_components(close_disk(count > 0, 1.5), stray)
    masks = (cv2.blur(fill_gaps(part / np.maximum(count, 1), measured), (5, 5)) > 0.5 for part in flagged)
    depth = _fill_holes(total / np.maximum(count, 1), measured)
    return FrontLayer(grid, depth, measured, close_disk(measured, 2), *masks)


def _smooth(depth: Array, noise: float) -> Array:
    for _ in range(2):
        depth = cv2.bilateralFilter(depth, 9, 2.5 * noise, 3)
    return depth


def find_steps(depth: Array, grid: Grid) -> Array:
    rise = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    return rise > 2 * _STEEP * grid.pixel


def _fill_holes(values: Array, known: Array) -> Array:
    """Fill pinholes with their nearest value, which keeps steps, and bridge wider gaps smoothly."""
    distance, (row, column) = ndimage.distance_transform_edt(~known, return_indices=True)
    near = (distance <= 1.5) & known.any()
    return fill_gaps(values[row, column], near)


def _fill_behind_steps(depth: Array, known: Array, cell: float) -> Array:
    """Return the depth with its gaps mended.

    A gap with the same depth on both sides is plain wall. One at a step is the far face, in the shadow
    of the near one: a ramp there would bend everything drawn on it.
    """
    sides = []
    for axis, length in enumerate(depth.shape):
        place = np.indices(depth.shape)[axis]
        before = np.maximum.accumulate(np.where(known, place, -1), axis)
        backwards = np.flip(np.where(known, place, length), axis)
        after = np.flip(np.minimum.accumulate(backwards, axis), axis)
        for nearest in (before, after):
            exists = (nearest >= 0) & (nearest < length)
            sides.append(np.where(exists, np.take_along_axis(depth, nearest % length, axis), np.inf))
    far = np.sort(sides, axis=0)[1]  # the farthest but one, in case that is a stray
    stepped = ~known & np.isfinite(far) & (np.abs(far - depth) > 2 * cell)
    mended = cv2.medianBlur(np.where(stepped, far, depth).astype(np.float32), 5)
    return np.where(known, depth, mended)
