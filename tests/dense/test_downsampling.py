import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fieldkit.dense import downsampling
from fieldkit.dense.cloud import Cloud
from fieldkit.dense.downsampling import voxel_downsample


def view_of_a_wall(rng, count, noise_m, left_m=0):
    xyz = rng.random((count, 3)) * (2, 0, 2) + rng.normal(0, noise_m, (count, 1)) * (0, 1, 0)
    return Cloud(np.add(xyz, (left_m, 0, 0)).astype(np.float32), None)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(1, 12), st.integers(50, 400))
def test_merging_keeps_the_centre_and_the_count_of_all_points(count, most):
    rng = np.random.default_rng(count)
    parts = [view_of_a_wall(rng, 300, 0.1, left_m) for left_m in range(count)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(downsampling, "MAX_POINTS", most)
        merged = voxel_downsample(parts, 0.01)
    assert len(merged) <= most and merged.weights.sum() == 300 * count
    centre = np.concatenate([part.xyz_local for part in parts]).mean(0, dtype=float)
    assert np.allclose(np.average(merged.xyz_local, 0, merged.weights), centre, atol=1e-4)


def test_far_views_do_not_thicken_a_wall_that_near_ones_saw(monkeypatch):
    monkeypatch.setattr(downsampling, "MAX_POINTS", 5000)
    rng = np.random.default_rng(0)
    views = [view_of_a_wall(rng, *view) for view in [(10_000, 0.002), (200, 0.08)] * 10]
    views.append(view_of_a_wall(rng, 200, 0.08, left_m=3))  # Only a far view saw this wall.
    plain, cleaned = (voxel_downsample(views, 0.01, least).xyz_local for least in (0, 0.1))
    off_plain, off_cleaned = (np.mean(np.abs(xyz[xyz[:, 0] < 2, 1]) > 0.03) for xyz in (plain, cleaned))
    assert off_plain > 0.2 and off_cleaned < 0.02
    assert (cleaned[:, 0] > 3).sum() > 180


@pytest.mark.parametrize(
    ("low", "high"),
    [((2, 0, 0), (2.3, 0, 2)), ((2, 0, 0), (2, 0.3, 2)), ((2, 0.2, 0), (2.3, 0.2, 2))],
    ids=["the same wall", "a return", "a recess"],
)
def test_a_wall_that_was_seen_from_afar_stays_whole_beside_one_seen_closely(low, high, monkeypatch):
    monkeypatch.setattr(downsampling, "MAX_POINTS", 5000)
    rng = np.random.default_rng(0)
    far = [Cloud(rng.uniform(low, high, (100, 3)).astype(np.float32), None) for _ in range(10)]
    views = [view for own in far for view in (view_of_a_wall(rng, 10_000, 0.002), own)]
    merged = voxel_downsample(views, 0.01, 0.1)
    assert merged.weights[merged.xyz_local[:, 0] > 1.9999].sum() > 0.7 * 1000
