"""A particle is the low point of one cell. This module compares particles with their neighbours."""

import math
from dataclasses import dataclass

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.kernels import kernel
from fieldkit.ground.cells import nearest_known

_CHORD_NEIGHBOURS = 12
_OPPOSITE = -0.8  # the cosine of the least angle between a chord's two ends
_CHORD_SAG = 0.1  # natural ground may bow by this share of a quarter of the chord's length
_PIT_REACH = 10  # cells
_MIN_LEVEL_SHARE = 0.05  # the share of its neighbours that a true low point has near its own level


@dataclass(frozen=True)
class Particles:
    """The particles lie on a grid. An empty cell repeats the nearest, so gaps break no neighbourhood."""

    xyz: Array  # rows x columns x 3
    owner: Array  # that point's place among the points
    gap: Array  # the distance in cells to that point's own cell
    cell: float

    @classmethod
    def from_points(cls, xyz: Array, seen: Array, cell: float) -> "Particles":
        """Build the grid from one point for each true cell of ``seen``, in the order of the cells."""
        gap, owner = nearest_known(seen)
        return cls(np.take(xyz, owner, axis=0), owner, gap, cell)

    @property
    def z(self) -> Array:
        return self.xyz[..., 2]

    @property
    def seen(self) -> Array:
        return self.gap == 0

    def find_low_outliers(self, depth: float) -> Array:
        """Find the particles ``depth`` below nearly all others around, such as echoes and false matches."""
        result = np.zeros(self.gap.shape, bool)
        z = np.where(self.seen, self.z, np.nan)
        _find_low_outliers(z, _spiral(_PIT_REACH), depth, 0.2 * self.cell, result)
        return result

    def grow_region(
        self, seeds: Array, allowed: Array, trend: Array, step: Array, grade: float, reach: int
    ) -> Array:
        """Return ``seeds`` and the cells that a smooth path of at most ``reach`` cells joins to them.

        A smooth path never rises or falls by more than ``step`` plus ``grade`` times the distance,
        measured either from the level or from ``trend``, the height of a smooth surface at each particle.
        """
        steps_left = np.where(seeds, reach + 1, 0).astype(np.int32)
        queue = np.empty(seeds.size, np.int64)
        count = int(seeds.sum())
        queue[:count] = np.flatnonzero(seeds)
        _grow_region(self.xyz, trend, allowed, step, grade, 2.0 * self.cell, queue, count, steps_left)
        return steps_left > 0

    def chord_offsets(self, ground: Array, asked: Array) -> Array:
        """Return how far each ``asked`` particle lies above or below all chords between opposite ground.

        A bush stands above all chords, while the rim of a cliff lies on the one along the rim. The result
        is zero where a particle lies between chords, and NaN where there is no chord.
        """
        result = np.full(ground.shape, np.nan)
        _chord_offsets(self.xyz, ground, asked, _spiral(4), np.empty((_CHORD_NEIGHBOURS, 4)), result)
        return result


def _spiral(radius: int) -> Array:
    """Return the row and column offsets within ``radius``, nearest first, without the centre."""
    offsets = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1).T
    distance = np.hypot(*offsets.T)
    return offsets[np.argsort(distance, kind="stable")[1 : (distance <= radius).sum()]]


@kernel("f8[:,::1], i8[:,::1], f8, f8, b1[:,::1]")
def _find_low_outliers(z: Array, spiral: Array, depth: float, rise_per_cell: float, result: Array) -> None:
    rows, columns = z.shape
    for row in range(rows):
        for column in range(columns):
            if math.isnan(z[row, column]):
                continue
            level, around = 1, 1
            for k in range(len(spiral)):
                r, c = row + spiral[k, 0], column + spiral[k, 1]
                if 0 <= r < rows and 0 <= c < columns and not math.isnan(z[r, c]):
                    around += 1
                    rise = rise_per_cell * math.sqrt(spiral[k, 0] ** 2 + spiral[k, 1] ** 2)
                    level += z[r, c] < z[row, column] + depth + rise
                    if level > _MIN_LEVEL_SHARE * len(spiral):
                        break
            result[row, column] = level < _MIN_LEVEL_SHARE * around


@kernel("f8[:,:,::1], f8[:,::1], b1[:,::1], f8[:,::1], f8, f8, i8[::1], i8, i4[:,::1]")
def _grow_region(
    xyz: Array, trend: Array, allowed: Array, step: Array, grade: float, longest: float,
    queue: Array, count: int, steps_left: Array,
) -> None:  # fmt: skip
    rows, columns = allowed.shape
    done = 0
    while done < count:
        row, column = queue[done] // columns, queue[done] % columns
        done += 1
        if steps_left[row, column] == 1:
            break
        for k in range(9):
            r, c = row + k // 3 - 1, column + k % 3 - 1
            if not (0 <= r < rows and 0 <= c < columns) or steps_left[r, c] or not allowed[r, c]:
                continue
            run = math.hypot(xyz[r, c, 0] - xyz[row, column, 0], xyz[r, c, 1] - xyz[row, column, 1])
            rise = xyz[r, c, 2] - xyz[row, column, 2]
            rise = min(abs(rise), abs(rise - trend[r, c] + trend[row, column]))
            if rise < step[r, c] + grade * min(run, longest):
                steps_left[r, c] = steps_left[row, column] - 1
                queue[count] = r * columns + c
                count += 1


@kernel("f8[:,:,::1], b1[:,::1], b1[:,::1], i8[:,::1], f8[:,::1], f8[:,::1]")
def _chord_offsets(
    xyz: Array, ground: Array, asked: Array, spiral: Array, near: Array, result: Array
) -> None:
    rows, columns = ground.shape
    for cell in range(rows * columns):
        row, column = cell // columns, cell % columns
        if not asked[row, column]:
            continue
        count, above, below = 0, math.inf, math.inf
        for k in range(len(spiral)):
            r, c = row + spiral[k, 0], column + spiral[k, 1]
            if not (0 <= r < rows and 0 <= c < columns and ground[r, c]):
                continue
            x, y = xyz[r, c, 0] - xyz[row, column, 0], xyz[r, c, 1] - xyz[row, column, 1]
            z, run = xyz[r, c, 2] - xyz[row, column, 2], math.sqrt(x * x + y * y)
            for other in range(count):
                far = near[other, 3]
                if x * near[other, 0] + y * near[other, 1] < _OPPOSITE * run * far:
                    chord, sag = z * far + near[other, 2] * run, _CHORD_SAG * run * far
                    above = min(above, (-chord - sag) / (run + far))
                    below = min(below, (chord - sag) / (run + far))
            near[count, 0], near[count, 1], near[count, 2], near[count, 3] = x, y, z, run
            count += 1
            if count == len(near) or (above <= 0 and below <= 0):
                break
        if above < math.inf:
            result[row, column] = max(above, 0.0) - max(below, 0.0)
