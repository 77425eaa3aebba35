"""This module defines rectangles of pixels, and cuts a raster into blocks."""

from dataclasses import dataclass

import numpy as np

from fieldkit.core.arrays import Array


@dataclass(frozen=True, order=True)
class Box:
    """A box is a rectangle of pixels. Its ``bottom`` row and its ``right`` column are exclusive."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def around(cls, mask: Array, margin: int = 0) -> "Box":
        """Return the bounding box of a mask, which must not be empty, with a margin as far as it fits."""
        rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
        return cls(int(rows[0]), int(columns[0]), int(rows[-1]) + 1, int(columns[-1]) + 1).expand(
            margin, mask.shape
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def expand(self, margin: int, shape: tuple[int, int]) -> "Box":
        """Return this box with a margin round it, clipped to a raster of ``shape``."""
        top, left = max(self.top - margin, 0), max(self.left - margin, 0)
        return Box(top, left, min(self.bottom + margin, shape[0]), min(self.right + margin, shape[1]))

    def within(self, outer: "Box") -> "Box":
        """Return this box in the pixel coordinates of ``outer``."""
        return Box(
            self.top - outer.top, self.left - outer.left, self.bottom - outer.top, self.right - outer.left
        )


def block_grid(shape: tuple[int, int], size: int) -> list[Box]:
    """Return blocks of at most ``size`` pixels a side that cover a raster once, row by row."""
    rows, columns = shape
    return [
        Box(top, left, min(top + size, rows), min(left + size, columns))
        for top in range(0, rows, size)
        for left in range(0, columns, size)
    ]
