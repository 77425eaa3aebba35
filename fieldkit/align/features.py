"""This module extracts SIFT features from photos and matches them between pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from fieldkit.align.settings import AlignSettings
from fieldkit.core.arrays import Array
from fieldkit.core.cache import run_distributed, submit
from fieldkit.core.errors import FieldkitError
from fieldkit.core.tasks import worker_count
from fieldkit.read.card import record_skipped
from fieldkit.read.photos import Photo, UnusablePhotoError, decode_photo

_CELLS = 3  # a side, over which features are spread
# SIFT's usual blur is 1.6. With less, a smaller picture gives features as fine, for half the work.
_SIGMA = 1.2
_MAX_WORKERS = 8  # each needs a quarter of a gigabyte
_LOWE_RATIO = 0.8
_FEATURES_A_WORD = 100
_WORDS_SEARCHED = 4
_FEW_FEATURES = 1000  # up to this many, comparing all with all is quicker than an index
_CLUSTERING_ROUNDS = 3


@dataclass(frozen=True)
class Features:
    """The features are sorted from coarse to fine, so the first few hundred can stand for the photo."""

    pixels: Array  # in the full-size photo, with pixel centres at 0.5 as COLMAP has them
    descriptors: Array  # RootSIFT, times 512, as bytes

    @cached_property
    def index(self) -> tuple[Array, list[Array]]:
        """Return this photo's visual words, and the features that belong to each."""
        words = find_words(self.descriptors, max(len(self.descriptors) // _FEATURES_A_WORD, 1))
        nearest = nearest_words(self.descriptors, words)
        return words, [np.flatnonzero(nearest == word) for word in range(len(words))]


def extract_features(
    photos: Sequence[Photo],
    settings: AlignSettings,
    notes: dict[str, str],
    workers: int | None,
    least: int = 0,
) -> tuple[list[Photo], list[Features]]:
    """Return the usable photos and their features. The others are reported and added to ``notes``.

    A photo with fewer than ``least`` features is unusable: it would only change which others are paired.
    """

    def attempt(photo: Photo) -> Features | str:
        size = photo.width, photo.height
        return submit(_detect_sift, photo.path, size, settings.image_px, settings.features)

    kept, features = [], []
    results = run_distributed(attempt, photos, "Reading photos", min(worker_count(workers), _MAX_WORKERS))
    for photo, result in zip(photos, results, strict=True):
        if isinstance(result, str):
            record_skipped(notes, photo.name, result)
        elif len(result.pixels) < least:
            record_skipped(notes, photo.name, "it is blank")
        else:
            kept.append(photo)
            features.append(result)
    return kept, features


def _detect_sift(path: Path, full_size: tuple[int, int], image_px: int, count: int) -> Features | str:
    try:
        grey = decode_photo(path, image_px, grey=True)
    except UnusablePhotoError as reason:
        if getattr(reason.__cause__, "errno", None):  # the disk or the share is at fault, and may mend
            message = f"{path} cannot be read: {reason.__cause__}. Run again when it can."
            raise FieldkitError(message) from reason
        return str(reason)
    sift = cv2.SIFT.create(contrastThreshold=0.012, sigma=_SIGMA, enable_precise_upscale=True)
    if not (keypoints := sift.detect(grey, None)):
        return Features(np.empty((0, 2)), np.empty((0, 128), np.uint8))
    xy, response = np.array(cv2.KeyPoint.convert(keypoints), float), np.array([k.response for k in keypoints])
    # Take the best of every cell in turn, or foliage would use up the whole allowance.
    cell = xy * _CELLS // grey.shape[::-1] @ (1, _CELLS)
    kept = take_in_turn(np.argsort(-response, kind="stable"), cell, count)  # OpenCV has sorted them by place
    kept = kept[np.argsort([-keypoints[index].size for index in kept], kind="stable")]
    _, descriptors = sift.compute(grey, [keypoints[index] for index in kept])
    scale = np.divide(full_size, grey.shape[::-1])
    return Features((xy[kept] + 0.5) * scale, root_sift(descriptors))


def take_in_turn(order: Array, group: Array, count: int) -> Array:
    """Return ``count`` of the indices in ``order``: the first of each group, then the second, and so on."""
    order = order[np.argsort(group[order], kind="stable")]
    rank = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    return order[np.argsort(rank, kind="stable")[:count]]


def root_sift(descriptors: Array) -> Array:
    root = np.sqrt(descriptors / np.maximum(descriptors.sum(1, keepdims=True), 1))
    return np.minimum(root * 512 + 0.5, 255).astype(np.uint8)


def match_features(first: Features, second: Features, limit: int | None = None) -> Array:
    """Return the index pairs of features that are mutual nearest neighbours and pass Lowe's ratio test."""
    a, b = (f.descriptors[:limit].astype(np.float32) for f in (first, second))
    if min(len(a), len(b)) < 2:
        return np.empty((0, 2), np.uint32)
    exhaustive = limit or len(a) * len(b) <= _FEW_FEATURES**2
    blocks = [(np.arange(len(a)), np.arange(len(b)))] if exhaustive else _alike_features(a, second)
    nearest, (best, runner_up), best_back = np.zeros(len(a), int), np.zeros((2, len(a))), np.zeros(len(b))
    for rows, columns in blocks:
        similarity = similarities(a[rows], b[columns])
        best_back[columns] = similarity.max(0)
        cells = np.arange(len(rows)), similarity.argmax(1)
        top, before, similarity[cells] = similarity[cells], best[rows], 0
        runner_up[rows] = np.max([runner_up[rows], similarity.max(1), np.minimum(top, before)], axis=0)
        nearest[rows] = np.where(top > before, columns[cells[1]], nearest[rows])
        best[rows] = np.maximum(top, before)
    best_angle, next_angle = (np.arccos(np.minimum(s / 512**2, 1)) for s in (best, runner_up))
    rows = np.flatnonzero((best_angle < _LOWE_RATIO * next_angle) & (best == best_back[nearest]))
    rows = np.sort(rows[np.unique(nearest[rows], return_index=True)[1]])  # of equals, only the first
    return np.column_stack([rows, nearest[rows]]).astype(np.uint32)


def _alike_features(descriptors: Array, other: Features) -> Iterator[tuple[Array, Array]]:
    """Yield for each word of ``other`` the descriptors that are near it, and the features that it has.

    This inverted file compares a tenth of all features, and finds nearly every match.
    """
    words, members = other.index
    similarity, searched = similarities(descriptors, words), min(_WORDS_SEARCHED, len(words))
    is_near = similarity >= np.partition(similarity, -searched)[:, [-searched]]
    for near, columns in zip(is_near.T, members, strict=True):
        if len(rows := np.flatnonzero(near)) and len(columns):
            yield rows, columns


def find_words(descriptors: Array, count: int) -> Array:
    """Cluster descriptors by spherical k-means, and return the centres, which are called visual words."""
    descriptors = descriptors.astype(np.float32)
    words = descriptors[np.linspace(0, len(descriptors) - 1, count).astype(int)]
    for _ in range(_CLUSTERING_ROUNDS):
        sums = sum_by_word(descriptors, nearest_words(descriptors, words), count).astype(np.float64)
        words = np.rint(512 * sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1))
    return words.astype(np.uint8)


def similarities(first: Array, second: Array) -> Array:
    """Return the products of two sets of descriptors. They are whole and small, so exact on any processor."""
    return first.astype(np.float32, copy=False) @ second.astype(np.float32, copy=False).T


def nearest_words(descriptors: Array, words: Array) -> Array:
    return similarities(descriptors, words).argmax(1)


def sum_by_word(values: Array, nearest: Array, count: int) -> Array:
    return (np.arange(count)[:, None] == nearest).astype(np.float32) @ values
