"""This module runs a plane sweep with semi-global matching, in the coordinates of a surface.

Cells are grouped in square blocks. Each block has its own views, and its own short list of labels: a label
``n`` stands for the relief ``n * step``. So the work follows the relief that is there, not its whole range.
"""

from typing import Any

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.kernels import kernel

BLOCK = 12  # cells a side
SAMPLES = 2  # a side, in each cell
_SIDE = (BLOCK + 2) * SAMPLES
_WINDOW = 3 * SAMPLES - 1  # gradients lie between the samples
_NOISE = np.float32(8 * 0.008**2)  # the energy of two photos' gradients on plain plaster
_HALF = np.float32(0.5)
_FAR = 1e6

_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}


@kernel(
    "f4[:,:,::1], f4[:,:,::1], f4[:,:,::1], f4[:,:,::1], i8[:,:,::1], f4[:,:,:,:,::1], i8[:,:,::1], "
    "i8[:,::1], f8",
    **_OPTIONS,
)
def match_views(
    base: Array, outward: Array, pictures: Array, matrices: Array, views: Array, baselines: Array,
    labels: Array, counts: Array, step: float,
) -> Array:  # fmt: skip
    """Return rows x columns x labels: how alike, from 0 to 1, the views are in the 3 x 3 cells round each.

    ``base`` and ``outward`` give each sample's place at relief 0 and its direction, with one cell of margin.
    ``matrices`` project onto ``pictures``, which hold log brightness, and NaN off the photo.

    Two views are compared by their gradients along their baseline, since an edge that runs that way would
    match at any depth. Every pair counts, and a mismatch costs little, since something may hide the cell.
    """
    most, size = views.shape[2], _SIDE * _SIDE
    result = np.zeros((views.shape[0] * BLOCK, views.shape[1] * BLOCK, labels.shape[2]), np.float32)
    start, along = np.empty((most, 3, size), np.float32), np.empty((most, 3, size), np.float32)
    across, down = np.zeros((most, size), np.float32), np.zeros((most, size), np.float32)
    work, sums = np.empty((3, size), np.float32), np.empty((3, BLOCK * BLOCK), np.float32)
    seen, shared, energy, total = work[2], sums[0], sums[1], sums[2]
    for i in range(views.shape[0]):
        for j in range(views.shape[1]):
            used = 0
            while counts[i, j] and used < most and views[i, j, used] >= 0:
                m = matrices[views[i, j, used]]
                for s in range(size):
                    r, c = i * BLOCK * SAMPLES + s // _SIDE, j * BLOCK * SAMPLES + s % _SIDE
                    p, n = base[r, c], outward[r, c]
                    for a in range(3):
                        start[used, a, s] = m[a, 0] * p[0] + m[a, 1] * p[1] + m[a, 2] * p[2] + m[a, 3]
                        along[used, a, s] = m[a, 0] * n[0] + m[a, 1] * n[1] + m[a, 2] * n[2]
                used += 1
            for k in range(counts[i, j]):
                w = np.float32(labels[i, j, k] * step)
                for v in range(used):
                    _warp(pictures[views[i, j, v]], start[v], along[v], w, seen, work)
                    for s in range(size - _SIDE - 1):
                        falling, rising = seen[s + _SIDE + 1] - seen[s], seen[s + 1] - seen[s + _SIDE]
                        across[v, s], down[v, s] = falling + rising, falling - rising
                total.fill(0)
                for a in range(used):
                    for b in range(a):
                        x, y = baselines[i, j, a, b, 0], baselines[i, j, a, b, 1]
                        for s in range(size):
                            one, other = x * across[a, s] + y * down[a, s], x * across[b, s] + y * down[b, s]
                            work[0, s], work[1, s] = one * other, one * one + other * other
                        _window_means(work[0], shared, seen)
                        _window_means(work[1], energy, seen)
                        for s in range(BLOCK * BLOCK):
                            alike = (shared[s] + shared[s] + _NOISE * _HALF) / (energy[s] + _NOISE)
                            total[s] += alike * alike if alike > 0 else np.float32(0)
                pairs = used * (used - 1) // 2
                for s in range(BLOCK * BLOCK):
                    result[i * BLOCK + s // BLOCK, j * BLOCK + s % BLOCK, k] = total[s] / pairs
    return result


@kernel(**_OPTIONS)
def _warp(picture: Array, start: Array, along: Array, w: np.float32, seen: Array, work: Array) -> None:
    height, width = picture.shape
    right, bottom = np.float32(width - 1.01), np.float32(height - 1.01)
    for s in range(len(seen)):
        inverse = np.float32(1) / max(start[2, s] + w * along[2, s], np.float32(1e-6))
        work[0, s] = min(max((start[0, s] + w * along[0, s]) * inverse, np.float32(0)), right)
        work[1, s] = min(max((start[1, s] + w * along[1, s]) * inverse, np.float32(0)), bottom)
    flat = picture.ravel()
    for s in range(len(seen)):
        c, r = np.int32(work[0, s]), np.int32(work[1, s])
        x, y = work[0, s] - np.float32(c), work[1, s] - np.float32(r)
        at, below = np.uint32(r * width + c), np.uint32(r * width + c + width)
        upper = flat[at] + x * (flat[at + np.uint32(1)] - flat[at])
        seen[s] = upper + y * (flat[below] + x * (flat[below + np.uint32(1)] - flat[below]) - upper)


@kernel(**_OPTIONS)
def _window_means(samples: Array, means: Array, work: Array) -> None:
    for r in range(BLOCK):
        for c in range(_SIDE):
            column = np.float32(0)
            for d in range(_WINDOW):
                column += samples[(r * SAMPLES + d) * _SIDE + c]
            work[c] = column
        for c in range(BLOCK):
            whole = np.float32(0)
            for d in range(_WINDOW):
                whole += work[c * SAMPLES + d]
            means[r * BLOCK + c] = whole * np.float32(1 / _WINDOW**2)


@kernel("f4[:,:,::1], i8[:,:,::1], i8[:,::1], f4[:,::1], f4[:,::1], f8, f8", **_OPTIONS)
def semi_global_match(
    likeness: Array,
    labels: Array,
    counts: Array,
    prior: Array,
    trust: Array,
    slope_cost: float,
    step_cost: float,
) -> Array:
    """Return rows x columns x 3: the label with its fraction, how sharply it is fixed, and its likeness.

    Paths run level and plumb only, so that steps in depth come out straight where nothing says otherwise.
    Straying from ``prior``, which is in labels, costs up to ``trust``.
    """
    rows, columns, _ = likeness.shape
    lowest, cost, summed = labels.min() - 2, np.empty_like(likeness), np.zeros_like(likeness)
    for r, c in np.ndindex(rows, columns):
        own = labels[r // BLOCK, c // BLOCK]
        for k in range(counts[r // BLOCK, c // BLOCK]):
            cost[r, c, k] = trust[r, c] * min(abs(own[k] - prior[r, c]) / 4, 1) - likeness[r, c, k]
    before, now = np.full(labels.max() - lowest + 3, _FAR, np.float32), np.empty(labels.shape[2], np.float32)
    near, jump = np.float32(slope_cost), np.float32(step_cost)
    for way in range(4):
        lines, length = (rows, columns) if way < 2 else (columns, rows)
        for line in range(lines):
            last_i = last_j = 0
            before[:] = _FAR
            for t in range(length):
                place = length - 1 - t if way % 2 else t
                r, c = (line, place) if way < 2 else (place, line)
                i, j, least = r // BLOCK, c // BLOCK, np.float32(_FAR)
                for k in range(counts[i, j]):
                    at = np.uint32(labels[i, j, k] - lowest)
                    beside = min(before[at - np.uint32(1)], before[at + np.uint32(1)]) + near
                    beyond = min(before[at - np.uint32(2)], before[at + np.uint32(2)]) + near + near
                    now[k] = cost[r, c, k] + min(min(before[at], jump), min(beside, beyond))
                    summed[r, c, k] += now[k]
                    least = min(least, now[k])
                if i != last_i or j != last_j:
                    for k in range(counts[last_i, last_j]):
                        before[labels[last_i, last_j, k] - lowest] = _FAR
                for k in range(counts[i, j]):
                    before[np.uint32(labels[i, j, k] - lowest)] = now[k] - least
                last_i, last_j = i, j
    result = np.zeros((rows, columns, 3), np.float32)
    for r, c in np.ndindex(rows, columns):
        own, count = labels[r // BLOCK, c // BLOCK], counts[r // BLOCK, c // BLOCK]
        if count == 0:
            result[r, c, 0] = prior[r, c]
            continue
        k, alike = int(summed[r, c, :count].argmin()), likeness[r, c]
        result[r, c, 0], result[r, c, 2] = own[k], alike[k]
        if 0 < k < count - 1 and own[k + 1] - own[k - 1] == 2:
            peak = 2 * alike[k] - alike[k - 1] - alike[k + 1]
            if peak > 0.01:
                result[r, c, 0] += min(max((alike[k + 1] - alike[k - 1]) / (2 * peak), -1), 1)
                result[r, c, 1] = peak * alike[k]
    return result
