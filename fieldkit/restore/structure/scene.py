"""This module holds the sound wall round some holes, and resamples moved copies of it at any scale."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box

PointMap: TypeAlias = Callable[[Array], Array]  # from ... x 2 columns and rows of the wall, to the same
LEVELS = 7  # Each level has half the resolution of the one before.
KNOTS = 7  # along each side of a window, for the spline that bends a copy
_MIN_SOUND_SHARE = 0.6  # of a reduced pixel, so that a crack does not rule out the wall round it


@dataclass(frozen=True)
class Swatch:
    """A swatch is RGB in 0..1 over a window, which means nothing where it is not ``valid``."""

    rgb: Array
    valid: Array

    @classmethod
    def from_rgba(cls, rgba: Array) -> "Swatch":
        """Return the swatch of 8-bit colours that were multiplied by their alpha."""
        alpha = cv2.extractChannel(rgba, 3)
        divisor = cv2.cvtColor(np.maximum(alpha, 1), cv2.COLOR_GRAY2RGB).astype(np.float32)
        rgb = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB).astype(np.float32)
        return cls(rgb / divisor, alpha >= 255 * _MIN_SOUND_SHARE)


@dataclass(frozen=True)
class Window:
    """A window is a box of the wall, seen at one level. Its sides are whole numbers of that level's cells."""

    box: Box
    level: int

    @property
    def step(self) -> int:
        return 1 << self.level

    @property
    def shape(self) -> tuple[int, int]:
        return self.box.shape[0] // self.step, self.box.shape[1] // self.step

    @cached_property
    def colrow(self) -> Array:
        """Return the wall's coordinates of the middle of each cell."""
        cells = np.dstack(list(np.indices(self.shape, np.float32))[::-1])
        return (cells + 0.5) * self.step + np.array([self.box.left - 0.5, self.box.top - 0.5], np.float32)

    @cached_property
    def splines(self) -> tuple[Array, Array]:
        """Return the weight of each knot in each row, and in each column, by quadratic B-splines."""
        bases = []
        for size in self.shape:
            away = np.abs((np.arange(size)[:, None] + 0.5) / size * (KNOTS - 2) + 0.5 - np.arange(KNOTS))
            weights = np.where(away < 0.5, 0.75 - away**2, (1.5 - away).clip(min=0) ** 2 / 2)
            bases.append(weights.astype(np.float32))
        return bases[0], bases[1]

    def reduce(self, values: Array) -> Array:
        """Average values that cover the box down to this level."""
        values = values.astype(np.float32) if values.dtype == bool else values
        return cv2.resize(values, self.shape[::-1], interpolation=cv2.INTER_AREA)


@dataclass(frozen=True)
class Copy:
    """A copy says from where on the wall each pixel of a window could be taken."""

    kind: str  # shift, mirror or rotation, or the kind of its guide
    source_of: PointMap
    max_misfit: float = 0.5  # Chance seldom gives less, among all the copies that were tried along with it.
    bend_px: Array = field(default_factory=lambda: np.zeros((2, KNOTS, KNOTS), np.float32))
    imposed: PointMap | None = None  # returns the mask of the points in which a guide demands this copy
    own_scene: "SoundWall | None" = None  # if it is not taken from the one round the hole

    def locate(self, window: Window) -> Array:
        """Return the column and row on the wall from which each cell of the window is taken."""
        down, across = window.splines
        return self.source_of(window.colrow + cv2.merge(list(down @ self.bend_px @ across.T)))


def affine_map(linear: Array, target: Array, source: Array) -> PointMap:
    """Return the map that takes ``target`` to ``source``, and turns or mirrors what is round it."""
    matrix = np.column_stack([linear, source - linear @ target])
    return lambda colrow: cv2.transform(colrow, matrix)


class SoundWall:
    """A scene is a pyramid of the ``sound`` pixels in a box of the wall. Nothing else can be copied."""

    def __init__(self, box: Box, rgb: Array, sound: Array) -> None:
        below, beside = (-side % (1 << LEVELS) for side in box.shape)
        rgba = cv2.copyTo(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), sound.view(np.uint8))
        self.box, self._levels = box, [cv2.copyMakeBorder(rgba, 0, below, 0, beside, cv2.BORDER_CONSTANT)]
        for _ in range(LEVELS):
            self._levels.append(cv2.resize(self._levels[-1], None, None, 0.5, 0.5, cv2.INTER_AREA))

    def sample(self, colrow: Array, level: int) -> Array:
        """Return RGBA at the wall's ``colrow``. Alpha is the sound share, and multiplies the colours."""
        corner = np.array([self.box.left - 0.5, self.box.top - 0.5], np.float32)
        at = (colrow - corner) / (1 << level) - 0.5
        return cv2.remap(self._levels[level], at, None, cv2.INTER_LINEAR if level else cv2.INTER_CUBIC)

    def read(self, copy: Copy, window: Window) -> Swatch:
        rgba = (copy.own_scene or self).sample(copy.locate(window), window.level)
        layer = Swatch.from_rgba(rgba)
        if window.level:
            return layer
        # Cubic interpolation overshoots next to a gap.
        return Swatch(layer.rgb, cv2.erode(rgba[..., 3], np.ones((3, 3), np.uint8)) >= 250)
