"""This module lays a grid of patches over a raster, and encodes it window by window."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.cache import run_distributed, submit
from fieldkit.core.masks import fill_unseen
from fieldkit.core.raster_reader import RasterReader
from fieldkit.features.encoder import PATCH_PX, Encoder

_PATCH_M = 0.2  # Areas of decay show best in patches of about a brick.
_FINEST_PX, _UNSCALED_PX, _COARSEST_PX = 28, 42, 56
_LARGEST_PATCH_M = 0.45  # A coarse raster is enlarged, so that a square metre still spans some patches.
_LEAST_PATCHES = 24  # across a square picture, so that a small one is enlarged
_MOST_ENLARGED_PX = 4
_WINDOW_PATCHES = 26  # Attention makes a larger window cost more for each patch.


@dataclass(frozen=True)
class PatchGrid:
    """A whole number of patches covers the raster, so their sides are not whole numbers of pixels."""

    raster_shape: tuple[int, int]
    shape: tuple[int, int]

    @classmethod
    def over(cls, raster_shape: tuple[int, int], gsd_m: float | None) -> "PatchGrid":
        patch_px: float = _UNSCALED_PX
        if gsd_m:
            patch_px = min(np.clip(_PATCH_M / gsd_m, _FINEST_PX, _COARSEST_PX), _LARGEST_PATCH_M / gsd_m)
        patch_px = min(patch_px, math.sqrt(math.prod(raster_shape)) / _LEAST_PATCHES)
        return cls.of_patches(raster_shape, max(patch_px, _MOST_ENLARGED_PX))

    @classmethod
    def of_patches(cls, raster_shape: tuple[int, int], patch_px: float) -> "PatchGrid":
        rows, columns = (max(round(side / patch_px), 1) for side in raster_shape)
        return cls(raster_shape, (rows, columns))

    @property
    def patch_px(self) -> Array:
        """Return the height and the width of a patch."""
        return np.divide(self.raster_shape, self.shape)

    @property
    def mean_patch_px(self) -> float:
        return float(self.patch_px.mean())

    def windows(self) -> list[Box]:
        """Return boxes of patches, of nearly one size, that cover the grid."""
        spans = (
            np.linspace(0, n, math.ceil(n / _WINDOW_PATCHES) + 1).round().astype(int) for n in self.shape
        )
        down, across = (list(pairwise(edges.tolist())) for edges in spans)
        return [Box(top, left, bottom, right) for (top, bottom), (left, right) in product(down, across)]

    def pixels(self, patches: Box) -> Box:
        corners = np.array([(patches.top, patches.left), (patches.bottom, patches.right)]) * self.patch_px
        return Box(*corners.round().astype(int).ravel().tolist())

    def resample(self, values: Array, box: Box) -> Array:
        """Interpolate a float32 value of each patch at the pixels of ``box``."""
        down, across = 1 / self.patch_px
        matrix = np.array(
            [(across, 0, (box.left + 0.5) * across - 0.5), (0, down, (box.top + 0.5) * down - 0.5)]
        )
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(values, matrix, box.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def interpolate(self, values: Array, colrow: Array) -> Array:
        """Interpolate a value of each patch at N x 2 positions."""
        return map_coordinates(
            values, ((colrow[:, ::-1] + 0.5) / self.patch_px - 0.5).T, order=1, mode="nearest"
        )

    def sample(self, values: Array, colrow: Array) -> Array:
        """Return the values of the patches that hold N x 2 positions."""
        patches = ((colrow[:, ::-1] + 0.5) // self.patch_px).astype(int)
        return values[*patches.clip(0, np.subtract(self.shape, 1)).T]


def resize_to_patches(rgb: Array, shape: tuple[int, int]) -> Array:
    """Return the image at the size at which the encoder cuts it into ``shape`` patches."""
    size = shape[1] * PATCH_PX, shape[0] * PATCH_PX
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if size[0] < rgb.shape[1] else cv2.INTER_CUBIC)


def prepare_patches(rgb: Array, seen: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    """Return the arguments of ``Encoder.embed``: the image, and the patches in which anything was seen."""
    if seen.all():
        return resize_to_patches(rgb, shape), np.ones(shape, bool)
    shares = cv2.resize(seen.astype(np.float32), shape[::-1], interpolation=cv2.INTER_AREA)
    return resize_to_patches(fill_unseen(rgb, seen), shape), shares > 0


def encode_windows(
    raster: RasterReader, grid: PatchGrid, encoder: Encoder, workers: int | None, description: str
) -> Iterator[tuple[Box, Array]]:
    """Yield each window that has something to inspect, with its features. The run's cache keeps them."""
    windows = grid.windows()
    encoded = run_distributed(partial(_encode_window, raster, grid, encoder), windows, description, workers)
    return ((window, found) for window, found in zip(windows, encoded, strict=True) if found is not None)


def _encode_window(raster: RasterReader, grid: PatchGrid, encoder: Encoder, window: Box) -> Array | None:
    if raster.is_left_out(box := grid.pixels(window)):
        return None
    rgb, seen = raster.read(box)
    if not (seen & raster.inspectable(box) if raster.inspectable else seen).any():
        return None
    return submit(Encoder.embed, encoder, *prepare_patches(rgb, seen, window.shape))
