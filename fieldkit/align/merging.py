"""This module merges the models of overlapping sub-blocks, by the observations that they share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pycolmap
from scipy.spatial.transform import Rotation

from fieldkit.align.block import SEED
from fieldkit.align.sparse import SparseModel
from fieldkit.core.arrays import Array

_MIN_SHARED_POINTS = 30
_TOLERANCE = 0.03  # of the distance to the subject, since each sub-block bends in its own way
_MAX_TURN_DEG = 10


def merge_models(models: Sequence[SparseModel]) -> SparseModel:
    """Return the first model with all the others that fit on, directly or through each other.

    Points with an observation in common become one, even where the models have drifted apart round a
    loop, so that an adjustment closes it.
    """
    rows = np.concatenate([np.column_stack([model.image, model.pixel]) for model in models])
    observations, numbers = np.unique(rows, axis=0, return_inverse=True)
    seen = np.split(numbers.ravel(), np.cumsum([len(model.image) for model in models])[:-1])
    point = np.full(len(observations), -1)  # of each observation, once it has one
    point[seen[0]] = models[0].point
    lenses, images, xyz = models[0].lenses, models[0].images, models[0].xyz
    waiting = list(range(1, len(models)))
    while waiting:
        waiting.remove(best := max(waiting, key=lambda index: (point[seen[index]] >= 0).sum()))
        model, found = models[best], point[seen[best]]
        shared, first = np.unique(model.point[found >= 0], return_index=True)
        same = found[found >= 0][first]
        if not (moved := _fit_similarity(model, shared, xyz[same], images)):
            continue
        renumbered = len(xyz) + np.arange(len(model.xyz))
        renumbered[shared] = same
        point[seen[best]] = np.where(found >= 0, found, renumbered[model.point])
        xyz, lenses = np.vstack([xyz, moved * model.xyz]), model.lenses | lenses
        images = {i: (lens, _move_pose(pose, moved)) for i, (lens, pose) in model.images.items()} | images
    kept = np.flatnonzero((point >= 0) & (np.bincount(point + 1)[point + 1] > 1))
    kept = kept[np.argsort(point[kept], kind="stable")]
    used, point = np.unique(point[kept], return_inverse=True)
    image, pixel = observations[kept, 0].astype(int), observations[kept, 1:]
    return SparseModel(lenses, dict(sorted(images.items())), xyz[used], point, image, pixel)


def _fit_similarity(
    model: SparseModel, shared: Array, xyz: Array, images: Mapping[int, tuple[int, Array]]
) -> pycolmap.Sim3d | None:
    """Return what moves the ``shared`` points of a model to ``xyz``, if its cameras then fit ``images``."""
    if len(shared) < _MIN_SHARED_POINTS:
        return None
    common = sorted(images.keys() & model.images.keys())
    poses = np.array([images[image_id][1] for image_id in common])
    centres = -np.einsum("nji,nj->ni", poses[:, :, :3], poses[:, :, 3])
    distance = np.median(np.linalg.norm(xyz[:, None] - centres, axis=2).min(1))
    options = pycolmap.RANSACOptions(max_error=_TOLERANCE * distance, min_num_trials=50, random_seed=SEED)
    fitted: Any = pycolmap.estimate_sim3d_robust(model.xyz[shared], xyz, options)
    if not fitted or fitted["num_inliers"] < _MIN_SHARED_POINTS:
        return None
    # The points of a flat wall also fit a model whose cameras have settled on the wrong one of two tilts.
    own = np.array([_move_pose(model.images[image_id][1], fitted["tgt_from_src"]) for image_id in common])
    turns = Rotation.from_matrix(own[:, :, :3] @ poses[:, :, :3].transpose(0, 2, 1)).magnitude()
    return fitted["tgt_from_src"] if np.degrees(np.median(turns)) < _MAX_TURN_DEG else None


def _move_pose(pose: Array, by: pycolmap.Sim3d) -> Array:
    return by.transform_camera_world(pycolmap.Rigid3d(pose)).matrix()
