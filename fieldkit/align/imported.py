"""This module imports cameras that another package solved, and triangulates tie points for them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fieldkit.align.alignment import Accuracy, Alignment
from fieldkit.align.features import Features, extract_features, match_features
from fieldkit.align.georeference import level_alignment
from fieldkit.align.pairs import choose_pairs
from fieldkit.align.settings import AlignSettings
from fieldkit.align.targets import intersect_rays
from fieldkit.align.vertical import estimate_vertical
from fieldkit.core.arrays import Array
from fieldkit.core.cache import run_distributed, submit
from fieldkit.core.camera import Camera
from fieldkit.core.errors import InputError
from fieldkit.core.messages import warn
from fieldkit.read.flight import Flight
from fieldkit.read.poses import Poses

_TOLERANCE = 0.002  # of the photo's width
_MIN_ANGLE_COS = np.cos(np.radians(1.5))
_MIN_TIE_POINTS = 10


def adopt_poses(flight: Flight, poses: Poses, settings: AlignSettings, workers: int | None) -> Alignment:
    """Take the poses as given. Matching shows how deep the scene is, and whether they fit the photos."""
    notes = flight.skipped | dict.fromkeys(poses.photos_without_pose, "it has no pose")
    by_name = {camera.name: camera for camera in poses.cameras}
    lighter = {"features": settings.features // 2, "image_px": min(settings.image_px, 900)}
    posed = [photo for photo in flight.photos if photo.name in by_name]
    photos, features = extract_features(posed, settings.model_copy(update=lighter), notes, workers)
    cameras = [by_name[photo.name] for photo in photos]
    points, pairs, errors_px = _triangulate_tie_points(cameras, features, settings.neighbours, workers)
    starts = np.bincount(pairs.ravel(), minlength=len(cameras)).cumsum()[:-1]
    seen = np.split(np.argsort(pairs.ravel(), kind="stable") // 2, starts)
    tied = [index for index, own in enumerate(seen) if len(own) >= _MIN_TIE_POINTS]
    if len(tied) < max(len(cameras) / 2, 2):
        raise InputError(
            f"{flight.poses}: these poses do not fit the photos, or the photos do not overlap. Check that "
            "the export and its calibration are of these very photos, or give --poses none."
        )
    if loose := [camera.name for index, camera in enumerate(cameras) if index not in tied]:
        warn(f"Left out {', '.join(loose)}: no other photo agrees with the pose.")
        notes |= dict.fromkeys(loose, "no other photo agrees with its pose")
    placed_by = f"{poses.source} poses, of no stated accuracy"
    accuracy = Accuracy(placed_by, poses.height_reference, float(errors_px.mean()))
    cameras, seen = [cameras[i] for i in tied], [seen[i] for i in tied]
    alignment = Alignment(poses.frame, cameras, points, seen, accuracy, notes)
    if poses.upright and poses.frame.scaled:
        return replace(alignment, accuracy=replace(accuracy, surveyed_level=True))
    prior = estimate_vertical(alignment, {photo.name: photo for photo in photos}, workers)
    return replace(level_alignment(alignment, prior, workers), frame=replace(poses.frame, origin=np.zeros(3)))


def _triangulate_tie_points(
    cameras: Sequence[Camera], features: Sequence[Features], neighbours: int, workers: int | None
) -> tuple[Array, Array, Array]:
    """Return the tie points, the two cameras that observe each, and its reprojection error."""

    def triangulate(pair: tuple[int, int]) -> Array:
        matches = submit(match_features, features[pair[0]], features[pair[1]])
        if not len(matches):
            return np.empty((0, 6))
        views = [(cameras[i], features[i].pixels[matches[:, k]] - 0.5) for k, i in enumerate(pair)]
        rays = np.stack([camera.lens.rays(pixels) @ camera.rotation for camera, pixels in views], axis=1)
        rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
        xyz = intersect_rays(np.array([camera.centre for camera, _ in views]), rays)
        error = np.mean([np.hypot(*(np.array(c.project(xyz)) - pixels.T)) for c, pixels in views], axis=0)
        has_parallax = (rays[:, 0] * rays[:, 1]).sum(1) < _MIN_ANGLE_COS
        inliers = (error < _TOLERANCE * views[0][0].lens.width) & has_parallax
        # A few matches lie on the right line by chance.
        inliers &= inliers.sum() >= max(_MIN_TIE_POINTS, 0.2 * len(inliers))
        return np.column_stack([xyz, np.tile(pair, (len(xyz), 1)), error])[inliers]

    centres, forward = np.array([c.centre for c in cameras]), np.array([c.rotation[2] for c in cameras])
    pairs = choose_pairs(features, centres, forward, neighbours, workers) if len(cameras) > 1 else []
    found = run_distributed(triangulate, pairs, "Matching photos", workers)
    rows = np.concatenate([np.empty((0, 6)), *found])
    return rows[:, :3], rows[:, 3:5].astype(int), rows[:, 5]
