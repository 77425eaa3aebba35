"""This module scores a whole raster in overlapping blocks, blends them, and stores them sparsely."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid
from fieldkit.core.cache import run_distributed, submit
from fieldkit.core.classes import Label
from fieldkit.core.raster_reader import RasterReader, intersecting_blocks
from fieldkit.core.tasks import worker_count
from fieldkit.detect.detector import Detector, Scorer
from fieldkit.detect.network import STRIDE_PX
from fieldkit.detect.settings import DetectSettings
from fieldkit.enhance.enhancement import enhance_reader
from fieldkit.enhance.noise import HELPS_FROM, measure_noise

MAX_BLOCKS_AT_ONCE = 4  # each holds the network's activations, so this bounds memory on many cores
_STORAGE_BLOCK_PX = 128
_MARGIN_PX = 64  # Blocks blend over the inner half of it; the outer half only gives the network context.
_OVERVIEW_GSD_M = 0.002
_USUAL_REDUCTION, _MAX_REDUCTION = 4, 16
_SMALLEST_OVERVIEW_PX = 100
_OVERVIEW_AREA_PX = 13  # an area that is narrower than this in the overview is left to the full size


class ScoreLevel:
    """A level holds 8-bit scores for each class at 1/``factor`` of full size. Zeros take no memory."""

    def __init__(self, factor: int, has_cracks: bool = True) -> None:
        self.factor, self.has_cracks = factor, has_cracks
        self._blocks: dict[Label, dict[Box, Array]] = defaultdict(dict)

    def add(self, label: Label, box: Box, scores: Array) -> None:
        blocks = self._blocks[label]
        for block, shared in intersecting_blocks(box, _STORAGE_BLOCK_PX):
            piece = scores[shared.within(box).slices]
            if cv2.hasNonZero(piece):
                held = blocks.setdefault(block, np.zeros(block.shape, np.uint8))[shared.within(block).slices]
                held += np.minimum(piece, 255 - held)

    def read(self, label: Label, box: Box) -> Array | None:
        """Return the scores in ``box`` of the full-size raster, or None if all are zero."""
        if self.factor == 1:
            return self._assemble(label, box)
        f = self.factor
        small = Box(box.top // f - 1, box.left // f - 1, box.bottom // f + 2, box.right // f + 2)
        scores = self._assemble(label, small)
        if scores is None:
            return None
        enlarged = Box(small.top * f, small.left * f, small.bottom * f, small.right * f)
        return cv2.resize(scores, None, fx=f, fy=f)[box.within(enlarged).slices]

    def _assemble(self, label: Label, box: Box) -> Array | None:
        blocks = self._blocks.get(label)
        if not blocks:
            return None
        scores = None
        for block, shared in intersecting_blocks(box, _STORAGE_BLOCK_PX):
            if block in blocks:
                scores = np.zeros(box.shape, np.uint8) if scores is None else scores
                scores[shared.within(box).slices] = blocks[block][shared.within(block).slices]
        return scores


@dataclass(frozen=True)
class ScoreMap:
    levels: tuple[ScoreLevel, ...]
    is_noisy: bool = False  # as measured, if the settings leave denoising to that

    def read(self, label: Label, box: Box) -> Array | None:
        """Return the best score at any scale for each pixel of ``box``, or None if all are zero."""
        found = [scores for level in self.levels if (scores := level.read(label, box)) is not None]
        return np.maximum.reduce(found) if len(found) > 1 else next(iter(found), None)


def _choose_levels(
    gsd_m: float | None, shape: tuple[int, int], settings: DetectSettings
) -> tuple[ScoreLevel, ...]:
    """Choose the scales to score at. Hairlines need every pixel, so full size always comes first.

    A large spall outgrows what the detector can take in, so it also gets an overview. With very fine
    pixels a wide crack does the same.
    """
    for_cracks = _OVERVIEW_GSD_M / gsd_m if gsd_m else 1
    has_cracks = for_cracks >= _USUAL_REDUCTION
    factor = min(max(for_cracks, _USUAL_REDUCTION), min(shape) / _SMALLEST_OVERVIEW_PX, _MAX_REDUCTION)
    factor = min(factor, settings.max_gsd_m / gsd_m) if gsd_m else factor
    if factor < 2 or not (has_cracks or settings.method == "network"):
        return (ScoreLevel(1),)
    return ScoreLevel(1), ScoreLevel(2 ** math.floor(math.log2(factor)), has_cracks)


def compute_score_map(
    picture: RasterReader,
    detector: Detector,
    gsd_m: float | None,
    workers: int | None,
    description: str,
    is_noisy: bool | None = None,
) -> ScoreMap:
    """Score a picture. Give ``is_noisy`` for another view of one whose noise has been measured."""
    denoise = detector.settings.denoise
    if is_noisy is None and denoise == "auto":
        assert detector.denoiser
        is_noisy = measure_noise(picture, detector.denoiser) >= HELPS_FROM
    levels = _choose_levels(gsd_m, picture.shape, detector.settings)
    at_once = min(worker_count(workers), MAX_BLOCKS_AT_ONCE)
    for level in levels:
        scaled = picture if level.factor == 1 else picture.downsample(level.factor)
        # An overview has averaged its noise away.
        is_denoised = is_noisy and level.factor == 1 if denoise == "auto" else denoise
        denoiser = detector.denoiser if is_denoised else None
        if denoiser or detector.settings.flatten:
            read = enhance_reader(scaled.read, scaled.shape, denoiser, detector.settings.flatten)
            scaled = replace(scaled, read=read)
        cores = block_grid(scaled.shape, detector.settings.tile_px)
        task = partial(_score_block, scaled, detector, level)
        for box, planes in run_distributed(task, cores, description, at_once):
            for label, scores in planes.items():
                level.add(label, box, scores)
    return ScoreMap(levels, bool(is_noisy))


def _score_block(
    picture: RasterReader, detector: Detector, level: ScoreLevel, core: Box
) -> tuple[Box, dict[Label, Array]]:
    """Return a block's scores, weighted for blending with its neighbours."""
    box = core.expand(_MARGIN_PX, picture.shape)
    if picture.is_left_out(box):
        return box, {}
    rgb, seen = picture.read(box)
    wanted = picture.inspectable(box) & seen if picture.inspectable and seen.any() else seen
    if not wanted.any():
        return box, {}
    # Cropping by whole strides keeps each pixel's phase in the network, and so its score.
    left, top, width, height = cv2.boundingRect(wanted.astype(np.uint8))
    crop = Box(top // STRIDE_PX * STRIDE_PX, left // STRIDE_PX * STRIDE_PX, top + height, left + width)
    crop = crop.expand(_MARGIN_PX, box.shape)
    planes = submit(Scorer.scores, detector.scorer, rgb[crop.slices], seen[crop.slices])
    if level.factor > 1:
        planes = _keep_large_areas(planes, level.has_cracks)
    placed = Box(box.top + crop.top, box.left + crop.left, box.top + crop.bottom, box.left + crop.right)
    down = _blend_weights(placed.top, placed.bottom, core.top, core.bottom, picture.shape[0])
    across = _blend_weights(placed.left, placed.right, core.left, core.right, picture.shape[1])
    weights = cv2.convertScaleAbs(np.outer(down, across), alpha=255) * wanted[crop.slices]
    return placed, {label: cv2.multiply(scores, weights, scale=1 / 255) for label, scores in planes.items()}


def _keep_large_areas(planes: dict[Label, Array], has_cracks: bool) -> dict[Label, Array]:
    """Keep only the insides of large areas, since full resolution draws every outline better."""
    eroding = np.ones((_OVERVIEW_AREA_PX,) * 2, np.uint8)
    growing = np.ones((_OVERVIEW_AREA_PX - 2,) * 2, np.uint8)
    return {
        label: scores if label == Label.CRACK else cv2.dilate(cv2.erode(scores, eroding), growing)
        for label, scores in planes.items()
        if label != Label.CRACK or has_cracks
    }


def _blend_weights(start: int, stop: int, core_start: int, core_stop: int, size: int) -> Array:
    """Return weights along one axis, which add up to one with those of the neighbouring blocks."""
    centres = np.arange(start, stop, dtype=np.float32) + 0.5
    rise = np.clip((centres - core_start) / _MARGIN_PX + 0.5, 0, 1) if core_start else np.ones_like(centres)
    return rise - np.clip((centres - core_stop) / _MARGIN_PX + 0.5, 0, 1) if core_stop < size else rise
