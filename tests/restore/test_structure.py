"""Repeats, symmetries and bands run through wide holes, and none is invented."""

import itertools

import cv2
import numpy as np
import pytest
from restore.made_walls import disc, fills, ornament, plaster, psnr, restored

from fieldkit.restore import Method, RestoreSettings
from fieldkit.restore.damage import BLOCK_PX
from fieldkit.restore.structure.cut import choose_labels


def lit(rgb):
    """A lamp to one side and a soft shadow halve the light from place to place."""
    rows, columns = np.indices(rgb.shape[:2]) / np.reshape(rgb.shape[:2], (2, 1, 1))
    light = (0.6 + 0.6 * columns) * (1 - 0.25 * np.exp(-((rows - 0.4) ** 2 + (columns - 0.5) ** 2) / 0.08))
    return (rgb * light[..., None]).astype(np.uint8)


def blacked(wall, mask):
    return wall * ~mask[..., None]


def test_an_exact_repeat_comes_back_under_uneven_light(tmp_path):
    wall = lit(np.tile(ornament((67, 93), size=2), (6, 5, 1)))
    mask = disc(wall.shape, 200, 230, 90)
    fill, restoration = restored(tmp_path, blacked(wall, mask), mask)
    assert psnr(wall, fill, mask) > 30 and np.array_equal(fill[~mask], wall[~mask])
    [record] = fills(tmp_path)
    assert record.made_by == {"shift": 1} and record.pixels == mask.sum() and not restoration.too_large
    assert all(origin.match > 0.9 and not mask[origin.row, origin.column] for origin in record.origins[:1])


def test_a_symmetric_feature_is_mirrored_and_the_hybrid_method_leaves_it(tmp_path):
    half = ornament((180, 170))
    wall, mask = np.hstack([half, half[:, ::-1]]), disc((180, 340), 90, 80, 42)
    assert psnr(wall, restored(tmp_path, blacked(wall, mask), mask)[0], mask) > 30
    assert fills(tmp_path)[0].made_by == {"mirror": 1}
    assert psnr(wall, restored(tmp_path, wall, mask, method=Method("hybrid"))[0], mask) < 16
    assert fills(tmp_path)[0].made_by == {"texture": 1}


def test_the_sky_beside_a_repeat_is_not_copied_with_it(tmp_path):
    wall = np.tile(ornament((170, 150)) // np.uint8([1, 1, 2]), (1, 2, 1))
    wall[70:100, :55] = (130, 130, 170)
    fill = restored(tmp_path, blacked(wall, mask := disc(wall.shape, 85, 225, 42)), mask)[0]
    assert fills(tmp_path)[0].origins and fill[mask][:, 2].max() < 130


def test_an_arch_runs_through_though_nothing_round_it_repeats(tmp_path):
    rows, columns = np.indices((260, 260))
    radius = np.hypot(rows - 250, columns - 10)
    mouldings = np.where((abs(radius - 200) < 27) & (radius % 18 < 11), 0.35, 1)
    wall, mask = (
        (plaster((260, 260), 5) * mouldings[..., None]).astype(np.uint8),
        disc((260, 260), 77, 110, 40),
    )
    assert psnr(wall, restored(tmp_path, blacked(wall, mask), mask)[0], mask) > 22


def test_a_winding_band_runs_through(tmp_path):
    rows, columns = np.indices((300, 400))
    band, mask = abs(rows - 150 - 50 * np.sin((columns - 200) / 95)) < 9, disc((300, 400), 150, 200, 70)
    dark = restored(tmp_path, blacked(plaster((300, 400), 6), mask | band), mask)[0][..., 0] < 90
    assert (dark & band)[mask].sum() > 0.75 * (dark | band)[mask].sum()


def test_a_long_loss_in_a_border_is_filled_across_blocks_whatever_the_threads(tmp_path):
    wall = np.tile(ornament((150, 110)), (1, 17, 1))
    mask = np.zeros(wall.shape[:2], bool)
    mask[40:110, BLOCK_PX - 420 : BLOCK_PX + 400] = True
    one, two = (restored(tmp_path, blacked(wall, mask), mask, workers=count)[0] for count in (1, 2))
    assert psnr(wall, one, mask) > 28 and np.array_equal(one, two)


@pytest.mark.parametrize("wall", [plaster((240, 300)), ornament((240, 300), 1), ornament((240, 300), 2, 9)])
def test_a_wall_with_no_repeat_gets_none(tmp_path, wall):
    restoration = restored(tmp_path, wall, disc(wall.shape, 120, 150, 45))[1]
    assert fills(tmp_path)[0].made_by == {"texture": 1} and restoration.too_large


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_sliver_of_rim_is_too_little_to_match(tmp_path):
    wall, mask = np.tile(ornament((37, 43), size=2), (5, 5, 1))[:170, :190], disc((170, 190), 80, 90, 40)
    restored(tmp_path, np.dstack([wall, disc(wall.shape, 80, 90, 44) * np.uint8(255)]), mask)
    assert not fills(tmp_path)[0].origins


def test_only_the_widest_holes_that_the_budget_allows_are_searched(tmp_path):
    wall = np.tile(ornament((50, 60)), (3, 6, 1))
    mask = disc(wall.shape, 75, 90, 42) | disc(wall.shape, 75, 270, 34)
    restoration = restored(tmp_path, wall, mask, RestoreSettings(budget_megapixels=0.1))[1]
    assert [bool(fill.origins) for fill in fills(tmp_path)] == [True, False]
    assert [hole.column > 200 for hole in restoration.too_large] == [True]


def test_the_pattern_ranks_first_and_one_candidate_does_without_it(tmp_path):
    wall = np.tile(ornament((50, 60)), (4, 4, 1))
    scores = restored(tmp_path, wall, disc(wall.shape, 100, 120, 35), candidates=2)[1].scores
    assert [(score.candidate, score.pattern) for score in scores] == [(1, 1), (2, 0)]


@pytest.mark.parametrize("seed", range(5))
def test_the_cut_of_two_pictures_is_the_cheapest_of_all(seed):
    random = np.random.default_rng(seed)
    pictures, costs = random.random((2, 2, 4, 3)), random.random((2, 2, 4))
    apart = 0.2 * np.linalg.norm(pictures[0] - pictures[1], axis=2)

    def energy(labels):
        down, across = (labels[1:] != labels[:-1]), (labels[:, 1:] != labels[:, :-1])
        seams = (down * (apart[1:] + apart[:-1])).sum() + (across * (apart[:, 1:] + apart[:, :-1])).sum()
        return np.where(labels, costs[1], costs[0]).sum() + seams

    least = min(energy(np.reshape(labels, (2, 4))) for labels in itertools.product((0, 1), repeat=8))
    assert energy(choose_labels(pictures, costs, np.ones((2, 4), bool), 0.2)) == pytest.approx(least)


def test_a_real_guilloche_is_not_filled_with_the_landscape_beside_it(data, tmp_path):
    path = next((data / "art/getty-mosaics/images").glob("cat5_large.*"))
    wall = np.ascontiguousarray(cv2.imread(str(path))[700:1250, 900:2200, ::-1])
    mask = disc(wall.shape, 380, 435, 100)
    assert psnr(wall, restored(tmp_path, blacked(wall, mask), mask)[0], mask) > 14  # Quilting gives 12.6 dB.
