"""This module preselects the image pairs that are worth matching in full."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from fieldkit.align.features import Features, find_words, match_features, nearest_words, sum_by_word
from fieldkit.core.arrays import Array
from fieldkit.core.tasks import run_tasks

_CANDIDATES = 40  # photos screened for each one
_IN_SEQUENCE = 3
MAX_TURN_COS = np.cos(np.radians(72))
_SCREENING_FEATURES = 600
_WORDS = 32
_WORD_SAMPLE = 20_000  # descriptors
_QUERIES = 256  # photos that are compared with the whole flight at a time

Pair: TypeAlias = tuple[int, int]  # the indices of two photos, the lower first


def choose_pairs(
    features: Sequence[Features], xyz_local: Array, forward: Array, neighbours: int, workers: int | None
) -> list[Pair]:
    """Pair each photo with the ``neighbours`` photos that share most of its coarse features.

    ``xyz_local`` and ``forward`` hold the photos' positions and viewing directions, NaN where unknown.
    """
    count, located = len(features), np.isfinite(xyz_local).all(1)
    candidates = _pairs_in_sequence(count, _IN_SEQUENCE) | _nearby_pairs(xyz_local, np.arange(count))
    candidates |= _alike_pairs(features, np.flatnonzero(~located), np.arange(count))
    ranked = _rank_pairs(features, candidates, forward, workers)
    pairs = _best_of_each(ranked, np.arange(count), neighbours) | _pairs_in_sequence(count, 1)
    # A hover makes a clique of photos that all prefer each other. A spanning tree ties it to the rest.
    joined = DisjointSet(range(count))
    return sort_pairs(pairs | {pair for pair in ranked if joined.merge(*pair)})


def choose_bridges(
    features: Sequence[Features],
    xyz_local: Array,
    forward: Array,
    group: Array,
    count: int,
    workers: int | None,
) -> list[Pair]:
    """Return for each group of photos but the first the ``count`` pairs most likely to join it to another."""
    loose = np.flatnonzero(group)
    candidates = _pairs_in_sequence(len(group), _IN_SEQUENCE) | _nearby_pairs(xyz_local, loose)
    candidates |= _alike_pairs(features, loose[np.isnan(xyz_local[loose]).any(1)], group)
    between = {(i, j) for i, j in candidates if group[i] != group[j]}
    ranked = _rank_pairs(features, between, forward, workers)
    return sort_pairs(_best_of_each(ranked, group, count))


def strongest_links(match_counts: Mapping[Pair, int], group: Array) -> list[Pair]:
    """Return the pairs with the most matches that would join the groups, as far as any do."""
    joined, ranked = DisjointSet(group.tolist()), sorted(match_counts, key=lambda pair: -match_counts[pair])
    return [(i, j) for i, j in ranked if joined.merge(group[i], group[j])]


def sort_pairs(pairs: set[Pair]) -> list[Pair]:
    return sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]})


def _rank_pairs(
    features: Sequence[Features], candidates: set[Pair], forward: Array, workers: int | None
) -> list[Pair]:
    """Sort pairs by how many of their coarse features match, the best first."""
    # Photos that look different ways share nothing real, but the sides of a symmetric building match.
    pairs = [
        (i, j) for i, j in sort_pairs(candidates) if j == i + 1 or not forward[i] @ forward[j] < MAX_TURN_COS
    ]

    def shared(pair: Pair) -> int:
        return len(match_features(features[pair[0]], features[pair[1]], _SCREENING_FEATURES))

    scores = np.array(list(run_tasks(shared, pairs, "Finding overlaps", workers)))
    return [pairs[index] for index in np.argsort(-scores, kind="stable")]


def _best_of_each(ranked: Sequence[Pair], group: Array, count: int) -> set[Pair]:
    """Return the pairs that are among the first ``count`` of either photo's group."""
    chosen, earlier = set(), Counter[int]()
    for i, j in ranked:
        if min(earlier[group[i]], earlier[group[j]]) < count:
            chosen.add((i, j))
        earlier.update((group[i], group[j]))
    return chosen


def _pairs_in_sequence(count: int, reach: int) -> set[Pair]:
    return {(i, j) for i in range(count) for j in range(i + 1, min(i + 1 + reach, count))}


def _nearby_pairs(xyz_local: Array, queries: Array) -> set[Pair]:
    """Pair each of the ``queries`` that has a position with the nearest photos."""
    if len(located := np.flatnonzero(np.isfinite(xyz_local).all(1))) < 2:
        return set()
    queries = np.intersect1d(queries, located)
    _, nearest = KDTree(xyz_local[located]).query(xyz_local[queries], min(_CANDIDATES + 1, len(located)))
    return {(int(i), int(j)) for i, row in zip(queries, located[nearest], strict=True) for j in row}


def _alike_pairs(features: Sequence[Features], queries: Array, group: Array) -> set[Pair]:
    """Pair each of the ``queries`` with the photos of other groups that look most like it."""
    if not len(queries):
        return set()
    described, pairs = _describe_photos(features), set[Pair]()
    for part in np.array_split(queries, len(queries) // _QUERIES + 1):
        likeness = np.where(group[part, None] == group, -np.inf, described[part] @ described.T)
        best = np.argsort(-likeness, kind="stable")[:, :_CANDIDATES]
        pairs |= {(int(i), int(j)) for i, row in zip(part, best, strict=True) for j in row}
    return pairs


def _describe_photos(features: Sequence[Features]) -> Array:
    """Return a unit vector for each photo (VLAD): how its descriptors lie about the flight's visual words."""
    stride = sum(len(found.descriptors) for found in features) // _WORD_SAMPLE + 1
    sample = np.concatenate([found.descriptors[::stride] for found in features])
    words = find_words(sample, _WORDS)
    described = np.empty((len(features), *words.shape), np.float32)
    for found, row in zip(features, described, strict=True):
        nearest = nearest_words(found.descriptors, words)
        row[:] = _unit(sum_by_word(found.descriptors - words[nearest].astype(np.float32), nearest, _WORDS))
    described -= described.mean(0)
    return _unit(described.reshape(len(features), -1))


def _unit(rows: Array) -> Array:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)
