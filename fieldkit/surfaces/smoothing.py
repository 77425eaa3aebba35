"""Tidying a matched relief: smooth within each face, with sharp and straight steps between faces."""

import cv2
import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fieldkit.core.arrays import Array

_RUN = 13  # cells along the edge of a step


def straighten(w: Array, step: float) -> Array:
    """Return the relief with the ragged edges of its steps made straight. Corners stay square."""
    ragged = np.nonzero(cv2.morphologyEx(w, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 3 * step)
    for _ in range(2):
        padded, w = np.pad(w, _RUN // 2, mode="edge"), w.copy()
        runs = sliding_window_view(padded, (_RUN, _RUN))
        level, plumb = (
            np.median(run[ragged], axis=1) for run in (runs[:, :, _RUN // 2], runs[..., _RUN // 2])
        )
        w[ragged] = np.median([level, plumb, cv2.medianBlur(w, 5)[ragged]], axis=0)
    return w


def smooth(w: Array, sureness: Array, step: float) -> Array:
    """Average within each face, and the more widely the less the photos say. Steps stay sharp."""
    near, weight = _pooled(w, sureness + np.float32(1e-3), 1, 1.5 * step)
    wide = _pooled(_pooled(near, weight, 2, 1.2 * step)[0], weight, 5, step)[0]
    return (weight * near + 0.5 * wide) / (weight + 0.5)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _pooled(values: Array, weights: Array, stride: int, reach: float) -> tuple[Array, Array]:
    """Return the mean of the 5 x 5 cells, ``stride`` apart, that are within ``reach``, and its weight."""
    rows, columns = values.shape
    means, sums = np.empty_like(values), np.empty_like(values)
    for r, c in np.ndindex(rows, columns):
        total, weight = np.float32(0), np.float32(1e-6)
        for dr in range(-2, 3):
            for dc in range(-2, 3):
                i, j = min(max(r + stride * dr, 0), rows - 1), min(max(c + stride * dc, 0), columns - 1)
                off = values[i, j] - values[r, c]
                share = weights[i, j] * np.float32((3 - abs(dr)) * (3 - abs(dc)) / 9) * (abs(off) < reach)
                total, weight = total + share * off, weight + share
        means[r, c], sums[r, c] = values[r, c] + total / weight, weight
    return means, sums
