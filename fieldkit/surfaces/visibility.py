"""This module works out what each camera can see of the site, and what the site hides from it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.camera import Camera, Lens
from fieldkit.core.kernels import kernel
from fieldkit.core.resources import memory_bytes
from fieldkit.core.shapes import Plane
from fieldkit.core.tasks import run_tasks
from fieldkit.dense.surfels import Surfels

_BUFFER_PX = 480
_MAX_DISC_PX = 24
_BUFFER_BYTES = 350_000
_MEMORY_SHARE = 0.1  # for the buffers
_BACKGROUND = 1.6  # begins at this many times the distance to what a photo is of
_THROUGH_SHARE = 0.25  # of the photos that look; against the sky, the others have no depth to tell by


@dataclass(frozen=True)
class PointVisibility:
    """This is how one camera sees a set of points. Where ``framed`` is false, the rest means nothing."""

    column: Array
    row: Array
    framed: Array
    visible: Array  # framed, with nothing in the way
    through: Array  # the camera sees something else well behind the point
    towards: Array  # unit vectors from the points to the camera
    pixel: Array  # what one pixel of the photo covers there, square on


class Occluder(Protocol):
    @property
    def slack(self) -> float:
        """Return how far behind the occluder a point may lie and still count as seen."""

    def depth_buffer(self, camera: Camera) -> Array:
        """Return the depth of the first thing behind each pixel of a reduced photo, or infinity."""


def _frames(camera: Camera, xyz_local: Array, outward: Array | None) -> Array:
    """Return which points project into the photo and face it, whatever hides them."""
    if outward is None:
        return camera.lens.margin_px(*camera.project(xyz_local)) > 0
    framed = np.einsum("...i,...i", camera.centre - xyz_local, outward) > 0
    framed[framed.copy()] = _frames(camera, xyz_local[framed], None)
    return framed


@lru_cache(64)
def _half_angle_rad(lens: Lens) -> float:
    border = np.array([(x * lens.width, y * lens.height) for x in (0, 0.5, 1) for y in (0, 0.5, 1)])
    return 1.02 * float(np.arctan(np.hypot(*lens.rays(border).T[:2]).max()))


def find_in_view(camera: Camera, xyz_local: Array, beyond_rad: float = 0) -> Array:
    """Return the indices of the points in a cone round the photo, which on a large site are few."""
    if (angle := _half_angle_rad(camera.lens) + beyond_rad) > 1.5:
        return np.arange(len(xyz_local))
    x, y, z = camera.to_camera(xyz_local).T
    return np.flatnonzero((z > 0) & (x * x + y * y < (math.tan(angle) * z) ** 2))


@dataclass(frozen=True)
class Visibility:
    """This class tests occlusion with one depth buffer for each camera, drawn when it is first needed."""

    cameras: Sequence[Camera]
    occluder: Occluder

    @cached_property
    def _buffer(self) -> Callable[[Camera], Array]:
        """Keep the buffers in half precision, whose error is well within the slack in ``observe``."""
        occluder, kept = self.occluder, int(_MEMORY_SHARE * memory_bytes() / _BUFFER_BYTES)
        return lru_cache(kept)(lambda camera: occluder.depth_buffer(camera).astype(np.float16))

    @property
    def photo_side_px(self) -> float:
        return float(np.median([max(camera.lens.width, camera.lens.height) for camera in self.cameras]))

    def depth_buffer(self, index: int) -> Array:
        return self._buffer(self.cameras[index]).astype(np.float32)

    @cached_property
    def _cones(self) -> tuple[Array, Array, Array]:
        """Return the apex, axis and half angle of a cone round each camera's field of view."""
        angles = {lens: _half_angle_rad(lens) for lens in {camera.lens for camera in self.cameras}}
        centres = np.array([camera.centre for camera in self.cameras])
        axes = np.array([camera.rotation[2] for camera in self.cameras])
        return centres, axes, np.array([angles[camera.lens] for camera in self.cameras])

    def find_framing(self, xyz_local: Array, outward: Array | None = None) -> list[int]:
        """Return the cameras that frame any of these points, from the ``outward`` side if that is given."""
        if not (points := xyz_local.reshape(-1, 3)).size:
            return []
        # Most cameras of a large flight miss even the sphere round the points.
        (low, high), (centres, axes, angles) = (points.min(0), points.max(0)), self._cones
        offsets, radius = (low + high) / 2 - centres, np.linalg.norm(high - low) / 2
        distances = np.linalg.norm(offsets, axis=1).clip(1e-9)
        off_axis = np.arccos(((offsets * axes).sum(1) / distances).clip(-1, 1))
        near = (distances <= radius) | (off_axis <= angles + np.arcsin((radius / distances).clip(max=1)))
        return [
            index
            for index in np.flatnonzero(near).tolist()
            if _frames(self.cameras[index], xyz_local, outward).any()
        ]

    def observe(self, index: int, xyz_local: Array) -> PointVisibility:
        camera = self.cameras[index]
        xyz_camera = camera.to_camera(xyz_local)
        column, row = camera.lens.project(xyz_camera)
        framed = camera.lens.margin_px(column, row) >= 2
        buffer, depth = self._buffer(camera), xyz_camera[..., 2]
        scale = buffer.shape[1] / camera.lens.width
        first = buffer[
            np.clip((row + 0.5) * scale, 0, buffer.shape[0] - 1).astype(np.intp),
            np.clip((column + 0.5) * scale, 0, buffer.shape[1] - 1).astype(np.intp),
        ].astype(np.float32)
        slack = self.occluder.slack + 3 * depth / (camera.lens.fx * scale)
        offset = camera.centre.astype(np.float32) - xyz_local
        towards = offset / np.sqrt(np.einsum("...i,...i", offset, offset))[..., None]
        clear, through = framed & (first > depth - slack), np.isfinite(first) & (first > depth + 5 * slack)
        return PointVisibility(column, row, framed, clear, through, towards, np.abs(depth) / camera.lens.fx)

    def sees_squarely(
        self,
        xyz_local: Array,
        outward: Array,
        within_deg: float,
        is_unblocked: Callable[[Array, Array], Array] | None = None,
    ) -> Array:
        """Return which points some photo sees clearly, and from within this angle of ``outward``.

        ``is_unblocked`` is a further test, of the points with these indices and the directions to the camera.
        """
        faced = np.zeros(len(xyz_local), bool)
        for index, camera in enumerate(self.cameras):
            left = find_in_view(camera, xyz_local)
            left = left[~faced[left]]
            if len(left := left[_frames(camera, xyz_local[left], outward[left])]):
                seen = self.observe(index, xyz_local[left])
                cosine = np.einsum("ij,ij->i", seen.towards, outward[left])
                faced[left] = seen.visible & (cosine > np.cos(np.radians(within_deg)))
                faced[left] &= is_unblocked(left, seen.towards) if is_unblocked else True
        return faced

    def sees_through(self, xyz_local: Array) -> tuple[Array, Array]:
        """Return which points the photos show to be empty space, by seeing something well behind them.

        The first mask is of those where enough photos do to be sure, and the second where any does.
        """
        looking, through = np.zeros((2, len(xyz_local)), int)
        for index in self.find_framing(xyz_local[::16]):
            own = find_in_view(self.cameras[index], xyz_local)
            seen = self.observe(index, xyz_local[own])
            looking[own] += seen.visible
            through[own] += seen.visible & seen.through
        return (through >= 2) & (through >= _THROUGH_SHARE * looking), through > 0


@dataclass(frozen=True)
class DiscOccluder:
    surfels: Surfels

    @cached_property
    def slack(self) -> float:
        return 1.5 * self.surfels.spacing

    def depth_buffer(self, camera: Camera) -> Array:
        surfels, lens = self.surfels, camera.lens.shrink(_BUFFER_PX)
        own = find_in_view(camera, surfels.xyz_local, 2 * _MAX_DISC_PX / lens.fx)
        xyz_camera = camera.to_camera(surfels.xyz_local[own])
        column, row = lens.project(xyz_camera)
        near = np.flatnonzero(lens.margin_px(column, row) > -_MAX_DISC_PX)
        normal = surfels.normal[own[near]] @ camera.rotation.T.astype(np.float32)
        buffer = np.full((lens.height, lens.width), np.inf, np.float32)
        _splat(buffer, column[near], row[near], xyz_camera[near], normal, surfels.radius[own[near]], lens.fx)
        return buffer


@kernel(
    "f4[:,::1], f4[::1], f4[::1], f4[:,::1], f4[:,::1], f4[::1], f8", error_model="numpy", fastmath={"arcp"}
)
def _splat(
    buffer: Array, column: Array, row: Array, xyz: Array, normal: Array, radius: Array, focal: float
) -> None:
    """Draw each disc as it is tilted: a flat blot would hide the wall beside it in a slanting view."""
    for i in range(len(column)):
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        reach = min(radius[i] * focal / z, _MAX_DISC_PX) + 0.5
        limit = max(radius[i], 0.8 * z / focal) ** 2
        distance = normal[i, 0] * x + normal[i, 1] * y + normal[i, 2] * z
        for r in range(max(int(row[i] - reach + 1), 0), min(int(row[i] + reach + 1), buffer.shape[0])):
            left, right = int(column[i] - reach + 1), int(column[i] + reach + 1)
            for c in range(max(left, 0), min(right, buffer.shape[1])):
                ray_x, ray_y = x / z + (c - column[i]) / focal, y / z + (r - row[i]) / focal
                depth = distance / (normal[i, 0] * ray_x + normal[i, 1] * ray_y + normal[i, 2])
                inside = (depth * ray_x - x) ** 2 + (depth * ray_y - y) ** 2 + (depth - z) ** 2 <= limit
                if inside and depth < buffer[r, c]:
                    buffer[r, c] = depth


@dataclass(frozen=True)
class OrientedNormals:
    """These are the surfels' outward normals, and how well the flight saw each surfel."""

    normal: Array  # turned towards the cameras
    pixel: Array  # the finest that any photo achieves on it; infinite if none sees it
    subject: Array  # boolean: among what the photos were taken of, and not in their background


def orient_normals(visibility: Visibility, surfels: Surfels, workers: int | None) -> OrientedNormals:
    """Turn each normal towards the cameras that see it, and find the surfels that are the subject.

    A photo is of what fills it and faces it. The subject lies not far beyond that, in at least two photos.
    """

    def trace_one(index: int) -> tuple[Array, Array, Array, Array]:
        own = find_in_view(visibility.cameras[index], surfels.xyz_local)
        seen = visibility.observe(index, surfels.xyz_local[own])
        cosine = np.einsum("ij,ij->i", seen.towards, surfels.normal[own]) * seen.visible
        pixel, near = seen.pixel[seen.visible], seen.visible.copy()
        if (filled := (cosine**2 * surfels.radius[own] ** 2)[seen.visible] / pixel**2).sum() > 0:
            typical = np.quantile(pixel, 0.5, weights=filled, method="inverted_cdf")
            near[seen.visible] = pixel < _BACKGROUND * typical
        achieved = np.where(np.abs(cosine) > 0.1, seen.pixel / np.sqrt(np.abs(cosine) + 1e-9), np.inf)
        return own, cosine, achieved, near

    votes, near_in = np.zeros((2, len(surfels.radius)))
    pixel = np.full(len(surfels.radius), np.inf)
    traced = run_tasks(trace_one, range(len(visibility.cameras)), "Tracing lines of sight", workers)
    for own, cosine, achieved, near in traced:
        votes[own] += cosine
        near_in[own] += near
        pixel[own] = np.minimum(pixel[own], achieved)
    normal = np.where(votes[:, None] < 0, -surfels.normal, surfels.normal)
    return OrientedNormals(normal, pixel, (near_in >= 2) & np.isfinite(pixel))


def virtual_cameras(surfels: Surfels) -> list[Camera]:
    """Return cameras round and above a cloud that has no photos, to tell its outside from its inside."""
    low, high = np.quantile(surfels.xyz_local, (0.001, 0.999), axis=0)
    middle, distance = (low + high) / 2, 1.2 * float(np.linalg.norm(high - low))
    lens, cameras = Lens(_BUFFER_PX, _BUFFER_PX, _BUFFER_PX, _BUFFER_PX, _BUFFER_PX / 2, _BUFFER_PX / 2), []
    for turn, rise in enumerate(np.radians([10, 35, 70] * 8)):
        azimuth = np.radians(15 * turn)
        out = np.array([np.cos(rise) * np.cos(azimuth), np.cos(rise) * np.sin(azimuth), np.sin(rise)])
        axes = Plane.facing(out, middle).axes * [[1], [-1], [-1]]
        cameras.append(Camera(str(turn), Path(), lens, axes, middle + distance * out))
    return cameras
