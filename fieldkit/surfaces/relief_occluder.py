"""This module finds what a surface's own relief hides from a photo, more finely than the cloud can."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.kernels import kernel
from fieldkit.core.raster import Grid
from fieldkit.core.surface import Surface

_REACH_CELLS = 80  # what stands further off, the cloud shows well enough
_SLACK_CELLS = 1.0


@dataclass(frozen=True)
class ReliefOccluder:
    surface: Surface
    grid: Grid
    w: Array

    @cached_property
    def _heights(self) -> tuple[Array, Array]:
        """Return the relief in cells, and its greatest height within reach of each cell."""
        heights = (self.w / self.grid.pixel).astype(np.float32)
        return heights, cv2.dilate(heights, np.ones((2 * _REACH_CELLS + 1,) * 2))

    def visible_share(self, xy_layer: Array, towards: Array, side: int = 1) -> Array:
        """Return the share of the square of ``side`` cells at each place that is open to a camera."""
        slopes = np.einsum("...ij,...j->...i", self.surface.axes_at(xy_layer), towards).reshape(-1, 3)
        corners = np.rint(self.grid.to_colrow(xy_layer).reshape(-1, 2) - (side - 1) / 2).astype(np.int32)
        shares = _march_rays(*self._heights, corners, slopes.astype(np.float32), side)
        return shares.reshape(xy_layer.shape[:-1])


@kernel("f4[:,::1], f4[:,::1], i4[:,::1], f4[:,::1], i8", error_model="numpy")
def _march_rays(heights: Array, ceiling: Array, corners: Array, towards: Array, side: int) -> Array:
    rows, columns = heights.shape
    shares = np.zeros(len(corners), np.float32)
    for i in range(len(corners)):
        longer = max(abs(towards[i, 0]), abs(towards[i, 1]), 1e-3)
        right, down, rise = towards[i, 0] / longer, towards[i, 1] / longer, towards[i, 2] / longer
        for cell in range(side * side if rise > 0 else 0):
            row = min(max(corners[i, 1] + cell // side, 0), rows - 1)
            column = min(max(corners[i, 0] + cell % side, 0), columns - 1)
            clear = True
            for step in range(1, _REACH_CELLS):
                ray = heights[row, column] + _SLACK_CELLS + step * rise
                r, c = int(row + step * down + 0.5), int(column + step * right + 0.5)
                if ray > ceiling[row, column] or not (0 <= r < rows and 0 <= c < columns):
                    break
                if heights[r, c] > ray:
                    clear = False
                    break
            shares[i] += clear / side**2
    return shares
