"""This module links matches into tracks, and keeps as many as the cameras need.

Solving takes time for every track, but photos that share a thousand are held no better than by the best few
hundred. A pair with fewer loses none, so no weak link gets weaker.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fieldkit.align.features import take_in_turn
from fieldkit.align.matching import Matches
from fieldkit.core.arrays import Array

_CELLS = 5  # a side, over which a pair's tracks are spread
_LONG_TRACK = 5  # photos; a track of more is no better


def select_tracks(pixels: Sequence[Array], matches: Matches, per_pair: int) -> tuple[list[Array], Matches]:
    """Return each photo's pixels that are on a chosen track, and the matches between those."""
    starts = np.cumsum([0, *map(len, pixels)], dtype=np.int32)
    # Features are numbered through the whole flight here.
    links = {pair: found.astype(np.int32) + starts[list(pair)] for pair, found in matches.items()}
    ends = np.concatenate([np.empty((0, 2), np.int32), *links.values()]).T
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(starts[-1],) * 2)
    count, track = connected_components(graph, directed=False)
    worth = np.minimum(np.bincount(track), _LONG_TRACK) + np.random.default_rng(0).random(count)
    chosen = np.zeros(count, bool)
    for (first, _), found in matches.items():
        xy, own = pixels[first][found[:, 0]], track[starts[first] + found[:, 0]]
        cell = (xy - xy.min(0)) * _CELLS // (np.ptp(xy, axis=0) + 1) @ (1, _CELLS)
        chosen[own[take_in_turn(np.argsort(-worth[own]), cell, per_pair)]] = True
    kept = np.split(chosen[track], starts[1:-1])
    number = np.concatenate([np.cumsum(own, dtype=np.int32) - 1 for own in kept])
    fewer = {pair: number[link[chosen[track[link[:, 0]]]]].astype(np.uint32) for pair, link in links.items()}
    return [xy[own] for xy, own in zip(pixels, kept, strict=True)], fewer
