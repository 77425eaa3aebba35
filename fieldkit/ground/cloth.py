"""This module simulates the cloth, a membrane pressed up against the underside of the cloud.

Turning the cloud over and dropping a cloth on it is the same thing upside down. Only the cloth's
state of rest matters, so it is solved for directly: each free particle sits at the mean of its four
neighbours plus its load, and none may pass its ceiling. A coarse cloth gives each finer one its
start, which leaves only local work, and a particle is visited only while a neighbour still moves.
"""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.kernels import kernel

_OVER_RELAXATION = 1.5
_AT_REST = 1.5e-3  # a particle has settled once it moves by less than this share of a cell
_BAND_ROWS = 128
_SWEEPS_PER_ROUND = 16
_MAX_ROUNDS = 20


def drape(ceiling: Array, load: Array, cell: float, workers: int = 1) -> Array:
    """Return the cloth at rest under ``ceiling``, which is infinite where there is none.

    ``load`` is the curvature, per metre, that each particle's weight gives the free cloth: across a
    gap of width w it rises by ``load * w**2 / 8``.
    """
    if ceiling.size == 1:
        return ceiling.copy()
    coarse = drape(_halve(ceiling, np.minimum, np.inf), _halve(load, np.add, 0) / 4, 2 * cell, workers)
    cloth = np.minimum(_double(coarse, ceiling.shape), ceiling)
    _settle(cloth, ceiling, load * cell**2, np.zeros(ceiling.shape, bool), _AT_REST * cell, workers)
    return cloth


def stretch(pins: Array, cell: float, workers: int = 1) -> Array:
    """Interpolate ``pins`` across their NaNs with a weightless cloth, which adds no pit or peak."""
    pinned = np.isfinite(pins)
    heights = np.where(pinned, pins, 0.0)
    if pinned.all() or not pinned.any():
        return heights
    with np.errstate(invalid="ignore"):
        coarse = _halve(heights, np.add, 0) / _halve(pinned.view(np.uint8), np.add, 0)
    cloth = np.where(pinned, pins, _double(stretch(coarse, 2 * cell, workers), pins.shape))
    _settle(cloth, np.full(pins.shape, np.inf), np.zeros(pins.shape), pinned, _AT_REST * cell, workers)
    return cloth


def _halve(values: Array, combine: np.ufunc, neutral: float) -> Array:
    rows, columns = values.shape
    even = np.full((rows + rows % 2, columns + columns % 2), neutral, values.dtype)
    even[:rows, :columns] = values
    pairs = combine(even[::2], even[1::2])
    return combine(pairs[:, ::2], pairs[:, 1::2])


def _double(values: Array, shape: tuple[int, ...]) -> Array:
    return cv2.resize(values, None, fx=2, fy=2, interpolation=cv2.INTER_LINEAR)[: shape[0], : shape[1]]


def _settle(cloth: Array, ceiling: Array, push: Array, pinned: Array, at_rest: float, workers: int) -> None:
    """Relax alternate bands of rows side by side. They never touch, so any number of workers agree."""
    arrays = cloth, np.ascontiguousarray(ceiling), push, pinned, np.ones(cloth.shape, bool)
    row_awake = np.ones(len(cloth), bool)
    tops = range(0, len(cloth), _BAND_ROWS)

    def relax(top: int) -> None:
        _relax(*arrays, row_awake, top, min(top + _BAND_ROWS, len(cloth)), at_rest)

    with ThreadPoolExecutor(workers) as pool:
        run = pool.map if workers > 1 and len(tops) > 2 else map
        for _ in range(_MAX_ROUNDS):
            for bands in (tops[::2], tops[1::2]):
                list(run(relax, bands))
            if not row_awake.any():
                break


@kernel("f8[:,::1], f8[:,::1], f8[:,::1], b1[:,::1], b1[:,::1], b1[::1], i8, i8, f8")
def _relax(
    cloth: Array, ceiling: Array, push: Array, pinned: Array, awake: Array, row_awake: Array,
    top: int, bottom: int, at_rest: float,
) -> None:  # fmt: skip
    rows, columns = cloth.shape
    for _ in range(_SWEEPS_PER_ROUND):
        for row in range(top, bottom):
            if not row_awake[row]:
                continue
            row_awake[row] = False
            up, down = row - (row > 0), row + (row < rows - 1)
            for column in range(columns):
                if not awake[row, column] or pinned[row, column]:
                    continue
                left, right = column - (column > 0), column + (column < columns - 1)
                around = cloth[up, column] + cloth[down, column] + cloth[row, left] + cloth[row, right]
                move = _OVER_RELAXATION * ((around + push[row, column]) / 4 - cloth[row, column])
                move = min(move, ceiling[row, column] - cloth[row, column])
                cloth[row, column] += move
                awake[row, column] = moving = abs(move) > at_rest
                if moving:
                    awake[up, column] = awake[down, column] = awake[row, left] = awake[row, right] = True
                    row_awake[up] = row_awake[row] = row_awake[down] = True
