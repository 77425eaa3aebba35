"""This module computes a depth map for each photo, and fuses the consistent depths into a dense cloud."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from scipy.sparse import csr_array

from fieldkit.align.alignment import Alignment
from fieldkit.core.arrays import Array
from fieldkit.core.cache import run_distributed, submit
from fieldkit.core.camera import MIN_BASELINE_SHARE, Camera
from fieldkit.core.tasks import run_tasks
from fieldkit.dense.cloud import Cloud
from fieldkit.dense.downsampling import voxel_downsample
from fieldkit.dense.stereo import StereoImage, depth_from_pair, pixel_rays
from fieldkit.read.photo_cache import load_photo

_BATCH = 400  # photos
_CANDIDATES = 8
_PARTNERS = 2
_BEST_ANGLE_DEG = 12
_DEPTH_TOLERANCE = 0.008  # of the depth
_MIN_SHARED = 10
_LEAST_SUPPORT = 0.1
_SCRAP_SHARE = 0.0015  # of a depth map
_DOUBTFUL = np.float32(0.01)  # the support of a scrap's points. They are kept, as they may show an opening


def compute_dense_cloud(alignment: Alignment, stereo_px: int, workers: int | None = None) -> Cloud:
    cameras, neighbours = alignment.cameras, _covisible_cameras(alignment)
    maps: dict[int, tuple[Array, Array]] = {}
    # Depth is smooth at the scale of the matching block, so half the size holds all of it.
    coarse = [replace(camera, lens=camera.lens.shrink(stereo_px // 2)) for camera in cameras]

    def compute(index: int) -> tuple[Array, Array]:
        near, far = np.quantile(alignment.depths(index), (0.005, 0.99))
        partners = [cameras[other] for other in _choose_stereo_partners(alignment, index, neighbours[index])]
        return submit(_compute_depth_map, cameras[index], partners, (0.75 * near, 1.3 * far), stereo_px)

    def fuse(index: int) -> Cloud:
        camera, (depth, votes) = coarse[index], maps[index]
        known = np.isfinite(depth)
        rays = _pick(pixel_rays(camera.lens), known) @ camera.rotation.astype(np.float32)
        centre, depth, votes = camera.centre.astype(np.float32), depth[known], votes[known].astype(int)
        xyz, near = centre + rays * depth[:, None], neighbours[index]
        ratios = np.reshape([_depth_ratio(xyz, coarse[j], maps[j][0]) for j in near], (len(near), len(xyz)))
        agree = np.abs(ratios - 1) < _DEPTH_TOLERANCE
        # A photo that sees straight through a point counts against it (a free-space violation).
        votes += agree.sum(0)
        kept = agree.any(0) & (votes - 0.5 * (ratios > 1 + 4 * _DEPTH_TOLERANCE).sum(0) >= 2)
        # A pair's false match has two votes, one from each side. Behind a surface, no photo refutes it.
        doubtful = (votes == 2) & _find_scraps(np.where(kept, depth, np.nan), known)
        depth = depth * (1 + np.where(agree, ratios - 1, 0).sum(0) / (1 + agree.sum(0))).astype(np.float32)
        support = np.where(doubtful[kept], _DOUBTFUL, np.float32(1))
        rgb = _pick(load_photo(camera, stereo_px // 2), known)
        return Cloud((centre + rays * depth[:, None]).compress(kept, 0), rgb.compress(kept, 0), support)

    def fuse_in_batches() -> Iterator[Cloud]:
        """Hold each depth map only until the last photo that is checked against it."""
        last_use = {other: index for index, near in enumerate(neighbours) for other in (index, *near)}
        for start in range(0, len(cameras), _BATCH):
            batch = range(len(cameras))[start : start + _BATCH]
            new = sorted({other for index in batch for other in (index, *neighbours[index])} - maps.keys())
            maps.update(zip(new, run_distributed(compute, new, "Measuring depth", workers), strict=True))
            yield from run_tasks(fuse, batch, "Merging depth", workers)
            for index in [index for index in maps if last_use[index] <= batch[-1]]:
                del maps[index]

    voxel = alignment.median_depth / float(np.median([camera.lens.fx for camera in coarse]))
    return voxel_downsample(fuse_in_batches(), voxel, _LEAST_SUPPORT)


def _find_scraps(depth: Array, known: Array) -> Array:
    """Return which of the ``known`` pixels lie in a small patch of even depth, or have a depth of NaN."""
    levels = np.full(known.shape, empty := -(2**15), np.int16)
    levels[known] = np.nan_to_num(np.log(depth) * 8 / _DEPTH_TOLERANCE, nan=empty)
    return cv2.filterSpeckles(levels, empty, round(_SCRAP_SHARE * known.size), 16)[0][known] == empty


def _pick(pixels: Array, mask: Array) -> Array:
    """Return ``pixels[mask]`` of a picture with channels, several times as fast."""
    return pixels.reshape(mask.size, -1).compress(mask.ravel(), 0)


def _compute_depth_map(
    camera: Camera, partners: list[Camera], depth_range: tuple[float, float], stereo_px: int
) -> tuple[Array, Array]:
    own, rays = _read_stereo_image(camera, stereo_px), pixel_rays(camera.lens.shrink(stereo_px // 2))
    images = (_read_stereo_image(other, stereo_px) for other in partners)
    depths = [depth_from_pair(own, image, rays, depth_range) for image in images]
    return _merge_depth_maps(depths or [np.full(rays.shape[:2], np.nan, np.float32)])


def _read_stereo_image(camera: Camera, stereo_px: int) -> StereoImage:
    grey = load_photo(camera, stereo_px, grey=True)
    power = np.log(110 / 255) / np.log(np.clip(np.median(grey[::3, ::3]), 20, 220) / 255)
    levelled = cv2.LUT(grey, np.rint(255 * np.linspace(0, 1, 256) ** power).astype(np.uint8))
    return StereoImage(replace(camera, lens=camera.lens.shrink(stereo_px)), levelled)


def _covisible_cameras(alignment: Alignment) -> list[list[int]]:
    """Return for each camera those that share most tie points with it, one from each other station."""
    points = np.concatenate(alignment.seen)
    visibility = csr_array((np.ones(len(points)), points, np.cumsum([0, *map(len, alignment.seen)])))
    shared = visibility @ visibility.T
    centres, station = alignment.centres, MIN_BASELINE_SHARE * alignment.median_depth
    neighbours = []
    for index, row in enumerate(map(slice, shared.indptr, shared.indptr[1:])):
        chosen, others, counts = [index], shared.indices[row], shared.data[row]
        for other in others[np.lexsort((others, -counts))][: (counts >= _MIN_SHARED).sum()].tolist():
            if len(chosen) > _CANDIDATES:
                break
            if np.linalg.norm(centres[chosen] - centres[other], axis=1).min() > station:
                chosen.append(other)
        neighbours.append(chosen[1:])
    return neighbours


def _choose_stereo_partners(alignment: Alignment, index: int, neighbours: list[int]) -> list[int]:
    """Choose neighbours with a useful baseline. The second is chosen for what the first does not cover."""
    camera, seen = alignment.cameras[index], alignment.seen[index]
    towards = _unit(camera.centre - alignment.points_local[seen])
    worth = {}
    for other in neighbours:
        centre = alignment.cameras[other].centre
        cosine = (towards * _unit(centre - alignment.points_local[seen])).sum(1)
        angle_deg = np.maximum(np.degrees(np.arccos(np.clip(cosine, -1, 1))), 0.01)
        # A step forward cannot be rectified.
        if abs(_unit(centre - camera.centre) @ camera.rotation[2]) < 0.75:
            quality = np.exp(-(np.log(angle_deg / _BEST_ANGLE_DEG) ** 2))
            worth[other] = quality * np.isin(seen, alignment.seen[other])
    chosen: list[int] = []
    need = np.ones(len(seen))
    while worth and len(chosen) < _PARTNERS:
        chosen.append(max(worth, key=lambda other: worth[other] @ need))
        need *= 1 - 0.8 * worth.pop(chosen[-1])
    return chosen


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def _merge_depth_maps(depths: list[Array]) -> tuple[Array, Array]:
    """Return one depth map and how many partners gave each depth. Where they differ, the first is taken."""
    first, second = depths[0], depths[-1]
    agree = (np.abs(first - second) < _DEPTH_TOLERANCE * first) & (len(depths) > 1)
    depth = np.where(agree, (first + second) / 2, np.where(np.isnan(first), second, first))
    return depth, agree.astype(np.uint8) + 1


def _depth_ratio(xyz_local: Array, camera: Camera, depth: Array) -> Array:
    """Return the depth that ``camera`` measured towards each point over the point's own, or NaN if none."""
    xyz_camera = camera.to_camera(xyz_local)
    column, row = camera.lens.project(xyz_camera)
    inside = camera.lens.margin_px(column, row) >= 0
    cell = (row + 0.5).astype(np.int32) * depth.shape[1] + (column + 0.5).astype(np.int32)
    return depth.take(cell, mode="clip") / np.where(inside, xyz_camera[:, 2], np.float32(np.nan))
