"""This module decides which cells are lost, from YOLO, the classifier, the tile map and their peers."""

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import expit, logit

from fieldkit.core.arrays import Array
from fieldkit.tilework.features import MIDDLE, average_pool, cell_features
from fieldkit.tilework.lattice import Lattice
from fieldkit.tilework.motifs import THUMB_PX, CellIndex, is_designed, thumbnail_similarity
from fieldkit.tilework.network import TileNetwork
from fieldkit.tilework.panel import CellState, TilePanel
from fieldkit.tilework.tile_map import GAP, STRIDE_PX, shipped_tile_map

_LEAST_SHOWN, _MOSTLY_SHOWN = 0.45, 0.8  # of a cell: needed by YOLO, and by the classifier
LEAST_SCORE = 0.15
_DOUBTFUL_SCORE, _DOUBTFUL_ODDS = 0.6, 1.5
_BAND_SHARE = 0.21  # of a panel: one course in five
_SCORE_FLOOR = 0.04  # added to both of YOLO's scores, so that two faint ones settle nothing
_CLASSIFIER, _YOLO, _MAP = 0.6, 0.6, 0.8  # the weights of their log odds
_MAP_BIAS = 0.5
_PLAIN_TO_DECORATED = (6, 12)  # the spread of grey levels on a face
_MAP_ZOOM = 0.375  # which makes a tile 12 px
_ROUGH = 4.5  # a grain in grey levels, which is more than a camera's noise on a glaze


def classify_cells(
    lattice: Lattice, scores: Array, mapped: Array, cells: Array, shown: Array, grains: Array,
    network: TileNetwork, threshold: float,
) -> TilePanel:  # fmt: skip
    """Classify ``cells`` (their middles) by YOLO's ``scores`` for tile and bed, and the share ``shown``.

    ``mapped`` holds the tile map's probabilities for each.
    """
    tile, bed = scores.T
    whole, clear = shown > 0.98, shown > _MOSTLY_SHOWN
    is_boxed = (shown > _LEAST_SHOWN) & (tile + bed >= LEAST_SCORE)
    thumbs, rough = average_pool(cells, THUMB_PX), grains > _ROUGH
    # By its thumbnail alone, a grey bed is a white tile in poorer light.
    alike = (thumbnail_similarity(thumbs, thumbs) > 0.5) & (np.abs(mapped[:, GAP] - mapped[:, [GAP]]) < 0.5)
    alike &= grains < 2 * grains[:, None] + 3
    alike = alike & alike.T & np.outer(clear, clear) | np.eye(len(cells), dtype=bool)

    peers = is_boxed & clear | (not (is_boxed & clear).any())
    by_features = network.log_odds(cell_features(cells, peers)).clip(-8, 6)
    by_yolo = np.log((bed + _SCORE_FLOOR) / (tile + _SCORE_FLOOR))
    by_map = _map_odds(mapped, cells, peers)
    own = _CLASSIFIER * np.where(clear, by_features, -1) + _YOLO * by_yolo + _MAP * by_map
    doubtful = bool(np.median(tile + bed) < _DOUBTFUL_SCORE)
    own -= _DOUBTFUL_ODDS * doubtful  # one dark stone in a paving is no loss
    # Cells that look the same are the same thing, so each one's log odds are averaged with its twins'.
    confidences = expit((own + alike @ own / alike.sum(1)) / 2)
    likely = confidences > threshold
    lost = likely & (is_boxed | clear & (bed > _SCORE_FLOOR))

    # Deep in a wide gap no edge shows where a tile was, but the bed is the same as at its rim.
    beside = KDTree(lattice.places_uv).query_ball_point(lattice.places_uv, 1.3)
    reached = list(np.flatnonzero(lost))
    for cell in reached:
        for other in beside[cell]:
            runs_on = likely[other] or alike[cell, other]
            if runs_on and clear[other] and not (lost[other] or is_boxed[other]):
                lost[other], confidences[other] = True, max(confidences[other], threshold)
                reached.append(other)
    lost |= likely & alike[:, lost].any(1)

    pending, places = lost & clear, CellIndex(lattice.places_uv)
    while pending.any():
        group = alike[pending.argmax()]
        pending &= ~group
        # A whole course or column may come off, and only its rough bed tells it from a band of tiles.
        is_bed = group.mean() < _BAND_SHARE and rough[group].mean() > 0.5
        is_wide = group.mean() > 0.1
        if not is_bed and is_designed(places, group, is_wide):  # plain tiles, as in a chequer or a band
            lost &= ~group
    stands = is_boxed | alike[:, is_boxed & ~lost].any(1)
    # Beyond the last tile there is only bare wall, however like a bed it looks.
    tiles_uv = lattice.places_uv[stands & clear & ~lost]
    first, last = tiles_uv.min(0, initial=np.inf), tiles_uv.max(0, initial=-np.inf)
    among = ((lattice.places_uv > first - 0.3) & (lattice.places_uv < last + 0.3)).all(1)
    lost, stands = lost & (among | ~clear & (bed > 0.5)), stands & (among | ~clear & (tile > 0.5))
    choices = CellState.LOST, CellState.SOUND, CellState.PART
    states = np.select([lost, stands & whole, stands], choices, CellState.UNKNOWN)
    return TilePanel(lattice, states, confidences, np.ones(len(states), bool), doubtful=doubtful)


def _map_odds(mapped: Array, cells: Array, peers: Array) -> Array:
    """Return the map's log odds of a gap. It has a say only among plain tiles, which it knows best."""
    detail = np.median(cells[peers][:, 3:-3, 3:-3].mean(3).std((1, 2)))
    return (logit(mapped[:, GAP].clip(0.01, 0.99)) + _MAP_BIAS) * np.interp(
        detail, _PLAIN_TO_DECORATED, (1, 0)
    )


def map_cells(view: Array, corners_xy: Array) -> Array:
    """Return the tile map's probability of each class in each cell of YOLO's ``view``."""
    small = cv2.resize(view, None, fx=_MAP_ZOOM, fy=_MAP_ZOOM, interpolation=cv2.INTER_AREA)
    planes = cv2.split(cv2.blur(shipped_tile_map().predict(small)[0], (3, 3)))
    centres = corners_xy.mean(1) * _MAP_ZOOM / STRIDE_PX - 0.5
    return np.column_stack(
        [ndimage.map_coordinates(one, centres.T[::-1], order=1, mode="nearest") for one in planes]
    )


def measure_grain(lattice: Lattice, rgb: Array) -> Array:
    """Return the noise level of each cell, as mortar has it. The models see too few pixels to tell."""
    steps = np.linspace(-0.5, 0.5, 12) * MIDDLE
    grey = lattice.sample(rgb, np.dstack(np.meshgrid(steps, steps)), cv2.INTER_NEAREST).mean(3)
    bends = [np.median(np.abs(np.diff(grey, 2, axis=axis)), axis=(1, 2)) for axis in (1, 2)]
    return np.min(bends, axis=0) / 1.65  # which is the median for noise of one level
