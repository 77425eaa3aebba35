"""This module measures an outline on a surface in metres, along the slope of the fabric."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy
import shapely
from shapely import Geometry

from fieldkit.core.arrays import Array, ranks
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
    return measure_together([defect], on, [width], scaled)[0]


def measure_together(
    defects: Sequence[Defect], on: SurveySurface, widths: Sequence[Width | None], scaled: bool
) -> list[Defect]:
    """Measure many defects of one surface as ``measure_sizes`` does, in a fraction of the time for each."""
    geometries = np.array([defect.geometry_layer for defect in defects], object)
    lines, areas = (np.flatnonzero([one.shape == shape for one in defects]) for shape in ("line", "area"))
    outlines, points, traced = geometries.copy(), shapely.get_geometry(geometries, 0), np.append(lines, areas)
    outlines[areas] = shapely.boundary(geometries[areas])
    outlines[traced] = _follow_relief(outlines[traced], on)
    points[lines] = shapely.line_interpolate_point(geometries[lines], 0.5, normalized=True)
    points[areas] = shapely.point_on_surface(geometries[areas])
    sizes: list[dict[str, Any]] = [dict.fromkeys(_MEASURED) for _ in defects]
    if scaled:
        for index, length_m, mm_across in zip(
            lines.tolist(), *_measure_lines(outlines[lines], on), strict=True
        ):
            width = widths[index] if defects[index].is_crack else None
            sizes[index] |= {"length_m": round(length_m, 3), **_width_sizes(width, mm_across)}
        for index, area_m2 in zip(areas.tolist(), _measure_areas(geometries[areas], on), strict=True):
            sizes[index] |= {"area_m2": round(area_m2, 5), **_loss_sizes(defects[index], on)}
    return [
        replace(defect, surface=on.id, outline_site=outline, point_site=point, **found)
        for defect, outline, point, found in zip(
            defects, on.lift(outlines), on.lift(points), sizes, strict=True
        )
    ]


def sample_points(geometry: Geometry, count: int = _STATIONS) -> Array:
    """Return at least one point, and up to about ``count``, spread along a line or over an area."""
    return sample_together(np.array([geometry], object), count)[0]


def sample_together(geometries: Array, counts: int | Array = _STATIONS) -> tuple[Array, Array]:
    """Return the ``sample_points`` of all the geometries, and the index of the one that each is on."""
    counts, is_area = np.broadcast_to(counts, len(geometries)), shapely.area(geometries) > 0
    areas, lines = np.flatnonzero(is_area), np.flatnonzero(~is_area & (shapely.length(geometries) > 0))
    xy_inside, inside = _sample_lattices(geometries[areas], counts[areas])
    along = lines.repeat(counts[lines])
    places = (ranks(counts[lines]) + 0.5) / counts[along]
    stations = shapely.line_interpolate_point(geometries[along], places, normalized=True)
    rest = np.setdiff1d(np.arange(len(geometries)), np.append(areas[inside], lines))
    spots = geometries[rest]  # These are points, and areas so thin that the lattice missed them.
    spots[is_area[rest]] = shapely.point_on_surface(spots[is_area[rest]])
    xy_others, other = shapely.get_coordinates(np.append(stations, spots), return_index=True)
    return np.concatenate([xy_inside, xy_others]), np.append(areas[inside], np.append(along, rest)[other])


def mean_by_owner(values: Array, owners: Array) -> Array:
    """Return the mean of each geometry's values, at the points that ``sample_together`` gave."""
    return np.bincount(owners, values) / np.bincount(owners)


def _sample_lattices(areas: Array, counts: Array) -> tuple[Array, Array]:
    low, high = shapely.bounds(areas).reshape(-1, 2, 2).swapaxes(0, 1)
    sides = np.rint(np.sqrt(counts * (high - low).prod(axis=1) / shapely.area(areas)).clip(max=64)).astype(
        int
    )
    owners = np.arange(len(areas)).repeat(sides**2)
    rowcol = np.column_stack(np.divmod(ranks(sides**2), sides[owners]))
    xy = low[owners] + (rowcol[:, ::-1] + 0.5) / sides[owners, None] * (high - low)[owners]
    shapely.prepare(copies := shapely.force_2d(areas))  # An index on the originals would never be freed.
    inside = shapely.contains_xy(copies[owners], xy)
    return xy[inside], owners[inside]


def _follow_relief(lines: Array, on: SurveySurface) -> Array:
    """Return each as a multi-line, with enough vertices to follow the relief."""
    if on.relief:
        lines = shapely.segmentize(lines, np.maximum(8 * on.relief[0].pixel, shapely.length(lines) / 10_000))
    single = shapely.get_type_id(lines) != shapely.GeometryType.MULTILINESTRING
    lines[single] = [shapely.multilinestrings(shapely.get_parts(line)) for line in lines[single]]
    return lines


def _slopes(on: SurveySurface, xy_layer: Array) -> Array:
    """Return the rise along x and y. It is a local median, since noise and steps would add length."""
    if not (on.relief and len(xy_layer)):
        return np.zeros_like(xy_layer)
    cell = on.relief[0].pixel
    near = (xy_layer[:, None] + cell * _NEIGHBOURS).reshape(-1, 2)
    ahead, behind = on.w_at((near + cell * _STEPS).reshape(-1, 2)).reshape(2, 2, -1)
    rises = (ahead - behind).T
    return np.clip(
        np.median(rises.reshape(len(xy_layer), -1, 2), axis=1) / (4 * cell), -_MAX_SLOPE, _MAX_SLOPE
    )


def _measure_lines(lines: Array, on: SurveySurface) -> tuple[list[float], list[float]]:
    """Return each line's length, and how many millimetres one pixel spans across it."""
    parts, owners = shapely.get_parts(lines, return_index=True)
    xy, part = shapely.get_coordinates(parts, return_index=True)
    joined = part[1:] == part[:-1]
    steps, middles = np.diff(xy, axis=0)[joined], ((xy[1:] + xy[:-1]) / 2)[joined]
    counts = np.bincount(owners := owners[part[1:][joined]])
    is_station = ranks(counts) % (counts[owners] // _STATIONS + 1) == 0
    slopes = _slopes(on, middles[is_station])[is_station.cumsum() - 1]
    flat, stretch = np.hypot(*steps.T), np.sqrt(1 + (slopes**2).sum(axis=1))
    lengths_m = np.bincount(owners, np.hypot(flat, (steps * slopes).sum(axis=1)))
    return lengths_m.tolist(), (
        1000 * on.grid.pixel * np.bincount(owners, flat * stretch) / lengths_m
    ).tolist()


def _width_sizes(width: Width | None, mm_across: float) -> dict[str, float]:
    if width is None:
        return {}
    pixels = (width.typical_px, width.max_px, width.uncertainty_px)
    typical_mm, max_mm, uncertainty_mm = (round(float(size) * mm_across, 2) for size in pixels)
    if not width.resolved:
        return {"width_bound_mm": max_mm}
    return {"width_mm": typical_mm, "max_width_mm": max_mm, "width_uncertainty_mm": uncertainty_mm}


def _measure_areas(outlines: Array, on: SurveySurface) -> list[float]:
    areas = shapely.area(outlines)
    # Each slope is a median over its neighbours, so closer stations would add nothing.
    counts = (areas / (4 * on.relief[0].pixel) ** 2).clip(4, _STATIONS).astype(int) if on.relief else 4
    xy_layer, owners = sample_together(outlines, counts)
    return (areas * mean_by_owner(np.sqrt(1 + (_slopes(on, xy_layer) ** 2).sum(axis=1)), owners)).tolist()


def _loss_sizes(defect: Defect, on: SurveySurface) -> dict[str, float]:
    if not on.hollows or defect.class_name in SUPERFICIAL_KEYS:
        return {}
    outline: Geometry = defect.geometry_layer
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
        return {}
    deepest_m, volume_m3 = float(np.quantile(depths_m, 0.9)), float(depths_m.sum() * cell_m2)
    if not _is_loss(seeded_components(hollow, inside), deepest_m, grid.part(box), on):
        return {}
    return {"depth_mm": round(1000 * deepest_m), "volume_m3": round(volume_m3, 6)}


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
