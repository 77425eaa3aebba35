"""This module presses a cloth against a wall, to find its face, what stands before it, and its hollows."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from fieldkit.core.arrays import Array
from fieldkit.core.raster import Grid
from fieldkit.core.resources import core_count
from fieldkit.ground.cells import cell_of, fill_nearest, lowest_per_cell, nearest_known, resample, slope
from fieldkit.ground.cloth import stretch
from fieldkit.ground.deformation import Deformation, fit_deformation

_MIN_POINTS = 100
_SIGMAS = 4.0
_FINEST_M = 0.002
_RELIEF_M = 0.35  # pilasters and plinths stand no further out than this; scaffold boards do
_WIDEST_HOLLOW_M2 = 1.0  # an even area larger than this is a recessed part of the face
_SMALLEST_FACE_M2 = 0.05
_THINNEST_WALL_M = 0.25
_BULGE_GRADE = 0.1  # what turns away more steeply than this is carved, not bulged
_KERNEL = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class WallFace:
    """The rasters lie on the grid that was asked for."""

    face_w: Array  # runs on behind plants and across hollows
    in_front: Array  # for each point: whether it is ivy, a bush, scaffolding or the like
    covered: Array  # boolean raster of where those points are
    depth_m: Array  # of hollows behind the face; 0 on the face, and NaN where the wall was not seen
    lean_deg: float  # positive where the top leans outwards
    bulge_m: float  # how far the face is from flat; positive for a belly, negative for a dish
    tolerance_m: float  # nothing shallower than this can be told from the face


def press_cloth(uvw: Array, grid: Grid) -> WallFace | None:
    """Press a cloth on a wall's points: u along, v up and w outwards, in metres. ``grid`` is in u and v.

    A hollow's volume is the sum of its ``depth_m`` times the area of a pixel. A small window or niche
    is a hollow too: the shape alone does not say what is damage. Return None if no face shows.
    """
    left, bottom, right, top = grid.bounds
    on_grid = (uvw[:, 0] >= left) & (uvw[:, 0] <= right) & (uvw[:, 1] >= bottom) & (uvw[:, 1] <= top)
    on_grid &= np.isfinite(uvw[:, 2])
    points = uvw[on_grid].astype(np.float64)
    if len(points) < _MIN_POINTS:
        return None
    spacing, noise = _estimate_spacing_and_noise(points)
    cells = Grid.covering(*grid.bounds, 2 * spacing)
    cell, plane = cell_of(cells, points), _fit_main_plane(points)
    off_plane = points[:, 2] - _on_plane(plane, points)
    level = _nearest_layer(off_plane, cell, cells, _SIGMAS * noise)
    patches, unevenness = _label_face_patches(level, cells.pixel)
    if not patches.any():
        return None
    tolerance = max(_SIGMAS * noise, unevenness)
    face = _pin_cloth(level, patches > 0, tolerance, cells.pixel)

    outline = np.fmax(face, _find_mouldings(off_plane, cell, level, face, tolerance))
    # The flank of a pilaster lies between the two levels that it joins.
    proud = off_plane - cv2.dilate(outline, _KERNEL, iterations=2).ravel()[cell]
    ahead = proud > 1.5 * tolerance
    covered = _add_runners(_occupied(cell[ahead], cells, 3), _occupied(cell[proud > tolerance], cells, 1))
    behind = off_plane < cv2.erode(face, _KERNEL).ravel()[cell] - tolerance
    depth = np.where(behind, face.ravel()[cell] - off_plane, 0.0)
    other_side = (depth > _THINNEST_WALL_M) & (level > face - _THINNEST_WALL_M).ravel()[cell]
    visible = ~ahead & ~other_side
    in_front = np.zeros(len(uvw), bool)
    in_front[on_grid] = ahead
    plain = _plain_patches(face, patches, cells.pixel)
    face += _on_plane(plane, cells.centres())
    deformation = fit_deformation(face, plain, cells)
    return WallFace(
        resample(cells, face, grid).astype(np.float32),
        in_front,
        resample(cells, covered, grid) > 0.5,
        _rasterise_depth(points[visible, :2], depth[visible], spacing, cells, grid),
        deformation.lean_deg,
        deformation.bulge_m,
        tolerance,
    )


def measure_relief_deformation(w: Array, cells: Grid) -> Deformation | None:
    """Measure a wall's plain face in a raster of its relief, with NaN where that is not known."""
    if np.isfinite(w).sum() < _MIN_POINTS:
        return None
    patches = _label_face_patches(w, cells.pixel)[0]
    # Deep doorways, and wings that are set well back, are not this wall's face.
    offsets = np.bincount(patches.ravel(), np.nan_to_num(w).ravel()) / np.bincount(patches.ravel()).clip(1)
    patches[offsets[patches] < -_RELIEF_M] = 0
    if not patches.any():
        return None
    face = fill_nearest(np.where(patches > 0, w, np.nan))
    return fit_deformation(face, _plain_patches(face, patches, cells.pixel), cells)


def _estimate_spacing_and_noise(points: Array) -> tuple[float, float]:
    """Estimate both from nearest neighbours across the wall. A low quantile leaves the plants out."""
    some = points[:: len(points) // 5000 + 1]
    distance, near = KDTree(points[:, :2], balanced_tree=False).query(some[:, :2], 13)
    spacing = float(np.quantile(distance[:, -1], 0.7)) * math.sqrt(math.pi / 12)
    difference = np.abs(points[near[:, 1:4], 2] - some[:, 2:])
    # Three in ten differences between normal values are under 0.545 standard deviations.
    return max(spacing, _FINEST_M), max(float(np.quantile(difference, 0.3)) / 0.545, _FINEST_M / _SIGMAS)


def _fit_main_plane(points: Array) -> Array:
    """Fit a plane to the closest half of the points, and return its coefficients of u, v and 1."""
    some = points[:: len(points) // 20_000 + 1]
    design = np.column_stack([some[:, :2], np.ones(len(some))])
    plane = np.array([0, 0, np.median(some[:, 2])])
    for _ in range(15):
        distance = np.abs(some[:, 2] - design @ plane)
        close = distance <= np.median(distance)
        plane = np.linalg.lstsq(design[close], some[close, 2])[0]
    return plane


def _on_plane(plane: Array, uv: Array) -> Array:
    return uv[..., :2] @ plane[:2] + plane[2]


def _nearest_layer(off_plane: Array, cell: Array, cells: Grid, thickness: float) -> Array:
    """Return for each cell the mean offset of the layer of points nearest the plane, or NaN."""
    size = math.prod(cells.shape)
    layer = np.abs(off_plane - off_plane[lowest_per_cell(cell, np.abs(off_plane), size)][cell]) <= thickness
    total, count = (np.bincount(cell[layer], weight, size) for weight in (off_plane[layer], None))
    return (total / np.where(count, count, np.nan)).reshape(cells.shape)


def _label_face_patches(level: Array, pixel: float) -> tuple[Array, float]:
    """Return labels of the even areas that belong to the wall, and how much an even area may vary."""
    seen, whole = np.isfinite(level), fill_nearest(level)
    relief = cv2.dilate(whole, _KERNEL) - cv2.erode(whole, _KERNEL)
    unevenness = max(2.5 * float(np.quantile(relief[seen], 0.25)), _FINEST_M)
    labels, _ = ndimage.label((relief < unevenness) & (nearest_known(seen)[0] < 2))
    labels[~seen] = 0
    count = np.bincount(labels.ravel())
    offset = np.bincount(labels.ravel(), whole.ravel()) / count.clip(1)
    count[0] = 0
    area = count * pixel**2
    large = (area >= min(_WIDEST_HOLLOW_M2, area.max())) & (offset < _RELIEF_M) & (count > 0)
    cloth = stretch(np.where(large[labels], level, np.nan), pixel / 10)
    proud = np.bincount(labels.ravel(), (whole - cloth).ravel()) / count.clip(1)
    small = (area >= _SMALLEST_FACE_M2) & (proud > -unevenness) & (proud < _RELIEF_M)
    return np.where((large | small)[labels], labels, 0), unevenness


def _pin_cloth(level: Array, even: Array, tolerance: float, pixel: float) -> Array:
    """Stretch the cloth through the even areas, and the cells that carry them on up to their edges."""
    pins = np.where(even, level, np.nan)
    beside = nearest_known(even)[0] < 3
    pinned = even | (beside & (np.abs(level - fill_nearest(pins)) < tolerance / 2))
    return stretch(np.where(pinned, level, np.nan), pixel / 10)


def _find_mouldings(off_plane: Array, cell: Array, level: Array, face: Array, tolerance: float) -> Array:
    """Return the front of cornices, frames and shafts, or NaN. They run level or plumb, as no plant does."""
    front = np.full(face.size, -np.inf)
    np.maximum.at(front, cell, off_plane)
    front = fill_nearest(front.reshape(face.shape))
    straight = np.zeros(face.shape, bool)
    for run in (np.ones((1, 7), np.uint8), np.ones((7, 1), np.uint8)):
        steady = cv2.morphologyEx(front, cv2.MORPH_GRADIENT, run) < tolerance
        straight |= cv2.dilate(steady.view(np.uint8), run) > 0
    proud = (front > face + tolerance) & (front < face + _RELIEF_M)
    # A cable or a runner may hang plumb too, but the wall shows on both sides of it.
    moulding = proud & straight & (cv2.blur((~(level < face + tolerance)).astype(float), (5, 5)) > 0.15)
    # In thick ivy a few leaves line up by chance.
    moulding &= cv2.blur(3.0 * moulding - proud, (7, 7)) > 0
    return np.where(moulding, front, np.nan)


def _add_runners(covered: Array, touched: Array) -> Array:
    """Add to ``covered`` the thin trails of ``touched`` cells that lead from it, as stems do from ivy."""
    thick = ndimage.minimum_filter(covered, 7, mode="constant")  # a speck of noise starts no trail
    return covered | ndimage.binary_propagation(thick, _KERNEL, covered | touched)


def _plain_patches(face: Array, patches: Array, pixel: float) -> Array:
    """Return the large patches without their carving, which stereo joins smoothly to the face."""
    gentle = slope(cv2.GaussianBlur(face, (0, 0), max(0.05 / pixel, 1)), pixel) < _BULGE_GRADE
    labels = np.where(patches > 0, ndimage.label(gentle & (nearest_known(patches > 0)[0] < 1.2))[0], 0)
    area = np.bincount(labels.ravel(), labels.ravel() > 0) * pixel**2
    return np.where(area[labels] >= min(_WIDEST_HOLLOW_M2, area.max()), labels, 0) if area.any() else patches


def _occupied(cell: Array, cells: Grid, at_least: int) -> Array:
    """Return the cells that have ``at_least`` so many of ``cell`` in and next to them."""
    count = np.bincount(cell, minlength=math.prod(cells.shape)).reshape(cells.shape).astype(float)
    return cv2.boxFilter(count, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT) >= at_least


def _rasterise_depth(uv: Array, depth: Array, spacing: float, cells: Grid, grid: Grid) -> Array:
    """Return the mean depth in each pixel, with each point standing for the area that is nearest to it."""
    cell = cell_of(cells, uv)
    result = np.where(resample(cells, _occupied(cell, cells, 1), grid) > 0.5, 0, np.nan).astype(np.float32)
    # One deep point alone is noise. Any pixel that a hollow may reach into is sampled finely.
    hollow = resample(cells, _occupied(cell[depth > 0], cells, 3), grid) > 0.5
    fine = min(math.ceil(3 * grid.pixel / spacing), 16)
    rows, columns = np.nonzero(cv2.dilate(hollow.view(np.uint8), _KERNEL))
    centres = grid.to_xy(np.column_stack([columns, rows]))
    tree, total = KDTree(uv, balanced_tree=False), np.zeros(len(centres))
    for shift in np.ndindex(fine, fine):
        samples = centres + ((np.array(shift) + 0.5) / fine - 0.5) * grid.pixel
        total += depth[tree.query(samples, workers=core_count())[1]]
    result[rows, columns] += total / fine**2
    return result
