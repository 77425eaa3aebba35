"""This module holds a point cloud in memory, and bins it into voxels."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from fieldkit.core.arrays import Array
from fieldkit.core.resources import core_count

KEY_STEPS = (2**42, 2**21, 1)
_NEIGHBOURS = 14


@dataclass(frozen=True)
class Cloud:
    xyz_local: Array  # float32
    rgb: Array | None
    support: Array | None = None  # how many measurements each point stands for; under 1, it is doubtful

    def __len__(self) -> int:
        return len(self.xyz_local)

    @property
    def weights(self) -> Array:
        return np.ones(len(self), np.float32) if self.support is None else self.support

    def part(self, kept: Array) -> "Cloud":
        return Cloud(self.xyz_local[kept], None if self.rgb is None else self.rgb[kept], self.weights[kept])


def local_spacing(cloud: Cloud, xyz_local: Array) -> Array:
    """Estimate the cloud's point spacing at these places, as the side of the square that a point covers."""
    tree = KDTree(cloud.xyz_local, balanced_tree=False)
    distance, _ = tree.query(xyz_local, [_NEIGHBOURS], workers=core_count())
    return distance[:, 0] * np.sqrt(np.pi / _NEIGHBOURS)


def fit_planes(groups: Array) -> tuple[Array, Array, Array]:
    """Return each group's centroid, and its spreads and principal axes (as columns), the least first."""
    offsets = groups - (centroids := groups.mean(1))[:, None]
    spread, axes = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)
    return centroids, spread, axes


def voxel_keys(xyz: Array, voxel: float) -> Array:
    """Return a key for each point's voxel. A step along an axis adds one of ``KEY_STEPS`` to it."""
    key = np.zeros(len(xyz), np.int64)
    for values in xyz.T:
        key = key << 21 | np.floor(values / voxel).astype(np.int64) & (2**21 - 1)
    return key


def voxel_indices(xyz: Array, voxel: float) -> Array:
    """Number the occupied voxels from zero, and return the number of each point's voxel."""
    return np.unique(voxel_keys(xyz, voxel), return_inverse=True)[1]


def voxel_means(values: Array, indices: Array) -> Array:
    return np.column_stack([np.bincount(indices, v) for v in values.T]) / np.bincount(indices)[:, None]
