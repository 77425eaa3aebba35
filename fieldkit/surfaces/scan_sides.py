"""This module tells the outside of a scan from its inside, where no photo says so."""

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.camera import Camera
from fieldkit.core.messages import warn
from fieldkit.dense.surfels import Surfels
from fieldkit.surfaces.visibility import DiscOccluder, Visibility, orient_normals

_UPRIGHT, _LEVEL = 0.5, 0.8  # of the vertical part of a normal
_FRONT_DEPTH = 0.25  # of its length: walls that lie in so narrow a band may be a single front
_ONE_SIDE = 0.8  # of the ground


def orient_scan(surfels: Surfels, is_ground: Array, cameras: list[Camera], workers: int | None) -> Array:
    """Return the normals, turned towards the virtual cameras that see them.

    A single front shows from behind as well, and would be drawn and counted twice. It is turned to the side
    where the scanner stood, which is where the ground was scanned.
    """
    occluder = DiscOccluder(surfels)
    normal = orient_normals(Visibility(cameras, occluder), surfels, workers).normal
    if (outward := _facing_of_front(surfels, is_ground)) is None:
        return normal
    before = [camera for camera in cameras if camera.rotation[2, :2] @ outward < 0]
    front = orient_normals(Visibility(before, occluder), surfels, workers)
    return np.where(np.isfinite(front.pixel)[:, None], front.normal, normal)


def _facing_of_front(surfels: Surfels, is_ground: Array) -> Array | None:
    """Return the direction on the plan in which a single front faces, or None if the scan is not of one."""
    xy, upward = surfels.xyz_local[:, :2], np.abs(surfels.normal[:, 2])
    if len(walls := xy[upward < _UPRIGHT]) < 3:
        return None
    variances, axes = np.linalg.eigh(np.cov(walls.T))
    if variances[0] > _FRONT_DEPTH**2 * variances[1]:
        return None
    across = axes[:, 0]
    is_before = xy[is_ground & (upward > _LEVEL)] @ across > np.median(walls @ across)
    if not len(is_before):
        warn(
            "The scan shows one front and no ground, so it may be drawn from behind: mirrored, and with its "
            "hollows as bumps. If it is, export the scan again with some of the ground before the wall."
        )
    if is_before.sum() >= _ONE_SIDE * len(is_before):
        return across
    return -across if (~is_before).mean() >= _ONE_SIDE else None
