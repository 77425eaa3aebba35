"""This module measures an outline on a surface in metres, along the slope of the fabric."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy
import shapely
from shapely import Geometry

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.classes import SUPERFICIAL_KEYS
from fieldkit.core.findings import Width
from fieldkit.core.masks import dilate_disk, seeded_components
from fieldkit.core.raster import Grid
from fieldkit.survey.defect import Defect
from fieldkit.survey.surface import SurveySurface

_MAX_SLOPE = 1.5
_STATIONS = 64  # where the slope is read along a line, or within an area
_NEIGHBOURS = 4 * np.mgrid[-2:3, -2:3].reshape(2, -1).T  # in cells of the relief
_STEPS = 2 * np.reshape([np.eye(2), -np.eye(2)], (4, 1, 2))  # either way along x and y, in cells
_MIN_HOLLOW_SHARE = 0.2
_DEEPEST_SLOT_M = 0.25  # the length of a brick. A loss that is deeper is also as wide
_RING_CELLS, _ROUGHNESS_M = (2, 5), 0.05  # where the face round a hollow is read, and how uneven it may be
WIDTHS = ("width_mm", "max_width_mm", "width_uncertainty_mm", "width_bound_mm")
_MEASURED = (*WIDTHS, "length_m", "area_m2", "depth_mm", "volume_m3")


def measure_sizes(defect: Defect, on: SurveySurface, width: Width | None, scaled: bool) -> Defect:
    """Return the defect with its place in 3D and its sizes. ``width`` is in the orthophoto's pixels."""
    geometry = defect.geometry_layer
    assert geometry is not None
    sizes: dict[str, Any] = dict.fromkeys(_MEASURED)
    if defect.shape == "point":
        points = on.lift(geometry)
        return replace(defect, surface=on.id, outline_site=points, point_site=points.geoms[0], **sizes)
    lines = geometry if defect.is_line else geometry.boundary
    if on.relief:
        lines = lines.segmentize(max(8 * on.relief[0].pixel, lines.length / 10_000))
    lines = shapely.multilinestrings(shapely.get_parts(lines))
    point = geometry.interpolate(0.5, normalized=True) if defect.is_line else geometry.representative_point()
    if scaled:
        width = width if defect.is_crack else None
        sizes |= _line_sizes(lines, on, width) if defect.is_line else _area_sizes(defect, geometry, on)
    return replace(defect, surface=on.id, outline_site=on.lift(lines), point_site=on.lift(point), **sizes)


def sample_points(geometry: Geometry, count: int = _STATIONS) -> Array:
    """Return at least one point, and up to about ``count``, spread along a line or over an area."""
    if not geometry.length:
        return shapely.get_coordinates(geometry)
    if not geometry.area:
        places = (np.arange(count) + 0.5) / count
        return shapely.get_coordinates(shapely.line_interpolate_point(geometry, places, normalized=True))
    left, bottom, right, top = geometry.bounds
    side = np.linspace(0, 1, 2 * round(min(np.sqrt(count * geometry.envelope.area / geometry.area), 64)) + 1)[
        1::2
    ]
    xy = np.dstack(np.meshgrid(left + side * (right - left), bottom + side * (top - bottom))).reshape(-1, 2)
    inside = xy[shapely.contains_xy(geometry, xy)]
    return inside if len(inside) else shapely.get_coordinates(geometry.representative_point())


def _slopes(on: SurveySurface, xy_layer: Array) -> Array:
    """Return the rise along x and y. It is a local median, since noise and steps would add length."""
    if not on.relief:
        return np.zeros_like(xy_layer)
    cell = on.relief[0].pixel
    near = (xy_layer[:, None] + cell * _NEIGHBOURS).reshape(-1, 2)
    ahead, behind = on.w_at((near + cell * _STEPS).reshape(-1, 2)).reshape(2, 2, -1)
    rises = (ahead - behind).T
    return np.clip(
        np.median(rises.reshape(len(xy_layer), -1, 2), axis=1) / (4 * cell), -_MAX_SLOPE, _MAX_SLOPE
    )


def _line_sizes(lines: Geometry, on: SurveySurface, width: Width | None) -> dict[str, float]:
    xy, part = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
    joined = part[1:] == part[:-1]
    steps, middles = np.diff(xy, axis=0)[joined], ((xy[1:] + xy[:-1]) / 2)[joined]
    share = len(steps) // _STATIONS + 1
    slopes = _slopes(on, middles[::share]).repeat(share, axis=0)[: len(steps)]
    flat, stretch = np.hypot(*steps.T), np.sqrt(1 + (slopes**2).sum(axis=1))
    length_m = float(np.hypot(flat, (steps * slopes).sum(axis=1)).sum())
    sizes = {"length_m": round(length_m, 3)}
    if width is None:
        return sizes
    mm_across = 1000 * on.grid.pixel * float(flat @ stretch) / length_m
    pixels = (width.typical_px, width.max_px, width.uncertainty_px)
    typical_mm, max_mm, uncertainty_mm = (round(float(size) * mm_across, 2) for size in pixels)
    if not width.resolved:
        return sizes | {"width_bound_mm": max_mm}
    return sizes | {"width_mm": typical_mm, "max_width_mm": max_mm, "width_uncertainty_mm": uncertainty_mm}


def _area_sizes(defect: Defect, outline: Geometry, on: SurveySurface) -> dict[str, float]:
    # Each slope is a median over its neighbours, so closer stations would add nothing.
    count = min(outline.area / (4 * on.relief[0].pixel) ** 2, _STATIONS) if on.relief else 1
    stretch = np.sqrt(1 + (_slopes(on, sample_points(outline, max(int(count), 4))) ** 2).sum(axis=1)).mean()
    sizes = {"area_m2": round(float(outline.area * stretch), 5)}
    if not on.hollows or defect.class_name in SUPERFICIAL_KEYS:
        return sizes
    grid, depth_m = on.hollows
    # The model's outline may stop short of the hollow's edge. A person's is meant, and may abut another.
    rim = outline.buffer(2 * grid.pixel) if defect.origin == "detected" else outline
    (left, bottom), (right, top) = grid.to_colrow(np.reshape(rim.bounds, (2, 2))).astype(int).tolist()
    box = Box(top, left, bottom, right).expand(2 * _RING_CELLS[1], grid.shape)
    hollow = depth_m[box.slices] > 0
    inside = hollow.copy()
    inside[hollow] = shapely.contains_xy(rim, grid.part(box).to_xy(np.argwhere(hollow)[:, ::-1]))
    depths_m, cell_m2 = depth_m[box.slices][inside], grid.pixel**2
    if len(depths_m) * cell_m2 < _MIN_HOLLOW_SHARE * outline.area:
        return sizes
    deepest_m, volume_m3 = float(np.quantile(depths_m, 0.9)), float(depths_m.sum() * cell_m2)
    if not _is_loss(seeded_components(hollow, inside), deepest_m, grid.part(box), on):
        return sizes
    return sizes | {"depth_mm": round(1000 * deepest_m), "volume_m3": round(volume_m3, 6)}


def _is_loss(hollow: Array, depth_m: float, grid: Grid, on: SurveySurface) -> bool:
    """Return whether a hollow is cut into one face. The cloth also spans steps, and gaps behind pipes."""
    width_m = 2 * grid.pixel * scipy.ndimage.distance_transform_edt(np.pad(hollow, 1)).max()
    if depth_m > max(width_m, _DEEPEST_SLOT_M):
        return False
    ring = dilate_disk(hollow, _RING_CELLS[1]) & ~dilate_disk(hollow, _RING_CELLS[0])
    if not ring.any():
        return True
    step_m = np.ptp(np.quantile(on.w_at(grid.centres()[ring]), (0.2, 0.8)))
    return bool(step_m <= max(depth_m / 2, _ROUGHNESS_M))
