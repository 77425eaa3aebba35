"""Solving cameras whose headers mislead. All synthetic."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from align.made_block import LENS, cameras, photographed, wall

from fieldkit.align import mapper
from fieldkit.align.block import Block
from fieldkit.align.matching import match_pairs
from fieldkit.align.sensor import initial_lenses, to_sensor, to_stored
from fieldkit.align.sfm import solve_blocks
from fieldkit.align.sparse import SparseModel
from fieldkit.core.similarity import fit_similarity_ransac


def solved(true, focal_px, turns=None):
    turns = turns or [0] * len(true)
    shots = [photographed(camera, wall(), focal_px, own) for camera, own in zip(true, turns, strict=True)]
    pairs = [(i, j) for i, j in combinations(range(len(true)), 2) if j - i < 4]
    photos, features = zip(*shots, strict=True)
    [block] = solve_blocks(photos, features, match_pairs(photos, features, pairs, 1600, 1), 1600)
    block.adjust()
    return block.alignment()


def centre_error_m(alignment, true):
    centres = np.array([camera.centre for camera in true])
    return np.abs(
        fit_similarity_ransac(alignment.centres, centres, np.zeros(3)).apply(alignment.centres) - centres
    ).max()


@pytest.mark.parametrize("share", [0.5, 0.85, 2])
def test_a_wrong_focal_tag_gives_way_to_the_photos(share):
    true = cameras(7, swing_deg=12)
    alignment = solved(true, share * LENS.fx)
    assert alignment.cameras[0].lens.fx == pytest.approx(LENS.fx, rel=0.02)
    assert centre_error_m(alignment, true) < 0.03


def test_a_model_that_outgrows_the_mappers_solver_is_still_adjusted(monkeypatch):
    sizes, adjust, true = [], mapper.bundle_adjust, cameras(8, swing_deg=20)
    monkeypatch.setattr(mapper, "_LARGE_MODEL", 4)
    monkeypatch.setattr(
        mapper, "bundle_adjust", lambda *args: sizes.append(args[0].num_reg_images()) or adjust(*args)
    )
    assert centre_error_m(solved(true, LENS.fx), true) < 0.005
    assert sizes == [6, 8, 8]


def test_photos_from_one_direction_cannot_tell_the_focal_length_and_keep_the_tags():
    assert solved(cameras(6, swing_deg=0), 1480).cameras[0].lens.fx == 1480


def test_false_matches_that_only_two_photos_see_do_not_bend_the_block():
    true, points = cameras(6, swing_deg=20), wall()
    views = [(point, index, true[index]) for point in range(len(points)) for index in range(6)]
    # As with the next window along, the last photo shows each of these where a neighbouring place would.
    beside = replace(true[5], centre=true[5].centre + np.array([0, 0.03, 0]))
    views += [(len(points) + n, *view) for n in range(2000) for view in ((0, true[0]), (5, beside))]
    xyz = np.vstack([points, wall(2000)])
    pixels = np.array([np.ravel(camera.project(xyz[point][None])) for point, _, camera in views]) + 0.5
    lenses = {1: ("RADIAL", 1600, 1200, np.array([1500, 787.5, 610.5, -0.05, 0.01]))}
    images = {i: (1, np.c_[c.rotation, -c.rotation @ c.centre]) for i, c in enumerate(true, 1)}
    point, index = np.array([view[:2] for view in views]).T
    model = SparseModel(lenses, images, xyz, point, index + 1, pixels).to_colmap()
    block = Block(model, [photographed(camera, points, 1500)[0] for camera in true], 1, [0] * 6, False)
    block.adjust()
    assert centre_error_m(block.alignment(), true) < 0.001
    assert len(block.alignment().points_local) > 1500  # those that fit are still tie points


def test_photos_turned_in_their_pixels_share_the_lens_and_its_centre():
    true, turns = cameras(12, swing_deg=25), [0, 1, 0, 0, 2, 0, 0, 3, 0, 0, 2, 0]
    alignment = solved(true, LENS.fx, turns)
    assert centre_error_m(alignment, true) < 0.005
    for camera, own in zip(alignment.cameras, turns, strict=True):
        expected = [(787, 610), (610, 1599 - 787), (1599 - 787, 1199 - 610), (1199 - 610, 787)][own]
        assert (camera.lens.cx, camera.lens.cy) == pytest.approx(expected, abs=3)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_camera_sees_each_point_at_its_turned_pixel(turns):
    [sensor] = cameras(1, 10, replace(LENS, fy=1510, distortion=(-0.1, 0.02, 0.003, -0.002, 0)))
    stored = to_stored(sensor, turns)
    photo, _ = photographed(sensor, wall(), None, turns)
    pixels = to_sensor(np.column_stack(stored.project(wall())) + 0.5, photo, turns) - 0.5
    assert pixels == pytest.approx(np.column_stack(sensor.project(wall())), abs=1e-6)


def test_a_photo_saved_again_without_tags_shares_the_only_lens_of_its_size():
    photo, _ = photographed(cameras(1, 0)[0], wall(), 1500)
    bare, zoomed = replace(photo, model="", focal_px=None), replace(photo, focal_px=3000)
    assert [(lens.camera_id, lens.focal_length) for lens in initial_lenses([bare, photo])] == [(1, 1500)] * 2
    assert [lens.camera_id for lens in initial_lenses([bare, photo, zoomed])] == [1, 2, 3]
