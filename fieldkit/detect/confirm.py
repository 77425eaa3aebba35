"""This module confirms a finding in the source photos: damage is in all of them, a seam or glint is not."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import shapely

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.classes import AREA_DEFECTS, Label
from fieldkit.core.findings import Finding, Patch, ViewSource
from fieldkit.core.raster_reader import RasterReader, bounding_box
from fieldkit.detect.area_map import AreaMap
from fieldkit.detect.detector import Detector
from fieldkit.detect.mouldings import is_moulding
from fieldkit.detect.parallax import standoff_px
from fieldkit.detect.score_map import ScoreMap, compute_score_map
from fieldkit.features.grid import PatchGrid, prepare_patches

# How much of a large defect is checked at a time. An area is known by its edge, so it needs more.
_CRACK_WINDOW_PX, _AREA_WINDOW_PX = 160, 900
_CONTEXT_PX = 40
_CONTEXT_PATCHES, _HEAD_VIEWS = 4, 2
_MOST_PATCHES = 256  # A large area shows in larger patches too.
_MAX_WINDOWS = 3
_MISALIGNMENT_PX = 5
_MIN_SEEN = 0.6
_EDGE_PX = 6
_MAX_EDGE_SHARE = 0.5
_PROUD_PX, _PROUD_M = 3, 0.015  # a line that stands off the wall by more than both is no crack
_MIN_SHOWN_SHARE = 0.35  # the share of the candidate that a photo must show
_MIN_SCORE = 0.3  # the score that will do, since the place is known
_MIN_SHARPNESS = 0.5  # against the orthophoto; a more blurred photo would miss a real crack


def confirm_in_views(
    finding: Finding,
    picture: RasterReader,
    score_map: ScoreMap,
    patch_px: float,
    views: ViewSource,
    detector: Detector,
    gsd_m: float | None,
) -> Finding | None:
    """Return ``finding`` with its views counted, or None if photos with a good view do not show it."""
    # Moss grows on ledges, but any other finding along one is more likely its shadow.
    is_shadow = finding.label != Label.GROWTH and _follows_edge(finding, picture.shape, views)
    if is_shadow or is_moulding(finding, picture.shape, views, gsd_m):
        return None
    windows = _sample_windows(finding)
    has_head = bool(patch_px) and not finding.label.is_line
    boxes = [bounding_box(points, _CONTEXT_PX).expand(0, picture.shape) for points in windows]
    places = [
        (box, np.rint(points - (box.left, box.top)).astype(int).clip(0, np.subtract(box.shape[::-1], 1)))
        for box, points in zip(boxes, windows, strict=True)
    ]
    shares = (_class_mask(finding.label, score_map, box)[at[:, 1], at[:, 0]].mean() for box, at in places)
    # The segmenter is the cheaper check, but it can confirm only what it sees in the orthophoto.
    if not has_head or min(shares) >= _MIN_SHOWN_SHARE:
        confirmed = _confirm_by_segmenter(
            finding, places, picture, views, detector, gsd_m, score_map.is_noisy
        )
        if confirmed or not has_head:
            return confirmed
    return _confirm_by_head(finding, windows[0], picture.shape, patch_px, views, detector)


def _confirm_by_segmenter(
    finding: Finding,
    places: list[tuple[Box, Array]],
    picture: RasterReader,
    views: ViewSource,
    detector: Detector,
    gsd_m: float | None,
    is_noisy: bool,
) -> Finding | None:
    """Check a finding at its ``places``, each of which is a box and the points in it."""
    max_views = detector.settings.max_views
    clear: list[Iterable[Patch]] = [_clear_views(views, box, local, max_views) for box, local in places]
    if finding.label.is_line:
        clear = [list(patches) for patches in clear]
        proud_px = max(_PROUD_PX, _PROUD_M / gsd_m if gsd_m else 0)
        if any(standoff_px(at, list(one)) > proud_px for (_, at), one in zip(places, clear, strict=True)):
            return None
    for (box, local), patches in zip(places, clear, strict=True):
        ortho, best = picture.read(box), list(islice(patches, max_views))
        agreeing, disagreeing = _check_in_views(finding.label, local, ortho, best, detector, gsd_m, is_noisy)
        if len(agreeing) >= 2 or not disagreeing:
            return replace(finding, views=len(agreeing), photo=next(iter(agreeing), None))
    return None


def _confirm_by_head(
    finding: Finding,
    points: Array,
    shape: tuple[int, int],
    patch_px: float,
    views: ViewSource,
    detector: Detector,
) -> Finding | None:
    """Check an area that the segmenter did not confirm. The encoder is slow, so one photo of it is enough."""
    assert detector.head
    box = bounding_box(points, round(_CONTEXT_PATCHES * patch_px)).expand(0, shape)
    grid = PatchGrid.of_patches(box.shape, max(patch_px, math.sqrt(math.prod(box.shape) / _MOST_PATCHES)))
    colrow = (points - (box.left, box.top)).clip(0, np.subtract(box.shape[::-1], 1))
    patch = None
    for patch in islice(
        _clear_views(views, box, colrow.astype(int), detector.settings.max_views), _HEAD_VIEWS
    ):
        features = detector.encoder.embed(*prepare_patches(patch.rgb, patch.seen, grid.shape))
        area_map = AreaMap.predict(grid, [(Box(0, 0, *grid.shape), features)], detector.head)
        shown = grid.sample(area_map.total(area_map.area_classes), colrow) > _MIN_SCORE
        if shown.mean() >= _MIN_SHOWN_SHARE:
            return replace(finding, views=1, photo=patch.photo)
    return None if patch else finding


def _clear_views(views: ViewSource, box: Box, colrow: Array, max_views: int) -> Iterator[Patch]:
    """Yield the best photos that show these points of the box. Each is drawn only when it is asked for."""
    columns, rows = colrow.T
    return (p for p in islice(views.patches(box), 2 * max_views) if p.seen[rows, columns].mean() >= _MIN_SEEN)


def _follows_edge(finding: Finding, shape: tuple[int, int], views: ViewSource) -> bool:
    """Return whether the finding mostly follows a step in depth, or the limit of the inspectable area."""
    outline = finding.geometry_px if finding.label.is_line else finding.geometry_px.boundary
    stations = shapely.line_interpolate_point(outline, np.linspace(0, 1, 25), normalized=True)
    boxes = (bounding_box(xy[None], _EDGE_PX).expand(0, shape) for xy in shapely.get_coordinates(stations))
    at_edge = [(views.steps(box) | ~views.inspectable(box)).any() for box in boxes]
    return bool(np.mean(at_edge) > _MAX_EDGE_SHARE)


def _sample_windows(finding: Finding) -> list[Array]:
    """Return points on the defect, grouped by the few windows that hold most of it."""
    geometry = finding.geometry_px
    if finding.label.is_line:
        points = shapely.get_coordinates(geometry.segmentize(2))
    else:
        left, top, right, bottom = geometry.bounds
        pitch = max(np.sqrt((right - left) * (bottom - top)) / 200, 2)
        grid = np.mgrid[left:right:pitch, top:bottom:pitch].reshape(2, -1).T
        inside = grid[shapely.contains_xy(geometry, grid)]
        points = inside if len(inside) else shapely.get_coordinates(geometry)
    window_px = _CRACK_WINDOW_PX if finding.label.is_line else _AREA_WINDOW_PX
    cells = ((points - points.min(axis=0)) // window_px) @ (1, 1e6)
    names, counts = np.unique(cells, return_counts=True)
    fullest = np.argsort(-counts, kind="stable")[:_MAX_WINDOWS]
    return [points[cells == names[index]] for index in fullest if 2 * counts[index] >= counts.max()]


def _check_in_views(
    label: Label,
    colrow: Array,
    ortho: tuple[Array, Array],
    patches: list[Patch],
    detector: Detector,
    gsd_m: float | None,
    is_noisy: bool,
) -> tuple[list[str], int]:
    """Return the photos that show ``label`` at ``colrow``, and the number that should but do not."""
    columns, rows = colrow.T
    rgb, seen = ortho
    # Sharpness is measured beside the candidate, since a photo that lacks it is none the less sharp.
    seen = seen.copy()
    seen[rows, columns] = False
    agreeing, disagreeing = [], 0
    for patch in patches:
        view = RasterReader.of(patch.rgb, patch.seen)
        scores = compute_score_map(view, detector, gsd_m, 1, "Confirming", is_noisy)
        shown = _class_mask(label, scores, Box(0, 0, *patch.seen.shape))[rows, columns]
        beside = cv2.erode((seen & patch.seen).view(np.uint8), np.ones((15, 15), np.uint8))
        if shown[patch.seen[rows, columns]].mean() >= _MIN_SHOWN_SHARE:
            agreeing.append(patch.photo)
        elif _sharpness(patch.rgb, beside) >= _MIN_SHARPNESS * _sharpness(rgb, beside):
            disagreeing += 1
    return agreeing, disagreeing


def _class_mask(label: Label, score_map: ScoreMap, box: Box) -> Array:
    """Return where ``box`` shows ``label`` or a similar class, dilated to allow for misalignment."""
    shown = np.zeros(box.shape, np.uint8)
    for kind in [Label.CRACK] if label.is_line else AREA_DEFECTS:
        if (scores := score_map.read(kind, box)) is not None:
            shown |= scores > 255 * _MIN_SCORE
    return cv2.dilate(shown, np.ones((2 * _MISALIGNMENT_PX + 1,) * 2, np.uint8))


def _sharpness(rgb: Array, where: Array) -> float:
    """Measure the fine texture in a way that does not depend on exposure."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    texture = cv2.norm(grey, cv2.blur(grey, (3, 3)), cv2.NORM_L1, where)
    return texture / (cv2.norm(grey, cv2.NORM_L1, where) + 1)
