"""Relief and its self-check, on a rendered wall with a pilaster whose every depth is known."""

import cv2
import numpy as np
import pytest
from PIL import Image

from fieldkit.core.camera import Camera, Lens
from fieldkit.core.raster import Grid
from fieldkit.core.shapes import Plane
from fieldkit.core.surface import Surface
from fieldkit.dense.cloud import Cloud
from fieldkit.dense.surfels import fit_surfels
from fieldkit.ortho.disagreement import measure_disagreement_px
from fieldkit.surfaces.elevation import find_openings, find_scaffolding
from fieldkit.surfaces.refine import refine_relief
from fieldkit.surfaces.relief_occluder import ReliefOccluder
from fieldkit.surfaces.visibility import DiscOccluder, Visibility

PIXEL, PROUD, HALF_WIDTH = 0.01, 0.3, 0.4
SHEET = Plane.facing(np.array([0.0, -1, 0]), np.zeros(3))
WALL = Surface("wall-01", "wall", SHEET, np.zeros(2), Grid(-1.8, 1.2, PIXEL, (240, 360)))
GRID = WALL.grid.coarser(3)
U = GRID.centres()[..., 0]
TRUE = np.float32(PROUD * (np.abs(U) < HALF_WIDTH))
EVERYWHERE = np.ones(GRID.shape, bool)


@pytest.fixture(scope="module")
def visibility(tmp_path_factory):
    folder, lens, cameras = tmp_path_factory.mktemp("photos"), Lens(900, 500, 600, 600, 449.5, 249.5), []
    noise = cv2.GaussianBlur(
        np.random.default_rng(0).normal(size=(800, 1600)).astype(np.float32), (0, 0), 1.5
    )
    x, y, _ = np.moveaxis(
        lens.rays(np.dstack(np.meshgrid(range(900), range(500)))).reshape(500, 900, 3), 2, 0
    )
    for east in (-1.8, -0.6, 0.6, 1.8):
        depth = np.where(np.abs(east + x * (6 - PROUD)) < HALF_WIDTH, 6 - PROUD, 6)
        at = np.float32([(east + x * depth + 8) / PIXEL, (y * depth + 4) / PIXEL])
        grey = (120 + 130 * cv2.remap(noise, *at, cv2.INTER_LINEAR)).clip(0, 255).astype(np.uint8)
        Image.fromarray(grey).convert("RGB").save(path := folder / f"{east}.png")
        cameras.append(Camera(path.name, path, lens, SHEET.axes * [[1], [-1], [-1]], np.array([east, -6, 0])))
    cloud = Cloud(WALL.to_local(GRID.centres(), TRUE, np.float32).reshape(-1, 3), None)
    return Visibility(cameras, DiscOccluder(fit_surfels(cloud, 10 * PIXEL)))


def test_a_blurred_and_wavy_guess_becomes_flat_faces_and_a_sharp_step(visibility):
    guess = np.float32(cv2.GaussianBlur(TRUE, (0, 0), 4) + 0.06 * np.sin(5 * GRID.centres().sum(-1)))
    w, likeness = refine_relief(WALL, GRID, guess, EVERYWHERE, EVERYWHERE, visibility, 1)
    off_the_step = np.abs(np.abs(U) - HALF_WIDTH) > 2 * GRID.pixel
    assert np.quantile(np.abs(w - TRUE)[off_the_step], 0.98) < 0.6 * PIXEL
    assert np.mean((w > 0.2 * PROUD) & (w < 0.8 * PROUD)) < 0.005
    assert np.median(likeness) > 0.7


def test_disagreement_is_the_shift_that_a_wrong_depth_causes(visibility):
    flat = np.abs(U) > 2 * HALF_WIDTH
    assert measure_disagreement_px(WALL, GRID, TRUE, flat, visibility) <= 0.3
    # The two best photos stand 1.2 m apart and 6 m off.
    assert measure_disagreement_px(WALL, GRID, TRUE - 0.2, flat, visibility) == pytest.approx(
        0.2 * 0.2 / PIXEL, abs=0.5
    )
    assert measure_disagreement_px(WALL, GRID, TRUE, ~EVERYWHERE, visibility) is None


def test_a_pilaster_hides_a_strip_as_wide_as_its_depth_from_half_a_right_angle():
    towards = np.broadcast_to(np.array([1, -1, 0]) / 2**0.5, (*GRID.shape, 3))
    hidden = ReliefOccluder(WALL, GRID, TRUE).visible_share(GRID.centres(), towards) == 0
    assert (U[hidden].min(), U[hidden].max()) == pytest.approx((-HALF_WIDTH - PROUD, -HALF_WIDTH), abs=0.08)


def test_poles_and_boards_are_scaffolding_and_a_column_a_downpipe_and_a_cornice_are_not():
    w = np.zeros((300, 600), np.float32)  # of 2 cm cells
    w[:, 20:25] = w[:, 120:125] = w[:, 220:225] = w[100:108, 20:225] = w[200:208, 20:225] = 1
    scaffold = w > 0
    w[:, 300:325], w[:, 450:456], w[10:18, 350:] = 1, 0.2, 0.5
    hidden = find_scaffolding(w, np.ones(w.shape, bool), 0.02)
    assert hidden[scaffold].mean() > 0.97
    assert not hidden[:, 250:].any()


def test_a_gateway_is_an_opening_as_a_whole_but_a_net_and_twigs_before_plain_plaster_are_not():
    similarity, glimpsed = np.full((100, 300), 0.25), np.zeros((100, 300), bool)
    gateway, net, twigs = (np.s_[40:, left : left + 50] for left in (25, 125, 225))
    similarity[34:, 19:81] = similarity[34:, 119:181] = 0.7  # the dressed stones round the first two
    similarity[gateway] = similarity[net] = similarity[twigs] = 0.05
    glimpsed[60:90, 40:60] = glimpsed[60:90, 240:260] = True
    expected = np.zeros_like(glimpsed)
    expected[gateway] = True
    assert np.array_equal(find_openings(similarity < 0.1, glimpsed, similarity, 5), expected)


def test_a_net_beside_a_gateway_is_no_part_of_the_opening():
    similarity, glimpsed = np.full((100, 300), 0.7), np.zeros((100, 300), bool)
    similarity[40:, 25:75] = similarity[20:, 83:283] = 0.05
    glimpsed[45:95, 30:70] = True
    opening = find_openings(similarity < 0.1, glimpsed, similarity, 5)
    assert opening[40:, 25:75].all() and not opening[:, 75:].any()
