"""This module checks an orthophoto without ground truth, by the shift between two photos of one spot."""

import math
from collections import defaultdict
from typing import TypeAlias

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.camera import Camera
from fieldkit.core.raster import Grid
from fieldkit.core.surface import Surface
from fieldkit.ortho.views import score_view
from fieldkit.read.photo_cache import load_photo
from fieldkit.surfaces.relief_occluder import ReliefOccluder
from fieldkit.surfaces.visibility import Visibility

PlacesByPair: TypeAlias = dict[tuple[int, int], list[int]]  # by the two photos that see them best

_SEARCH_PX = 12  # photos that differ by more are counted as differing by this
_HALF_PX = 12  # of a window's side
_WINDOWS = 300
_SPARE = 8  # places to choose from for each window, since a large flight cannot decode every photo
_MIN_WINDOWS = 20
_MAX_DECODED_PX = 300e6  # for one surface
_MAX_A_PAIR = 600  # windows, which OpenCV draws as one picture
_MAX_PAIR_COSINE = math.cos(math.radians(6))  # two views that are closer agree on any relief
_MIN_CONTRAST = 0.04  # of the brightness. Plain plaster shows no shift
_MIN_IN_VIEW = 0.8  # of a window
_MIN_CORRELATION = 0.5
_AS_GOOD = 0.5  # of the best fit's misfit. Along a straight edge every shift fits, and the least is taken


def measure_disagreement_px(
    surface: Surface, grid: Grid, w: Array, where: Array, visibility: Visibility
) -> float | None:
    """Return the 95th percentile of ``measure_shifts_px``, or None if too little is seen twice to tell."""
    shifts = measure_shifts_px(surface, grid, w, where, visibility)
    return round(float(np.quantile(shifts, 0.95)), 1) if len(shifts) >= _MIN_WINDOWS else None


def measure_shifts_px(
    surface: Surface,
    grid: Grid,
    w: Array,
    where: Array,
    visibility: Visibility,
    windows: int = _WINDOWS,
) -> Array:
    """Return the shift between the two best photos of small windows, in orthophoto pixels.

    The windows are drawn at random from the cells of ``grid`` in ``where``; ``w`` is the relief there.
    """
    cells, rng = np.flatnonzero(where), np.random.default_rng(0)
    fitting = len(cells) * (grid.pixel / surface.grid.pixel / _HALF_PX / 2) ** 2
    windows = min(windows, int(fitting / 2))
    rowcol = np.unravel_index(rng.choice(cells, _SPARE * windows), where.shape)
    xy_layer = grid.to_xy(np.column_stack(rowcol[::-1]))
    side = np.arange(-_HALF_PX - _SEARCH_PX, _HALF_PX + _SEARCH_PX) * surface.grid.pixel
    window, shifts = np.dstack(np.meshgrid(side, -side)), list[float | None]()
    groups = _group_by_pair(ReliefOccluder(surface, grid, w), xy_layer, w[rowcol], visibility)
    groups = _limit_decoding(groups, visibility, windows)
    for pair, members in groups.items():
        places = (xy_layer[members[:_MAX_A_PAIR], None, None] + window).reshape(-1, len(side), 2)
        colrow = grid.to_colrow(places).astype(np.float32)
        relief = cv2.remap(w, colrow, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        xyz_local = surface.to_local(places, relief, np.float32)
        drawn = (_rectify(visibility.cameras[index], xyz_local) for index in pair)
        shifts += map(_measure_shift_px, *(stack.reshape(-1, *window.shape[:2]) for stack in drawn))
    return np.array([shift for shift in shifts if shift is not None])


def _limit_decoding(groups: PlacesByPair, visibility: Visibility, windows: int) -> PlacesByPair:
    """Keep at most ``windows`` places, from as many pairs of photos as there is time to decode."""
    kept: PlacesByPair = {}
    for pair, members in groups.items():
        lenses = [visibility.cameras[index].lens for index in set(pair).union(*kept)]
        if sum(lens.width * lens.height for lens in lenses) <= _MAX_DECODED_PX or not kept:
            kept[pair] = members
    first = set(sorted(place for members in kept.values() for place in members)[:windows])
    return {pair: chosen for pair, members in kept.items() if (chosen := [m for m in members if m in first])}


def _group_by_pair(
    occluder: ReliefOccluder, xy_layer: Array, w: Array, visibility: Visibility
) -> PlacesByPair:
    """Group the places by their best photo and the best from another station."""
    surface = occluder.surface
    side = round(2 * _HALF_PX * surface.grid.pixel / occluder.grid.pixel) | 1
    xyz_local = surface.to_local(xy_layer, w, np.float32)
    outward = surface.outward(xy_layer)
    if not (framing := visibility.find_framing(xyz_local, outward)):
        return {}
    scores, towards = [], []
    for index in framing:
        seen, lens = visibility.observe(index, xyz_local), visibility.cameras[index].lens
        score, good, _ = score_view(seen, outward, surface, 1)
        good[good.copy()] = occluder.visible_share(xy_layer[good], seen.towards[good], side) > _MIN_IN_VIEW
        scores.append(score * good * (lens.margin_px(seen.column, seen.row) > 4 * _SEARCH_PX))
        towards.append(seen.towards)
    pair_scores, directions = np.array(scores), np.array(towards)
    first = pair_scores.argmax(0)
    pair_scores *= (directions * directions[first, np.arange(len(w))]).sum(-1) < _MAX_PAIR_COSINE
    groups = defaultdict(list)
    for place in np.flatnonzero(pair_scores.max(0, initial=0) > 0).tolist():
        groups[framing[first[place]], framing[pair_scores[:, place].argmax()]].append(place)
    return groups


def _rectify(camera: Camera, xyz_local: Array) -> Array:
    rgb = cv2.remap(load_photo(camera), *camera.project(xyz_local), cv2.INTER_LINEAR)
    return cv2.GaussianBlur(np.log(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) + np.float32(10)), (0, 0), 0.8)


def _measure_shift_px(first: Array, second: Array) -> float | None:
    middle = np.s_[_SEARCH_PX:-_SEARCH_PX, _SEARCH_PX:-_SEARCH_PX]
    if first[middle].std() < _MIN_CONTRAST:
        return None
    correlation = cv2.matchTemplate(second, first[middle], cv2.TM_CCOEFF_NORMED)
    if correlation.max() < _MIN_CORRELATION:
        return _SEARCH_PX
    fine = cv2.resize(correlation, None, fx=5, fy=5, interpolation=cv2.INTER_CUBIC)
    offsets = (np.argwhere(fine >= fine.max() - _AS_GOOD * (1.01 - correlation.max())) - 2) / 5 - _SEARCH_PX
    return min(float(np.hypot(*offsets.T).min()), _SEARCH_PX)
