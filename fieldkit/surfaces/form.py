"""This module presses a simulated cloth against a wall, to find its plants and hollows."""

from dataclasses import dataclass

import numpy as np
import rasterio.features
import shapely
from scipy import ndimage
from shapely import Polygon

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.masks import close_disk, dilate_disk, open_disk, seeded_components, small_components
from fieldkit.core.raster import Grid
from fieldkit.core.surface import Surface
from fieldkit.ground import press_cloth
from fieldkit.surfaces.relief import Relief
from fieldkit.surfaces.site import Site

_REACH_M = 0.4  # what stands further off than this, the photos can look behind
_STEMS_M = 1.0
_MAX_POCKET_M2 = 0.3
_MIN_GAP_M2 = 0.008  # a header
_GAP_DEPTHS_M = (0.04, 0.25)


@dataclass(frozen=True)
class WallForm:
    """A wall's form holds rasters on the grid of its relief."""

    grid: Grid
    hidden: Array  # boolean: behind the stems and the fringe of a plant
    depth_m: Array  # of hollows

    def find_pockets(self, extent: Array) -> Array:
        """Return small hollows, such as lost bricks, with their rims. They are all edge, but are searched."""
        small = small_components(self.depth_m > 0, _MAX_POCKET_M2 / self.grid.pixel**2)
        return dilate_disk(small & ~seeded_components(small, dilate_disk(~extent, 8)), 3)

    def find_lost_bricks(self, w: Array, inspected: Array) -> list[Polygon]:
        """Return the outlines of hollows the size of a brick or a few, cut sharply into a flat face."""
        parts, found = ndimage.label(self.depth_m > _GAP_DEPTHS_M[0] / 2)[0], []
        for label, (rows, columns) in enumerate(ndimage.find_objects(parts), 1):
            box = Box(rows.start, columns.start, rows.stop, columns.stop).expand(6, parts.shape)
            part, depths_m = parts[box.slices] == label, self.depth_m[box.slices]
            deep_m, ring = np.quantile(depths_m[part], 0.9), dilate_disk(part, 5) & ~dilate_disk(part, 2)
            mouth = part & (depths_m > deep_m / 2)
            if (
                _MIN_GAP_M2 <= mouth.sum() * self.grid.pixel**2 <= _MAX_POCKET_M2
                and _GAP_DEPTHS_M[0] <= deep_m <= _GAP_DEPTHS_M[1]
                and inspected[box.slices][part | ring].all()
                and np.ptp(w[box.slices][ring]) < deep_m / 8
            ):
                transform = self.grid.part(box).transform
                shapes = rasterio.features.shapes(mouth.view(np.uint8), mouth, transform=transform)
                found.append(max((shapely.geometry.shape(shape) for shape, _ in shapes), key=shapely.area))
        return found


def measure_wall_form(surface: Surface, relief: Relief, site: Site) -> WallForm | None:
    """Return the wall's form, or None where the cloud shows no even face."""
    standing = site.inlier_points & ~site.floor[site.surfels.of_point]
    uvw = surface.shape.to_uvw(site.cloud.xyz_local[standing])
    xyw = uvw + np.append(surface.offset, 0)
    cell, inside = relief.grid.cells(xyw[:, :2])
    near = relief.extent.ravel()[cell] & (np.abs(xyw[inside, 2] - relief.w.ravel()[cell]) < _REACH_M)
    if not (face := press_cloth(xyw[inside][near], relief.grid)):
        return None
    # Carving stands before the face too, but only stems lead to leaves.
    leaves = np.zeros(relief.grid.shape, bool)
    leaves.ravel()[cell[near & site.leaf_points[standing][inside]]] = True
    leaves = open_disk(close_disk(leaves, 3) & relief.foliage, 4)
    hidden = seeded_components(face.covered, leaves) & dilate_disk(leaves, _STEMS_M / relief.grid.pixel)
    return WallForm(relief.grid, hidden, face.depth_m)
