"""This module finds roofs, bridges and tree crowns, under which the cloth has to be stiff.

Hills rise by slopes, and buildings, bridges and woods by steps. Scanning the grid and adding up
only the steps tells the two apart. A terrace is a step up from one side; a roof is one from opposite sides.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.kernels import kernel
from fieldkit.ground.particles import Particles

_STEP_M = 0.5  # a step is this much more than a slope of 45 degrees
_RAISED_M = 1.5
_FADE = 0.02  # height forgotten for each metre scanned, or small errors would add up
_HOUSE_M = 25.0
_HALL_M = 120.0
_BRIDGE_M = 18.0
_LARGE_ROOF_M2 = 600.0
_STOREY_M = 3.0
_TREE_M = 4.0
_SHEER_M = 5.0
_BUMP_M = 0.1
_VOID_CELLS = 3
_PITCH = 0.3  # of a roof
_AXES = ((0, 1), (1, 0), (1, 1), (1, -1))


@dataclass(frozen=True)
class _Scan:
    """A scan across the grid in one direction accumulates these values at each cell."""

    height: Array  # gained by steps
    greatest_step: Array  # among them
    from_wall_m: Array  # since it stepped up
    from_void_m: Array  # since it had no data

    def climbs(self, height_m: float, reach_m: float) -> Array:
        return (self.height > height_m) & (self.from_wall_m < reach_m)

    @property
    def sheer(self) -> Array:
        """A wall is climbed in one step, and a crag in several."""
        return self.greatest_step >= np.minimum(0.6 * self.height, _SHEER_M)


def find_raised(particles: Particles, dense: bool) -> tuple[Array, Array]:
    """Return masks of what likely, and of what surely, stands above its surroundings.

    That is a step up from half of the eight sides within a house's width, or from all within a hall's.
    A bridge is a step up from two opposite sides only, but a storey high and narrow. In a ``dense`` cloud
    a cell's low point is on the ground if any shows. There, what is tall and bumpy is a wood, even if the
    cloud ends before the wood does.
    """
    house_sides, hall_sides, wall_sides, tall_sides = np.zeros((4, *particles.gap.shape), np.uint8)
    bridge = np.zeros(particles.gap.shape, bool)
    for down, right in _AXES:
        one, other = _scan_grid(particles, down, right), _scan_grid(particles, -down, -right)
        narrow = one.from_wall_m + other.from_wall_m < _BRIDGE_M
        bridge |= narrow & (np.minimum(one.greatest_step, other.greatest_step) > _STOREY_M)
        for scan, back in ((one, other), (other, one)):
            # A side counts if the opposite one is a step too, or soon runs off the data.
            ends, sheer = back.from_void_m < _HOUSE_M, scan.sheer
            house_sides += scan.climbs(_RAISED_M, _HOUSE_M) & (back.climbs(_RAISED_M, _HOUSE_M) | ends)
            hall_sides += scan.climbs(_RAISED_M, _HALL_M) & sheer & (back.climbs(_RAISED_M, _HALL_M) | ends)
            wall_sides += scan.climbs(_STOREY_M, _HALL_M) & sheer
            tall_sides += scan.climbs(_TREE_M, _HALL_M)
    flagged = (house_sides >= 4) | (hall_sides >= 7) | _find_large_roofs(particles, wall_sides)
    if dense:
        flagged |= (tall_sides >= 2) & _find_bumpy(particles)
    # A roof is decided as a whole, as trees and the edge of the data hide some of its walls.
    share = _flagged_share(particles, flagged)
    surely = bridge | (house_sides >= 6) | (share > 0.5)
    return surely | flagged | (share > 0.3), surely


def _find_large_roofs(particles: Particles, wall_sides: Array) -> Array:
    """Find halls that the data cuts off: even areas with no slope up to them, whose walls turn a corner.

    A terrace behind a straight wall is a step up from four sides at the most.
    """
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    relief = cv2.morphologyEx(particles.z, cv2.MORPH_GRADIENT, cross)
    even = (relief < _STEP_M + particles.cell) & (particles.gap < 2)
    label: Array = cv2.connectedComponents(even.view(np.uint8), connectivity=4)[1]
    count, cornered = np.bincount(label.ravel()), np.bincount(label.ravel(), (wall_sides >= 5).ravel())
    return even & ((count * particles.cell**2 > _LARGE_ROOF_M2) & (cornered > 0.4 * count))[label]


def _find_bumpy(particles: Particles) -> Array:
    """Find where most particles lie well off the plane of their neighbours."""
    mean = cv2.blur(particles.xyz, (3, 3))
    east, north, up = np.moveaxis(particles.xyz - mean, 2, 0)
    per_column, per_row = (cv2.Sobel(mean[..., 2], -1, *order, ksize=1) / 2 for order in ((1, 0), (0, 1)))
    off_plane = up - (per_column * east - per_row * north) / particles.cell
    return cv2.blur((np.abs(off_plane) > _BUMP_M).astype(np.float32), (7, 7)) > 0.5


def _flagged_share(particles: Particles, flagged: Array) -> Array:
    """Return the share of ``flagged`` cells on the stretch between steps that each cell lies on."""
    share, z, seen = flagged.astype(float), particles.z, particles.gap < 2
    for _ in range(4):  # along the rows and the columns, twice
        starts = np.abs(np.diff(z, axis=1, prepend=np.inf)) > _STEP_M + _PITCH * particles.cell
        run = np.cumsum(starts | ~seen) - 1
        mean = np.bincount(run, (share * seen).ravel()) / np.bincount(run, seen.ravel()).clip(1)
        share, z, seen = mean[run].reshape(z.shape).T, z.T, seen.T
    return share


def _scan_grid(particles: Particles, down: int, right: int) -> _Scan:
    known = np.zeros((4, *particles.gap.shape))
    void, foot = particles.gap > _VOID_CELLS, particles.z.copy()
    _accumulate_steps(particles.xyz, void, down, right, float(particles.cell), foot, *known)
    return _Scan(*known)


@kernel("f8[:,:,::1], b1[:,::1], i8, i8, f8, f8[:,::1], f8[:,::1], f8[:,::1], f8[:,::1], f8[:,::1]")
def _accumulate_steps(
    xyz: Array, void: Array, down: int, right: int, cell: float,
    foot: Array, height: Array, greatest_step: Array, from_wall_m: Array, from_void_m: Array,
) -> None:  # fmt: skip
    rows, columns = void.shape
    stride = cell * math.sqrt(down * down + right * right)
    for i in range(rows):
        for j in range(columns):
            row, column = i if down >= 0 else rows - 1 - i, j if right >= 0 else columns - 1 - j
            r, c = row - down, column - right
            if not (0 <= r < rows and 0 <= c < columns):
                continue
            from_void_m[row, column] = 0.0 if void[r, c] else from_void_m[r, c] + stride
            from_wall_m[row, column] = from_wall_m[r, c] + stride if height[r, c] > _RAISED_M else 0.0
            rise, climbed = xyz[row, column, 2] - xyz[r, c, 2], height[r, c] - _FADE * stride
            if abs(rise) > _STEP_M:
                run = math.hypot(xyz[row, column, 0] - xyz[r, c, 0], xyz[row, column, 1] - xyz[r, c, 1])
                # A wide gap is more likely a wall's shadow than a slope that steep.
                if abs(rise) > _STEP_M + min(run, 1.5 * cell + run / 4):
                    climbed += rise
            # A tree crown is climbed by a step and may be left by a slope.
            climbed = min(climbed, xyz[row, column, 2] - foot[r, c])
            if climbed > 0:
                height[row, column], foot[row, column] = climbed, foot[r, c]
                greatest_step[row, column] = min(max(greatest_step[r, c], climbed - height[r, c]), climbed)
