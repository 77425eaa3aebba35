"""This module divides a skeleton into short stretches, which are classified one by one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from fieldkit.core.arrays import Array
from fieldkit.detect import lines
from fieldkit.detect.skeleton import node_at

STRETCH_PX = 6
_JITTER_PX = 1.5


@dataclass(frozen=True)
class Stretches:
    """The stretches of all tracks lie in one sequence, track after track, and so do their vertices."""

    tracks: list[Array]
    paths: list[Array]  # each track smoothed, with vertices a pixel apart in every direction
    starts: Array  # the index of each stretch's first vertex
    track_of: Array
    length_px: Array
    links: sparse.csr_array  # 1 / distance between neighbours. The tips and forks follow the stretches.

    @classmethod
    def of(cls, tracks: list[Array]) -> "Stretches":
        """Divide one or more tracks of a skeleton."""
        paths = [lines.resample(np.hstack([lines.smooth(t[:, :2], _JITTER_PX), t[:, 2:]])) for t in tracks]
        sizes = np.array([len(path) for path in paths])
        counts = np.maximum(np.rint(sizes / STRETCH_PX), 1).astype(int)
        track_of, last = np.repeat(np.arange(len(tracks)), counts), np.cumsum(counts) - 1
        first = last - counts + 1
        place = np.arange(len(track_of)) - first[track_of]
        starts = (np.cumsum(sizes) - sizes)[track_of] + place * sizes[track_of] // counts[track_of]
        length_px = ((sizes - 1) / counts)[track_of]

        nodes: dict[tuple[float, float], int] = {}
        ends = [
            nodes.setdefault(node_at(t[end]), len(track_of) + len(nodes)) for end in (0, -1) for t in tracks
        ]
        inner, outer = np.flatnonzero(place), np.concatenate([first, last])
        pairs = np.concatenate([inner, outer]), np.concatenate([inner - 1, ends])
        closeness = np.concatenate([1 / length_px[inner], 2 / length_px[outer]])
        links = sparse.csr_array((closeness, pairs), shape=(len(track_of) + len(nodes),) * 2)
        return cls(tracks, paths, starts, track_of, length_px, links + links.T)

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def centres(self) -> Array:
        """Return the column and row of the middle of each stretch."""
        return self.average(np.concatenate(self.paths)[:, :2])

    def average(self, per_vertex: Array) -> Array:
        """Return each stretch's mean of values that are given as vertices x columns."""
        sizes = np.diff(self.starts, append=len(per_vertex))
        return np.add.reduceat(per_vertex, self.starts) / sizes[:, None]

    def components(self) -> Array:
        """Return the number of the connected component that each stretch is in."""
        return connected_components(self.links, directed=False)[1][: len(self)]

    def diffuse(self, values: Array, reach_px: float, *, absorbing: bool = False) -> Array:
        """Average stretches x columns along the skeleton, with weights that fall by e in ``reach_px``.

        With ``absorbing``, each track counts as going on beyond its tip with values of zero.
        """
        mass = np.pad(self.length_px, (0, self.links.shape[0] - len(self)))
        is_tip = (mass == 0) & (np.diff(self.links.indptr) == 1)
        diagonal = mass + reach_px**2 * self.links.sum(axis=1) + absorbing * reach_px * is_tip
        system = sparse.diags_array(diagonal) - reach_px**2 * self.links
        weighted = mass[:, None] * np.pad(values, ((0, len(mass) - len(self)), (0, 0)))
        return splu(system.tocsc()).solve(weighted)[: len(self)]

    def along_tracks(self, values: Array, wanted: Array) -> Iterator[tuple[Array, Array]]:
        """Yield each track that has a ``wanted`` stretch, with ``values`` interpolated to its pixels."""
        bounds = np.searchsorted(self.track_of, np.arange(len(self.tracks) + 1))
        for index in np.unique(self.track_of[wanted]):
            track, own = self.tracks[index], values[bounds[index] : bounds[index + 1]]
            along = np.concatenate([[0], np.cumsum(lines.segment_lengths(track))])
            middles = (np.arange(len(own)) + 0.5) * along[-1] / len(own)
            yield track, np.column_stack([np.interp(along, middles, column) for column in own.T])
