"""This module finds the tiled panels in one window: it guesses the period, runs YOLO and fits a lattice."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import cv2
import numpy as np
import shapely

from fieldkit.core.arrays import Array
from fieldkit.tilework.classification import LEAST_SCORE, classify_cells, map_cells, measure_grain
from fieldkit.tilework.features import crop_cell_middles, is_patterned
from fieldkit.tilework.hairlines import find_jointed_cells
from fieldkit.tilework.joints import refine_on_beds, refine_on_joints
from fieldkit.tilework.lattice import Lattice, fit_lattices
from fieldkit.tilework.network import TILE_PX, TileNetwork, YoloBoxes
from fieldkit.tilework.panel import TilePanel
from fieldkit.tilework.periods import PeriodGuess, edge_strength, guess_periods
from fieldkit.tilework.settings import TileSettings
from fieldkit.tilework.warping import affine_frame, bounding_frame, transform_points, warp

_TRIAL_PX = 5 * TILE_PX
_MAX_GUESSES = 25
_LEAST_FIT, _SURE_FIT = 0.16, 0.75  # the share of a trial that is filled with sure boxes of the right size
_FAVOUR = 1.4  # for the guess that the joints bear out best
_SURE_SCORE = 0.75
_MANY_TILES = 24  # as a sum of scores
_MAX_SIZES = 3  # of tile, in one window
_MAX_CELLS = 6000  # more than this are left to a smaller window


@dataclass(frozen=True)
class _Window:
    rgb: Array
    free: Array  # what was seen, and belongs to no panel yet
    network: TileNetwork
    settings: TileSettings

    def holds(self, xy: Array) -> Array:
        inside = xy.clip(0, np.array(self.free.shape[::-1]) - 1e-3)
        is_free = self.free[inside[..., 1].astype(int), inside[..., 0].astype(int)]
        return is_free & (np.abs(inside - xy) < 0.6).all(-1)

    def shown(self, lattice: Lattice, extent: float) -> Array:
        """Return the share of each face that is free, sampled out to ``extent`` of its size."""
        steps = np.linspace(-0.5, 0.5, 7) * extent
        grid = np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2) * lattice.face_uv
        return self.holds(lattice.points_xy(grid)).mean(1)

    def fitting(self, boxes: YoloBoxes, frame: Array) -> Array:
        is_sized = np.abs(np.log(boxes.sizes_xy / TILE_PX)).max(1) < 0.3
        return is_sized & self.holds(transform_points(frame, boxes.centres_xy))


def find_tiled_panels(
    rgb: Array, free: Array, network: TileNetwork, settings: TileSettings
) -> list[TilePanel]:
    """Search the pixels that ``free`` marks, for one size of tile after another."""
    edges, window = edge_strength(rgb), _Window(rgb, free, network, settings)
    panels: list[TilePanel] = []
    for _ in range(_MAX_SIZES):
        found = _find_panels_of_one_size(window, edges) if window.free.mean() > 0.05 else []
        if not found:
            break
        panels += [panel for panel in found if panel.counted.any()]
        outlines = np.concatenate([panel.outlines for panel in found])
        outside = mask_outside(shapely.buffer(outlines, 1, quad_segs=1), free.shape)
        window = replace(window, free=window.free & outside)
    return panels


def mask_outside(outlines: Array, shape: tuple[int, ...], frame: Array | None = None) -> Array:
    """Return the pixels outside all these convex polygons, which ``frame`` maps to pixels."""
    free = np.ones(shape, np.uint8)
    for corners in map(shapely.get_coordinates, outlines):
        corners_px = corners if frame is None else transform_points(frame, corners)
        cv2.fillConvexPoly(free, corners_px.astype(np.int32), 0)
    return free.view(bool)


def _find_panels_of_one_size(window: _Window, edges: Array) -> list[TilePanel]:
    roomy = (one for one in guess_periods(edges, window.free) if window.free.size < _MAX_CELLS * one.area_px)
    likely = list(islice(roomy, _MAX_GUESSES))
    favourite, centres_xy = find_jointed_cells(edges, window.free, likely)
    best, best_fit = None, _LEAST_FIT
    for guess in sorted(likely, key=lambda guess: guess is not favourite):
        if (fit := _score_guess(window, guess) * (_FAVOUR if guess is favourite else 1)) > best_fit:
            best, best_fit = guess, fit
        if best_fit > _SURE_FIT:
            break
    found = list(_panels_from_boxes(window, best)) if best else []
    centres_xy = centres_xy[window.holds(centres_xy)]
    if favourite and _area_px(found) < 0.65 * len(centres_xy) * favourite.area_px:
        wider = _hairline_panels(window, favourite, centres_xy)
        return wider if _area_px(wider) > 1.5 * _area_px(found) else found
    return found


def _area_px(panels: list[TilePanel]) -> float:
    return sum(shapely.area(panel.outlines).sum() for panel in panels)


def _score_guess(window: _Window, guess: PeriodGuess) -> float:
    """Return how well YOLO sees tiles of the size that it knows, in a small trial at this guess."""
    linear, size_xy = guess.steps / TILE_PX, np.array(window.free.shape[::-1])
    margin = np.minimum(np.abs(linear).sum(1) * _TRIAL_PX / 2, size_xy / 2)
    centre_xy = guess.centre_xy.clip(margin, size_xy - margin)
    frame = affine_frame(linear, centre_xy - linear.sum(1) * _TRIAL_PX / 2)
    boxes = window.network.boxes(warp(window.rgb, frame, (_TRIAL_PX, _TRIAL_PX)))
    fitting = window.fitting(boxes, frame)
    if fitting.sum() < 4:
        return 0
    misfit = np.abs(np.log(np.median(boxes.sizes_xy[fitting], axis=0) / TILE_PX)).sum()
    return boxes.scores[fitting].sum() * np.exp(-3 * misfit) * (TILE_PX / _TRIAL_PX) ** 2


def _panels_from_boxes(window: _Window, guess: PeriodGuess) -> Iterator[TilePanel]:
    frame, size_xy = bounding_frame(guess.steps / TILE_PX, window.free.shape)
    view, least = warp(window.rgb, frame, size_xy), window.settings.min_tiles
    boxes = window.network.boxes(view)
    for rough in fit_lattices(boxes.centres_xy[window.fitting(boxes, frame)], TILE_PX, least):
        scores = boxes.scores_at(rough.centres_xy)
        tile = scores[:, 0]
        sure = (tile > 0.3) & (window.shown(rough.transform(frame), 0.9) == 1)
        if min(sure.sum(), tile.sum()) >= least / 2:
            lattice = refine_on_joints(rough.transform(frame), window.rgb, sure)
            panel = _classify_lattice(window, lattice, view, frame, boxes, least_tile=0)[0]
            # One that is not counted still takes up its place, so that the search goes on round it.
            yield replace(panel, counted=panel.counted & _is_tiled(scores.sum(1), guess, window))


def _is_tiled(scores: Array, guess: PeriodGuess, window: _Window) -> bool:
    """Return whether the cells are sure, many or fill the view. Panes and quoins are none of these."""
    boxed = scores[scores >= LEAST_SCORE]
    fills_view = len(boxed) * guess.area_px > window.free.size / 4
    return bool(boxed.mean() > _SURE_SCORE or boxed.sum() > _MANY_TILES or fills_view)


def _hairline_panels(window: _Window, guess: PeriodGuess, centres_xy: Array) -> list[TilePanel]:
    """Return patterned tiles that YOLO takes for a seamless pattern, if it does see a gap in them."""
    frame, size_xy = bounding_frame(guess.steps / TILE_PX, window.free.shape)
    least = window.settings.min_tiles
    rough = next(fit_lattices(transform_points(np.linalg.inv(frame), centres_xy), TILE_PX, least), None)
    if not rough or (whole := window.shown(rough.transform(frame), 0.9) == 1).sum() < least:
        return []
    view = warp(window.rgb, frame, size_xy)
    if not is_patterned(crop_cell_middles(view, rough.corners_xy(np.ones(2))[whole][:200])):
        return []
    lattice = refine_on_joints(rough.transform(frame), window.rgb, whole)
    boxes = window.network.boxes(view)
    panel, bed = _classify_lattice(window, lattice, view, frame, boxes, least_tile=LEAST_SCORE)
    return [panel] if (bed[panel.lost] > 0.08).any() else []


def _classify_lattice(
    window: _Window, lattice: Lattice, view: Array, frame: Array, boxes: YoloBoxes, least_tile: float
) -> tuple[TilePanel, Array]:
    """Return the panel, and YOLO's score for a bed in each cell."""
    in_view = lattice.transform(np.linalg.inv(frame))
    scores = np.maximum(boxes.scores_at(in_view.centres_xy), (least_tile, 0))
    corners_xy = in_view.corners_xy(np.ones(2))
    cells, shown = crop_cell_middles(view, corners_xy), window.shown(lattice, 0.97)
    mapped, grains = map_cells(view, corners_xy), measure_grain(lattice, window.rgb)
    panel = classify_cells(
        lattice, scores, mapped, cells, shown, grains, window.network, window.settings.threshold
    )
    return refine_on_beds(panel, window.rgb), scores[:, 1]
