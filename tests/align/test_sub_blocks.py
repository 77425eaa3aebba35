"""Solving a flight in overlapping sub-blocks. All synthetic."""

import os
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pycolmap
import pytest
from align.made_block import LENS, NORTH, photographed
from scipy.spatial.transform import Rotation

from fieldkit.align import sfm
from fieldkit.align.features import match_features
from fieldkit.align.mapper import MapperSetup, adjust_roughly, map_photos
from fieldkit.align.merging import merge_models
from fieldkit.align.sparse import SparseModel
from fieldkit.align.view_graph import ViewGraph
from fieldkit.core.camera import Camera

COUNT = 24


@pytest.fixture(scope="module")
def courtyard():
    """Cameras that look outwards at a round wall, so that only neighbours share points, and the points."""
    rng, cameras = np.random.default_rng(0), []
    for n in range(COUNT):
        turn = Rotation.from_euler("z", 360 * n / COUNT, degrees=True)
        centre = turn.apply((0, 6, n % 2))
        cameras.append(Camera(f"{n}.jpg", Path(f"{n}.jpg"), LENS, NORTH @ turn.as_matrix().T, centre))
    angle, radius, height = rng.uniform((0, 20, -4), (2 * np.pi, 26, 4), (900, 3)).T
    return cameras, np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])


def error_m(centres, cameras):
    true = np.array([camera.centre for camera in cameras])
    return np.abs(pycolmap.estimate_sim3d(centres, true) * centres - true).max()


def centres_of(model):
    return np.array([-pose[:, :3].T @ pose[:, 3] for _, pose in model.images.values()])


def sub_block(courtyard, numbers, stretch=0.0):
    """The model of these photos in a frame of its own. Its scale drifts by ``stretch`` from end to end."""
    cameras, points = courtyard
    pixels = np.array([np.column_stack(cameras[n].project(points)) for n in numbers])
    seen = LENS.margin_px(*pixels.T) > 0
    seen &= seen.sum(1, keepdims=True) > 1
    (point, view), turn = np.nonzero(seen), Rotation.random(rng=numbers[0])
    scales = (1 + numbers[0]) * (1 + np.linspace(0, stretch, len(numbers)))
    images = {}
    for n, scale in zip(numbers, scales, strict=True):
        rotation = cameras[n].rotation
        images[n + 1] = 1, np.c_[rotation @ turn.inv().as_matrix(), -scale * rotation @ cameras[n].centre]
    used, first, point = np.unique(point, return_index=True, return_inverse=True)
    xyz = turn.apply(points[used] * scales[view[first], None])
    lenses = {1: ("RADIAL", 1600, 1200, np.array([1500, 787.5, 610.5, -0.05, 0.01]))}
    return SparseModel(
        lenses, images, xyz, point, np.array(numbers)[view] + 1, pixels[view, used[point]] + 0.5
    )


def test_a_grid_of_photos_is_split_into_compact_sub_blocks_that_overlap():
    place = np.array(np.divmod(np.random.default_rng(0).permutation(400), 40)).T
    near = [(i, j) for i, j in combinations(range(400), 2) if np.abs(place[i] - place[j]).max() == 1]
    every = dict.fromkeys(range(400))
    parts = ViewGraph(every, every, dict.fromkeys(near, np.zeros((50, 2)))).split(100)
    assert [len(part.pixels) for part in parts] == [125] * 4
    assert {pair for part in parts for pair in part.matches} == set(near)
    assert max(np.ptp(place[list(part.pixels)], axis=0).max() for part in parts) < 24


def test_sub_blocks_that_drift_round_a_loop_are_closed(courtyard):
    models = [sub_block(courtyard, [n % COUNT for n in range(at, at + 8)], 0.04) for at in (0, 12, 6, 18)]
    merged = merge_models(models)
    assert len(merged.images) == COUNT and error_m(centres_of(merged), courtyard[0]) > 0.1
    assert error_m(centres_of(adjust_roughly(merged, MapperSetup(1, False, False))), courtyard[0]) < 0.001


def test_a_sub_block_that_does_not_fit_is_left_out(courtyard):
    first, second, far = (sub_block(courtyard, list(range(at, at + 6))) for at in (0, 3, 14))
    tilt = Rotation.from_euler("x", 25, degrees=True).as_matrix()
    tilted = replace(second, images={i: (1, tilt @ pose) for i, (_, pose) in second.images.items()})
    scrambled = replace(second, xyz=np.random.default_rng(0).permutation(second.xyz))
    assert list(merge_models([first, far, second]).images) == list(range(1, 10))
    assert list(merge_models([first, tilted, scrambled]).images) == list(range(1, 7))


def fly(courtyard, tagged_px):
    photos, features = zip(*(photographed(one, courtyard[1], tagged_px) for one in courtyard[0]), strict=True)
    pairs = [(i, j) for i, j in combinations(range(COUNT), 2) if min(j - i, COUNT + i - j) < 3]
    return photos, features, {(i, j): match_features(features[i], features[j]) for i, j in pairs}


@pytest.fixture(scope="module")
def flight(courtyard):
    return fly(courtyard, LENS.fx)


@pytest.mark.parametrize("sub_block", [12, 120])
def test_a_loop_closes_although_the_focal_tag_is_a_little_off(courtyard, sub_block, monkeypatch):
    monkeypatch.setattr(sfm, "_SUB_BLOCK", sub_block)
    [block] = sfm.solve_blocks(*fly(courtyard, 1.04 * LENS.fx), 1600, 1)
    block.adjust()
    assert error_m(block.alignment().centres, courtyard[0]) < 0.03


def test_the_sub_blocks_of_a_process_that_dies_are_still_solved(flight, monkeypatch):
    parent, parent_only = os.getpid(), []

    def map_or_die(*arguments):
        if os.getpid() != parent:
            os._exit(1)
        parent_only.append(1)
        return map_photos(*arguments)

    monkeypatch.setattr(sfm, "_SUB_BLOCK", 12)
    monkeypatch.setattr(sfm, "map_photos", map_or_die)
    [block] = sfm.solve_blocks(*flight, 1600, 2)
    assert len(block.solved) == COUNT and len(parent_only) == 2


def test_sub_blocks_give_the_same_true_cameras_on_one_core_and_on_two(courtyard, flight, monkeypatch):
    monkeypatch.setattr(sfm, "_SUB_BLOCK", 12)
    [one], [two] = (sfm.solve_blocks(*flight, 1600, workers) for workers in (1, 2))
    assert np.array_equal(one.alignment().centres, two.alignment().centres)
    one.adjust()
    assert error_m(one.alignment().centres, courtyard[0]) < 0.01


def test_the_photos_of_a_sub_block_that_fails_are_added_one_by_one(courtyard, flight, monkeypatch):
    monkeypatch.setattr(sfm, "_SUB_BLOCK", 12)
    monkeypatch.setattr(sfm, "merge_models", lambda models: models[0])
    [block] = sfm.solve_blocks(*flight, 1600, 1)
    block.adjust()
    assert error_m(block.alignment().centres, courtyard[0]) < 0.01
