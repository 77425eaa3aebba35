"""Beds that both models would take for undecorated tiles."""

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from fieldkit.core.arrays import Array
from fieldkit.tilework.lattice import Lattice
from fieldkit.tilework.traits import MIDDLE

ROUGH = 4.5  # a grain in grey levels, which is more than a camera's noise on a glaze
_DECORATED, _PLAIN = 9, 6  # details
_PALEST_FLAT, _PALEST_ROUGH = 195, 235
_MAX_CLUMP = 6  # cells
_SAME, _OTHER = 0.15, 0.25  # how far apart two colours lie, in logarithms


def grains_of(lattice: Lattice, rgb: Array) -> Array:
    """The noise all over each cell, as mortar has it. The models see too few pixels to tell."""
    steps = np.linspace(-0.5, 0.5, 12) * MIDDLE
    grey = lattice.sampled(rgb, np.dstack(np.meshgrid(steps, steps)), cv2.INTER_NEAREST).mean(3)
    bends = [np.median(np.abs(np.diff(grey, 2, axis=axis)), axis=(1, 2)) for axis in (1, 2)]
    return np.min(bends, axis=0) / 1.65  # which is the median for noise of one level


def is_plainer(cells: Array, thumbs: Array, peers: Array, rough: Array) -> Array:
    """Plain grey, brown or sand, among decorated tiles."""
    details = _details(thumbs)
    if not peers.any() or (usual := np.median(details[peers])) < _DECORATED:
        return np.zeros(len(cells), bool)
    is_dull = rough | (thumbs[..., 0].mean((1, 2)) < 0.95 * np.percentile(cells[peers].max(3), 98))
    return _is_earthy(thumbs, rough) & is_dull & (details < min(0.15 * usual, _PLAIN))


def is_odd(thumbs: Array, peers: Array, rough: Array, places_uv: Array) -> Array:
    """Plain grey, brown or sand, here and there on a wall that is otherwise of one colour."""
    if not peers.any():
        return np.zeros(len(thumbs), bool)
    logs = np.log(thumbs + 12)
    colours, ranges = logs.mean((1, 2)), np.ptp(logs.mean(3), axis=(1, 2))
    apart = np.abs(colours - np.median(colours[peers], axis=0)).max(1)
    is_even = ranges < np.median(ranges[peers]) + _OTHER
    odd = (apart > _OTHER) & is_even & (_details(thumbs) < _PLAIN) & _is_earthy(thumbs, rough)
    # A shadow makes white tiles grey too, but it takes many together, and its edge crosses others.
    is_clear_cut = (peers & ~odd & ((apart > _SAME) | ~is_even)).sum() < 0.2 * (peers & odd).sum()
    clumps = connected_components(cdist(places_uv[odd], places_uv[odd]) < 1.3)[1]
    odd[odd] = np.bincount(clumps)[clumps] <= _MAX_CLUMP
    return odd & is_clear_cut & (np.mean(apart[peers] < _SAME) > 0.65)


def _details(thumbs: Array) -> Array:
    inner = thumbs[:, 1:-1, 1:-1]
    return np.sum([np.abs(np.diff(inner, 2, axis=axis)).mean((1, 2, 3)) for axis in (1, 2)], axis=0)


def _is_earthy(thumbs: Array, rough: Array) -> Array:
    red, green, blue = thumbs.mean((1, 2)).T
    palest = np.where(rough, _PALEST_ROUGH, _PALEST_FLAT)
    return (red > green - 4) & (green > blue - 6) & (blue > 0.53 * red) & (red < palest)
