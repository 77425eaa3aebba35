"""This module outlines an area from a few clicks or strokes inside and outside it.

The encoder is the slow part. So it describes one window, of a fixed number of patches at any zoom, and the
window is kept for the next click.
"""

import math
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import rasterio.features
import shapely
from scipy import ndimage
from shapely import MultiPolygon

from fieldkit.assist.pixels import Bounds, OrthoVersion, Points, parse_points
from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.classes import AREA_DEFECTS, IGNORE, Label
from fieldkit.core.errors import InputError
from fieldkit.core.masks import fill_unseen, seeded_components, small_components
from fieldkit.core.raster import Grid
from fieldkit.core.raster_reader import RasterReader
from fieldkit.detect.area_head import AreaHead
from fieldkit.detect.hinted_areas import HintedAreas
from fieldkit.detect.hinted_scores import EncodedPicture, score_hinted_areas
from fieldkit.detect.hints import Hints
from fieldkit.features.encoder import Encoder, load_encoder, weights_path
from fieldkit.features.grid import PatchGrid, resize_to_patches
from fieldkit.survey.surface import SurveySurface

_PATCHES, _PATCH_PX = 440, 28  # of a window, which is resampled to suit
_LEAST_SIDE_PX = 200  # of the orthophoto
_CLOSE_MARKS = 4  # Marks that span this many times less than the view get a closer window.
_MIN_OVERLAP = 0.55  # the intersection over union at which a kept window serves for another
_WINDOWS_KEPT = 6
_MARK_PX = 2
_SMALLEST_HOLE_PX = _PATCH_PX**2
_COLOUR_LEVELS = 12
_SURE_LOG_ODDS, _MOST_BIAS = 1.0, 4.5


@dataclass(frozen=True)
class _Window:
    ortho: OrthoVersion
    grid: Grid
    picture: RasterReader
    encoded: EncodedPicture


class _BlindHead(AreaHead):
    """This head sees sound wall everywhere, so that only the likeness to the marks decides."""

    def logits(self, features: Array) -> Array:
        sound = 20 * np.eye(len(self.classes), dtype=np.float32)[0]
        return np.broadcast_to(sound, (*features.shape[:-1], len(sound)))


class Outliner:
    """Threads may share one outliner. Without the encoder, it goes by colour and texture."""

    def __init__(self) -> None:
        self.has_encoder = weights_path().is_file()
        self._head = AreaHead()
        self._windows: deque[_Window] = deque(maxlen=_WINDOWS_KEPT)
        self._lock = threading.Lock()

    def load(self) -> None:
        """Load the encoder, which takes about as long as it does to describe a view."""
        with self._lock:
            _ = self.has_encoder and self._encoder

    def prepare(self, on: SurveySurface, view: Bounds) -> None:
        """Describe what is in view, so that the first click there need not wait for the encoder."""
        nowhere = np.empty((0, 2))
        if wanted := _choose_bounds(on.grid, view, nowhere, nowhere):
            self._window(OrthoVersion.of(on), wanted, nowhere)

    def outline(
        self,
        on: SurveySurface,
        inside: Sequence[Points],
        outside: Sequence[Points],
        view: Bounds,
        class_name: str | None = None,
    ) -> MultiPolygon | None:
        """Return the area that holds the strokes ``inside`` and none of those ``outside``, if there is one.

        A click is a stroke of one point. The area ends about where the ``view`` does.
        """
        own, others = (_clip_strokes(strokes, on.grid) for strokes in (inside, outside))
        xy_inside, xy_outside = (np.concatenate([np.empty((0, 2)), *strokes]) for strokes in (own, others))
        if not own or not (wanted := _choose_bounds(on.grid, view, xy_inside, xy_outside)):
            return None
        window = self._window(OrthoVersion.of(on), wanted, xy_inside)
        label, head = self._choose_head(class_name)
        marks = np.full(window.grid.shape, IGNORE, np.uint8)
        for strokes, value in ((own, label), (others, Label.BACKGROUND)):
            for colrow in (window.grid.to_colrow(stroke).round().astype(np.int32) for stroke in strokes):
                cv2.polylines(marks, [np.vstack([colrow[:1], colrow])], False, int(value), 2 * _MARK_PX)
        if not (marks == label).any():
            return None
        hints = Hints.of(marks)
        log_odds = score_hinted_areas(window.encoded, hints, head)[label]
        log_odds += _bias_to_join(log_odds, window.encoded.grid, window.grid.to_colrow(xy_inside))
        areas = HintedAreas(window.encoded.grid, {label: log_odds})
        mask = areas.outline(window.picture, hints, Box(0, 0, *marks.shape)) > 0
        mask = seeded_components(mask, marks == label)
        mask |= small_components(~mask, _SMALLEST_HOLE_PX)
        return _to_polygons(mask & (marks != Label.BACKGROUND), window.grid)

    @cached_property
    def _encoder(self) -> Encoder:
        return load_encoder()

    def _window(self, ortho: OrthoVersion, wanted: shapely.Polygon, xy_inside: Array) -> _Window:
        with self._lock:
            for window in reversed(self._windows):
                held = shapely.box(*window.grid.bounds)
                is_alike = (held & wanted).area >= _MIN_OVERLAP * (held | wanted).area
                if window.ortho == ortho and is_alike and shapely.intersects_xy(held, *xy_inside.T).all():
                    return window
            self._windows.append(self._encode(ortho, wanted))
            return self._windows[-1]

    def _encode(self, ortho: OrthoVersion, wanted: shapely.Polygon) -> _Window:
        left, bottom, right, top = wanted.bounds
        patches = Grid.covering(left, bottom, right, top, math.sqrt(wanted.area / _PATCHES))
        rows, columns = patches.shape
        grid = Grid(left, top, patches.pixel / _PATCH_PX, (rows * _PATCH_PX, columns * _PATCH_PX))
        rgb, seen = ortho.read(grid)
        rgb = fill_unseen(rgb, seen) if seen.any() else rgb
        if self.has_encoder:
            features = self._encoder.embed(resize_to_patches(rgb, patches.shape))
        else:
            features = _describe_colours(rgb, patches.shape)
        return _Window(ortho, grid, RasterReader.of(rgb, seen), EncodedPicture.of(rgb, features))

    def _choose_head(self, class_name: str | None) -> tuple[Label, AreaHead]:
        """The area head has a say only in a class that it knows. To a blind head, all labels are alike."""
        known = [label for label in AREA_DEFECTS if label.key == class_name and self.has_encoder]
        return (known[0], self._head) if known else (AREA_DEFECTS[0], _BlindHead())


def _clip_strokes(strokes: Sequence[Points], grid: Grid) -> list[Array]:
    """Return the points of each stroke that lie on the surface."""
    clipped = (xy_layer[grid.cells(xy_layer)[1]] for xy_layer in map(parse_points, strokes))
    return [xy_layer for xy_layer in clipped if len(xy_layer)]


def _choose_bounds(grid: Grid, view: Bounds, xy_inside: Array, xy_outside: Array) -> shapely.Polygon | None:
    """Return the view; or less of it, round marks that lie close together; or more, to hold all marks."""
    if len(corners := parse_points([view[:2], view[2:]])) != 2 or (corners[0] >= corners[1]).any():
        raise InputError("A view is its left, bottom, right and top.")
    edges = np.reshape(grid.bounds, (2, 2))
    low, high = corners.clip(*edges)
    if len(xy_inside):
        marks = np.vstack([xy_inside, xy_outside])
        reach = _CLOSE_MARKS / 2 * np.ptp(marks, axis=0).max()
        middle = (xy_inside.min(axis=0) + xy_inside.max(axis=0)) / 2
        if len(marks) > 2:
            low, high = np.maximum(low, middle - reach), np.minimum(high, middle + reach)
        if ((xy_inside < low) | (xy_inside > high)).any():
            margin = 0.2 * np.ptp(xy_inside, axis=0).max()
            low = np.minimum(low, xy_inside.min(axis=0) - margin)
            high = np.maximum(high, xy_inside.max(axis=0) + margin)
    elif (low >= high).any():
        return None
    growth = np.maximum(_LEAST_SIDE_PX * grid.pixel - (high - low), 0) / 2
    return shapely.box(*(low - growth).clip(*edges), *(high + growth).clip(*edges))


def _bias_to_join(log_odds: Array, grid: PatchGrid, colrow_inside: Array) -> float:
    """Return what must be added to the log odds for the marks to lie well inside one area, if little does."""
    for bias in np.arange(0, _MOST_BIAS, 0.25).tolist():
        parts = grid.sample(
            ndimage.label(log_odds + bias > _SURE_LOG_ODDS, np.ones((3, 3)))[0], colrow_inside
        )
        if parts.min() == parts.max() > 0:
            return bias
    return _SURE_LOG_ODDS


def _describe_colours(rgb: Array, shape: tuple[int, int]) -> Array:
    """Return soft histograms of each patch's lightness, colour and roughness, in place of features."""
    lab = cv2.cvtColor(resize_to_patches(rgb, shape), cv2.COLOR_RGB2LAB).astype(np.float32)
    roughness = cv2.GaussianBlur(np.abs(cv2.Laplacian(lab[..., 0], cv2.CV_32F)), (0, 0), 2)
    histograms = []
    for plane in (*cv2.split(lab), np.log1p(roughness)):
        low, high = np.percentile(plane, (0.5, 99.5)).tolist()
        for level in np.linspace(low, high, _COLOUR_LEVELS).tolist():
            weights = np.exp(
                -np.square((plane - level) / max(1.5 * (high - low) / (_COLOUR_LEVELS - 1), 1e-3))
            )
            histograms.append(cv2.resize(weights, shape[::-1], interpolation=cv2.INTER_AREA))
    return np.dstack(histograms)


def _to_polygons(mask: Array, grid: Grid) -> MultiPolygon | None:
    shapes = rasterio.features.shapes(mask.view(np.uint8), mask, transform=grid.transform)
    parts = [shapely.geometry.shape(outline) for outline, _ in shapes]
    whole = shapely.union_all(parts).simplify(1.2 * grid.pixel)
    return MultiPolygon(list(shapely.get_parts(whole))) if parts else None
