"""This module reduces a point cloud to surfels, which are small oriented discs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from fieldkit.core.arrays import Array
from fieldkit.core.resources import core_count
from fieldkit.dense.cloud import Cloud, fit_planes, voxel_indices, voxel_means

_MAX_SURFELS = 350_000
_NEIGHBOURS = 14


@dataclass(frozen=True)
class Surfels:
    """The surfels cover the site. Later stages use them to find walls and to test for occlusion."""

    xyz_local: Array
    normal: Array  # unit length; which side is the front is not yet known
    radius: Array
    roughness: Array  # spread off the disc's plane, as a share of the spread along it
    of_point: Array  # for each point of the cloud, its surfel

    @cached_property
    def spacing(self) -> float:
        return float(np.median(self.radius))


def fit_surfels(cloud: Cloud, voxel: float) -> Surfels:
    """Fit one surfel per voxel. Its normal is the least principal axis of the neighbouring voxels' means."""
    while (indices := voxel_indices(cloud.xyz_local, voxel)).max() >= _MAX_SURFELS:
        voxel *= 1.25
    xyz = voxel_means(cloud.xyz_local, indices).astype(np.float32)
    distance, nearest = KDTree(xyz, balanced_tree=False).query(xyz, _NEIGHBOURS, workers=core_count())
    _, spread, axes = fit_planes(xyz[np.minimum(nearest, len(xyz) - 1)])
    roughness = np.sqrt(np.maximum(spread[:, 0], 0) / np.maximum(spread[:, 1], 1e-12))
    # A stray point is far from its neighbours, and must not become a large disc.
    radius = np.minimum(distance[:, 3], 2.5 * np.median(distance[:, 3])).astype(np.float32)
    return Surfels(xyz, np.ascontiguousarray(axes[:, :, 0]), radius, roughness, indices)
