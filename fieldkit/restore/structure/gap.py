"""This module describes one wide hole, or one part of a long one, with the rim that copies must match."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.masks import distance_to
from fieldkit.core.pixels import sum_squares
from fieldkit.restore.boxes import blur_where, ramp
from fieldkit.restore.palette import Palette
from fieldkit.restore.structure.scene import LEVELS, Swatch, Window

_COARSE_CELLS = 72  # about this many along a side of the window, at the level on which copies are compared
_MIN_RIM_PX, _RIM_SHARE = 28, 0.24  # the latter of the hole's size
_LIGHT_SHARE = 0.6  # of the rim's width: broader changes of colour are light, not pattern


@dataclass(frozen=True)
class GapView:
    """This is a gap at one level."""

    window: Window
    wall: Swatch
    hole: Array
    rim: Array  # the weight of each known cell, which falls with its distance from the hole
    light_cells: float

    def pattern(self, rgb: Array, where: Array) -> Array:
        """Return ``rgb`` less its light, which is judged from the cells in ``where``."""
        return rgb - blur_where(rgb, where, self.light_cells)

    @cached_property
    def palette(self) -> Palette:
        return Palette(self.wall.rgb[self.rim > 0])

    @cached_property
    def wall_pattern(self) -> Array:
        return self.pattern(self.wall.rgb, self.wall.valid)

    @cached_property
    def energy(self) -> float:
        """Return the mean square of the pattern on the rim."""
        return float((self.rim * sum_squares(self.wall_pattern)).sum() / max(self.rim.sum(), 1e-6)) + 1e-6


@dataclass(frozen=True)
class HoleFrame:
    """A gap's arrays cover its ``box``, which may reach past the edge of the picture."""

    box: Box
    level: int  # the coarse one
    rim_px: float
    rgba: Array  # zero where the wall is not known
    hole: Array

    @property
    def centre(self) -> Array:
        return np.array([self.box.left + self.box.right - 1, self.box.top + self.box.bottom - 1]) / 2

    @property
    def features(self) -> float:
        """Return roughly how many separate features the rim shows: its area over that of a typical one."""
        view = self.coarse
        inner = view.rim * cv2.erode(view.wall.valid.view(np.uint8), np.ones((3, 3), np.uint8))
        slopes = (cv2.Sobel(view.wall_pattern, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
        return sum(float((inner * sum_squares(slope)).sum()) for slope in slopes) / view.energy / (2 * np.pi)

    @cached_property
    def fine(self) -> GapView:
        return self.view(self.level - 1)

    @cached_property
    def coarse(self) -> GapView:
        return self.view(self.level)

    def view(self, level: int) -> GapView:
        window, rim_cells = Window(self.box, level), self.rim_px / (1 << level)
        wall, hole = Swatch.from_rgba(window.reduce(self.rgba)), window.reduce(self.hole) > 0
        rim = ramp(distance_to(hole), 1.1 * rim_cells, 0.2 * rim_cells) * wall.valid
        return GapView(window, wall, hole, rim, _LIGHT_SHARE * rim_cells)

    def enlarge(self, values: Array) -> Array:
        """Interpolate values of any level to full size."""
        return cv2.resize(values.astype(np.float32), self.box.shape[::-1], interpolation=cv2.INTER_LINEAR)


def frame_gap(bounds: Box) -> tuple[Box, int, float]:
    """Return the box, the coarse level and the width of the rim, for a hole with these bounds."""
    size_px = float(np.sqrt(np.prod(bounds.shape)))
    rim_px = max(_RIM_SHARE * size_px, _MIN_RIM_PX)
    level = int(np.clip(round(np.log2((size_px + 2 * rim_px) / _COARSE_CELLS)), 1, LEVELS - 1))
    unit = 2 << level
    top, left = (int((start - rim_px) // unit) * unit for start in (bounds.top, bounds.left))
    bottom, right = (-int(-(end + rim_px) // unit) * unit for end in (bounds.bottom, bounds.right))
    return Box(top, left, bottom, right), level, rim_px
