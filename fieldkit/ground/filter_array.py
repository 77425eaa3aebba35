"""This module classifies a cloud that is in memory into ground, vegetation and structure."""

import math
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.raster import Grid
from fieldkit.ground.blocks import classify_blocks
from fieldkit.ground.layout import BLOCK_POINTS, plan_layout
from fieldkit.ground.objects import PointClass
from fieldkit.ground.settings import GroundSettings
from fieldkit.read.cloud import Points

_MAX_DTM_CELLS = 25e6


@dataclass(frozen=True)
class Ground:
    """This is the ground filter's result. A stray point, far outside the rest, is noise at a height of 0."""

    classes: Array  # a PointClass for each point, as uint8
    height_m: Array  # of each point above the ground
    dtm_grid: Grid
    dtm: Array  # NaN more than 15 m from any point

    def among(self, classified: Array) -> "Ground":
        """Return the result for a larger cloud, whose points outside this mask are noise."""
        classes = np.full(len(classified), PointClass.NOISE, np.uint8)
        height_m = np.zeros(len(classified), np.float32)
        classes[classified], height_m[classified] = self.classes, self.height_m
        return replace(self, classes=classes, height_m=height_m)


def find_ground(
    xyz_m: Array,
    settings: GroundSettings,
    rgb: Array | None = None,
    workers: int | None = None,
    *,
    block_points: int = BLOCK_POINTS,
) -> Ground:
    """Classify points whose three coordinates are in metres, with Z up, and whose colours are uint8."""
    chunks = [Points(np.asarray(xyz_m, np.float64), rgb)]
    layout = plan_layout("The cloud", chunks, len(xyz_m), settings, block_points)
    grid = layout.grid
    every = math.ceil(math.sqrt(math.prod(grid.shape) / _MAX_DTM_CELLS))
    classes = np.full(len(xyz_m), PointClass.NOISE, np.uint8)
    height_m = np.zeros(len(xyz_m), np.float32)
    dtm = np.full([-(-size // every) for size in grid.shape], np.nan)
    with tempfile.TemporaryDirectory(prefix="fieldkit-") as scratch:
        for block in classify_blocks(chunks, layout, settings.rigidness, Path(scratch), workers):
            classes[block.index], height_m[block.index] = block.classes, block.height_m
            part = block.dtm[-block.box.top % every :: every, -block.box.left % every :: every]
            top, left = -(-block.box.top // every), -(-block.box.left // every)
            dtm[top : top + part.shape[0], left : left + part.shape[1]] = part + layout.origin[2]
    shift = (every - 1) * grid.pixel / 2  # keeps the centres of the cells that were picked
    left_m, top_m = float(layout.origin[0] - shift), float(layout.origin[1] + shift)
    return Ground(classes, height_m, Grid(left_m, top_m, every * grid.pixel, dtm.shape), dtm)
