"""This module describes each stretch of a candidate crack to the classifier.

No feature depends on the size of the picture, or on a direction in it.
"""

import cv2
import numpy as np
from scipy.spatial import KDTree

from fieldkit.core.arrays import Array
from fieldkit.core.raster_reader import GreyReader
from fieldkit.detect import lines
from fieldkit.detect.settings import DetectSettings
from fieldkit.detect.skeleton import RADIUS, SCORE
from fieldkit.detect.stretches import Stretches

_OFFSETS = np.arange(-11, 12)
_VALLEY, _FLOOR, _BANK = slice(5, 18), slice(8, 15), 5
_BEYOND_PX = np.arange(5, 41, 7)  # how far beyond each bank the surroundings are sampled
_REACHES_PX = (16, 64)
_WINDOWS_PX = (20, 56, 150)
_WANDERING_PX = np.array([0.5, 1.5, 3.5])  # the usual wobble of a crack in each window
_LONGEST_PX = 400  # more says no more, and a small picture could not show it
_NEAR_PX, _AROUND_PX = 40, 110
_CHUNK = 1024


def describe_stretches(stretches: Stretches, greys: GreyReader, settings: DetectSettings) -> Array:
    """Return stretches x features. Without ``reject_lines``, a ruled line is described as a wandering one."""
    vertices = np.concatenate(stretches.paths)
    scores, radii = vertices[:, SCORE], vertices[:, RADIUS]
    traced = stretches.average(np.column_stack([scores, scores**4, scores**24, np.log(radii + 0.5)]))
    sections = stretches.average(np.concatenate([_cross_section(path, greys) for path in stretches.paths]))
    wobbles_px, headings = _fit_lines(stretches, vertices[:, :2])
    wobbles = np.log((wobbles_px if settings.reject_lines else np.maximum(wobbles_px, _WANDERING_PX)) + 0.1)
    own = np.column_stack([traced, sections, wobbles])

    sure = np.column_stack([np.ones(len(stretches)), traced[:, 1:3]])
    near, far = (stretches.diffuse(own, reach_px) for reach_px in _REACHES_PX)
    # These are the spreads of the score, the radius, the contrast and the width.
    varying = [0, 3, 4, 5]
    spreads = np.sqrt(np.abs(stretches.diffuse(own[:, varying] ** 2, _REACHES_PX[1]) - far[:, varying] ** 2))
    extents = [stretches.diffuse(sure, reach_px, absorbing=True) for reach_px in _REACHES_PX]

    components = stretches.components()
    sure_px = sure * stretches.length_px[:, None]
    totals_px = [np.bincount(components, column)[components] for column in sure_px.T]
    totals_px.append(np.bincount(stretches.track_of, stretches.length_px)[stretches.track_of])
    totals = np.log(np.minimum(totals_px, _LONGEST_PX).T + 4)
    neighbours = _neighbourhood(stretches.centres, headings, components, sure_px)
    method = np.full(len(stretches), settings.method == "classic")
    return np.column_stack([own[:, :6], near, far, spreads, *extents, totals, neighbours, method]).astype(
        np.float32
    )


def _cross_section(path: Array, greys: GreyReader) -> Array:
    """Describe the brightness across a path at each vertex: its valley, and the wall on either side."""
    step_px = max(float(path[:, RADIUS].mean()) / 3, 1)
    across = lines.normals(lines.smooth(path[:, :2], 2 * step_px))
    inner_px = _OFFSETS * step_px
    offsets_px = np.concatenate([inner_px[0] - _BEYOND_PX[::-1], inner_px, inner_px[-1] + _BEYOND_PX])
    wide = greys.sample(lines.ribbon(path[:, :2], across, offsets_px))
    samples = wide[:, len(_BEYOND_PX) : -len(_BEYOND_PX)]
    known = np.isfinite(samples)
    grey = cv2.blur(np.where(known, samples, samples[known].mean() if known.any() else 0), (1, 3)) + 8

    banks = np.stack([grey[:, :_BANK], grey[:, -_BANK:]])
    darker, lighter = np.sort(banks.mean(axis=2), axis=0)
    floor = grey[:, _FLOOR].min(axis=1)
    depth = np.maximum(darker - floor, 0) + 1
    width_px = np.clip((darker[:, None] - grey[:, _VALLEY]) / depth[:, None], 0, 1).sum(axis=1) * step_px
    slope = np.abs(np.diff(grey[:, _VALLEY])).max(axis=1)
    # Lines beside this one, as in a moulding, vary across it but not along it.
    rough_across = np.abs(np.diff(banks)).mean(axis=(0, 2)) + 0.3
    rough_along = np.abs(np.gradient(banks, axis=1)).mean(axis=(0, 2)) + 0.3
    glint = np.maximum(grey[:, _VALLEY].max(axis=1) / lighter, 1)
    ratios = [darker / floor, width_px + 0.5, lighter / darker, depth / rough_along, slope / depth + 0.1]
    ratios += [rough_along / darker, rough_across / rough_along, glint, darker / 128]
    surroundings = np.hstack([wide[:, : len(_BEYOND_PX)], wide[:, -len(_BEYOND_PX) :]]) + 8
    return np.log(np.column_stack([*ratios, *_clutter(surroundings, (darker + lighter) / 2)]))


def _clutter(surroundings: Array, wall: Array) -> list[Array]:
    """Return how far the surroundings differ from the ``wall`` at each vertex, and from the next vertex's."""
    differences = surroundings - wall[:, None], np.gradient(surroundings, axis=0)
    counts = (np.maximum(np.isfinite(difference).sum(axis=1), 1) for difference in differences)
    return [(np.nansum(np.abs(d), axis=1) / n + 1) / wall for d, n in zip(differences, counts, strict=True)]


def _fit_lines(stretches: Stretches, colrow: Array) -> tuple[Array, Array]:
    """Fit a line to windows of the track about each stretch.

    Returns the RMS distance from it for each window, and its direction in the shortest, in radians.
    """
    sizes = np.array([len(path) for path in stretches.paths])
    first = np.cumsum(sizes) - sizes
    x, y = (colrow - np.repeat(colrow[first], sizes, axis=0)).T
    sums = np.pad(np.cumsum([x, y, x * x, y * y, x * y], axis=1), ((0, 0), (1, 0)))
    first, sizes = first[stretches.track_of, None], sizes[stretches.track_of, None]
    window = np.minimum(_WINDOWS_PX, sizes)
    middle = stretches.starts + (stretches.length_px // 2).astype(int)
    start = np.clip(middle[:, None] - window // 2, first, first + sizes - window)
    mx, my, xx, yy, xy = (sums[:, start + window] - sums[:, start]) / window
    xx, yy, xy = xx - mx**2, yy - my**2, xy - mx * my
    wobbles_px = np.sqrt(np.maximum((xx + yy) / 2 - np.hypot((xx - yy) / 2, xy), 0))
    return wobbles_px, np.arctan2(2 * xy, xx - yy)[:, 0] / 2


def _neighbourhood(centres: Array, headings: Array, components: Array, sure_px: Array) -> Array:
    """Sum the candidates round each stretch: all, those in line with it, and those square to it."""
    tree, sums = KDTree(centres), []
    places, bearings = (centres @ (1, 1j)).astype(np.complex64), np.exp(1j * headings).astype(np.complex64)
    for start in range(0, len(centres), _CHUNK):
        chunk = KDTree(centres[start : start + _CHUNK])
        pairs = chunk.sparse_distance_matrix(tree, _AROUND_PX, output_type="ndarray")
        here, there, distances = pairs["i"] + start, pairs["j"], pairs["v"]
        around = 1 - distances / _AROUND_PX
        apart = components[here] != components[there]
        near = np.maximum(1 - distances / _NEAR_PX, 0) * apart
        towards = (places[there] - places[here]).conj() / np.maximum(distances, 1)
        in_line = ((bearings[here] * towards).real * (bearings[there] * towards).real) ** 2
        # Joints run parallel or square to each other, whichever way the wall is turned.
        squareness = ((bearings[here] * bearings[there].conj()) ** 4).real * (distances > _NEAR_PX / 2)
        length_px, likely_px, certain_px = sure_px[there].T
        ahead, beside = around * apart * in_line**2, around * (1 - in_line)
        weights = [around * apart * length_px, around * apart * likely_px, around * apart * certain_px]
        weights += [near * length_px, near * certain_px, ahead * likely_px, ahead * certain_px]
        weights += [beside * length_px, beside * certain_px, around * certain_px]
        weights += [around * length_px * np.maximum(sign * squareness, 0) for sign in (1, -1)]
        sums.append(np.column_stack([np.bincount(pairs["i"], weight, chunk.n) for weight in weights]))
    return np.log(np.concatenate(sums) + 3)
