"""This module reads a window of an orthophoto for a tool, and checks the points that a person clicked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.errors import InputError
from fieldkit.core.raster import Grid
from fieldkit.survey.orthophotos import read_rgba
from fieldkit.survey.surface import SurveySurface

Points: TypeAlias = Sequence[Sequence[float]] | Array  # N x 2, in layer coordinates
Bounds: TypeAlias = tuple[float, float, float, float]  # left, bottom, right and top


@dataclass(frozen=True)
class OrthoVersion:
    """This is an orthophoto as it now stands. It is a key to cached work, since a new run changes it."""

    path: Path
    grid: Grid
    modified_ns: int

    @classmethod
    def of(cls, on: SurveySurface) -> Self:
        if not (path := on.raster("ortho")):
            raise on.missing("ortho")
        return cls(path, on.grid, path.stat().st_mtime_ns)

    def read(self, grid: Grid) -> tuple[Array, Array]:
        """Return the colours on any grid, and whether each pixel was seen."""
        rgba = read_rgba(self.path, grid)
        return np.ascontiguousarray(rgba[..., :3]), rgba[..., 3] > 127


def parse_points(points: Points) -> Array:
    """Return clicked points as an N x 2 array."""
    try:
        xy_layer = np.array(points, float)
    except (TypeError, ValueError) as error:
        raise InputError("A point must be two numbers.") from error
    if xy_layer.size and (xy_layer.shape[1:] != (2,) or not np.isfinite(xy_layer).all()):
        raise InputError("A point must be two numbers.")
    return xy_layer.reshape(-1, 2)


def require_on_surface(xy_layer: Array, on: SurveySurface) -> None:
    left, bottom, right, top = on.grid.bounds
    if not ((xy_layer >= (left, bottom)) & (xy_layer <= (right, top))).all():
        raise InputError(f"A point lies off the picture of {on.id}. Click on the picture.")
