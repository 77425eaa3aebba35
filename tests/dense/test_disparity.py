"""Matching from coarse to fine, on a made pair whose disparity is known."""

import cv2
import numpy as np

from fieldkit.dense.disparity import match_disparity


def test_a_slanting_wall_and_a_pillar_far_before_it_are_both_matched_and_blank_sky_is_not():
    rng, (rows, columns) = np.random.default_rng(0), np.indices((300, 700), np.float32)
    wall, pillar = (cv2.GaussianBlur(rng.integers(0, 256, (300, 700), np.uint8), (0, 0), 1.2) for _ in "ab")
    wall[:60] = 230
    on_pillar = (columns >= 450) & (columns < 480) & (rows > 100)
    left = np.where(on_pillar, pillar, wall)
    right = cv2.remap(wall, (columns + 10) / 0.95, rows, cv2.INTER_LINEAR)
    right[101:, 310:340] = pillar[101:, 450:480]
    in_left = columns >= 160
    found = match_disparity(left, right, in_left, np.ones_like(in_left), 160)
    error = np.abs(found - np.where(on_pillar, 140, 10 + 0.05 * columns))
    assert np.mean(error[on_pillar] < 1) > 0.7
    assert np.mean(error[70:, 500:680] < 1) > 0.99
    assert np.isnan(found[:55]).all() and np.isnan(found[~in_left]).all()


def test_a_small_thing_far_behind_a_wall_is_matched_through_a_hole_in_it():
    rng = np.random.default_rng(0)
    left, far = (cv2.GaussianBlur(rng.integers(0, 256, (144, 432), np.uint8), (0, 0), 1.2) for _ in "ab")
    left = np.clip(128 + (left - 128.0) / 4, 0, 255).astype(np.uint8)
    right = np.roll(left, -90, axis=1)
    left[60:87, 300:327] = right[60:87, 270:297] = far[:27, :27]
    everywhere = np.ones(left.shape, bool)
    found = match_disparity(left, right, everywhere, everywhere, 144)
    assert np.mean(np.abs(found[60:87, 300:327] - 30) < 1) > 0.8
