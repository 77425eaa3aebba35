"""Looking at any patch of a stored orthophoto, at any scale."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import cv2
import numpy as np
import rasterio

from fieldkit.core.arrays import Array
from fieldkit.core.gdal_cache import small_cache
from fieldkit.core.raster import Grid, window
from fieldkit.core.tiles import Box
from fieldkit.deliver.stored import StoredSurface, reading_raster


class Orthophotos:
    """Keeps each file open once it has been used. For one thread."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._open: dict[StoredSurface, rasterio.DatasetReader] = {}

    def at(self, surface: StoredSurface, xy_layer: Array) -> Array:
        """RGBA at rows x columns x 2 evenly spaced positions. It is transparent where there is no picture."""
        colrow = surface.grid.to_colrow(xy_layer)
        corners = colrow[[0, 0, -1, -1], [0, -1, 0, -1]]
        step = max(round(np.linalg.norm(corners[1] - corners[0]) / max(colrow.shape[1] - 1, 1)), 1)
        (left, top), (right, bottom) = (
            corners.min(axis=0).astype(int).tolist(),
            corners.max(axis=0).astype(int).tolist(),
        )
        box = Box(top, left, bottom, right).grown(2 * step, surface.grid.shape)
        if min(box.shape) <= 0 or not (path := surface.raster("ortho")):
            return np.zeros((*xy_layer.shape[:2], 4), np.uint8)
        rows, columns = (max(side // step, 1) for side in box.shape)
        with reading_raster(path):
            if surface not in self._open:
                self._open[surface] = self._stack.enter_context(rasterio.open(path))
            bands = self._open[surface].read(
                window=window(box), out_shape=(4, rows, columns), resampling=rasterio.enums.Resampling.average
            )
        scale = (columns / box.shape[1], rows / box.shape[0])
        where = ((colrow + 0.5 - (box.left, box.top)) * scale - 0.5).astype(np.float32)
        return cv2.remap(cv2.merge(list(bands)), where, None, cv2.INTER_LINEAR)

    def whole(self, surface: StoredSurface, longest_px: int) -> tuple[Grid, Array]:
        grid = surface.grid.coarser(-(-max(surface.grid.shape) // longest_px))
        return grid, self.at(surface, grid.centres())


@contextmanager
def orthophotos() -> Iterator[Orthophotos]:
    with small_cache(), ExitStack() as stack:
        yield Orthophotos(stack)


def window_round(bounds: tuple[float, ...], pixel: float, least_px: int, most_px: int) -> Grid:
    """A grid with the box in its middle and room round it, with pixels no finer than ``pixel``."""
    left, bottom, right, top = bounds
    sides = 1.3 * np.array([top - bottom, right - left])
    pixel = max(pixel, sides.max() / most_px)
    rows, columns = np.maximum(np.maximum(sides, sides.max() / 2) / pixel, least_px).astype(int).tolist()
    return Grid(
        (left + right - columns * pixel) / 2, (top + bottom + rows * pixel) / 2, pixel, (rows, columns)
    )


def texture(rgba: Array) -> Array:
    """The fine detail, which light and exposure hardly change. It is zero where there is no picture."""
    grey = cv2.cvtColor(rgba, cv2.COLOR_RGBA2GRAY).astype(np.float32)
    seen = (rgba[..., 3] == 255).astype(np.float32)
    fine, broad = (
        cv2.GaussianBlur(grey * seen, (0, 0), sigma) / (cv2.GaussianBlur(seen, (0, 0), sigma) + 1e-6)
        for sigma in (0.8, 4)
    )
    return (fine - broad) * seen
