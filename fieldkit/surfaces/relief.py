"""A relief is a height field that says how far the real building stands out from a surface's sheet."""

from dataclasses import dataclass

import numpy as np
import scipy

from fieldkit.core.arrays import Array
from fieldkit.core.raster import Grid, resample


@dataclass(frozen=True)
class Relief:
    grid: Grid
    w: Array  # everywhere, with gaps interpolated
    drape: Array  # what photos are drawn on: ``w``, but gentler over trees, whose leaves would tear
    measured: Array  # boolean: the cloud has points here
    extent: Array  # boolean: to be drawn
    own: Array  # boolean: this surface's to inspect and count, and no other's
    edge: Array  # boolean: at a step in depth, where a picture smears
    foliage: Array  # boolean: a plant, or on the plan a wide gap, where the depth is vague

    @property
    def masks(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in ("measured", "extent", "own", "edge", "foliage")}

    def drape_on(self, grid: Grid) -> Array:
        """Return the drape on a finer grid. A step stays a step, or the side of it would show as a line."""
        nearest = resample(self.drape.view(np.int32), self.grid, grid).view(np.float32)
        interpolated = resample(self.drape, self.grid, grid)
        return nearest + np.clip(interpolated - nearest, -self.grid.pixel, self.grid.pixel)

    def at(self, xy_layer: Array) -> Array:
        column, row = self.grid.to_colrow(xy_layer).T
        return scipy.ndimage.map_coordinates(self.w, [row, column], order=1, mode="nearest").astype(float)


def flat_relief(grid: Grid, covered: Array) -> Relief:
    """Return the relief of a picture that came with no depth."""
    nowhere, level = np.zeros(grid.shape, bool), np.zeros(grid.shape, np.float32)
    return Relief(grid, level, level, nowhere, covered, covered, nowhere, nowhere)
