"""This module outlines hinted areas by a graph cut, first on a small copy and then at full size."""

from dataclasses import dataclass

import cv2
import maxflow
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.classes import AREA_DEFECTS, Label
from fieldkit.core.masks import distance_to
from fieldkit.core.raster_reader import RasterReader
from fieldkit.detect.graphcut import refine_mask
from fieldkit.detect.hints import Hints
from fieldkit.features.grid import PatchGrid

_CUT_PATCH_PX = 6  # the side of a patch in the small copy
_HALO_PATCHES = 3
_SMOOTHNESS = 1.5
_MARK_PULL, _MARK_PATCHES = 1.5, 0.8  # A mark also pulls the pixels about it to its side.
_CERTAIN = 1e3


@dataclass(frozen=True)
class HintedAreas:
    grid: PatchGrid
    log_odds: dict[Label, Array]  # as ``score_hinted_areas`` gives them

    def outline(self, picture: RasterReader, hints: Hints, core: Box) -> Array:
        """Return the class index of each pixel of ``core``, or 0."""
        patch_px = self.grid.mean_patch_px
        box = core.expand(round(_HALO_PATCHES * patch_px), picture.shape)
        marks = hints.read(box)
        planes = [self.grid.resample(plane, box) for plane in self.log_odds.values()]
        inside = np.isin(marks, AREA_DEFECTS)
        if not planes or not (inside.any() or np.max(planes) > 0):
            return np.zeros(core.shape, np.uint8)
        rgb, seen = picture.read(box)
        outside = np.isin(marks, (Label.BACKGROUND, Label.JOINT))
        mask = _cut(np.max(planes, axis=0), rgb, inside, outside, patch_px) & seen
        labels = np.array(list(self.log_odds), np.uint8)
        return (labels[np.argmax(planes, axis=0)] * mask)[core.within(box).slices]


def _cut(log_odds: Array, rgb: Array, inside: Array, outside: Array, patch_px: float) -> Array:
    scale = min(_CUT_PATCH_PX / patch_px, 1)
    size = max(round(rgb.shape[1] * scale), 1), max(round(rgb.shape[0] * scale), 1)

    def shrink(values: Array) -> Array:
        return cv2.resize(values, size, interpolation=cv2.INTER_AREA)

    pull = shrink(log_odds)
    for marked, sign in ((inside, 1), (outside, -1)):
        if marked.any():
            unmarked = shrink(marked.astype(np.float32)) == 0
            distance = distance_to(~unmarked) / (patch_px * scale)
            pull += sign * np.where(
                unmarked, _MARK_PULL * np.exp(-np.square(distance / _MARK_PATCHES) / 2), _CERTAIN
            )
    lab = cv2.cvtColor(shrink(rgb), cv2.COLOR_RGB2LAB).astype(np.float32)
    graph = maxflow.GraphFloat()
    nodes = graph.add_grid_nodes(pull.shape)
    for down, across in ((0, 1), (1, -1), (1, 0), (1, 1)):
        structure = np.zeros((3, 3))
        structure[1 + down, 1 + across] = 1 / np.hypot(down, across)
        step = np.square(lab - np.roll(lab, (-down, -across), (0, 1))).sum(axis=2)
        graph.add_grid_edges(nodes, _SMOOTHNESS * np.exp(-step / (2 * step.mean() + 1)), structure, True)
    graph.add_grid_tedges(nodes, np.maximum(-pull, 0), np.maximum(pull, 0))
    graph.maxflow()
    coarse = graph.get_grid_segments(nodes) * np.uint8(255)
    scores = cv2.GaussianBlur(cv2.resize(coarse, rgb.shape[1::-1]), (0, 0), 0.5 / scale)
    return refine_mask(scores, 0.5, rgb, inside) if scale < 0.5 else scores > 127
