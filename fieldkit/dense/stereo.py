"""This module does stereo matching: it rectifies a pair of photos, and turns their disparity into depth."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.camera import Camera, Lens
from fieldkit.core.reprojection import map_ideal_view
from fieldkit.dense.disparity import BLOCK_PX, match_disparity

_MAX_DISPARITIES = 320


@dataclass(frozen=True)
class StereoImage:
    camera: Camera  # with its lens reduced to the size of ``grey``
    grey: Array


@lru_cache(4)
def pixel_rays(lens: Lens) -> Array:
    """Return the ray through every pixel, as rows x columns x 3."""
    pixels = np.dstack(np.meshgrid(np.arange(lens.width), np.arange(lens.height)))
    return lens.rays(pixels.reshape(-1, 2)).reshape(lens.height, lens.width, 3).astype(np.float32)


def depth_from_pair(
    view: StereoImage, partner: StereoImage, rays_camera: Array, depth_range: tuple[float, float]
) -> Array:
    """Return the depth along each ray (rows x columns x 3) of ``view``, or NaN where no match is sure."""
    baseline = partner.camera.centre - view.camera.centre
    length = float(np.linalg.norm(baseline))
    rotation = _rectifying_rotation(baseline / length, view.camera.rotation[2] + partner.camera.rotation[2])
    x, y, z = cv2.split(cv2.transform(rays_camera, rotation @ view.camera.rotation.T))
    ahead = np.where(z > 0.4 * np.sqrt(x * x + y * y + z * z), z, np.nan)
    if np.isnan(ahead).mean() > 0.5:
        return np.full(ahead.shape, np.nan, np.float32)
    # Disparities are in units of the focal length until that is chosen, so as to bound the work.
    far, near = length / (depth_range[1] * np.nanmax(ahead)), length / (depth_range[0] * np.nanmin(ahead))
    xy = np.stack([x / ahead, y / ahead])
    low, high = np.nanmin(xy, axis=(1, 2)), np.nanmax(xy, axis=(1, 2))
    focal_for_area = np.sqrt(1.5 * view.grey.size / np.prod(high - low))
    focal = min(view.camera.lens.fx, _MAX_DISPARITIES / (near - far), focal_for_area)
    count = 16 * int(np.ceil(focal * (near - far) / 16))
    # The matcher gives nothing for the first ``count`` columns, so the picture starts after them.
    corner = low * focal - (count, 0)
    size = tuple(int(side) for side in np.ceil(high * focal - corner) + 1)
    left, in_left = _rectify(view, rotation, focal, corner, size)
    right, in_right = _rectify(partner, rotation, focal, corner - (far * focal, 0), size)
    disparity = match_disparity(left, right, in_left, in_right, count)
    column, row = np.fmax(xy * focal - corner[:, None, None], -1).astype(np.float32)
    found = cv2.remap(disparity, column, row, cv2.INTER_NEAREST)
    return (focal * length / (found + far * focal) / ahead).astype(np.float32)


def _rectifying_rotation(along: Array, forward: Array) -> Array:
    down = np.cross(forward, along)
    down /= np.linalg.norm(down)
    return np.array([along, down, np.cross(along, down)])


def _rectify(
    view: StereoImage, rotation: Array, focal: float, corner: Array, size: tuple[int, ...]
) -> tuple[Array, Array]:
    lens = view.camera.lens
    column, row = map_ideal_view(lens, rotation @ view.camera.rotation.T, focal, corner, (size[1], size[0]))
    return cv2.remap(view.grey, column, row, cv2.INTER_LINEAR), lens.margin_px(column, row) > BLOCK_PX
