"""This module defines the interface that every point cloud format shares."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pyproj import CRS

from fieldkit.core.arrays import Array
from fieldkit.core.errors import InputError

if TYPE_CHECKING:
    import laspy

MAX_POINTS = 2_000_000_000
CHUNK_POINTS = 1_000_000


@dataclass(frozen=True)
class Points:
    xyz: Array  # float64, in the file's own coordinates and units
    rgb: Array | None  # uint8


@dataclass(frozen=True)
class CloudFile(ABC):
    """A cloud file can be read any number of times, and holds no file open in between."""

    path: Path
    crs: CRS | None
    count: int
    metres_per_z: float  # heights may have another unit than X and Y

    @abstractmethod
    def chunks(self) -> Iterator[Points]:
        """Yield all points in the file's order. Raise ``InputError`` if the file proves to be damaged."""

    @abstractmethod
    def las_header(self) -> "laspy.LasHeader":
        """Return a new header for a LAS file that holds all of this cloud."""

    @abstractmethod
    def las_records(self) -> Iterator["laspy.ScaleAwarePointRecord"]:
        """Yield all points with all their attributes, in the file's order and ``las_header``'s layout."""


def check_count(path: Path, count: int) -> None:
    if count > MAX_POINTS:
        raise InputError(
            f"{path} says it has {count:,} points, and the limit is {MAX_POINTS:,}. Thin or cut it."
        )


def white_value(brightest: float) -> int:
    """Return the value of white, given a file's largest. Writers use 0-1, 0-255 and 0-65535 alike."""
    return 1 if brightest <= 1 else 255 if brightest <= 255 else 65535


def to_uint8(rgb: Array, full: int) -> Array:
    """Convert colours that run from 0 to ``full`` to uint8."""
    if full == 65535:
        return (rgb.astype(np.uint16, copy=False) >> 8).astype(np.uint8)
    return (np.rint(rgb * 255) if full == 1 else rgb).astype(np.uint8)
