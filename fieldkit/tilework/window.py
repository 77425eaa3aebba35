"""The tiled panels in one window of a wall: guess the period, ask the network, fit the lattice."""

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np
import shapely

from fieldkit.core.arrays import Array
from fieldkit.tilework.hairlines import jointed_cells
from fieldkit.tilework.joints import settled
from fieldkit.tilework.lattice import Lattice, lattices
from fieldkit.tilework.network import TILE_PX, Boxes, TileNetwork
from fieldkit.tilework.panel import Panel, State
from fieldkit.tilework.periods import Guess, edge_strength, guesses
from fieldkit.tilework.settings import TileSettings
from fieldkit.tilework.traits import is_patterned, middles
from fieldkit.tilework.verdict import judged
from fieldkit.tilework.views import frame_of, mapped, upright_view, viewed

_TRIAL_PX = 5 * TILE_PX
_MAX_GUESSES = 25
_LEAST_FIT, _SURE_FIT = 0.16, 0.7  # the share of a trial that is filled with sure boxes of the right size
_MAX_SIZES = 3  # of tile, in one window
_MAX_VIEW_PIXELS = 3000**2


def tiled_panels(rgb: Array, free: Array, network: TileNetwork, settings: TileSettings) -> list[Panel]:
    """``free`` marks what was seen and belongs to no panel yet."""
    edges, free = edge_strength(rgb), free.copy()
    panels: list[Panel] = []
    for _ in range(_MAX_SIZES):
        likely = list(islice(guesses(edges, free), _MAX_GUESSES)) if free.mean() > 0.05 else []
        steps = _best_steps(rgb, likely, free, network)
        found = [] if steps is None else list(_boxed_panels(rgb, free, steps, network, settings))
        jointed = None if panels else jointed_cells(edges, max(free.shape) / max(edges.shape[:2]), likely)
        if jointed and _area(found) < 0.5 * len(jointed[1]) * abs(np.linalg.det(jointed[0])):
            hairline = _hairline_panels(rgb, free, *jointed, network, settings)
            found = hairline if _area(hairline) > 1.5 * _area(found) else found
        if not found:
            break
        panels += found
        for corners in np.concatenate(
            [p.lattice.corners_xy(np.full(2, 1.05))[p.states != State.UNKNOWN] for p in found]
        ):
            cv2.fillConvexPoly(free.view(np.uint8), corners.astype(np.int32), 0)
    return panels


def _best_steps(rgb: Array, likely: list[Guess], free: Array, network: TileNetwork) -> Array | None:
    """The guess under which the network best sees tiles of the size that it knows."""
    best, best_fit = None, _LEAST_FIT
    for guess in likely:
        fit, zoom = _tried(guess, rgb, free, network)
        if fit > best_fit:
            best, best_fit = guess.steps * np.where(np.abs(zoom - 1) > 0.15, zoom, 1), fit
        if best_fit > _SURE_FIT:
            break
    return best


def _tried(guess: Guess, rgb: Array, free: Array, network: TileNetwork) -> tuple[float, Array]:
    linear, size_xy = guess.steps / TILE_PX, np.array(rgb.shape[1::-1])
    margin = np.minimum(np.abs(linear).sum(1) * _TRIAL_PX / 2, size_xy / 2)
    frame = frame_of(linear, guess.centre_xy.clip(margin, size_xy - margin) - linear.sum(1) * _TRIAL_PX / 2)
    boxes = network.boxes(viewed(rgb, frame, (_TRIAL_PX, _TRIAL_PX)))
    fitting = _fitting(boxes, frame, free)
    if fitting.sum() < 4:
        return 0, np.ones(2)
    zoom = np.median(boxes.sizes_xy[fitting], axis=0) / TILE_PX
    worth = boxes.scores[fitting].sum() * np.exp(-3 * np.abs(np.log(zoom)).sum())
    return worth * (TILE_PX / _TRIAL_PX) ** 2, zoom


def _fitting(boxes: Boxes, frame: Array, free: Array) -> Array:
    is_sized = np.abs(np.log(boxes.sizes_xy / TILE_PX)).max(1) < 0.36
    return is_sized & _within(free, mapped(frame, boxes.centres_xy))


def _within(mask: Array, xy: Array) -> Array:
    inside = xy.clip(0, np.array(mask.shape[::-1]) - 1e-3)
    return mask[inside[..., 1].astype(int), inside[..., 0].astype(int)] & (np.abs(inside - xy) < 0.6).all(-1)


def _boxed_panels(
    rgb: Array, free: Array, steps: Array, network: TileNetwork, settings: TileSettings
) -> Iterator[Panel]:
    """Those with tiles of one size."""
    frame, size_xy = upright_view(steps / TILE_PX, rgb.shape)
    if size_xy[0] * size_xy[1] > _MAX_VIEW_PIXELS:
        return
    view = viewed(rgb, frame, size_xy)
    boxes = network.boxes(view)
    for rough in lattices(boxes.centres_xy[_fitting(boxes, frame, free)], TILE_PX, settings.min_tiles):
        scores, lattice = boxes.scores_at(rough.centres_xy), rough.moved(frame)
        sure = (scores[:, 0] > 0.3) & (_shown(lattice, free, 0.9) == 1)
        if min(sure.sum(), scores[:, 0].sum()) >= settings.min_tiles / 2:
            lattice = settled(lattice, rgb, sure)
            cells = middles(view, lattice.moved(np.linalg.inv(frame)).corners_xy(np.ones(2)))
            yield judged(lattice, scores, cells, _shown(lattice, free, 0.97), network, settings.threshold)


def _area(panels: list[Panel]) -> float:
    return sum(shapely.area(panel.outlines).sum() for panel in panels)


def _hairline_panels(
    rgb: Array, free: Array, steps: Array, centres_xy: Array, network: TileNetwork, settings: TileSettings
) -> list[Panel]:
    """Patterned tiles that YOLO takes for a seamless pattern, if they have a gap that it does see."""
    frame, size_xy = upright_view(steps / TILE_PX, rgb.shape)
    centres_xy = centres_xy[_within(free, centres_xy)]
    rough = next(lattices(mapped(np.linalg.inv(frame), centres_xy), TILE_PX, settings.min_tiles), None)
    if not rough or size_xy[0] * size_xy[1] > _MAX_VIEW_PIXELS:
        return []
    view, whole = viewed(rgb, frame, size_xy), _shown(rough.moved(frame), free, 0.9) == 1
    if whole.sum() < settings.min_tiles or not is_patterned(
        middles(view, rough.corners_xy(np.ones(2))[whole][:200])
    ):
        return []
    lattice = settled(rough.moved(frame), rgb, whole)
    in_view = lattice.moved(np.linalg.inv(frame))
    scores = np.maximum(network.boxes(view).scores_at(in_view.centres_xy), (0.16, 0))
    cells = middles(view, in_view.corners_xy(np.ones(2)))
    panel = judged(lattice, scores, cells, _shown(lattice, free, 0.97), network, settings.threshold)
    return [panel] if (scores[panel.lost, 1] > 0.2).any() else []


def _shown(lattice: Lattice, free: Array, extent: float) -> Array:
    """The share of each face that lies on ``free``, judged out to ``extent`` of its size."""
    steps = np.linspace(-0.5, 0.5, 7) * extent
    grid = np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2) * lattice.face_uv
    return _within(free, mapped(lattice.frame, (lattice.places_uv + lattice.drift_uv)[:, None] + grid)).mean(
        1
    )
