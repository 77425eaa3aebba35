"""What the fills look like."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image
from restore.made_walls import holes, invented, plaster, restored, roughness
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from fieldkit.core.boxes import Box
from fieldkit.pipeline import load_profile
from fieldkit.restore import Method, niqe
from fieldkit.restore.damage import BLOCK_PX
from fieldkit.restore.method import Inlay
from fieldkit.training.inpainter.damage import KINDS, damage_mask


def test_a_runs_fill_beats_telea_by_a_decibel_on_murals_that_it_never_saw(data, tmp_path):
    gains, random = [], np.random.default_rng(1)
    for path, kind in zip(sorted((data / "art/thai-murals/images").iterdir()), KINDS, strict=False):
        truth = np.asarray(Image.open(path).convert("RGB"))
        mask = damage_mask(kind, truth.shape[:2], 0.1, 60, random)
        fills = (
            restored(tmp_path, truth, mask, load_profile().restore)[0],
            cv2.inpaint(truth, mask.view(np.uint8), 3, cv2.INPAINT_TELEA),
        )
        ours, telea = (
            (peak_signal_noise_ratio(truth, fill), structural_similarity(truth, fill, channel_axis=2))
            for fill in fills
        )
        gains.append(np.subtract(ours, telea))
    psnr, ssim = np.mean(gains, axis=0)
    assert psnr > 1 and ssim > 0


@pytest.mark.parametrize("slope", [0, 0.5, 1])
def test_a_painted_line_is_carried_across_a_hole(tmp_path, slope):
    rows, columns = np.indices((128, 128)) - 64
    line, mask = np.abs(rows - slope * columns) < 4, np.hypot(rows, columns) < 16
    wall = np.where(line[..., None], 30, plaster((128, 128), grain=2))
    fill = restored(tmp_path, wall, mask)[0].astype(int)
    assert fill[mask & ~line].mean() - fill[mask & line].mean() > 60  # of 100


def test_what_lies_under_the_mask_has_no_say(tmp_path):
    wall, mask = plaster((200, 260)), holes((200, 260))
    mask[90:180, 120:220] = True
    fills = [
        restored(tmp_path, np.where(mask[..., None], np.uint8(paint), wall), mask)[0] for paint in (0, 255)
    ]
    assert np.array_equal(*fills)


def test_a_large_hole_gets_the_grain_of_its_own_part_of_the_wall_and_a_small_one_none(tmp_path):
    wall = np.vstack([plaster((220, 300), grain=20), plaster((220, 300), grain=5)])
    rough, smooth, small = np.zeros((3, 440, 300), bool)
    rough[50:160, 40:150] = smooth[280:390, 40:150] = small[60:120, 210:270] = True
    fill = restored(tmp_path, wall, rough | smooth | small)[0]
    for hole in (rough, smooth):
        assert roughness(fill, hole) == pytest.approx(roughness(wall, hole), rel=0.25)
        assert fill[hole].mean(axis=0) == pytest.approx(wall[hole].mean(axis=0), abs=5)
    assert roughness(fill, small) < 0.5 * roughness(wall, small)


@pytest.mark.parametrize("across_px", [60, 61])
@pytest.mark.parametrize("shape", ["square", "disc", "diamond"])
def test_grain_and_the_flag_both_begin_just_past_sixty_pixels(tmp_path, shape, across_px):
    down, across = np.abs(np.indices((170, 170)) - 83 + (1 - across_px % 2) / 2)
    away = {
        "square": np.maximum(down, across),
        "disc": np.hypot(down, across),
        "diamond": (down + across) / 2**0.5,
    }
    wall, mask = plaster((170, 170)), away[shape] < across_px / 2
    fill, restoration = restored(tmp_path, wall, mask, load_profile().restore)
    texture = roughness(fill, mask) / roughness(wall, ~mask)
    if across_px > 60:
        [hole] = restoration.too_large
        assert texture == pytest.approx(1, abs=0.25) and hole.across_px == pytest.approx(61, abs=2)
    else:
        assert texture < 0.5 and not restoration.too_large


@pytest.mark.slow
def test_no_seam_shows_where_blocks_meet_inside_a_vast_hole(tmp_path, caplog):
    wall = plaster((120, 2 * BLOCK_PX), grain=8)
    mask = np.zeros(wall.shape[:2], bool)
    mask[:, BLOCK_PX - 300 : BLOCK_PX + 300] = True  # the middle sees no surviving wall at all
    fill, restoration = restored(tmp_path, wall, mask)
    inside = fill[:, BLOCK_PX - 250 : BLOCK_PX + 250].mean(axis=2)
    steps = np.abs(np.diff(inside)).mean(axis=0)
    assert steps[230:270].max() < 1.4 * steps.mean() and steps[230:270].min() > 0.5 * steps.mean()
    assert inside[:, 210:250].mean() == pytest.approx(inside[:, 250:290].mean(), abs=3)
    assert roughness(fill, mask) == pytest.approx(roughness(wall, mask), rel=0.25)
    assert len(restoration.too_large) == 1 and "too large to fill reliably" in caplog.text


def test_nothing_is_copied_from_where_there_is_no_data(tmp_path):
    rgba = np.dstack([plaster((200, 300)), np.full((200, 300), 255, np.uint8)])
    rgba[:, 180:] = (0, 0, 255, 0)
    mask = np.zeros((200, 300), bool)
    mask[50:150, 90:200] = True
    fill = restored(tmp_path, rgba, mask)[0]
    assert np.array_equal(fill[:, 180:], rgba[:, 180:]) and not invented(tmp_path)[:, 180:].any()
    assert (fill[:, :180, 0].astype(int) - fill[:, :180, 2]).min() > 60  # the plaster's is 80


def test_the_mask_grows_over_a_rim_of_damage_only_when_asked_and_no_further(tmp_path):
    radius = np.hypot(*(np.indices((160, 160)) - 80))
    wall = plaster((160, 160))
    damaged = np.where((radius < 24)[..., None], np.uint8(235), wall)
    restored(tmp_path, damaged, radius < 18)
    assert np.array_equal(invented(tmp_path), radius < 18)
    fill = restored(tmp_path, damaged, radius < 18, grow=True)[0]
    assert invented(tmp_path)[radius < 24].all() and not invented(tmp_path)[radius > 28].any()
    assert fill[radius < 24].mean() == pytest.approx(wall[radius < 24].mean(), abs=6)


def test_candidates_differ_and_picking_one_makes_it_again(tmp_path):
    wall, mask = plaster((200, 240)), np.zeros((200, 240), bool)
    mask[60:140, 80:160] = True
    best, restoration = restored(tmp_path, wall, mask, candidates=3)
    first, second, _ = (score.candidate for score in restoration.scores)
    assert restoration.candidate == first and all(score.niqe > 0 for score in restoration.scores)
    assert Image.open(tmp_path / "out.candidates.jpg").width > 4 * 400
    assert np.array_equal(restored(tmp_path, wall, mask, pick=first)[0], best)
    assert not np.array_equal(restored(tmp_path, wall, mask, pick=second)[0], best)


def test_a_contact_sheet_stays_only_while_its_numbers_hold(tmp_path):
    sheet = tmp_path / "out.candidates.jpg"
    restored(tmp_path, plaster(), holes(), candidates=2)
    drawn = sheet.read_bytes()
    restored(tmp_path, plaster(), holes(), pick=2)
    assert sheet.read_bytes() == drawn
    restored(tmp_path, plaster(), holes()[::-1], pick=2)
    assert not sheet.exists()


def test_a_smudge_and_a_wrong_colour_rank_below_a_good_fill(tmp_path):
    wall, mask = plaster((224, 256)), np.zeros((224, 256), bool)
    mask[64:160, 64:160] = True
    spoil = iter([lambda rgb: cv2.blur(rgb, (9, 9)), lambda rgb: rgb, lambda rgb: rgb + np.float32(0.1)])
    method = Method("spoilt", repaint=lambda rgb, _holes, _seed: next(spoil)(rgb))
    scores = {s.candidate: s for s in restored(tmp_path, wall, mask, method=method, candidates=3)[1].scores}
    assert next(iter(scores)) == 2
    assert scores[1].niqe > 2 * scores[2].niqe and scores[3].edge > 2 * scores[2].edge


def test_niqe_finds_gaussian_noise_to_have_a_shape_near_two():
    noise = np.random.default_rng(0).normal(128, 0.6, (256, 256, 1)).repeat(3, axis=2).astype(np.float32)
    assert niqe.extract_features(noise)[:, 0].mean() == pytest.approx(2.2, abs=0.3)


def test_inlays_are_laid_as_given_and_their_sources_recorded(tmp_path):
    tile = Inlay(
        Box(24, 34, 40, 50), np.full((16, 16, 3), 7, np.uint8), np.ones((16, 16), bool), {"from": "A1"}
    )
    method = Method("laid", inlay=lambda _wall, _seed: [tile])
    fill = restored(tmp_path, plaster(), holes(), method=method)[0]
    assert np.count_nonzero((fill == 7).all(axis=2)) == tile.mask.size and (fill[tile.box.slices] == 7).all()
    assert json.loads((tmp_path / "out.sources.json").read_text("utf-8"))[0]["from"] == "A1"
    restored(tmp_path, plaster(), holes())
    assert not (tmp_path / "out.sources.json").exists()
