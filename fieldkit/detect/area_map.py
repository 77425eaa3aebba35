"""An area map holds a head's probabilities for every patch of a raster."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import cv2
import numpy as np
import shapely

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.classes import Label
from fieldkit.detect.area_head import NO_DECAY
from fieldkit.features.grid import PatchGrid

_NOT_WALL = ("other", "ornament", Label.VEGETATION.key)
_MOST_NOT_WALL = 0.6


class PatchHead(Protocol):
    @property
    def classes(self) -> tuple[str, ...]: ...

    def probabilities(self, features: Array) -> Array:
        """Return the probability of each class, along the last axis."""
        ...


@dataclass(frozen=True)
class AreaMap:
    grid: PatchGrid
    planes: dict[str, Array]  # by class; they are zero where nothing was encoded

    @classmethod
    def predict(cls, grid: PatchGrid, windows: Iterable[tuple[Box, Array]], head: PatchHead) -> "AreaMap":
        """Apply the head to the windows that ``encode_windows`` yields."""
        return cls.predict_each(grid, windows, [head])[0]

    @classmethod
    def predict_each(
        cls, grid: PatchGrid, windows: Iterable[tuple[Box, Array]], heads: Sequence[PatchHead]
    ) -> list["AreaMap"]:
        """Apply several heads in one pass, since the features of a large raster do not fit in memory."""
        maps = [
            cls(grid, {name: np.zeros(grid.shape, np.float32) for name in head.classes}) for head in heads
        ]
        for window, features in windows:
            for head, area_map in zip(heads, maps, strict=True):
                for name, plane in zip(
                    head.classes, np.moveaxis(head.probabilities(features), 2, 0), strict=True
                ):
                    area_map.planes[name][window.slices] = plane
        return maps

    @property
    def area_classes(self) -> list[str]:
        """Return the classes that are outlined as defects."""
        lines = [label.key for label in Label if label.is_line]
        return [name for name in self.planes if name not in (*NO_DECAY, *lines)]

    def is_on_wall(self, outline: shapely.Geometry) -> bool:
        """Return whether a small area lies on plain wall, and not on ornament, plants or glass."""
        colrow = shapely.get_coordinates(outline.segmentize(2))
        return bool(self.grid.sample(self.not_wall, colrow).mean() <= _MOST_NOT_WALL)

    @cached_property
    def not_wall(self) -> Array:
        return self.total(name for name in _NOT_WALL if name in self.planes)

    def total(self, classes: Iterable[str], spread: float = 0) -> Array:
        """Return each patch's probability of any of ``classes``, blurred over ``spread`` patches."""
        total = np.sum([self.planes[name] for name in classes], axis=0)
        return cv2.GaussianBlur(total, (0, 0), spread) if spread else total
