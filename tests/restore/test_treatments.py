"""Each treatment looks like the repair that it stands for."""

import cv2
import numpy as np
import pytest
from restore.made_walls import disc, fills, invented, ornament, plaster, psnr, restored, roughness

from fieldkit.core.errors import InputError
from fieldkit.pipeline import load_profile
from fieldkit.restore import RestoreSettings
from fieldkit.restore.rim import find_islands


def treated(folder, rgb, mask, treatment):
    fill = restored(folder, rgb, mask, RestoreSettings(views=1, treatment=treatment))[0]
    assert np.array_equal(fill[~mask], rgb[~mask]) and fills(folder)[0].treatment == treatment
    return fill


def test_cleaning_lifts_a_stain_and_keeps_the_stones_own_marks(tmp_path):
    wall = plaster((160, 200), grain=8)
    wall[78:81] //= 2
    mask = disc(wall.shape, 80, 100, 50)
    dirt = cv2.GaussianBlur(disc(wall.shape, 80, 100, 44).astype(float), (0, 0), 2)[..., None]
    stained = (wall * (1 - dirt * (0.6, 0.35, 0.55))).astype(np.uint8)
    fill = treated(tmp_path, stained, mask, "cleaning")
    assert psnr(wall, stained, mask) < 13 and psnr(wall, fill, mask) > 27
    grain = [(rgb - cv2.blur(rgb.astype(float), (9, 9)))[50:70, 80:120].ravel() for rgb in (wall, fill)]
    assert np.corrcoef(grain)[0, 1] > 0.9


def test_cleaning_keeps_a_bold_design(tmp_path):
    wall = ornament((220, 260), size=8).mean(axis=2, keepdims=True) > 130
    wall, mask = (
        np.where(wall, np.uint8([210, 190, 150]), np.uint8([70, 50, 40])),
        disc((220, 260), 110, 130, 60),
    )
    assert (
        psnr(wall, treated(tmp_path, np.where(mask[..., None], wall // 2, wall), mask, "cleaning"), mask) > 19
    )


def test_a_stain_with_no_clean_wall_near_it_takes_the_colour_of_what_there_is(tmp_path):
    wall = np.full((60, 400, 4), (150, 120, 90, 255), np.uint8)
    wall[:, :50, :3], wall[:, 50:300, 3] = (60, 80, 40), 0
    mask = wall[..., 0] == 60
    assert treated(tmp_path, wall, mask, "cleaning")[mask].mean(axis=0) == pytest.approx(wall[0, -1], abs=3)


@pytest.mark.parametrize("treatment", ["neutral", "render"])
def test_a_plain_infill_is_one_even_tone_from_the_wall(tmp_path, treatment):
    wall = ornament((160, 200)) // 2 + np.uint8([90, 50, 10])
    fill = treated(tmp_path, wall, disc(wall.shape, 80, 100, 45), treatment)
    inside = cv2.blur(fill, (9, 9))[disc(wall.shape, 80, 100, 36)]
    assert inside.std(axis=0).max() < 5 and inside.mean() == pytest.approx(wall.mean(), abs=20)
    warmth = np.subtract(*inside.mean(axis=0)[[0, 2]])
    assert warmth == pytest.approx(48 if treatment == "neutral" else 80, abs=14)


def test_tratteggio_is_upright_strokes_that_blend_into_the_pattern(tmp_path):
    wall = np.tile(ornament((70, 80), size=8), (3, 3, 1))
    fill = treated(tmp_path, wall, mask := disc(wall.shape, 105, 120, 40), "tratteggio")
    down, across = (np.abs(np.diff(fill[85:125, 100:140].astype(int), axis=axis)).mean() for axis in (0, 1))
    assert across > 3 * down and psnr(*(cv2.blur(rgb, (13, 13)) for rgb in (wall, fill)), mask) > 28


def test_repointing_puts_pale_mortar_in_a_dark_joint(tmp_path):
    wall, mask = plaster((80, 160)), np.zeros((80, 160), bool)
    mask[36:44, 20:140], wall[36:44, 20:140] = True, 20
    joint = treated(tmp_path, wall, mask, "repointing")[38:42, 25:135]
    assert joint.mean() > wall[~mask].mean() and np.ptp(joint.mean(axis=(0, 1))) < 50  # The stone's is 80.


def test_new_render_takes_nothing_from_bare_brick_that_was_not_marked(tmp_path):
    wall = plaster((200, 260), grain=4) // 2 + np.uint8([105, 125, 140])
    bare = wall.copy()
    bare[50:150, 60:190] = plaster((100, 130)) * (0.9, 0.45, 0.4)
    mask = np.zeros((200, 260), bool)
    mask[50:150, 60:180] = True
    fill = treated(tmp_path, bare, mask, "matching_render")
    assert psnr(wall, fill, mask) > 28 and roughness(fill, mask & disc(wall.shape, 100, 120, 40)) > 0.5


def test_new_render_has_the_finish_of_the_old_and_nothing_of_a_window(tmp_path):
    wall = plaster((330, 420), grain=14)
    wall[100:220, 300:380] = 20
    fill = treated(tmp_path, wall, mask := disc(wall.shape, 165, 190, 100), "matching_render")
    middle = disc(wall.shape, 165, 190, 80)
    assert roughness(fill, middle) == pytest.approx(roughness(wall, middle), rel=0.25)
    assert cv2.blur(fill, (9, 9))[mask][:, 0].min() > 120


def test_new_render_replaces_a_remnant_among_its_losses_only_if_the_mask_may_grow(tmp_path):
    wall, island = plaster((200, 260)), disc((200, 260), 100, 130, 22)
    loss = disc(wall.shape, 100, 130, 60) & ~island
    for treatment, grow, is_replaced in (
        ("render", True, True),
        ("render", False, False),
        ("neutral", True, False),
    ):
        restored(tmp_path, wall, loss, RestoreSettings(treatment=treatment), grow=grow)
        assert invented(tmp_path)[100, 130] == is_replaced and not invented(tmp_path)[100, 210]


def test_what_is_as_wide_as_a_downpipe_is_no_remnant():
    losses = np.zeros((100, 200), bool)
    losses[:, 40:90] = losses[:, 110:160] = True
    assert [find_islands(losses, losses | True, pixel_m)[50, 100] for pixel_m in (0.002, 0.005)] == [
        True,
        False,
    ]


def test_a_repair_code_decides_before_a_class_and_the_profile_before_both(tmp_path):
    usual = load_profile().restore.choose_treatment
    assert [usual("peeling", code) for code in ("R2", "R5", "R2a")] == [
        "matching_render",
        "cleaning",
        "matching_render",
    ]
    assert [usual(name, None) for name in ("crack", "growth", "open_joint")] == [
        "reconstruction",
        "cleaning",
        "repointing",
    ]
    assert load_profile("mural").restore.choose_treatment("peeling", "R2") == "reconstruction"
    (path := tmp_path / "own.toml").write_text('[restore.treatments]\npeeling = "neutral"\nR3 = "tratteggio"')
    own = load_profile(path).restore.choose_treatment
    assert [own("peeling", code) for code in ("R2", "R3")] == ["neutral", "tratteggio"]
    for line, words in (
        ('peelng = "neutral"', "'peelng' is neither a class"),
        ('R2 = "paint"', "tratteggio"),
    ):
        path.write_text(f"[restore.treatments]\n{line}")
        with pytest.raises(InputError, match=words):
            load_profile(path)
