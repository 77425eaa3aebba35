"""This module reads the raster under inspection one box at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid

_GREY_BLOCK_PX = 256
_GREY_BLOCKS_KEPT = 256
_SHRINK_BLOCK_PX = 1024
_SAMPLE_ROWS = 256


@dataclass(frozen=True)
class RasterReader:
    shape: tuple[int, int]
    read: Callable[[Box], tuple[Array, Array]]  # 8-bit RGB, and whether each pixel was seen
    inspectable: Callable[[Box], Array] | None = None

    @classmethod
    def of(cls, rgb: Array, seen: Array | None = None) -> "RasterReader":
        known = np.ones(rgb.shape[:2], bool) if seen is None else seen
        return cls((rgb.shape[0], rgb.shape[1]), lambda box: (rgb[box.slices], known[box.slices]))

    def is_left_out(self, box: Box) -> bool:
        """Return whether nothing in the box is to be inspected, which is known without reading it."""
        return self.inspectable is not None and not self.inspectable(box).any()

    def mask_uninspectable(self) -> "RasterReader":
        """Return a reader that counts whatever is not inspectable as unseen."""

        def read(box: Box) -> tuple[Array, Array]:
            rgb, seen = self.read(box)
            return rgb, seen & self.inspectable(box) if self.inspectable else seen

        return RasterReader(self.shape, read)

    def downsample(self, factor: int) -> "RasterReader":
        """Return a reader that averages ``factor`` x ``factor`` pixels into one, dropping any remainder."""

        def read_averaged(read: Callable[[Box], Array], box: Box, bands: int) -> Array:
            pixels = np.empty((*box.shape, bands), np.uint8)
            for part in block_grid(box.shape, _SHRINK_BLOCK_PX // factor):
                top, left = (box.top + part.top) * factor, (box.left + part.left) * factor
                full = read(Box(top, left, top + part.shape[0] * factor, left + part.shape[1] * factor))
                small = cv2.resize(full, part.shape[::-1], interpolation=cv2.INTER_AREA)
                pixels[part.slices] = np.atleast_3d(small)
            return pixels

        def full_rgba(box: Box) -> Array:
            rgb, seen = self.read(box)
            rgba = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)
            rgba[..., 3] *= seen
            return rgba

        def read(box: Box) -> tuple[Array, Array]:
            rgba = read_averaged(full_rgba, box, 4)
            return rgba[..., :3].copy(), rgba[..., 3] == 255

        def inspectable(box: Box) -> Array:
            return read_averaged(lambda part: full(part) * np.uint8(255), box, 1)[..., 0] == 255

        shape = self.shape[0] // factor, self.shape[1] // factor
        if self.inspectable is None:
            return RasterReader(shape, read)
        full = self.inspectable
        return RasterReader(shape, read, inspectable)


class GreyReader:
    """This reader gives grey levels, with NaN where nothing was seen. It caches recent blocks."""

    def __init__(self, picture: RasterReader) -> None:
        def decode(block: Box) -> Array:
            rgb, seen = picture.read(block.expand(0, picture.shape))
            grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
            grey[~seen] = np.nan
            return grey

        self.shape = picture.shape
        self._block = lru_cache(_GREY_BLOCKS_KEPT)(decode)

    def read(self, box: Box) -> Array:
        """Return the grey levels in ``box``, which may reach beyond the raster."""
        grey = np.full(box.shape, np.nan, np.float32)
        for block, shared in intersecting_blocks(box.expand(0, self.shape), _GREY_BLOCK_PX):
            grey[shared.within(box).slices] = self._block(block)[shared.within(block).slices]
        return grey

    def sample(self, colrow: Array) -> Array:
        """Interpolate at N x K x 2 positions, of which neighbours along N must lie close together."""
        parts = []
        for start in range(0, len(colrow), _SAMPLE_ROWS):
            part = colrow[start : start + _SAMPLE_ROWS]
            box = bounding_box(part[:, [0, -1]].reshape(-1, 2), 5)
            local = (part - (box.left, box.top)).astype(np.float32)
            parts.append(cv2.remap(self.read(box), local[..., 0], local[..., 1], cv2.INTER_LANCZOS4))
        return np.maximum(np.concatenate(parts), 0)  # Lanczos adds no blur of its own, but it overshoots


def bounding_box(colrow: Array, margin: int) -> Box:
    """Return the box round N x 2 positions, with a margin. It may reach beyond the raster."""
    left, top = np.floor(colrow.min(axis=0)).astype(int).tolist()
    right, bottom = np.ceil(colrow.max(axis=0)).astype(int).tolist()
    return Box(top - margin, left - margin, bottom + margin + 1, right + margin + 1)


def intersecting_blocks(box: Box, size: int) -> Iterator[tuple[Box, Box]]:
    """Yield each square of a grid of ``size`` that ``box`` touches, with their intersection."""
    if min(box.shape) <= 0:
        return
    for top in range(box.top // size * size, box.bottom, size):
        for left in range(box.left // size * size, box.right, size):
            bottom, right = top + size, left + size
            start = max(top, box.top), max(left, box.left)
            yield Box(top, left, bottom, right), Box(*start, min(bottom, box.bottom), min(right, box.right))
