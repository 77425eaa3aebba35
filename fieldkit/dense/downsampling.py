"""This module merges any number of points into a cloud that fits in memory, on a voxel grid."""

from collections.abc import Iterable
from itertools import product

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.dense.cloud import KEY_STEPS, Cloud, voxel_indices, voxel_keys

MAX_POINTS = 3_000_000
_REACH = 4  # voxels; a point is compared with all within this distance, and with some up to twice as far


def voxel_downsample(parts: Iterable[Cloud], voxel: float, least_support: float = 0) -> Cloud:
    """Merge clouds into one mean point per voxel. The voxel grows until at most ``MAX_POINTS`` are left.

    Once it has had to grow, the few noisy points of far and slanting views would fill more voxels than the
    surface does. One is then dropped if it has under ``least_support`` of the support of another nearby.
    """
    held, finest = list[Cloud](), voxel

    def merge_to_fit() -> Cloud:
        nonlocal voxel
        cloud = _merge(held, voxel)
        while True:
            if least_support and voxel > finest:
                cloud = cloud.part(cloud.weights >= least_support * _greatest_nearby(cloud, _REACH * voxel))
            if len(cloud) <= MAX_POINTS:
                return cloud
            voxel *= 1.25
            cloud = _merge([cloud], voxel)

    for part in parts:
        held.append(part)
        if sum(map(len, held)) > 2 * MAX_POINTS:
            held = [merge_to_fit()]
    return merge_to_fit() if any(held) else Cloud(np.empty((0, 3), np.float32), None)


def _merge(parts: list[Cloud], voxel: float) -> Cloud:
    xyz = np.concatenate([part.xyz_local for part in parts])
    indices, weights = voxel_indices(xyz, voxel), np.concatenate([p.weights for p in parts], dtype=float)
    support = np.bincount(indices, weights)

    def means(values: Array) -> Array:
        sums = np.column_stack([np.bincount(indices, column * weights) for column in values.T])
        return (sums / support[:, None]).astype(np.float32)

    colours = [part.rgb for part in parts if part.rgb is not None]
    rgb = np.rint(means(np.concatenate(colours))).astype(np.uint8) if len(colours) == len(parts) else None
    return Cloud(means(xyz), rgb, support.astype(np.float32))


def _greatest_nearby(cloud: Cloud, cell: float) -> Array:
    """Return for each point the greatest support in its cell and the 26 cells round that."""
    keys, own = np.unique(voxel_keys(cloud.xyz_local - cloud.xyz_local.min(0), cell), return_inverse=True)
    inside, nearby = np.zeros((2, len(keys)), np.float32)
    np.maximum.at(inside, own, cloud.weights)
    for steps in product((-1, 0, 1), repeat=3):
        beside = keys + np.dot(steps, KEY_STEPS)
        found = np.searchsorted(keys, beside).clip(max=len(keys) - 1)
        np.maximum(nearby, inside[found] * (keys[found] == beside), out=nearby)
    return nearby[own]
