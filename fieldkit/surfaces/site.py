"""This module gathers what the surfaces stage knows of the site: its cloud, ground classes and cameras."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from fieldkit.core.arrays import Array
from fieldkit.core.crs import SiteFrame
from fieldkit.core.raster import Grid
from fieldkit.core.resources import core_count
from fieldkit.dense.cloud import Cloud
from fieldkit.dense.surfels import Surfels
from fieldkit.ground import Ground, PointClass
from fieldkit.surfaces.growing import OrientedSurfels
from fieldkit.surfaces.visibility import OrientedNormals, Visibility

_PLANTS = (PointClass.LOW_VEGETATION, PointClass.MEDIUM_VEGETATION, PointClass.HIGH_VEGETATION)
_SMOOTH = 0.3
_TOUCHING = 2.5  # in spacings of the surfels


@dataclass(frozen=True)
class Site:
    """A site's masks have one value for each surfel, unless they are named for points."""

    frame: SiteFrame
    cloud: Cloud
    surfels: Surfels
    ground: Ground
    visibility: Visibility
    observed: OrientedNormals
    bridge: float  # the plan is carried across gaps in the cloud of up to twice this
    dsm: tuple[Grid, Array] | None = None  # the user's own heights, on which the plan is then drawn
    photographed: bool = True  # false for a cloud alone, whose cameras are virtual

    @cached_property
    def oriented(self) -> OrientedSurfels:
        surfels, smooth = self.surfels, self.surfels.roughness < _SMOOTH
        loose = np.zeros_like(smooth)
        return OrientedSurfels(surfels.xyz_local, self.observed.normal, smooth, surfels.spacing, loose)

    @cached_property
    def pixels(self) -> Array:
        """Return how many pixels each surfel has in its best photo."""
        return (self.surfels.radius / self.observed.pixel) ** 2

    @property
    def photo_pixels(self) -> float:
        lenses = [camera.lens for camera in self.visibility.cameras]
        return float(np.median([lens.width * lens.height for lens in lenses]))

    @cached_property
    def _neighbours(self) -> tuple[Array, Array]:
        xyz, reach = self.surfels.xyz_local, _TOUCHING * self.surfels.spacing
        tree = KDTree(xyz, balanced_tree=False)
        nearest = tree.query(xyz, range(2, 8), distance_upper_bound=reach, workers=core_count())[1]
        return np.nonzero(nearest < len(xyz))[0], nearest[nearest < len(xyz)]

    def label_components(self, among: Array) -> Array:
        """Label each surfel by its connected component, linking only the surfels ``among`` the mask."""
        one, other = self._neighbours
        linked = among[one] & among[other]
        links = coo_array((np.ones(linked.sum(), bool), (one[linked], other[linked])), (len(among),) * 2)
        return connected_components(links, directed=False)[1]

    @cached_property
    def leaf_points(self) -> Array:
        """Return the plant points that are green too. By shape alone, carving and rubble look like plants."""
        if self.cloud.rgb is None or not self.photographed:
            return self.plant_points
        red, green, blue = (np.bincount(self.surfels.of_point, channel) for channel in self.cloud.rgb.T)
        return self.plant_points & ((green > 0.97 * red) & (green > 1.25 * blue))[self.surfels.of_point]

    @cached_property
    def leaves(self) -> Array:
        return self._majority(self.leaf_points)

    @cached_property
    def plant_points(self) -> Array:
        """Return the points classed as plants, except on a smooth upright face, however green its paint."""
        built = (self.surfels.roughness < _SMOOTH / 2) & (np.abs(self.surfels.normal[:, 2]) < 0.3)
        return np.isin(self.ground.classes, _PLANTS) & ~built[self.surfels.of_point]

    @cached_property
    def inlier_points(self) -> Array:
        return self.ground.classes != PointClass.NOISE

    @cached_property
    def plants(self) -> Array:
        return self._majority(self.plant_points)

    @cached_property
    def floor(self) -> Array:
        """Return the ground, except for the foot of a wall, which the ground filter may take for it."""
        return self._majority(self.ground.classes == PointClass.GROUND) & (self.observed.normal[:, 2] > 0.3)

    @property
    def point_spacing(self) -> float:
        return self.surfels.spacing * math.sqrt(len(self.surfels.radius) / len(self.cloud))

    def _majority(self, of_points: Array) -> Array:
        return 2 * np.bincount(self.surfels.of_point, of_points) > np.bincount(self.surfels.of_point)
