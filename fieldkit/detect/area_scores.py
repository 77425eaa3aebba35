"""This module gives each pixel a score for each area class, from the area head and the segmenter."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.special import expit, logit

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.classes import AREA_DEFECTS, LOSS_KEYS, Label
from fieldkit.detect.area_map import AreaMap
from fieldkit.detect.hollows import Hollows
from fieldkit.detect.score_map import ScoreMap
from fieldkit.features.grid import PatchGrid

_SURE = 0.8
_LIKELY = 0.5  # From here up to sure, a patch counts in part.
_SPREAD = 0.4  # patches
# Each 8-bit score adds these log odds. The segmenter misses much real decay, so it never subtracts.
_SEGMENTER_GAIN = 0.6 * (
    logit(np.linspace(0, 1, 256, dtype=np.float32).clip(0.2, 0.99)) - logit(np.float32(0.2))
)
_SURE_PATCHES = 3.0  # The head alone must be sure of this many patches of a defect.
_HOLLOW_GAIN = 4.0  # log odds
_TINY = 1e-3


@dataclass(frozen=True)
class BlockScores:
    total: Array  # 8-bit: that a pixel is of any of the classes
    planes: dict[str, Array]  # 8-bit, by class; the greatest names a pixel
    sure: Array  # boolean
    evidence: Array  # each pixel's share of the evidence that a defect needs


@dataclass(frozen=True)
class AreaScores:
    """With no ``area_map`` these are the segmenter's scores, and with an empty ``score_map`` the head's."""

    score_map: ScoreMap
    area_map: AreaMap | None
    evidence_px: float  # how many pixels of a defect the segmenter alone must be sure of
    hollows: Hollows | None = None

    @property
    def patch_px(self) -> float:
        return self.area_map.grid.mean_patch_px if self.area_map else 0

    def read(self, box: Box) -> BlockScores | None:
        planes = {
            label.key: p for label in AREA_DEFECTS if (p := self.score_map.read(label, box)) is not None
        }
        total = np.maximum.reduce([np.zeros(box.shape, np.uint8), *planes.values()])
        # The low-resolution pass gives false positives on patchy walls, so only full resolution is sure.
        sure = np.zeros(box.shape, bool)
        for name in planes:
            if (full_size := self.score_map.levels[0].read(Label[name.upper()], box)) is not None:
                sure |= full_size > _SURE * 255
        scores = BlockScores(total, planes, sure, sure / np.float32(max(self.evidence_px, _TINY)))
        if self.area_map:
            return self._add_head(scores, self.area_map.grid, box)
        return scores if planes else None

    def _add_head(self, segmenter: BlockScores, grid: PatchGrid, box: Box) -> BlockScores | None:
        decay, sure, classes = self._head_maps
        if (head := grid.resample(decay, box)).max() < _TINY:
            return None
        odds = logit(head.clip(_TINY, 1 - _TINY)) + _SEGMENTER_GAIN[segmenter.total]
        planes = {name: cv2.convertScaleAbs(grid.resample(p, box), alpha=200) for name, p in classes.items()}
        by_relief = np.zeros(box.shape, np.float32)
        if self.hollows:
            hollow = self.hollows.read(box) * grid.resample(self._plain_wall, box)
            odds, by_relief = odds + _HOLLOW_GAIN * hollow, hollow / np.float32(self.patch_px**2)
            # The class of what lies in a hollow is brick damage, unless the head names another.
            planes[Label.BRICK_DAMAGE.key] += cv2.convertScaleAbs(hollow, alpha=25).astype(np.uint8)
        total = cv2.convertScaleAbs(expit(odds), alpha=255)
        for name, plane in segmenter.planes.items():  # It settles the class only where the head is silent.
            planes[name] += plane // 10
        by_head, by_both = grid.resample(sure, box), total > _SURE * 255
        evidence = (segmenter.evidence + by_relief) * by_both
        evidence += by_head / np.float32(_SURE_PATCHES * self.patch_px**2)
        return BlockScores(total, planes, by_both | (by_head > 0.5), evidence)

    @cached_property
    def _plain_wall(self) -> Array:
        assert self.area_map
        return (1 - 2 * cv2.GaussianBlur(self.area_map.not_wall, (0, 0), 1)).clip(0, 1)

    @cached_property
    def _head_maps(self) -> tuple[Array, Array, dict[str, Array]]:
        """Return for each patch the probability of decay, how sure it is, and that of each class."""
        area_map = self.area_map
        assert area_map
        names = area_map.area_classes
        # Kinds of decay are not added up, or a faint doubt of each would pass for a defect.
        losses = [name for name in names if name in LOSS_KEYS]
        kinds = [kind for kind in (losses, *([name] for name in names if name not in losses)) if kind]
        sharp, decay = (np.max([area_map.total(kind, by) for kind in kinds], axis=0) for by in (0, _SPREAD))
        sure = ((sharp - _LIKELY) / (_SURE - _LIKELY)).clip(0, 1)
        # A class is chosen over a few patches, so that a defect is not cut into a patchwork.
        return decay, sure, {name: area_map.total([name], 1) for name in names}
