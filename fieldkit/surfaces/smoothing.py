"""This module smooths a matched relief within each face, and keeps the steps between faces sharp."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fieldkit.core.arrays import Array
from fieldkit.core.kernels import kernel

_RUN = 13  # cells along an edge
_MIN_CONTRAST = 0.025  # of log brightness, from one cell to the next
_REACH = 4  # steps from the line


def straighten(w: Array, step: float) -> Array:
    """Return the relief with the ragged edges of its steps made straight. Corners stay square."""
    ragged = np.nonzero(cv2.morphologyEx(w, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 3 * step)
    for _ in range(2):
        padded, w = np.pad(w, _RUN // 2, mode="edge"), w.copy()
        windows = sliding_window_view(padded, (_RUN, _RUN))
        runs = windows[:, :, _RUN // 2], windows[..., _RUN // 2]
        level, plumb = (np.median(run[ragged], axis=1) for run in runs)
        w[ragged] = np.median([level, plumb, cv2.medianBlur(w, 5)[ragged]], axis=0)
    return w


def smooth(w: Array, confidence: Array, step: float) -> Array:
    """Average within each face, and more widely where the match is less certain. Steps stay sharp."""
    near, weight = _pool(w, confidence + np.float32(1e-3), 1, 1.5 * step)
    wide = _pool(_pool(near, weight, 2, 1.2 * step)[0], weight, 5, step)[0]
    return (weight * near + 0.5 * wide) / (weight + 0.5)


def follow_edges(w: Array, picture: Array, step: float) -> Array:
    """Return the relief made straight along each level or plumb edge of the picture.

    Such an edge is straight in depth too, and a photo from below or from the side bends it if it is not.
    """
    for _ in range(2):
        across, along = (cv2.Sobel(picture, -1, dx, dy, scale=1 / 8) for dx, dy in ((0, 1), (1, 0)))
        strength = np.abs(cv2.blur(across, (7, 1)))
        level = (strength > _MIN_CONTRAST) & (strength > 1.5 * cv2.blur(np.abs(along), (7, 1)))
        widened = cv2.dilate(level.view(np.uint8), np.ones((3, 1)))
        edges = cv2.morphologyEx(widened, cv2.MORPH_CLOSE, np.ones((1, 5)))
        w, picture = (np.ascontiguousarray(one.T) for one in (_fit_lines(w, edges, _REACH * step), picture))
    return w


@kernel("f4[:,::1], u1[:,::1], f8", fastmath=True)
def _fit_lines(w: Array, edges: Array, reach: float) -> Array:
    """Return the relief with a line in place of each long run of edge cells that lie near one."""
    fitted = w.copy()
    for r in range(w.shape[0]):
        start = 0
        for end in range(w.shape[1] + 1):
            if end < w.shape[1] and edges[r, end]:
                continue
            first, count, start = start, end - start, end + 1
            if count < _RUN:
                continue
            level, slope, near = w[r, first + count // 2] * 1.0, 0.0, 0.0
            for turn in range(8):  # least squares, with less and less weight for what strays
                n = sx = sxx = sy = sxy = near = 0.0
                for i in range(count):
                    off = abs(w[r, first + i] - level - slope * (i - count / 2))
                    weight, x = 1 / (off + 0.1 * reach) if turn else 1.0, i - count / 2
                    n, sx, sxx, near = n + weight, sx + weight * x, sxx + weight * x * x, near + (off < reach)
                    sy, sxy = sy + weight * w[r, first + i], sxy + weight * x * w[r, first + i]
                slope = (n * sxy - sx * sy) / (n * sxx - sx * sx)
                level = (sy - slope * sx) / n
            for i in range(count if near > 0.7 * count else 0):
                if abs(w[r, first + i] - level - slope * (i - count / 2)) < reach:
                    fitted[r, first + i] = level + slope * (i - count / 2)
    return fitted


@kernel("f4[:,::1], f4[:,::1], i8, f8", fastmath=True)
def _pool(values: Array, weights: Array, stride: int, reach: float) -> tuple[Array, Array]:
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
