"""This module matches the features of two photos, and keeps the matches that fit one relative pose."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pycolmap

from fieldkit.align.block import SEED
from fieldkit.align.features import Features, match_features
from fieldkit.align.sensor import describe_lens, downscale_factor, initial_lenses, initial_turns, to_sensor
from fieldkit.core.arrays import Array
from fieldkit.core.cache import run_distributed, submit
from fieldkit.read.photos import Photo

MIN_MATCHES = 20

Matches: TypeAlias = dict[tuple[int, int], Array]  # by pair of photos: N x 2 indices of their features


def match_pairs(
    photos: Sequence[Photo],
    features: Sequence[Features],
    pairs: Sequence[tuple[int, int]],
    matched_px: int,
    workers: int | None,
) -> Matches:
    """Return the verified matches of each pair that has enough."""
    lenses = list(map(describe_lens, initial_lenses(photos)))
    turned = [
        replace(found, pixels=to_sensor(found.pixels, photo, turns))
        if (turns := initial_turns(photo))
        else found
        for photo, found in zip(photos, features, strict=True)
    ]

    def match(pair: tuple[int, int]) -> Array:
        i, j = pair
        tolerance_px = 4 * downscale_factor([photos[i], photos[j]], matched_px)
        return submit(_match_and_verify, turned[i], turned[j], lenses[i], lenses[j], tolerance_px)

    found = run_distributed(match, pairs, "Matching photos", workers)
    return {pair: inliers for pair, inliers in zip(pairs, found, strict=True) if len(inliers)}


def _match_and_verify(
    first: Features, second: Features, lens: dict[str, Any], other_lens: dict[str, Any], tolerance_px: float
) -> Array:
    options = pycolmap.TwoViewGeometryOptions(min_num_inliers=MIN_MATCHES, detect_watermark=False)
    options.ransac.random_seed, options.ransac.max_error = SEED, tolerance_px
    options.ransac.min_num_trials, options.ransac.max_num_trials = 20, 1000
    options.ransac.dyn_num_trials_multiplier = 1
    views = pycolmap.Camera(**lens), first.pixels, pycolmap.Camera(**other_lens), second.pixels
    geometry = pycolmap.estimate_two_view_geometry(*views, match_features(first, second), options)
    return np.array(geometry.inlier_matches)
