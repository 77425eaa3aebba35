"""This module joins photos into blocks, and tries again in more detail only where they come apart."""

from collections.abc import Sequence

import numpy as np

from fieldkit.align.block import Block
from fieldkit.align.features import Features, extract_features
from fieldkit.align.gnss import GnssPositions
from fieldkit.align.matching import Matches, match_pairs
from fieldkit.align.pairs import choose_bridges, choose_pairs, sort_pairs, strongest_links
from fieldkit.align.settings import AlignSettings
from fieldkit.align.sfm import solve_blocks
from fieldkit.core.arrays import Array
from fieldkit.core.cache import cached
from fieldkit.core.messages import inform
from fieldkit.read.photos import Photo

_MIN_SOLVED_SHARE = 0.97
_LARGER, _MORE_FEATURES = 4 / 3, 2.5


def join_photos(
    photos: Sequence[Photo],
    features: Sequence[Features],
    gnss: GnssPositions,
    settings: AlignSettings,
    workers: int | None,
) -> list[Block]:
    """Return the connected blocks of photos, largest first."""
    forward = np.array([photo.gimbal_forward or (np.nan,) * 3 for photo in photos])
    pairs = cached(choose_pairs, features, gnss.xyz_local, forward, settings.neighbours, workers=workers)
    matches = match_pairs(photos, features, pairs, settings.image_px, workers)
    blocks = solve_blocks(photos, features, matches, settings.image_px, workers)
    forward[np.isnan(gnss.sigma_m[:, 0])] = np.nan  # without RTK, a wrong compass may be the cause
    finer = set[int]()
    # A break is most often at a pair that matches too weakly, so that is tried before any wider search.
    for is_wide in (False, True):
        if len(blocks) == 1 and len(blocks[0].solved) >= _MIN_SOLVED_SHARE * len(photos):
            break
        group = _number_groups(blocks, len(photos))
        if is_wide:
            inputs = features, gnss.xyz_local, forward, group, settings.neighbours
            bridges = cached(choose_bridges, *inputs, workers=workers)
        else:
            bridges = strongest_links({pair: len(found) for pair, found in matches.items()}, group)
        if not bridges:
            continue
        ends = {index for pair in bridges for index in pair}
        inform(f"The photos do not all hold together. Trying {len(ends)} of them again with more detail.")
        fresh, finer = ends - finer, finer | ends
        features = _extract_finer_features(photos, features, sorted(fresh), settings, workers)
        stale = [pair for pair in pairs if fresh.intersection(pair)]
        kept = {pair: found for pair, found in matches.items() if fresh.isdisjoint(pair)}
        pairs, wanted = sort_pairs({*pairs, *bridges}), sort_pairs({*stale, *bridges})
        matches = kept | match_pairs(photos, features, wanted, settings.image_px, workers)
        if _links_groups(matches, group):
            again = solve_blocks(photos, features, matches, settings.image_px, workers)
            blocks = max(blocks, again, key=lambda found: len(found[0].solved) if found else 0)
    return blocks


def _number_groups(blocks: Sequence[Block], count: int) -> Array:
    """Return the number of each photo's largest block. A photo in none has a number of its own."""
    group = len(blocks) + np.arange(count)
    for number, block in reversed(list(enumerate(blocks))):
        group[block.solved] = number
    return group


def _extract_finer_features(
    photos: Sequence[Photo],
    features: Sequence[Features],
    indices: Sequence[int],
    settings: AlignSettings,
    workers: int | None,
) -> list[Features]:
    """Return the features, with more and finer ones for the photos with these indices."""
    more = {
        "image_px": round(_LARGER * settings.image_px),
        "features": round(_MORE_FEATURES * settings.features),
    }
    read, found = extract_features(
        [photos[i] for i in indices], settings.model_copy(update=more), {}, workers
    )
    finer = {photo.name: own for photo, own in zip(read, found, strict=True)}
    return [finer.get(photo.name, own) for photo, own in zip(photos, features, strict=True)]


def _links_groups(matches: Matches, group: Array) -> bool:
    return any(group[i] != group[j] for i, j in matches)
