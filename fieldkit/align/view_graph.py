"""The view graph holds what the mapper is given. This module splits it into overlapping sub-blocks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pycolmap
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from fieldkit.align.matching import Matches
from fieldkit.align.sensor import describe_lens
from fieldkit.core.arrays import Array

_OVERLAP = 0.25  # photos that a sub-block borrows from its neighbours, for each of its own


@dataclass(frozen=True)
class ViewGraph:
    """Photos keep the indices that they have in the whole flight."""

    lenses: dict[int, dict[str, Any]]  # as ``describe_lens`` gives them
    pixels: dict[int, Array]  # as the sensor has them
    matches: Matches

    def with_focal_lengths(self, focals_px: Mapping[int, float]) -> tuple["ViewGraph", list[float]]:
        """Return the graph with these focal lengths, by lens id, and the ratio of each photo's to its old."""
        lenses, ratios = {}, []
        for index, described in self.lenses.items():
            lens = pycolmap.Camera(**described)
            ratios.append(focals_px.get(lens.camera_id, 0) / lens.mean_focal_length() or 1)
            lens.params[lens.focal_length_idxs()] *= ratios[-1]
            lenses[index] = describe_lens(lens)
        return replace(self, lenses=lenses), ratios

    def split(self, most: int) -> list["ViewGraph"]:
        """Return compact sub-blocks of at most this many photos, each with a margin of its neighbours'."""
        count = max(self.pixels) + 1
        if count <= most or not self.matches:
            return [self]
        sizes = np.array([len(found) for found in self.matches.values()])
        strength = csr_array((sizes, tuple(np.transpose(list(self.matches)))), (count, count), float)
        strength += strength.T
        _, component = connected_components(strength)
        largest = np.flatnonzero(component == np.bincount(component).argmax())
        cores = _bisect(strength.power(-1), largest, -(-len(largest) // most))
        return [self._select(_add_margin(strength, core)) for core in cores]

    def _select(self, indices: list[int]) -> "ViewGraph":
        pixels = {index: self.pixels[index] for index in indices}
        matches = {(i, j): found for (i, j), found in self.matches.items() if i in pixels and j in pixels}
        return ViewGraph({index: self.lenses[index] for index in indices}, pixels, matches)


def _bisect(length: csr_array, photos: Array, count: int) -> Iterator[Array]:
    """Yield ``count`` equal sets of photos, by cutting each set across the line between its two ends."""
    if count == 1:
        yield photos
        return

    def distances_from_farthest(distances: Array) -> Array:
        return dijkstra(length, indices=photos[distances.argmax()])[photos]

    from_one_end = distances_from_farthest(distances_from_farthest(photos))
    along = np.argsort(from_one_end - distances_from_farthest(from_one_end), kind="stable")
    first, second = np.split(photos[along], [len(photos) * (count // 2) // count])
    yield from _bisect(length, first, count // 2)
    yield from _bisect(length, second, count - count // 2)


def _add_margin(strength: csr_array, core: Array) -> list[int]:
    """Return the core with the photos fewest steps from it. Of equals, those that share most are first."""
    steps = dijkstra(strength, indices=core, unweighted=True, min_only=True)
    nearest = np.lexsort((-strength[core].sum(0), steps))[: round((1 + _OVERLAP) * len(core))]
    return sorted(nearest[np.isfinite(steps[nearest])].tolist())
