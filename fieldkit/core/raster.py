"""This module defines the pixel grid of a georeferenced raster, and resamples between grids."""

import math
import warnings
from dataclasses import dataclass

import cv2
import numpy as np
from rasterio.errors import NotGeoreferencedWarning
from rasterio.transform import Affine
from rasterio.windows import Window

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box


@dataclass(frozen=True)
class Grid:
    """A grid has square pixels, with north (or up) at the top. ``left`` and ``top`` are its outer edges."""

    left: float
    top: float
    pixel: float
    shape: tuple[int, int]

    @classmethod
    def covering(cls, left: float, bottom: float, right: float, top: float, pixel: float) -> "Grid":
        rows, columns = (max(math.ceil(size / pixel - 1e-6), 1) for size in (top - bottom, right - left))
        return cls(left, top, pixel, (rows, columns))

    @property
    def transform(self) -> Affine:
        return Affine(self.pixel, 0, self.left, 0, -self.pixel, self.top)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        rows, columns = self.shape
        return self.left, self.top - rows * self.pixel, self.left + columns * self.pixel, self.top

    def to_xy(self, colrow: Array) -> Array:
        """Return the map coordinates of (column, row) positions. Pixel centres lie at whole numbers."""
        return (colrow + 0.5) * (self.pixel, -self.pixel) + (self.left, self.top)

    def to_colrow(self, xy: Array) -> Array:
        return (xy - (self.left, self.top)) / (self.pixel, -self.pixel) - 0.5

    def cells(self, xy: Array) -> tuple[Array, Array]:
        """Return the flat pixel index of each point that is on the grid, and a mask of those points."""
        column, row = np.rint(self.to_colrow(xy)).astype(np.int64).T
        inside = (row >= 0) & (row < self.shape[0]) & (column >= 0) & (column < self.shape[1])
        return (row * self.shape[1] + column)[inside], inside

    def centres(self, box: Box | None = None) -> Array:
        """Return map coordinates of the pixel centres in ``box`` (or all), as rows x columns x 2."""
        box = box or Box(0, 0, *self.shape)
        xy = np.empty((*box.shape, 2))
        xy[..., 0] = (np.arange(box.left, box.right) + 0.5) * self.pixel + self.left
        xy[..., 1] = (np.arange(box.top, box.bottom)[:, None] + 0.5) * -self.pixel + self.top
        return xy

    def coarser(self, factor: int) -> "Grid":
        """Return a grid over the same area, whose cells are ``factor`` pixels a side."""
        rows, columns = (-(-size // factor) for size in self.shape)
        return Grid(self.left, self.top, self.pixel * factor, (rows, columns))

    def part(self, box: Box) -> "Grid":
        return Grid(self.left + box.left * self.pixel, self.top - box.top * self.pixel, self.pixel, box.shape)


def resample(values: Array, source: Grid, target: Grid) -> Array:
    """Resample floats bilinearly, and other types by nearest neighbour. Edges are replicated."""
    if values.dtype == bool:
        return resample(values.view(np.uint8), source, target).view(bool)
    step = target.pixel / source.pixel
    column, row = source.to_colrow(target.to_xy(np.zeros(2)))
    method = cv2.INTER_LINEAR if values.dtype.kind == "f" else cv2.INTER_NEAREST
    matrix, flags = np.array([[step, 0, column], [0, step, row]]), method | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, matrix, target.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def ignore_georeferencing_warnings() -> warnings.catch_warnings:
    """Wrap threads that use rasterio on bare arrays, since its own warning filter is not thread-safe."""
    return warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)


def window(box: Box) -> Window:
    return Window.from_slices(*box.slices)
