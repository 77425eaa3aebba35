"""Gaps among tiles that are too small for a lattice."""

import cv2
import numpy as np
import pytest
import shapely
from PIL import Image

from fieldkit.core.boxes import Box
from fieldkit.core.classes import Label
from fieldkit.core.findings import Finding
from fieldkit.core.raster_reader import RasterReader
from fieldkit.evaluate.samples import read_rgb
from fieldkit.tilework.findings import add_lost_tiles
from fieldkit.tilework.gaps import find_gaps_in_file
from fieldkit.tilework.pitch import measure_pitch
from fieldkit.tilework.search import find_panels
from fieldkit.tilework.settings import TileSettings
from fieldkit.tilework.tile_map import map_tiles

PITCH_PX = 10
SINGLES = [(3, 4), (5, 17), (6, 30), (15, 6), (16, 6), (27, 9), (31, 33)]
SHEET = [(row, column) for row in range(18, 28) for column in range(15 + row % 3, 29 - row // 4 % 2)]


def facade(lost=(), mortar=(150, 150, 146)):
    """Salmon tiles with a white band, a shadow and a barred window. Also return the lost pixels."""
    rng = np.random.default_rng(0)
    glazes, gone = np.full((36, 36, 3), (196, 140, 122), float), np.zeros((36, 36), bool)
    glazes[9:12] = 232
    for place in lost:
        gone[place] = True
    rgb, gone = (
        one.repeat(PITCH_PX, 0).repeat(PITCH_PX, 1)
        for one in (glazes * rng.normal(1, 0.02, (36, 36, 1)), gone)
    )
    rgb[::PITCH_PX] *= 0.6
    rgb[:, ::PITCH_PX] *= 0.6
    rgb[gone] = rng.normal(0, 8, (gone.sum(), 1)) + mortar
    rgb[290:345, 20:80] = 215
    rgb[294:341, 24:76][:, np.arange(52) % 7 > 1] = 30
    rgb[np.subtract(*np.indices(gone.shape)) < -270] *= 0.6
    return cv2.GaussianBlur(rgb.clip(0, 255).astype(np.uint8), (0, 0), 0.6), gone


@pytest.fixture
def search(tmp_path):
    def run(rgb, encoder=None, panels=(), others=()):
        Image.fromarray(rgb).save(tmp_path / "wall.png")
        return find_gaps_in_file(tmp_path / "wall.png", panels, others, 0.5, encoder, None, None, workers=1)

    return run


def overlap(gaps, lost):
    outline = shapely.union_all([one.geometry_px for one in gaps.findings])
    found = shapely.contains_xy(outline, *np.indices(lost.shape)[::-1])
    return (found & lost).sum() / (found | lost).sum()


def test_bands_shadows_and_grilles_are_not_gaps(search):
    assert not search(facade()[0]).findings


def test_small_dark_gaps_are_found_one_by_one(search):
    rgb, lost = facade(SINGLES, (70, 68, 66))
    gaps = search(rgb)
    assert len(gaps.findings) == len(SINGLES)
    assert overlap(gaps, lost) > 0.7
    assert gaps.standing == pytest.approx(36 * 36, rel=0.15)


@pytest.mark.parametrize("zoom", [1, 3])
def test_a_fallen_sheet_is_counted_in_tiles_at_any_size(search, zoom):
    rgb, lost = facade(SHEET)
    gaps = search(cv2.resize(rgb, None, fx=zoom, fy=zoom))
    assert len(gaps.findings) == pytest.approx(len(SHEET), rel=0.15)
    assert overlap(gaps, lost.repeat(zoom, 0).repeat(zoom, 1)) > 0.8


def test_the_encoder_keeps_sheets_and_single_gaps(search, encoder):
    rgb, lost = facade(SHEET + SINGLES, (90, 88, 86))
    gaps = search(rgb, encoder)
    assert overlap(gaps, lost) > 0.8
    found = shapely.union_all([one.geometry_px for one in gaps.findings])
    assert shapely.contains_xy(found, *(np.fliplr(SINGLES).T + 0.5) * PITCH_PX).all()


def test_a_sheet_is_not_also_peeling(search):
    rgb, _ = facade(SHEET)
    tiles = search(rgb).findings
    blurred = shapely.MultiPolygon([shapely.union_all([one.geometry_px for one in tiles]).convex_hull])
    assert add_lost_tiles([Finding(Label.PEELING, blurred, 1)], [], rgb.shape[:2], tiles) == tiles


def test_a_loss_is_a_gap_only_where_the_tiles_stop(search):
    rgb, _ = facade()
    on_tiles, on_window = (
        Finding(Label.PEELING, shapely.MultiPolygon([shapely.box(*bounds)]), 1)
        for bounds in ((150, 150, 230, 230), (20, 290, 80, 345))
    )
    found = search(rgb, others=[on_tiles, on_window]).findings
    assert found and all(on_window.geometry_px.contains(one.geometry_px.centroid) for one in found)


def test_what_a_lattice_has_counted_is_not_counted_again(search):
    rgb = cv2.resize(facade(SHEET)[0][150:310, 120:320], None, fx=3, fy=3)
    panels = find_panels(RasterReader.of(rgb), TileSettings(), 1)
    in_lattice, outside = sum(len(panel.lost) for panel in panels), len(search(rgb, panels=panels).findings)
    assert in_lattice > len(SHEET) / 2
    assert in_lattice + outside == pytest.approx(len(SHEET), rel=0.1)


def test_the_pitch_is_measured_on_the_joints():
    picture = RasterReader.of(cv2.resize(facade()[0], None, fx=1.5, fy=0.8, interpolation=cv2.INTER_AREA))
    pitch = measure_pitch(picture, map_tiles(picture, 1), Box(60, 120, 70, 130))
    assert pitch.size_xy == pytest.approx((15, 8), rel=0.03)


def test_what_was_not_seen_is_no_gap():
    rgb, lost = facade(SHEET)
    assert not map_tiles(RasterReader.of(rgb, ~lost), 1).gaps[lost[::2, ::2]].any()


@pytest.mark.parametrize("shape", [(1, 1), (30, 900), (65, 131)])
def test_a_sliver_has_no_gap(search, shape):
    assert not search(np.full((*shape, 3), 120, np.uint8)).findings


def test_a_real_facade_without_tiles_has_no_gap(search, data):
    assert not search(read_rgb(data / "defects/cmp-facades/images/cmp_b0128.jpg")).findings
