"""View selection, on a flat wall photographed from known places."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from ortho.made_wall import AS_SHOT, LENS, WALL, compensate, panel, photograph

from fieldkit.core.boxes import Box
from fieldkit.ortho.renderer import OrthoRenderer
from fieldkit.ortho.seams import NO_PHOTO
from fieldkit.ortho.views import QUALITY_BANDS, select_views
from fieldkit.surfaces.relief import flat_relief

GRID = WALL.grid.coarser(4)
RELIEF = flat_relief(GRID, np.ones(GRID.shape, bool))
U, V = np.moveaxis(GRID.centres(), 2, 0)
MIDDLE = (np.abs(U) < 0.25) & (np.abs(V) < 0.25)


def select(cameras, *obstacles):
    return select_views(WALL, RELIEF, *compensate(cameras, *obstacles), AS_SHOT, 1)


def at_angle(folder, degrees, distance=5.0):
    return photograph(folder, distance * np.sin(np.radians(degrees)), distance * np.cos(np.radians(degrees)))


@settings(max_examples=6, phases=[Phase.generate])  # Shrinking a failure would take minutes.
@given(st.permutations([-55, -30, 5, 40]))
def test_the_squarest_photo_wins_in_whatever_order_they_were_taken(tmp_path_factory, angles):
    folder = tmp_path_factory.mktemp("photos")
    selection = select([at_angle(folder, degrees) for degrees in angles])
    assert (selection.photo[MIDDLE] == angles.index(5)).all()


def test_the_closer_photo_wins_and_the_farther_fills_in_round_it(tmp_path):
    photo = select([photograph(tmp_path, 0, 7), photograph(tmp_path, 0, 2.4)]).photo
    assert (photo[MIDDLE] == 1).all()
    assert (photo[np.abs(U) > 2.4 * LENS.cx / LENS.fx] == 0).all()


def test_a_sharp_photo_from_the_side_beats_a_shaken_one_from_the_front(tmp_path):
    sides = [at_angle(tmp_path, -20), at_angle(tmp_path, 20)]
    assert (select([*sides, photograph(tmp_path, 0)]).photo[MIDDLE] == 2).all()
    assert np.isin(select([*sides, photograph(tmp_path, 0, blur_px=2.5)]).photo[MIDDLE], (0, 1)).all()


def test_the_wall_behind_a_post_comes_from_a_photo_that_sees_past_it(tmp_path):
    # The post stands halfway to the first camera, so it hides twice its own width.
    selection = select([photograph(tmp_path, 0), at_angle(tmp_path, 40)], panel(-0.2, 0.2, 2.5))
    hidden = np.abs(U) < 0.4
    assert (selection.photo[hidden] == 1).all() and selection.well_seen[hidden].all()
    assert (selection.photo[U < -1] == 0).all()


def test_wall_that_no_photo_sees_is_neither_drawn_nor_inspected(tmp_path):
    selection = select([photograph(tmp_path, -0.05), photograph(tmp_path, 0.05)], panel(-0.3, 0.3, 2.5))
    hidden = np.abs(U) < 0.45
    assert (selection.photo[hidden] == NO_PHOTO).all() and not selection.well_seen[hidden].any()
    assert np.isnan(selection.quality[hidden]).all()
    assert selection.well_seen[np.abs(U) > 0.9].all()


def test_a_van_that_only_the_best_photo_shows_is_left_out(tmp_path):
    sides = [at_angle(tmp_path, degrees) for degrees in (-30, -25, 25, 30)]
    visibility, exposures = compensate([photograph(tmp_path, 0, van=(-0.4, 0.4)), *sides])
    # The van's long edges raise the estimate of blur, which would lose that photo the wall by itself.
    all_sharp = [replace(one, softness=1) for one in exposures]
    photo = select_views(WALL, RELIEF, visibility, all_sharp, AS_SHOT, 1).photo
    assert (photo[(np.abs(U) < 0.4) & (np.abs(V) < 0.4)] > 0).all()
    assert (select([photograph(tmp_path, 0), *sides]).photo[MIDDLE] == 0).all()


@pytest.mark.parametrize(
    ("degrees", "distance", "is_inspected"), [(55, 4, True), (72, 4, False), (0, 9, True), (0, 11, False)]
)
def test_a_view_too_oblique_or_too_coarse_is_drawn_but_not_inspected(
    tmp_path, degrees, distance, is_inspected
):
    selection = select([at_angle(tmp_path, degrees, distance) for _ in range(2)])
    assert (selection.photo[MIDDLE] != NO_PHOTO).all()
    assert (selection.well_seen[MIDDLE] == is_inspected).all()


def test_the_quality_bands_give_the_angle_the_pixel_size_and_the_number_of_views(tmp_path):
    selection = select([at_angle(tmp_path, degrees) for degrees in (30, -50, 75)])
    bands = dict(zip(QUALITY_BANDS, selection.quality[MIDDLE].mean(0), strict=True))
    assert bands["view_angle_deg"] == pytest.approx(30, abs=0.3)
    assert bands["pixel_size"] == pytest.approx(5 / LENS.fx / np.sqrt(np.cos(np.radians(30))), rel=0.01)
    assert bands["views"] == 2


def test_a_dark_and_a_bright_photo_join_with_no_step_in_brightness(tmp_path):
    cameras = [
        photograph(tmp_path, east, aim=east, gain=gain) for east, gain in ((-1.5, 1 / 1.4), (1.5, 1.4))
    ]
    visibility, exposures = compensate(cameras)
    selection = select_views(WALL, RELIEF, visibility, exposures, AS_SHOT, 1)
    renderer = OrthoRenderer(WALL, RELIEF, selection, visibility, exposures)
    green = renderer.draw(Box(0, 0, *WALL.grid.shape))[..., 1]
    assert np.unique(selection.photo).tolist() == [0, 1]
    assert [strip.mean() for strip in np.hsplit(green, 6)] == pytest.approx([120] * 6, abs=3)
