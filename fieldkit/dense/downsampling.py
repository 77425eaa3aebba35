"""This module merges any number of points into a cloud that fits in memory, on a voxel grid."""

from collections.abc import Iterable
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from fieldkit.core.arrays import Array
from fieldkit.core.resources import core_count
from fieldkit.dense.cloud import KEY_STEPS, Cloud, fit_planes, voxel_indices, voxel_keys

MAX_POINTS = 3_000_000
_REACH = 4  # voxels; a point is compared with all within this distance, and with some up to twice as far
_NEIGHBOURS, _BATCH = 16, 200_000
_LEAST_OFF = 0.25  # voxels
_MOST_ASIDE = 0.8  # voxels from the middle of its neighbours. Over a surface's edge, a point is about 1.3


def voxel_downsample(parts: Iterable[Cloud], voxel: float, least_support: float = 0) -> Cloud:
    """Merge clouds into one mean point per voxel. The voxel grows until at most ``MAX_POINTS`` are left.

    Once it has had to grow, the few noisy points of far and slanting views would fill more voxels than the
    surface does. One is then dropped if it lies before or behind a surface, with under ``least_support`` of
    that surface's support.
    """
    held, finest = list[Cloud](), voxel

    def merge_to_fit() -> Cloud:
        nonlocal voxel
        cloud = _merge(held, voxel)
        while True:
            if least_support and voxel > finest:
                cloud = cloud.part(~_find_halo(cloud, voxel, least_support))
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


def _find_halo(cloud: Cloud, voxel: float, least_support: float) -> Array:
    """Return the weak points that lie over a strong surface. Those beside one may be a reveal or a recess."""
    greatest = _greatest_nearby(cloud, _REACH * voxel)
    is_weak = cloud.weights < least_support * greatest
    strong = cloud.xyz_local[~is_weak & (least_support * greatest > 1)]
    if len(strong) < _NEIGHBOURS:
        return np.zeros(len(cloud), bool)
    weak, tree = np.flatnonzero(is_weak), KDTree(strong, balanced_tree=False, compact_nodes=False)
    for batch in np.array_split(weak, 1 + len(weak) // _BATCH):
        xyz = cloud.xyz_local[batch]
        reach = 3 * _REACH * voxel
        nearest = tree.query(xyz, _NEIGHBOURS, distance_upper_bound=reach, workers=core_count())[1]
        centroids, _, axes = fit_planes(strong[nearest.clip(max=len(strong) - 1)])
        off, *aside = np.einsum("ij,ijk->ki", xyz - centroids, axes) / voxel
        is_over = (np.abs(off) > _LEAST_OFF) & (np.hypot(*aside) < _MOST_ASIDE)
        is_weak[batch] = is_over & (nearest[:, -1] < len(strong))
    return is_weak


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
