"""A surface is a flat sheet in metres, with a mapping to and from the site.

Its raster and its defects lie in *layer* coordinates: the site's for the plan, the sheet's for the rest.
"""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.crs import SiteFrame
from fieldkit.core.raster import Grid
from fieldkit.core.shapes import Plane, Shape

Kind: TypeAlias = Literal["plan", "wall", "roof", "tower", "vault"]


@dataclass(frozen=True)
class Surface:
    id: str
    kind: Kind
    shape: Shape
    offset: Array  # layer coordinates of u = v = 0
    grid: Grid  # of the orthophoto, in layer coordinates

    def to_local(self, xy_layer: Array, w: Array, dtype: type = np.float64) -> Array:
        uvw: Array = np.empty((*w.shape, 3), dtype)
        # NumPy is several times slower on all of so short an axis at once.
        for axis in (0, 1):
            np.subtract(xy_layer[..., axis], self.offset[axis], out=uvw[..., axis], casting="same_kind")
        uvw[..., 2] = w
        return self.shape.to_local(uvw)

    def outward(self, xy_layer: Array) -> Array:
        # A plane faces one way everywhere, so the positions need not be worked out.
        return self.shape.outward(xy_layer if isinstance(self.shape, Plane) else xy_layer - self.offset)

    def axes_at(self, xy_layer: Array) -> Array:
        """Return ... x 3 x 3: the directions of the raster's columns and rows, and of ``w``."""
        if isinstance(self.shape, Plane):
            axes = (self.shape.axes * [[1], [-1], [1]]).astype(np.float32)
            return np.broadcast_to(axes, (*xy_layer.shape[:-1], 3, 3))
        level, outward = np.zeros(xy_layer.shape[:-1]), self.outward(xy_layer)
        right = (self.to_local(np.add(xy_layer, (1e-4, 0)), level) - self.to_local(xy_layer, level)) / 1e-4
        return np.stack([right, np.cross(right, outward), outward], axis=-2).astype(np.float32)

    def crs_wkt(self, frame: SiteFrame) -> str:
        return frame.wkt if self.kind == "plan" else frame.sheet_wkt

    def describe(self, origin_site: Array) -> dict[str, Any]:
        """Return the mapping from layer to site coordinates, in plain numbers."""
        return {"offset": self.offset.tolist()} | self.shape.describe(origin_site)
