"""This module tests by self-calibration whether the photos' focal lengths and orientations are right."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pycolmap

from fieldkit.align.bundle_adjustment import adjustment_options, bundle_adjust
from fieldkit.align.sparse import SparseModel
from fieldkit.core.arrays import Array

_POINTS_PER_PHOTO = 60
_BETTER_FOCAL = 0.93  # a free focal length is accepted if it leaves at most this share of the error
_BETTER_TURNS = 0.99
_CLUSTER_SIGMAS = 4
_TURN_ROUNDS = 4


def estimate_focal_lengths(sparse: SparseModel, downscale: float, *, factory: bool) -> dict[int, float]:
    """Return by lens the focal length that fits the photos clearly better than the model's, if one does."""
    model, errors_px = sparse.subsample(_POINTS_PER_PHOTO).to_colmap(), []
    options = adjustment_options(model, downscale, free_focal=False, factory=factory)
    options.refine_principal_point = False
    # The way from a very wrong focal length starts out nearly level, so that adjustment must not stop early.
    for free, tolerance in ((False, 1e-4), (True, 1e-6)):
        options.refine_focal_length, options.ceres.solver_options.function_tolerance = free, tolerance
        bundle_adjust(model, options)
        errors_px.append(_trimmed_reprojection_error_px(model))
    if errors_px[1] > _BETTER_FOCAL * errors_px[0]:
        return {}
    return {camera_id: camera.mean_focal_length() for camera_id, camera in model.cameras.items()}


def find_upside_down_images(sparse: SparseModel, downscale: float, *, factory: bool) -> list[int]:
    """Return the images that are half a turn from the rest, which their principal points reveal."""
    sparse = sparse.subsample(_POINTS_PER_PHOTO)
    options = adjustment_options(sparse.to_colmap(), downscale, free_focal=False, factory=factory)
    options.ceres.solver_options.function_tolerance = 1e-4
    if not (options.refine_principal_point or factory):
        return []

    def adjust(trial: SparseModel) -> tuple[float, SparseModel]:
        bundle_adjust(model := trial.to_colmap(), options)
        return _trimmed_reprojection_error_px(model), SparseModel.from_colmap(model)

    error_px, sparse = adjust(sparse)
    wrong = set[int]()
    # Each round corrects the photos of one lens.
    for _ in range(_TURN_ROUNDS):
        halves = _candidate_sets(sparse, downscale, factory)
        trials = ((half, *adjust(sparse.turn_upside_down(half))) for half in halves)
        if not (better := next((trial for trial in trials if trial[1] < _BETTER_TURNS * error_px), None)):
            break
        half, error_px, sparse = better
        wrong ^= set(half)
    return sorted(wrong)


def _candidate_sets(sparse: SparseModel, downscale: float, factory: bool) -> Iterator[list[int]]:
    """Yield the sets of images that may be half a turn from the others of their lens."""
    centres_px = _estimate_principal_points_px(sparse, downscale)
    for camera_id in sparse.lenses:
        own = np.array([i for i, (lens_id, _) in sparse.images.items() if lens_id == camera_id])
        apart = _smaller_cluster(np.array([centres_px[i] for i in own]))
        # The maker's calibration says which half is the right way up. Otherwise either will do.
        yield from filter(None, (own[half].tolist() for half in (apart, ~apart & factory)))


def _trimmed_reprojection_error_px(model: pycolmap.Reconstruction) -> float:
    """Return the mean reprojection error, without the tenth of the points that may be mismatched."""
    errors_px = np.sort([point.error for point in model.points3D.values()])
    return float(errors_px[: len(errors_px) - len(errors_px) // 10].mean())


def _estimate_principal_points_px(sparse: SparseModel, downscale: float) -> dict[int, Array]:
    """Return each image's principal point, when it is free to differ from the others'."""
    lenses = {i: sparse.lenses[camera_id] for i, (camera_id, _) in sparse.images.items()}
    images = {i: (i, pose) for i, (_, pose) in sparse.images.items()}
    model = replace(sparse, lenses=lenses, images=images).to_colmap()
    options = adjustment_options(model, downscale, free_focal=False, factory=True)
    options.refine_focal_length, options.refine_principal_point = False, True
    options.ceres.solver_options.function_tolerance = 1e-3
    bundle_adjust(model, options)
    return {i: lens.params[lens.principal_point_idxs()] for i, lens in model.cameras.items()}


def _smaller_cluster(points: Array) -> Array:
    """Return a mask of the smaller of two distinct clusters, which is empty if there are not two."""
    offsets = points - points.mean(0)
    along = offsets @ np.linalg.svd(offsets, full_matrices=False)[2][0]
    splits = [along > edge for edge in np.unique(along)[:-1]]

    def scatter(high: Array) -> float:
        return float(np.sqrt(along[high].var() * high.mean() + along[~high].var() * (~high).mean()))

    high = min(splits, key=scatter, default=None)
    if high is None or along[high].mean() - along[~high].mean() < _CLUSTER_SIGMAS * scatter(high):
        return np.zeros(len(points), bool)
    return high if high.mean() < 0.5 else ~high
