"""This module refines a surface's relief against the photos by multi-view stereo, from coarse to fine."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid
from fieldkit.core.camera import Camera
from fieldkit.core.raster import Grid
from fieldkit.core.surface import Surface
from fieldkit.core.tasks import run_tasks
from fieldkit.read.photo_cache import load_photo
from fieldkit.surfaces.photo_crops import crop_photo, sample_crops, stack_crops
from fieldkit.surfaces.smoothing import follow_edges, smooth, straighten
from fieldkit.surfaces.sweep import BLOCK, SAMPLES, match_views, semi_global_match
from fieldkit.surfaces.visibility import Visibility

_SMALL_PHOTO_PX = 3000
_WINDOW = 20 * BLOCK  # cells a side, of which the outer ones only give context
_OVERLAP = BLOCK
_VIEWS = 4  # of a block
_PHOTOS_A_WINDOW = 10
_STEP = 0.75  # between labels, in cells
_MAX_LABELS = 48
_MIN_COSINE = np.cos(np.radians(70))
_SLOPE_COST, _STEP_COST = 0.15, 1.5  # of one label between neighbours, and of any larger step
_TRUST, _TRUST_OF_GAPS = 0.06, 0.01  # the cost of leaving the cloud, and what is interpolated in it
# Each level has a cell size over the finest, and how many labels to try on each side of those found nearby.
_LEVELS = ((2, 5), (1, 2))


def cell_px(visibility: Visibility) -> int:
    """Return the side of a relief's cells in orthophoto pixels. Large photos are matched at half size."""
    return 4 if visibility.photo_side_px > _SMALL_PHOTO_PX else 3


def refine_relief(
    surface: Surface,
    grid: Grid,
    w: Array,
    measured: Array,
    wanted: Array,
    visibility: Visibility,
    workers: int | None,
) -> tuple[Array, Array]:
    """Return the relief on which the photos agree best, and how alike they then are, from 0 to 1.

    ``w`` is the first guess, which the cloud has ``measured`` in places. The likeness is NaN where fewer
    than two photos see a cell, or it is not ``wanted``.
    """

    def refine(box: Box) -> tuple[Array, Array]:
        size = [-(-(side + 2 * _OVERLAP) // (2 * BLOCK)) * 2 * BLOCK for side in box.shape]
        top, left = box.top - _OVERLAP, box.left - _OVERLAP
        rows, columns = (
            np.arange(at, at + n).clip(0, most - 1)
            for at, n, most in zip((top, left), size, grid.shape, strict=True)
        )
        part = grid.part(Box(top, left, top + size[0], left + size[1]))
        guess = _Prior(*(values[np.ix_(rows, columns)] for values in (w, measured, wanted)))
        inner = np.s_[_OVERLAP : _OVERLAP + box.shape[0], _OVERLAP : _OVERLAP + box.shape[1]]
        found, likeness = _refine_window(surface, part, guess, visibility)
        return found[inner], likeness[inner]

    boxes = [box for box in block_grid(grid.shape, _WINDOW - 2 * _OVERLAP) if wanted[box.slices].any()]
    refined, alike = w.copy(), np.full(grid.shape, np.nan, np.float32)
    for box, result in zip(boxes, run_tasks(refine, boxes, f"Refining {surface.id}", workers), strict=True):
        refined[box.slices], alike[box.slices] = result
    return refined, alike


@dataclass(frozen=True)
class _Prior:
    w: Array
    measured: Array
    wanted: Array


def _refine_window(
    surface: Surface, grid: Grid, guess: _Prior, visibility: Visibility
) -> tuple[Array, Array]:
    cameras, scores, towards = _score_views(surface, grid, guess, visibility)
    worth = (scores / scores.max(0, initial=1e-12)) ** 3
    best_first = np.argsort(-worth.sum((1, 2)))[:_PHOTOS_A_WINDOW].tolist()
    photos = [index for index in best_first if scores[index].any()]
    if len(photos) < 2:
        return guess.w, np.full(grid.shape, np.nan, np.float32)
    factor, margin = _LEVELS[0]
    reach = factor * (margin + 2) * _STEP * grid.pixel
    probes = grid.coarser(BLOCK).centres()
    corners = np.concatenate([
        surface.to_local(probes, _reduce_blocks(guess.w, BLOCK, limit) + side * reach, np.float32)
        for limit, side in ((np.min, -1), (np.max, 1))
    ])  # fmt: skip
    pitch = grid.pixel / SAMPLES
    crops = [crop_photo(cameras[index], _load_grey(cameras[index]), corners, pitch) for index in photos]
    w = guess.w
    for factor, margin in _LEVELS:
        directions = np.moveaxis(_reduce_blocks(towards[photos], 2 * factor, np.mean), 1, -1)
        block_scores = _reduce_blocks(scores[photos], 2 * factor, np.mean)
        views, baselines = _select_stereo_views(block_scores, directions)
        views[~_reduce_blocks(guess.wanted, BLOCK * factor, np.any)] = -1
        step, every = _STEP * grid.pixel * factor, np.s_[::factor, ::factor]
        labels, counts = _candidate_labels(w[every] / step, margin)
        counts[views[..., 1] < 0] = 0
        samples, pictures = _sample_points(surface, grid.coarser(factor)), stack_crops(crops, factor)
        likeness = match_views(*samples, *pictures, views, baselines, labels, counts, step)
        prior = guess.w[every] / np.float32(step)
        trust = np.where(guess.measured[every], _TRUST, _TRUST_OF_GAPS).astype(np.float32)
        found = semi_global_match(likeness, labels, counts, prior, trust, _SLOPE_COST, _STEP_COST)
        w = _upsample(cv2.medianBlur(found[..., 0], 3) * np.float32(step), factor)
    w = smooth(straighten(w, step), found[..., 1], step)
    xyz_local = surface.to_local(grid.centres(), w, np.float32)
    w = follow_edges(w, sample_crops(crops, _upsample(views[..., 0], BLOCK), xyz_local), step)
    return w, np.where(_upsample(counts, BLOCK), found[..., 2], np.float32(np.nan))


def _load_grey(camera: Camera) -> Array:
    longest_px = max(camera.lens.width, camera.lens.height)
    return load_photo(camera, longest_px // 2 if longest_px > _SMALL_PHOTO_PX else None, grey=True)


def _sample_points(surface: Surface, cells: Grid) -> tuple[Array, Array]:
    """Return the places at which photos are compared, at relief 0, and the way that they move with relief."""
    rows, columns = (SAMPLES * (n + 2) for n in cells.shape)
    grid = Grid(cells.left - cells.pixel, cells.top + cells.pixel, cells.pixel / SAMPLES, (rows, columns))
    xy_layer = grid.centres()
    outward = np.ascontiguousarray(surface.outward(xy_layer), np.float32)
    return surface.to_local(xy_layer, np.zeros(grid.shape, np.float32), np.float32), outward


def _upsample(values: Array, side: int) -> Array:
    return values.repeat(side, 0).repeat(side, 1)


def _reduce_blocks(values: Array, side: int, reduce: Callable[..., Array]) -> Array:
    *others, rows, columns = values.shape
    return reduce(values.reshape(*others, rows // side, side, columns // side, side), axis=(-3, -1))


def _score_views(
    surface: Surface, grid: Grid, guess: _Prior, visibility: Visibility
) -> tuple[list[Camera], Array, Array]:
    """Return the cameras in front, their scores at four probes in each block, and the directions to them."""
    every = np.s_[BLOCK // 4 :: BLOCK // 2, BLOCK // 4 :: BLOCK // 2]
    xy_layer = grid.coarser(BLOCK // 2).centres()
    xyz_local = surface.to_local(xy_layer, guess.w[every], np.float32)
    axes = surface.axes_at(xy_layer)
    framing = visibility.find_framing(xyz_local[::3, ::3], axes[::3, ::3, 2])
    scores = np.zeros((len(framing), *xy_layer.shape[:2]), np.float32)
    towards = np.zeros((len(scores), 3, *scores.shape[1:]), np.float32)
    for rank, index in enumerate(framing):
        seen = visibility.observe(index, xyz_local)
        towards[rank] = np.einsum("...ij,...j->i...", axes, seen.towards)
        cosine, coarseness = towards[rank, 2], np.maximum(seen.pixel / surface.grid.pixel, 1)
        usable = (seen.visible + 0.05) * seen.framed * (cosine > _MIN_COSINE)
        scores[rank] = usable * cosine**2 / coarseness
    return [visibility.cameras[index] for index in framing], scores * guess.wanted[every], towards


def _select_stereo_views(scores: Array, towards: Array) -> tuple[Array, Array]:
    """Return each block's best views, passing over those that stand close to one already chosen, or -1."""
    views, worth = np.full((*scores.shape[1:], _VIEWS), -1), scores.copy()
    for rank in range(_VIEWS):
        best = worth.argmax(0)
        views[..., rank] = np.where(worth.max(0) > 0.1 * scores.max(0), best, -1)
        chosen = np.take_along_axis(towards, best[None, ..., None], 0)
        worth *= np.clip(np.linalg.norm(towards - chosen, axis=-1) / np.radians(10) - 0.1, 0, 1)
        np.put_along_axis(worth, best[None], 0, 0)
    chosen = np.take_along_axis(np.moveaxis(towards, 0, 2), views[..., None], 2)
    slopes = chosen[..., :2] / np.maximum(chosen[..., 2:], 0.1)
    baselines = slopes[:, :, :, None] - slopes[:, :, None]
    return views, baselines / np.maximum(np.linalg.norm(baselines, axis=-1, keepdims=True), 1e-9)


def _candidate_labels(guess: Array, margin: int) -> tuple[Array, Array]:
    """Return each block's labels in order, and their number: those near what is guessed in and round it."""
    guess = np.rint(guess).astype(int)
    lowest, (rows, columns) = guess.min() - margin, np.indices(guess.shape)
    label_count = guess.max() + margin + 1 - lowest
    votes = np.zeros((guess.shape[0] // BLOCK, guess.shape[1] // BLOCK, label_count), np.float32)
    for down, right in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
        i, j = (
            (at + by * BLOCK // 3).clip(0, n - 1) // BLOCK
            for at, by, n in zip((rows, columns), (down, right), guess.shape, strict=True)
        )
        bins = np.ravel_multi_index((i, j, guess - lowest), votes.shape).ravel()
        votes += np.bincount(bins, minlength=votes.size).reshape(votes.shape)
    flat = votes.reshape(-1, votes.shape[2])
    taper = margin + 1 - np.abs(np.arange(-margin, margin + 1, dtype=np.float32))
    support = cv2.filter2D(np.sqrt(flat) * (flat > 2), -1, taper[None], borderType=cv2.BORDER_CONSTANT)
    best = np.argsort(-support, axis=1, kind="stable")[:, :_MAX_LABELS]
    tried = np.take_along_axis(support, best, 1) > 0.5
    labels = np.sort(np.where(tried, best, votes.shape[2]), axis=1) + lowest
    return labels.reshape(*votes.shape[:2], -1), tried.sum(1).reshape(votes.shape[:2])
