"""This module defines what the reader of every pose format returns."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import scipy
from pyproj import CRS

from fieldkit.core.arrays import Array
from fieldkit.core.camera import Lens

SizelessLens: TypeAlias = Callable[[int, int], Lens]  # a normalised calibration, given the photo's size


@dataclass(frozen=True, eq=False)
class Shot:
    name: str  # as the package wrote it: with or without folders and a suffix
    lens: Lens | SizelessLens
    rotation: Array  # rows are the camera's right, down and forward, in the export's axes
    centre: Array  # in the export's own units, east or longitude first


@dataclass(frozen=True)
class Export:
    """An export holds cameras as their package solved them. In a geographic CRS, axes are east, north, up."""

    source: str
    shots: list[Shot]
    crs: CRS | None = None
    geocentric: bool = False  # the coordinates are Earth-centred metres, on the datum of ``crs``
    scaled: bool = True
    upright: bool = True
    scene: Array | None = None  # a point amid what was photographed
    geoid_m: float | None = None  # the height of the vertical datum over the ellipsoid, if geocentric
    cloud: Path | None = None
    dsm: Path | None = None


def rotation_from_opk(angles_deg: Array) -> Array:
    """Rotate a camera that looks down its -z, with y up, by omega, phi and kappa about x, y and z."""
    rotation = scipy.spatial.transform.Rotation.from_euler("XYZ", angles_deg, degrees=True)
    return np.diag([1, -1, -1]) @ rotation.as_matrix().T


def nearest_rotation(matrix: Array) -> Array:
    left, _, right = np.linalg.svd(matrix)
    return left @ right
