"""This module holds a point cloud in memory and downsamples it on a voxel grid."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from fieldkit.core.arrays import Array
from fieldkit.core.resources import core_count

MAX_POINTS = 3_000_000
_NEIGHBOURS = 14


@dataclass(frozen=True)
class Cloud:
    xyz_local: Array  # float32
    rgb: Array | None

    def __len__(self) -> int:
        return len(self.xyz_local)

    def part(self, kept: Array) -> "Cloud":
        return Cloud(self.xyz_local[kept], None if self.rgb is None else self.rgb[kept])


def voxel_downsample(parts: Iterable[Cloud], voxel: float) -> Cloud:
    """Merge clouds into one mean point per voxel. The voxel grows until at most ``MAX_POINTS`` are left."""
    held: list[Cloud] = []
    for part in parts:
        held.append(part)
        if sum(map(len, held)) > 2 * MAX_POINTS:
            whole, voxel = _merge(held, voxel)
            held = [whole]
    return _merge(held, voxel)[0] if held else Cloud(np.empty((0, 3), np.float32), None)


def local_spacing(cloud: Cloud, xyz_local: Array) -> Array:
    """Estimate the cloud's point spacing at these places, as the side of the square that a point covers."""
    tree = KDTree(cloud.xyz_local, balanced_tree=False)
    distance, _ = tree.query(xyz_local, [_NEIGHBOURS], workers=core_count())
    return distance[:, 0] * np.sqrt(np.pi / _NEIGHBOURS)


def voxel_indices(xyz: Array, voxel: float) -> Array:
    """Number the occupied voxels from zero, and return the number of each point's voxel."""
    key = np.zeros(len(xyz), np.int64)
    for values in xyz.T:
        key = key << 21 | np.floor(values / voxel).astype(np.int64) & (2**21 - 1)
    return np.unique(key, return_inverse=True)[1]


def voxel_means(values: Array, indices: Array) -> Array:
    return np.column_stack([np.bincount(indices, v) for v in values.T]) / np.bincount(indices)[:, None]


def _merge(parts: list[Cloud], voxel: float) -> tuple[Cloud, float]:
    xyz = np.concatenate([part.xyz_local for part in parts])
    colours = [part.rgb for part in parts if part.rgb is not None]
    rgb = np.concatenate(colours) if len(colours) == len(parts) else None
    if not len(xyz):
        return Cloud(xyz, rgb), voxel
    while (indices := voxel_indices(xyz, voxel)).max() >= MAX_POINTS:
        voxel *= 1.25
    rgb = None if rgb is None else voxel_means(rgb, indices).astype(np.float32).astype(np.uint8)
    return Cloud(voxel_means(xyz, indices).astype(np.float32), rgb), voxel
