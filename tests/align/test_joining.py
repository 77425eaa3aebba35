"""Matching, the choice of pairs and tracks, and the second try. All synthetic."""

from pathlib import Path

import numpy as np
import pytest
from align.made_block import LENS, NORTH, photographed

from fieldkit.align import joining, pairs
from fieldkit.align.features import Features, match_features, root_sift
from fieldkit.align.gnss import gnss_positions
from fieldkit.align.settings import AlignSettings
from fieldkit.align.tracks import select_tracks
from fieldkit.core.camera import Camera


def looks(count):
    """Descriptors in families, as real ones are."""
    rng = np.random.default_rng(0)
    return rng.random((200, 128))[rng.integers(0, 200, count)] ** 6 + 0.5 * rng.random((count, 128)) ** 6


def seen(descriptors, seed):
    noise = 0.05 * np.random.default_rng(seed).random(descriptors.shape)
    return Features(np.zeros((len(descriptors), 2)), root_sift(descriptors + noise))


def test_the_index_finds_nearly_all_that_comparing_every_feature_does():
    every = looks(3000)
    first, second = seen(every[:2000], 1), seen(every[1000:], 2)
    exhaustive, indexed = ({*map(tuple, match_features(first, second, limit))} for limit in (2000, None))
    true = {(1000 + index, index) for index in range(1000)}
    assert len(exhaustive & true) > 990
    assert len(indexed & true) > 950 and len(indexed - true) < 20


def test_a_feature_that_is_there_twice_is_matched_once():
    every = root_sift(looks(50))
    twice, once = (Features(np.zeros((len(own), 2)), own) for own in (np.vstack([every, every]), every))
    assert match_features(twice, once).tolist() == [[index, index] for index in range(50)]
    assert not len(match_features(once, twice))


def test_shuffled_photos_with_no_position_find_their_neighbours_without_trying_every_pair(monkeypatch):
    count, every, tried = 160, looks(20 * 170), []
    place = np.random.default_rng(0).permutation(count)
    features = [seen(every[20 * at : 20 * at + 100], at) for at in place]
    monkeypatch.setattr(pairs, "_CANDIDATES", 12)
    monkeypatch.setattr(pairs, "match_features", lambda *both: tried.append(1) or match_features(*both))
    unknown = np.full((count, 3), np.nan)
    chosen = {(*sorted(place[list(pair)]),) for pair in pairs.choose_pairs(features, unknown, unknown, 4, 1)}
    assert chosen >= {(at, at + 1) for at in range(count - 1)}
    assert len(tried) <= 15 * count


def test_a_strong_pair_is_thinned_to_its_longer_tracks_and_a_weak_one_loses_nothing():
    pixels = list(np.random.default_rng(0).uniform(0, 1000, (3, 3000, 2)))
    strong = np.column_stack([np.arange(3000), np.arange(3000)[::-1]])
    matches = {(0, 1): strong, (1, 2): strong[::100]}
    fewer_pixels, fewer = select_tracks(pixels, matches, 400)

    def ends(pixels, matches, pair):
        return {*map(tuple, np.hstack([pixels[i][matches[pair][:, k]] for k, i in enumerate(pair)]))}

    assert ends(fewer_pixels, fewer, (1, 2)) == ends(pixels, matches, (1, 2))
    assert ends(fewer_pixels, fewer, (0, 1)) < ends(pixels, matches, (0, 1))
    assert len(fewer[0, 1]) == 400 and set(fewer[1, 2][:, 0]) < set(fewer[0, 1][:, 1])


@pytest.mark.parametrize(("matched", "read_again"), [(0, 5), (22, 2)])
def test_only_the_photos_round_a_break_are_read_again(monkeypatch, matched, read_again):
    """A pair that matches weakly shows where the break is. Otherwise the likeliest pairs are tried."""
    points = np.random.default_rng(0).uniform((-8, 10.5, -4), (48, 13.5, 4), (1500, 3))
    true = [
        Camera(f"{n}.jpg", Path(f"{n}.jpg"), LENS, NORTH, np.array([2.5 * n, 0, n % 2])) for n in range(17)
    ]
    photos, finer = zip(*(photographed(camera, points, LENS.fx) for camera in true), strict=True)
    features, read = list(finer), []
    # The last photo is too plain at first, and what it shares with the one before is in no third.
    shared = np.setdiff1d(*(match_features(finer[-1], other)[:, 0] for other in (finer[-2], finer[-3])))
    features[-1] = Features(finer[-1].pixels[shared[:matched]], finer[-1].descriptors[shared[:matched]])

    def extract(some, *_):
        read.extend(photos.index(photo) for photo in some)
        return some, [finer[index] for index in read]

    monkeypatch.setattr(joining, "extract_features", extract)
    [block] = joining.join_photos(
        photos, features, gnss_positions(photos, None), AlignSettings(neighbours=4), 1
    )
    assert len(block.solved) == 17
    assert 16 in read and len(read) == read_again
