"""This module finds the gaps of a tile map that no lattice accounts for, and divides them into tiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import rasterio.features
import shapely
from rasterio.transform import Affine
from scipy import ndimage
from scipy.special import expit, logit

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid
from fieldkit.core.classes import LOSSES, Label
from fieldkit.core.findings import Finding, ViewSource
from fieldkit.core.masks import dilate_disk
from fieldkit.core.raster_reader import RasterReader, bounding_box
from fieldkit.features.encoder import Encoder
from fieldkit.read.images import ImageFile
from fieldkit.tilework.panel import TilePanel
from fieldkit.tilework.pitch import measure_pitch
from fieldkit.tilework.tile_head import add_head
from fieldkit.tilework.tile_map import STRIDE_PX, TileMap, map_tiles

_SURE_ODDS = 1.0  # above the threshold, which some of each gap must reach
_LEAST_TILED_RIM = 0.3
_LEAST_TILED_LOSS_RIM = 0.5
_RIM = 6  # entries of the map
_LEAST_REGULARITY = 0.2
_COUNTED_BLOCK = 128  # entries of the map, in which the tiles are taken to have one size


@dataclass(frozen=True)
class Gaps:
    findings: list[Finding]  # one for each lost tile
    standing: int  # an estimate of the tiles in place outside the panels


def find_gaps_in_file(
    image: Path,
    panels: Sequence[TilePanel],
    others: Sequence[Finding],
    threshold: float,
    encoder: Encoder | None,
    gsd_m: float | None,
    views: ViewSource | None,
    *,
    workers: int | None,
) -> Gaps:
    """Return the tiles that are lost outside ``panels``. ``others`` are the general detector's findings."""
    with ImageFile(image) as file:
        picture = RasterReader(file.shape, file.read, views.inspectable if views else None)
        tile_map = map_tiles(picture.mask_uninspectable(), workers)
        if encoder:
            add_head(tile_map, picture, encoder, gsd_m, workers)
        for loss in (one for one in others if one.label in LOSSES):
            _add_loss(tile_map, loss)
        _clear_panels(tile_map, panels)
        # Without the head to say what is tilework, only regular joints tell it from a busy facade.
        found = find_gaps(picture, tile_map, threshold, 0 if encoder else _LEAST_REGULARITY)
        return Gaps(found, _count_standing(picture, tile_map) if found else 0)


def _add_loss(tile_map: TileMap, loss: Finding) -> None:
    """Map a loss of any material as a gap, where tiles stop in it and go on round it.

    The general detector has learned from real spalls, so it knows mortar that the tile models do not.
    """
    corners = np.reshape(loss.geometry_px.bounds, (2, 2)) / STRIDE_PX
    box = bounding_box(corners, 2 * _RIM).expand(0, tile_map.shape)
    if min(box.shape) <= 0:
        return
    to_raster = Affine(STRIDE_PX, 0, STRIDE_PX * box.left, 0, STRIDE_PX, STRIDE_PX * box.top)
    inside = rasterio.features.geometry_mask([loss.geometry_px], box.shape, to_raster, invert=True)
    tiles, gaps = tile_map.tiles[box.slices], tile_map.gaps[box.slices]
    rim = dilate_disk(inside, 2 * _RIM) & ~inside & (gaps < 128)
    if tiles[rim].sum() > 255 * _LEAST_TILED_LOSS_RIM * rim.sum():
        gaps[inside] = 255 - tiles[inside]


def _clear_panels(tile_map: TileMap, panels: Sequence[TilePanel]) -> None:
    """Take the cells that a lattice has settled, with their joints, off the map."""
    cells = [cell for panel in panels for cell in panel.outlines[: None if panel.jointed else 1]]
    if cells and tile_map.planes.size:
        taken = rasterio.features.geometry_mask(
            cells, tile_map.shape, Affine.scale(STRIDE_PX), all_touched=True, invert=True
        )
        tile_map.planes[taken, :2] = 0


def find_gaps(
    picture: RasterReader, tile_map: TileMap, threshold: float, least_regularity: float
) -> list[Finding]:
    """Return a finding for each tile of each gap that has tiles round it."""
    regions = ndimage.label(tile_map.gaps > 255 * threshold)[0]
    sure, found = 255 * expit(logit(threshold) + _SURE_ODDS), list[Finding]()
    for number, (rows, columns) in enumerate(ndimage.find_objects(regions) if regions.any() else [], 1):
        box = Box(rows.start, columns.start, rows.stop, columns.stop).expand(_RIM, tile_map.shape)
        inside, scores = regions[box.slices] == number, tile_map.gaps[box.slices]
        rim = ndimage.binary_dilation(inside, iterations=_RIM) & (regions[box.slices] == 0)
        is_among_tiles = tile_map.tiles[box.slices][rim].sum() > 255 * _LEAST_TILED_RIM * rim.sum()
        if not is_among_tiles or scores[inside].max() < sure:
            continue
        if (pitch := measure_pitch(picture, tile_map, box)).regularity >= least_regularity:
            own = scores * (inside | rim) / np.float32(255)
            own = cv2.resize(own, None, fx=STRIDE_PX, fy=STRIDE_PX)
            found += _divide_gap(
                own, threshold, pitch.size_xy, STRIDE_PX * np.array([box.left, box.top]) - 0.5
            )
    return found


def _divide_gap(scores: Array, threshold: float, pitch_xy: Array, corner_xy: Array) -> Iterator[Finding]:
    """Cut a gap into courses, and each course into tiles. What is under half a tile is left out."""
    inside = scores > threshold
    for top, bottom in _divide_runs(inside.sum(1) > 0, pitch_xy[1]):
        for left, right in _divide_runs(inside[top:bottom].mean(0) >= 0.5, pitch_xy[0]):
            face = shapely.box(*np.add(corner_xy, (left, top)), *np.add(corner_xy, (right, bottom)))
            confidence = float(scores[top:bottom, left:right].mean())
            yield Finding(Label.MISSING_TILE, shapely.MultiPolygon([face]), confidence)


def _divide_runs(inside: Array, pitch_px: float) -> Iterator[tuple[int, int]]:
    """Yield the starts and the stops of equal parts, of about ``pitch_px``, of each run of true values."""
    for start, stop in np.flatnonzero(np.diff(inside, prepend=False, append=False)).reshape(-1, 2):
        count = round((stop - start) / max(pitch_px, 2))
        yield from pairwise(np.rint(np.linspace(start, stop, count + 1)).astype(int).tolist())


def _count_standing(picture: RasterReader, tile_map: TileMap) -> int:
    count = 0.0
    for block in block_grid(tile_map.shape, _COUNTED_BLOCK):
        if area_px := np.count_nonzero(tile_map.tiles[block.slices] > 127) * STRIDE_PX**2:
            count += area_px / measure_pitch(picture, tile_map, block).size_xy.prod()
    return round(count)
