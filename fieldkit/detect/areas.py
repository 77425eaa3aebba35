"""This module outlines area defects block by block, and joins the pieces into one polygon per defect."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
import rasterio.features
import shapely
from rasterio.transform import Affine
from scipy import ndimage
from shapely import MultiPolygon, Polygon

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid
from fieldkit.core.classes import AREA_DEFECTS, LOSS_KEYS, Label
from fieldkit.core.findings import Finding
from fieldkit.core.raster import ignore_georeferencing_warnings
from fieldkit.core.raster_reader import RasterReader
from fieldkit.core.tasks import run_tasks
from fieldkit.detect.area_map import AreaMap
from fieldkit.detect.area_scores import AreaScores
from fieldkit.detect.candidates import group_by_distance
from fieldkit.detect.graphcut import refine_mask, sharpen_by_colour
from fieldkit.detect.hollows import Hollows
from fieldkit.detect.score_map import ScoreMap
from fieldkit.detect.settings import DetectSettings

_HALO_PX = 96
_UNRESOLVED_PATCHES = 2
_VOTE_PX = 21
_CUT_PX = 13  # The graph cut moves an outline by under half of this.
_ENOUGH = 1 - 1e-6  # evidence
_GRASS_HSV = np.array([(28, 60, 20), (70, 255, 255)])  # hues of 56 to 140 degrees, neither grey nor black
_MIN_SURE_SHARE = 0.08
_MAX_GRASS_SHARE = 0.25
_STAIRCASE_PX = 0.6
_SMALLEST_HOLE = 0.25  # as a share of the smallest defect


@dataclass(frozen=True)
class AreaOutline:
    class_name: str
    outline: MultiPolygon  # in pixels
    confidence: float


@dataclass(frozen=True)
class _Piece:
    """A piece is the part of a defect that lies in one block."""

    class_name: str
    outline: Polygon
    score_sum: float
    evidence: float  # its share of what a defect needs
    sure_px: float
    grass_px: float


def find_areas(
    picture: RasterReader,
    score_map: ScoreMap,
    area_map: AreaMap | None,
    settings: DetectSettings,
    gsd_m: float | None,
    workers: int | None,
    relief_px: Callable[[Box], Array] | None = None,
) -> list[Finding]:
    hollows = Hollows(relief_px, picture.shape, gsd_m) if relief_px and gsd_m else None
    scores = AreaScores(score_map, area_map, settings.area_evidence_px, hollows)
    wanted = [label.key for label in settings.labels if label in AREA_DEFECTS]
    outlines = outline_classes(picture, scores, wanted, settings, gsd_m, workers)
    # The head cannot see a defect of a patch or so, and so cannot deny it either.
    if area_map and not settings.too_coarse(gsd_m):
        alone = outline_classes(picture, replace(scores, area_map=None), wanted, settings, gsd_m, workers)
        found = shapely.STRtree([one.outline for one in outlines])
        small = (one for one in alone if one.outline.area < _UNRESOLVED_PATCHES * scores.patch_px**2)
        outlines += [
            one
            for one in small
            if area_map.is_on_wall(one.outline) and not len(found.query(one.outline, "intersects"))
        ]
    return [Finding(Label[one.class_name.upper()], one.outline, one.confidence) for one in outlines]


def outline_classes(
    picture: RasterReader,
    scores: AreaScores,
    class_names: Sequence[str],
    settings: DetectSettings,
    gsd_m: float | None,
    workers: int | None,
) -> list[AreaOutline]:
    """Return the defects of the named classes, which may be a profile's own."""
    task = partial(_outline_block, picture, scores, class_names, settings)
    cores = block_grid(picture.shape, settings.tile_px) if class_names else []
    with ignore_georeferencing_warnings():
        pieces = [piece for found in run_tasks(task, cores, "Outlining damage", workers) for piece in found]
    smallest_px, outlines = settings.smallest_area_px(gsd_m), []
    for name in class_names:
        of_class = [piece for piece in pieces if piece.class_name == name]
        for indices in group_by_distance([piece.outline for piece in of_class], 0):
            group = [of_class[index] for index in indices]
            area_px = sum(piece.outline.area for piece in group)
            sums = np.sum([(one.score_sum, one.evidence, one.sure_px, one.grass_px) for one in group], axis=0)
            score_sum, evidence, sure_px, grass_px = sums.tolist()
            # What a loss lays bare is never green, so this spares the peeling of a green wall.
            is_lawn = name in LOSS_KEYS and grass_px > _MAX_GRASS_SHARE * area_px
            is_sure = evidence >= _ENOUGH and sure_px >= _MIN_SURE_SHARE * area_px
            if area_px >= smallest_px and is_sure and not is_lawn:
                whole = shapely.union_all([piece.outline for piece in group])
                outline = _smooth_outline(whole, _SMALLEST_HOLE * max(smallest_px, scores.patch_px**2))
                outlines.append(AreaOutline(name, outline, score_sum / area_px))
    return outlines


def _outline_block(
    picture: RasterReader, area_scores: AreaScores, wanted: Sequence[str], settings: DetectSettings, core: Box
) -> list[_Piece]:
    box, threshold = core.expand(_HALO_PX, picture.shape), settings.area_threshold
    if not (scores := area_scores.read(box)) or not (mask := scores.total > threshold * 255).any():
        return []
    hopeless = _find_hopeless(mask, scores.evidence, box, picture.shape, area_scores.patch_px)
    scores.total[hopeless], mask[hopeless] = 0, False
    if not mask.any():
        return []
    roi = Box.around(mask, _HALO_PX)
    placed = Box(box.top + roi.top, box.left + roi.left, box.top + roi.bottom, box.left + roi.right)
    rgb, seen = picture.read(placed)
    near = scores.total[roi.slices]
    if settings.cut_areas:
        if area_scores.area_map:  # The head knows an outline only to about a patch.
            near = sharpen_by_colour(near, threshold, rgb, round(area_scores.patch_px))
        mask[roi.slices] = refine_mask(near, threshold, rgb) & (near > 0)
    mask[roi.slices] &= seen & picture.inspectable(placed) if picture.inspectable else seen
    grass = np.zeros(box.shape, bool)
    grass[roi.slices] = cv2.inRange(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV), *_GRASS_HSV)
    planes = {
        name: plane
        for name, plane in scores.planes.items()
        if area_scores.area_map or plane.max() > threshold * 255
    }
    inner, leading = core.within(box).slices, _vote(list(planes.values()))
    summed = [plane[inner] for plane in (scores.total, scores.evidence, scores.sure, grass)]
    return [
        piece
        for index, name in enumerate(planes)
        if name in wanted
        for piece in _trace_regions(name, mask[inner] & (leading[inner] == index), summed, core)
    ]


def _find_hopeless(mask: Array, evidence: Array, box: Box, shape: tuple[int, int], patch_px: float) -> Array:
    """Mark the regions that lack the evidence of a defect however they are cut, so that none is cut in vain.

    A region counts with all that the cut could join to it. One that leaves the block may have more outside.
    """
    reach = np.ones((round(patch_px) + _CUT_PX,) * 2, np.uint8)
    regions, count = ndimage.label(cv2.dilate(mask.view(np.uint8), reach), np.ones((3, 3)))
    has_evidence = evidence > 0
    hopeless = np.bincount(regions[has_evidence], evidence[has_evidence], count + 1) < _ENOUGH
    rims = regions[0], regions[:, 0], regions[-1], regions[:, -1]
    for rim, goes_on in zip(
        rims, (box.top, box.left, box.bottom < shape[0], box.right < shape[1]), strict=True
    ):
        if goes_on:
            hopeless[rim] = False
    hopeless[0] = False
    return hopeless[regions]


def _vote(planes: list[Array]) -> Array:
    """Return the leading plane round each pixel, so that two close classes do not shatter a defect."""
    leading, best = np.zeros(planes[0].shape, np.uint8), cv2.blur(planes[0], (_VOTE_PX,) * 2)
    for index, plane in enumerate(planes[1:], 1):
        votes = cv2.blur(plane, (_VOTE_PX,) * 2)
        leading[votes > best] = index
        best = np.maximum(best, votes)
    return leading


def _trace_regions(name: str, mask: Array, summed: list[Array], core: Box) -> list[_Piece]:
    """Outline the regions of ``mask`` along the edges of pixels, so that blocks fit together exactly."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return []
    roi = Box(top, left, top + height, left + width).slices
    mask = np.ascontiguousarray(mask[roi])
    _, regions = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    sums = np.column_stack([np.bincount(regions[mask], plane[roi][mask]) for plane in summed]) / (
        255,
        1,
        1,
        1,
    )
    corner = Affine.translation(core.left + left - 0.5, core.top + top - 0.5)
    shapes = rasterio.features.shapes(regions, mask, transform=corner)
    return [_Piece(name, shapely.geometry.shape(one), *sums[int(index)].tolist()) for one, index in shapes]


def _smooth_outline(outline: Polygon | MultiPolygon, smallest_hole_px: float) -> MultiPolygon:
    """Remove the pinholes and the pixel staircase from ``outline``, while keeping its area."""

    def through_midpoints(ring: shapely.LinearRing) -> Array:
        corners = shapely.get_coordinates(shapely.segmentize(ring, 1))
        return (corners[:-1] + corners[1:]) / 2

    parts = [
        Polygon(
            through_midpoints(part.exterior),
            [through_midpoints(hole) for hole in part.interiors if Polygon(hole).area >= smallest_hole_px],
        )
        for part in shapely.get_parts(outline)
    ]
    # An island in a filled hole would overlap its surround, hence the union.
    whole = shapely.union_all(parts).normalize().simplify(_STAIRCASE_PX)
    return MultiPolygon(list(shapely.get_parts(whole)))
