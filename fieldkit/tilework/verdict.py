"""Which cells of a lattice are lost: the network proposes, and the wall's own statistics have their say."""

import numpy as np
from scipy.special import expit

from fieldkit.core.arrays import Array
from fieldkit.tilework.lattice import Lattice
from fieldkit.tilework.motifs import Places, is_designed, likeness
from fieldkit.tilework.panel import Panel, State

_LEAST_SHOWN = 0.45  # of a cell, for anything to be said of it
_LEAST_SCORE = 0.2
_DOUBT = 0.04  # added to both scores, so that two faint ones settle nothing


def judged(lattice: Lattice, scores: Array, thumbs: Array, shown: Array, threshold: float) -> Panel:
    """``scores`` are the network's for tile and bed. ``shown`` is the share of each cell that was seen."""
    tile, bed = scores.T
    whole, places = shown > 0.98, Places(lattice.places_uv)
    is_cell = (shown > _LEAST_SHOWN) & (tile + bed > _LEAST_SCORE)
    alike = likeness(thumbs, thumbs) * np.outer(whole, whole)
    np.fill_diagonal(alike, 1)

    # Cells that look the same are the same thing, so each also hears the network on its twins.
    own = np.log((bed + _DOUBT) / (tile + _DOUBT))
    twins = (alike > 0.5) * (tile + bed + 1e-6)
    confidences = expit((own + twins @ own / twins.sum(1)) / 2)
    lost = is_cell & (confidences > threshold) & (bed > threshold / 2)

    # Deep in a wide gap no edge shows where a tile was, but the bed runs on from the cells at its rim.
    colours, details = thumbs.mean((1, 2)), thumbs.std((1, 2)).mean(1)
    reached = list(np.flatnonzero(lost))
    for cell in reached:
        beside = places.at(np.array([cell]), places.offsets(cell, 1))[0]
        for other in beside[beside >= 0]:
            runs_on = np.abs(colours[other] - colours[cell]).max() < 12 and details[other] < details[cell] + 3
            if runs_on and whole[other] and tile[other] < _LEAST_SCORE and not lost[other]:
                lost[other], confidences[other] = True, max(confidences[other], threshold)
                reached.append(other)

    pending = lost & whole
    while pending.any():
        group = alike[pending.argmax()] > 0.5
        pending &= ~group
        if is_designed(places, group):  # plain tiles, as in a chequer or a band
            lost &= ~group
    states = np.select([lost, is_cell & whole, is_cell], [State.LOST, State.SOUND, State.PART], State.UNKNOWN)
    return Panel(lattice, states, confidences, np.ones(len(states), bool))
