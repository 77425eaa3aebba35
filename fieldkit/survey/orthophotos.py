"""This module reads any window of a stored orthophoto, at any scale."""

import math
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.errors import RasterioError

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.context import scoped
from fieldkit.core.errors import InputError
from fieldkit.core.gdal_cache import small_cache
from fieldkit.core.raster import Grid, window
from fieldkit.survey.surface import SurveySurface, reading_raster

_LONGEST_PX = 6000


class Orthophotos:
    """This reader keeps its files open, and so their decoded blocks. Threads may share it."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._open: dict[tuple[Path, int | None], rasterio.DatasetReader] = {}
        self._locks: dict[Path, threading.Lock] = {}

    def read(self, path: Path, grid: Grid) -> Array:
        """Resample a raster on to ``grid``, from the overview that suits. Empty parts are transparent."""
        rgba = np.zeros((*grid.shape, 4), np.uint8)
        try:
            with self._lock_of(path):
                full = self._dataset(path)
                level = sum(factor * full.res[0] <= 1.2 * grid.pixel for factor in full.overviews(1)) - 1
                source = self._dataset(path, level) if level >= 0 else full
                to_source = ~source.transform @ grid.transform
                (left, top), (right, bottom) = to_source @ (0, 0), to_source @ grid.shape[::-1]
                box = Box(int(top), int(left), int(bottom), int(right)).expand(3, source.shape)
                if min(box.shape) <= 0:
                    return rgba
                bands = [
                    *source.read((1, 2, 3), window=window(box)),
                    source.read_masks(1, window=window(box)),
                ]
        except RasterioError as error:
            raise InputError(f"{path} cannot be read ({error}). Run 'fieldkit inspect' again.") from error
        pixels = cv2.merge(bands)
        if to_source.a > 1.3:
            pixels = cv2.GaussianBlur(pixels, (0, 0), 0.35 * to_source.a)
        column, row = np.subtract(to_source @ (0.5, 0.5), (box.left + 0.5, box.top + 0.5))
        matrix = np.array([[to_source.a, 0, column], [0, to_source.e, row]])
        return cv2.warpAffine(pixels, matrix, grid.shape[::-1], rgba, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    def at(self, surface: SurveySurface, xy_layer: Array) -> Array:
        """Sample RGBA at rows x columns x 2 evenly spaced positions, transparent off the picture."""
        colrow = surface.grid.to_colrow(xy_layer)
        corners = colrow[[0, 0, -1, -1], [0, -1, 0, -1]]
        step = max(round(np.linalg.norm(corners[1] - corners[0]) / max(colrow.shape[1] - 1, 1)), 1)
        left, top = corners.min(axis=0).astype(int).tolist()
        right, bottom = corners.max(axis=0).astype(int).tolist()
        box = Box(top, left, bottom, right).expand(2 * step, surface.grid.shape)
        if min(box.shape) <= 0 or not (path := surface.raster("ortho")):
            return np.zeros((*xy_layer.shape[:2], 4), np.uint8)
        rows, columns = (max(side // step, 1) for side in box.shape)
        with self._lock_of(path), reading_raster(path):
            bands = self._dataset(path).read(
                window=window(box), out_shape=(4, rows, columns), resampling=rasterio.enums.Resampling.average
            )
        scale = (columns / box.shape[1], rows / box.shape[0])
        where = ((colrow + 0.5 - (box.left, box.top)) * scale - 0.5).astype(np.float32)
        return cv2.remap(cv2.merge(list(bands)), where, None, cv2.INTER_LINEAR)

    def whole(self, surface: SurveySurface, longest_px: int) -> tuple[Grid, Array]:
        grid = surface.grid.coarser(-(-max(surface.grid.shape) // longest_px))
        return grid, self.at(surface, grid.centres())

    def _lock_of(self, path: Path) -> threading.Lock:
        # A defaultdict could give two threads a lock each, since hashing a path lets another thread run.
        return self._locks.setdefault(path, threading.Lock())

    def _dataset(self, path: Path, level: int | None = None) -> rasterio.DatasetReader:
        if (path, level) not in self._open:
            # GDAL takes a level of None to mean that the file's overviews are to be hidden.
            source = rasterio.open(path) if level is None else rasterio.open(path, overview_level=level)
            self._open[path, level] = source
            self._stack.callback(source.close)
        return self._open[path, level]


_shared: ContextVar[Orthophotos | None] = ContextVar("orthophotos", default=None)


@contextmanager
def open_orthophotos() -> Iterator[Orthophotos]:
    """Yield a reader. All that is read within the ``with`` block, also by its tasks, shares that one."""
    with small_cache(), ExitStack() as stack, scoped(_shared, orthos := _shared.get() or Orthophotos(stack)):
        yield orthos


def grid_around(bounds: tuple[float, ...], pixel: float, min_px: int, max_px: int) -> Grid:
    """Return a grid centred on ``bounds``, with a margin, and with pixels no finer than ``pixel``."""
    left, bottom, right, top = bounds
    sides = 1.3 * np.array([top - bottom, right - left])
    pixel = max(pixel, sides.max() / max_px)
    rows, columns = np.maximum(np.maximum(sides, sides.max() / 2) / pixel, min_px).astype(int).tolist()
    return Grid(
        (left + right - columns * pixel) / 2, (top + bottom + rows * pixel) / 2, pixel, (rows, columns)
    )


def high_pass(rgba: Array) -> Array:
    """Return the fine detail, which light and exposure hardly change. It is zero off the picture."""
    grey = cv2.cvtColor(rgba, cv2.COLOR_RGBA2GRAY).astype(np.float32)
    seen = (rgba[..., 3] == 255).astype(np.float32)
    fine, broad = (
        cv2.GaussianBlur(grey * seen, (0, 0), sigma) / (cv2.GaussianBlur(seen, (0, 0), sigma) + 1e-6)
        for sigma in (0.8, 4)
    )
    return (fine - broad) * seen


def read_rgba(path: Path, grid: Grid) -> Array:
    """Read one window, as ``Orthophotos.read`` does."""
    with open_orthophotos() as orthos:
        return orthos.read(path, grid)


def overview_grid(bounds: tuple[float, float, float, float], pixel: float, max_px: float) -> Grid:
    """Return a grid over ``bounds`` of at most about ``max_px`` pixels, none finer than ``pixel``."""
    width, height = bounds[2] - bounds[0], bounds[3] - bounds[1]
    coarsest = max(pixel, math.sqrt(width * height / max_px), max(width, height) / _LONGEST_PX)
    return Grid.covering(*bounds, coarsest)
