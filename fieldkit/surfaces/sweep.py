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
_ROW = _SIDE // SAMPLES  # sums in a row of samples
_CELLS = (BLOCK - 1) * _SIDE + BLOCK  # a cell's place is ``row * _SIDE + column``, so some are spare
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
    seen, work, at = np.empty(size, np.float32), np.empty((2, size), np.float32), np.empty(size, np.uint32)
    sums, total = np.empty((2, size // SAMPLES), np.float32), np.empty(_CELLS, np.float32)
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
                    _warp(pictures[views[i, j, v]], start[v], along[v], w, seen, work, at)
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
                        _add_likeness(work, sums, total)
                share = np.float32(2 / (used * (used - 1)))
                for r in range(BLOCK):
                    for c in range(BLOCK):
                        result[i * BLOCK + r, j * BLOCK + c, k] = total[r * _SIDE + c] * share
    return result


@kernel(**_OPTIONS)
def _warp(
    picture: Array, start: Array, along: Array, w: np.float32, seen: Array, fractions: Array, at: Array
) -> None:
    """Sample the picture. All that can be is worked out in a first loop, which the compiler vectorises."""
    width = np.int32(picture.shape[1])
    right, bottom = np.float32(width - 1.01), np.float32(len(picture) - 1.01)
    for s in range(_SIDE * _SIDE):
        inverse = np.float32(1) / max(start[2, s] + w * along[2, s], np.float32(1e-6))
        x = min(max((start[0, s] + w * along[0, s]) * inverse, np.float32(0)), right)
        y = min(max((start[1, s] + w * along[1, s]) * inverse, np.float32(0)), bottom)
        c, r = np.floor(x), np.floor(y)
        fractions[0, s], fractions[1, s], at[s] = x - c, y - r, np.int32(r * np.float32(width) + c)
    flat, one, row = picture.ravel(), np.uint64(1), np.uint64(width)
    for s in range(_SIDE * _SIDE):
        above, x = np.uint64(at[s]), fractions[0, s]
        upper = flat[above] + x * (flat[above + one] - flat[above])
        lower = flat[above + row] + x * (flat[above + row + one] - flat[above + row])
        seen[s] = upper + fractions[1, s] * (lower - upper)


@kernel(**_OPTIONS)
def _add_likeness(products: Array, sums: Array, total: Array) -> None:
    """Add how alike two views are round each cell, given their gradients' products and energies.

    The loops run on across the ends of rows, since only long ones are vectorised.
    """
    for kind in range(2):
        for t in range(_SIDE * _ROW - SAMPLES):
            whole = np.float32(0)
            for d in range(_WINDOW):
                whole += products[kind, SAMPLES * t + d]
            sums[kind, t] = whole
    noise = _NOISE * np.float32(_WINDOW**2)
    for t in range(_CELLS):
        shared, energy = np.float32(0), np.float32(0)
        for d in range(_WINDOW):
            shared, energy = shared + sums[0, t + d * _ROW], energy + sums[1, t + d * _ROW]
        alike = (shared + shared + noise * _HALF) / (energy + noise)
        total[t] += alike * alike if alike > 0 else np.float32(0)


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
