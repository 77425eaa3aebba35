from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import MultiLineString, MultiPolygon
from tilework.drawn_walls import BED, PLASTER, motif, tiled

from fieldkit.core.classes import Label
from fieldkit.core.errors import InputError
from fieldkit.core.findings import Finding
from fieldkit.core.raster_reader import RasterReader
from fieldkit.detect.network import SHIPPED_MODEL as SEGMENTER
from fieldkit.evaluate.samples import read_rgb
from fieldkit.synth.walls import masonry, materials
from fieldkit.synth.walls.canvas import illuminate
from fieldkit.synth.walls.photos import Stock
from fieldkit.tilework.findings import add_lost_tiles, lost_tiles
from fieldkit.tilework.joints import refine_on_beds
from fieldkit.tilework.lattice import fit_lattices
from fieldkit.tilework.search import find_panels
from fieldkit.tilework.settings import TileSettings

LOST = ((0, 0), (2, 3), (2, 4), (3, 3), (5, 6))
WHITE = (236, 236, 232)


def searched(rgb, seen=None):
    return find_panels(RasterReader.of(rgb, seen), TileSettings(), 1)


def found(rgb, seen=None):
    return [finding.geometry_px for finding in lost_tiles(searched(rgb, seen), rgb.shape[:2])]


def outline(face, left=0, top=0):
    rows, columns = face
    return shapely.box(
        *np.add([columns.start, rows.start, columns.stop, rows.stop], [left - 0.5, top - 0.5] * 2)
    )


def assert_same(gaps, truth, least_overlap=0.9):
    assert len(gaps) == len(truth)
    for true in truth:
        assert max((gap & true).area / (gap | true).area for gap in gaps) > least_overlap


@pytest.mark.parametrize(
    ("shape", "joint", "shift"),
    [((26, 26), 2, 0), ((48, 96), 6, 0.5), ((90, 60), 3, 0), ((200, 200), 10, 0.5)],
)
def test_each_lost_tile_is_found_at_its_size(shape, joint, shift):
    wall = tiled(LOST, shape, joint, shift=shift)
    assert_same(found(wall.rgb), [outline(wall.faces[place]) for place in LOST])


def test_courses_may_stand_upright_and_lean():
    wall = tiled(LOST, (40, 70), shift=0.5, margin=60)
    turn = cv2.getRotationMatrix2D((300, 300), 88, 1)
    turn[1, 2] += 150
    rgb = cv2.warpAffine(wall.rgb, turn, (560, 800), borderValue=PLASTER)
    truth = [
        shapely.transform(outline(wall.faces[place]), lambda xy: xy @ turn[:, :2].T + turn[:, 2])
        for place in LOST
    ]
    assert_same(found(rgb), truth)


def test_a_wide_gap_is_counted_in_tiles():
    lost = [(row, column) for row in (2, 3, 4) for column in (2, 3, 4, 5)]
    wall = tiled(lost)
    hole = cv2.dilate(wall.mask(lost).view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    wall.rgb[hole] = np.clip(np.random.default_rng(0).normal(0, 7, (hole.sum(), 1)) + BED, 0, 255)
    [panel] = searched(wall.rgb)
    assert (len(panel.lost), panel.standing) == (12, 7 * 8 - 12)


@pytest.mark.parametrize(
    "pattern",
    [
        lambda row, column: (70, 66, 62) if (row + column) % 2 else 1,
        lambda row, column: (120, 100, 85) if row == 3 else 1,
        lambda row, column: (60, 60, 60) if row % 3 == column % 3 == 0 else WHITE,
    ],
    ids=["dark chequer", "a band", "dots"],
)
def test_plain_tiles_are_not_gaps(pattern):
    [panel] = searched(tiled(pattern=pattern).rgb)
    assert (len(panel.lost), panel.standing) == (0, 7 * 8)


@pytest.mark.parametrize(
    "options",
    [
        {"lost": LOST, "pattern": lambda row, column: WHITE, "bed": (150, 148, 142), "grain": 6},
        {"lost": LOST, "bed": (205, 185, 150), "grain": 12},
        {"lost": [(row, 3) for row in range(7)]},
    ],
    ids=["grey among white", "sand", "a column"],
)
def test_beds_that_look_like_plain_tiles_are_found(options):
    wall = tiled(**options)
    assert_same(found(wall.rgb), [outline(wall.faces[place]) for place in wall.lost])


def test_a_shadow_on_white_tiles_is_no_loss():
    rgb = tiled(pattern=lambda row, column: WHITE).rgb
    rgb[np.indices(rgb.shape[:2]).sum(0) < 300] //= 2
    assert not found(rgb)


def test_a_lattice_that_is_out_is_slid_onto_its_beds():
    wall = tiled(LOST)
    [panel] = searched(wall.rgb)
    out = replace(panel, lattice=replace(panel.lattice, drift_uv=np.add(panel.lattice.drift_uv, (0.15, 0))))
    assert refine_on_beds(out, wall.rgb).faces_xy == pytest.approx(panel.faces_xy, abs=1)


@pytest.mark.parametrize("name", ["cmp_b0128", "cmp_b0187"])
def test_windows_are_not_tiles(data, name):
    assert not searched(read_rgb(data / "defects/cmp-facades/images" / f"{name}.jpg"))


@pytest.mark.parametrize("build", [masonry.brick, masonry.ashlar, masonry.mosaic, materials.plaster])
def test_a_wall_without_tiles_loses_none(build):
    for rng in map(np.random.default_rng, range(2)):
        assert not found(illuminate(rng, build(rng, 448, Stock())))


@pytest.mark.parametrize("shape", [(1, 1), (30, 900), (900, 50), (64, 64)])
def test_a_sliver_has_no_tiles(shape):
    assert not searched(np.random.default_rng(0).integers(255, size=(*shape, 3), dtype=np.uint8))


def test_what_was_not_seen_is_not_lost():
    wall = tiled([(1, 1)])
    unseen = wall.mask([(4, 4), (4, 5)])
    assert_same(found(wall.rgb * ~unseen[..., None], ~unseen), [outline(wall.faces[1, 1])])


def test_panels_of_different_tiles_are_counted_once_across_windows():
    rgb, truth = np.full((900, 2900, 3), PLASTER, np.uint8), []
    small = tiled([(2, column) for column in (1, 7, 8, 20, 27, 33, 38, 39, 47, 58)], (24, 24), 2, (8, 60))
    for left, top, wall in ((40, 300, small), (1900, 60, tiled(LOST, (100, 100)))):
        rgb[top:, left:][: len(wall.rgb), : wall.rgb.shape[1]] = wall.rgb
        truth += [outline(wall.faces[place], left, top) for place in wall.lost]
    panels = searched(rgb)
    assert_same([one.geometry_px for one in lost_tiles(panels, rgb.shape[:2])], truth, 0.8)
    assert sum(panel.standing for panel in panels) == pytest.approx(8 * 60 + 7 * 8 - len(truth), abs=5)


def test_a_blank_in_a_pattern_without_joints_is_found_where_it_lies():
    rgb = np.tile(np.roll(motif(4, (50, 64)), (20, 25), (0, 1)), (6, 6, 1))
    rgb[117:167, 141:205] = 128
    assert_same(found(rgb), [outline(np.s_[117:167, 141:205])])


def test_a_gap_is_not_reported_twice():
    wall = tiled([(2, 3)])
    gap, elsewhere = outline(wall.faces[2, 3]), outline(wall.faces[5, 5])
    crack = MultiLineString([[gap.centroid.coords[0], elsewhere.centroid.coords[0]]])
    kept = [Finding(Label.PEELING, MultiPolygon([elsewhere]), 1), Finding(Label.CRACK, crack, 1)]
    doubles = [
        Finding(Label.BRICK_DAMAGE, MultiPolygon([elsewhere]), 1),
        Finding(Label.PEELING, MultiPolygon([gap.buffer(3)]), 1),
        Finding(Label.CRACK, MultiLineString([gap.exterior.coords]), 1),
    ]
    *others, tile = add_lost_tiles(kept + doubles, searched(wall.rgb), wall.rgb.shape[:2])
    assert others == kept
    assert tile.label == Label.MISSING_TILE


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from([0, 0.5, 1 / 3]), st.floats(-0.04, 0.04))
def test_the_lattice_snaps_boxes_restores_missed_ones_and_drops_strays(seed, shift, angle):
    rng = np.random.default_rng(seed)
    places = np.array([(column + row * shift % 1, row) for row in range(8) for column in range(9)])
    true_xy = 32 * places @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    boxed = np.delete(true_xy, [30, 31, 39, 40], axis=0)
    strays = [true_xy[30] + 15, (900, 900)]
    [lattice] = fit_lattices(np.vstack([boxed + rng.normal(0, 1, boxed.shape), strays]), 32, 8)
    errors = np.linalg.norm(true_xy[:, None] - lattice.centres_xy, axis=2)
    assert errors.min(1).max() < 32 / 8  # a course may be a twelfth out, until the joints settle it
    assert lattice.centres_xy.max() < 400


def test_another_kind_of_model_is_refused():
    with pytest.raises(InputError, match=r"segmenter\.onnx: not a detector of tiles"):
        find_panels(RasterReader.of(tiled().rgb), TileSettings(model=SEGMENTER))
