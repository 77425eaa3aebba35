"""This module traces a crack or an open joint through the points that a person clicks along it."""

import math
from functools import lru_cache
from itertools import pairwise

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from shapely import LineString
from skimage.graph import route_through_array

from fieldkit.assist.pixels import OrthoVersion, Points, parse_points, require_on_surface
from fieldkit.core.arrays import Array
from fieldkit.core.classes import IGNORE, Label
from fieldkit.core.errors import InputError
from fieldkit.core.raster_reader import RasterReader, bounding_box
from fieldkit.detect.hinted_lines import join_line_hints
from fieldkit.detect.hints import Hints
from fieldkit.survey.surface import SurveySurface

_LONGEST_PX = 450  # A longer stretch is traced on a reduced picture, so that none takes longer.
_SHORTEST_PX = 4
_MARGIN_SHARE, _LEAST_MARGIN_PX = 0.4, 32
_HALF_CONTRAST_DETOUR = 0.35  # as a share of the straight way
_SMOOTHING_PX = 1.5  # It takes out the staircase of the pixels, which would add to the length.


def trace_line(on: SurveySurface, clicks: Points) -> LineString:
    """Return the line from each click to the next along the darkest way between them."""
    xy_layer = parse_points(clicks)
    require_on_surface(xy_layer, on)
    if len(np.unique(xy_layer, axis=0)) < 2:
        raise InputError("Click at least two points of the line.")
    ortho = OrthoVersion.of(on)
    stretches = [_trace_stretch(ortho, *ends) for ends in pairwise(map(tuple, xy_layer.tolist()))]
    return LineString(np.vstack([xy_layer[:1], *(stretch[1:] for stretch in stretches)]))


@lru_cache(256)  # Each new click brings all the earlier ones with it.
def _trace_stretch(ortho: OrthoVersion, start: tuple[float, ...], end: tuple[float, ...]) -> Array:
    ends = np.array([start, end])
    if (length_px := math.dist(start, end) / ortho.grid.pixel) < _SHORTEST_PX:
        return ends
    whole = ortho.grid.coarser(factor := math.ceil(length_px / _LONGEST_PX))
    margin_px = max(round(_MARGIN_SHARE * length_px / factor), _LEAST_MARGIN_PX)
    grid = whole.part(bounding_box(whole.to_colrow(ends), margin_px).expand(0, whole.shape))
    rowcol = grid.to_colrow(ends)[:, ::-1].round().astype(int).clip(0, np.subtract(grid.shape, 1))
    marks = np.full(grid.shape, IGNORE, np.uint8)
    marks[*rowcol.T] = Label.CRACK
    rgb = _fade_detours(*ortho.read(grid), rowcol)
    colrow = join_line_hints(RasterReader.of(rgb), Hints.of(marks), Label.CRACK)
    if not len(colrow):
        return ends
    middle = gaussian_filter1d(_follow_middle(colrow, grid.shape, rowcol), _SMOOTHING_PX, 0, mode="nearest")
    line = LineString(np.vstack([ends[:1], grid.to_xy(middle[2:-2]), ends[1:]]))
    return np.array(line.simplify(0.5 * grid.pixel).coords)


def _fade_detours(rgb: Array, seen: Array, ends_rowcol: Array) -> Array:
    """Fade the picture away from the straight line, so that a faint crack wins over a dark way round."""
    to_ends = np.linalg.norm(np.moveaxis(np.indices(seen.shape), 0, 2)[:, :, None] - ends_rowcol, axis=3)
    detour = to_ends.sum(axis=2) / math.dist(*ends_rowcol) - 1
    contrast = (seen / (1 + detour / _HALF_CONTRAST_DETOUR))[..., None]
    wall = np.median(rgb[seen], axis=0) if seen.any() else 0
    return (wall + contrast * (rgb - wall)).astype(np.uint8)


def _follow_middle(colrow: Array, shape: tuple[int, int], ends_rowcol: Array) -> Array:
    """Return the columns and rows of the path along the middle of a crack's pixels."""
    crack = np.zeros(shape, np.uint8)
    crack[colrow[:, 1], colrow[:, 0]] = 1
    depth = cv2.distanceTransform(crack, cv2.DIST_L2, 3)
    path, _ = route_through_array(np.where(crack, 1 / np.maximum(depth, 1) ** 2, np.inf), *ends_rowcol)
    return np.array(path, float)[:, ::-1]
