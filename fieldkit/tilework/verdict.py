"""Which cells of a lattice are lost: YOLO and the judge each have a say, and then the wall as a whole."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from fieldkit.core.arrays import Array
from fieldkit.tilework.bare import ROUGH, is_odd, is_plainer
from fieldkit.tilework.lattice import Lattice
from fieldkit.tilework.motifs import THUMB_PX, Places, is_designed, likeness
from fieldkit.tilework.network import TileNetwork
from fieldkit.tilework.panel import Panel, State
from fieldkit.tilework.traits import pooled, traits

_LEAST_SHOWN, _MOSTLY_SHOWN = 0.45, 0.8  # of a cell: for YOLO to speak of it, and for the judge
LEAST_SCORE = 0.15
_GROUND_SHARE = 0.25
_BARE_ODDS = 1.0
_DOUBTFUL_SCORE, _DOUBTFUL_ODDS = 0.6, 1.5
_BAND_SHARE = 0.21  # of a panel: one course in five
_DOUBT = 0.04  # added to both of YOLO's scores, so that two faint ones settle nothing
_JUDGE, _YOLO = 0.6, 0.6  # the weights of their log odds


def judged(
    lattice: Lattice, scores: Array, cells: Array, shown: Array, grains: Array, network: TileNetwork,
    threshold: float,
) -> Panel:  # fmt: skip
    """``scores`` are YOLO's for tile and bed, ``cells`` the middles, and ``shown`` the share of each seen."""
    tile, bed = scores.T
    whole, clear = shown > 0.98, shown > _MOSTLY_SHOWN
    is_boxed = (shown > _LEAST_SHOWN) & (tile + bed >= LEAST_SCORE)
    thumbs, rough = pooled(cells, THUMB_PX), grains > ROUGH
    odd = is_odd(thumbs, is_boxed & whole, rough, lattice.places_uv)
    # By its thumbnail alone, a grey bed is a white tile in poorer light.
    alike = (likeness(thumbs, thumbs) > 0.5) & (odd == odd[:, None]) & (grains < 2 * grains[:, None] + 3)
    alike = alike & alike.T & np.outer(clear, clear) | np.eye(len(cells), dtype=bool)

    by_traits = network.odds(traits(cells, is_boxed & clear | (not (is_boxed & clear).any()))).clip(-8, 6)
    own = _JUDGE * np.where(clear, by_traits, -1) + _YOLO * np.log((bed + _DOUBT) / (tile + _DOUBT))
    doubtful = bool(np.median(tile + bed) < _DOUBTFUL_SCORE)
    own -= _DOUBTFUL_ODDS * doubtful  # one dark stone in a paving is no loss
    is_bare = odd | is_plainer(cells, thumbs, is_boxed, rough)
    own = np.where(clear & is_bare, np.maximum(own, _BARE_ODDS), own)
    # Cells that look the same are the same thing, so each also hears what is said of its twins.
    confidences = expit((own + alike @ own / alike.sum(1)) / 2)
    likely = confidences > threshold
    lost = likely & (is_boxed | clear & (bed > _DOUBT))

    # Deep in a wide gap no edge shows where a tile was, but the bed is the same as at its rim.
    beside = KDTree(lattice.places_uv).query_ball_point(lattice.places_uv, 1.3)
    colours, reached = thumbs.mean((1, 2)), list(np.flatnonzero(lost))
    for cell in reached:
        for other in beside[cell]:
            runs_on = np.abs(colours[other] - colours[cell]).max() < 12 and (
                likely[other] or alike[cell, other]
            )
            if runs_on and clear[other] and not (lost[other] or is_boxed[other]):
                lost[other], confidences[other] = True, max(confidences[other], threshold)
                reached.append(other)
    lost |= likely & alike[:, lost].any(1)

    for cell in np.flatnonzero(lost & clear):  # an undecorated tile has the ground colour of its neighbours
        if others := [other for other in beside[cell] if clear[other] and not likely[other]]:
            is_ground = np.abs(cells[others] - colours[cell]).max(3) < 0.04 * colours[cell].mean() + 2
            lost[cell] = is_ground.mean() < _GROUND_SHARE or thumbs[cell].std((0, 1)).mean() > 3

    pending, places = lost & clear, Places(lattice.places_uv)
    while pending.any():
        group = alike[pending.argmax()]
        pending &= ~group
        # A whole course or column may come off, and only its rough bed tells it from a band of tiles.
        is_bed = group.mean() < _BAND_SHARE and rough[group].mean() > 0.5
        is_wide = group.mean() > 0.1 or odd[group].all()
        if not is_bed and is_designed(places, group, is_wide):  # plain tiles, as in a chequer or a band
            lost &= ~group
    stands = is_boxed | alike[:, is_boxed & ~lost].any(1)
    # Beyond the last tile there is only bare wall, however like a bed it looks.
    tiles_uv = lattice.places_uv[stands & clear & ~lost]
    first, last = tiles_uv.min(0, initial=np.inf), tiles_uv.max(0, initial=-np.inf)
    among = ((lattice.places_uv > first - 0.3) & (lattice.places_uv < last + 0.3)).all(1)
    lost, stands = lost & (among | ~clear & (bed > 0.5)), stands & (among | ~clear & (tile > 0.5))
    states = np.select([lost, stands & whole, stands], [State.LOST, State.SOUND, State.PART], State.UNKNOWN)
    return Panel(lattice, states, confidences, np.ones(len(states), bool), doubtful=doubtful)
