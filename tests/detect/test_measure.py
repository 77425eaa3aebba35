"""Widths and lengths of rendered cracks, found with no network."""

import cv2
import numpy as np
import pytest
import shapely
from detect.rendered_cracks import LENGTH_PX, Camera, coverage, photograph, random_crack, wander

from fieldkit.core.raster_reader import GreyReader, RasterReader
from fieldkit.detect.detector import Detector
from fieldkit.detect.drawn import measure_drawn_width
from fieldkit.detect.find import detect
from fieldkit.detect.settings import DetectSettings


def cracks_in(rgb, gsd_m=None, **settings):
    return detect(
        RasterReader.of(rgb), Detector(DetectSettings(method="classic", **settings)), gsd_m, 1
    ).cracks


def test_widths_lengths_and_uncertainties_hold_from_1_to_10_px():
    close, covered = [], []
    for seed, width_px in enumerate([1, 1.5, 2, 3, 5, 7, 10] * 3):
        (crack,) = cracks_in(random_crack(np.random.default_rng(seed), width_px))
        assert crack.finding.geometry_px.length == pytest.approx(LENGTH_PX, rel=0.05)
        width = crack.finding.width
        error = abs(width.typical_px - width_px)
        close.append(width.resolved and error <= max(0.3, 0.15 * width_px))
        covered.append(error <= width.uncertainty_px < 1.5)
    assert np.mean(close) >= 0.9
    assert np.mean(covered) >= 0.9


def test_a_crack_finer_than_the_pixels_gets_an_upper_bound():
    rng = np.random.default_rng(0)
    cover = coverage((200, 300), wander(rng, np.array([25, 100]), 0, 250), 0.5)
    (crack,) = cracks_in(photograph(rng, cover, Camera(blur_px=0.5, noise=1), floor=0.02))
    assert not crack.finding.width.resolved
    assert 0.5 <= crack.finding.width.typical_px <= crack.finding.width.max_px < 1.5


def test_a_crack_that_opens_has_a_profile_a_direction_and_a_greatest_width():
    rng = np.random.default_rng(1)
    line = wander(rng, np.array([25, 200]), -np.pi / 6, 300)
    cover = np.maximum(coverage((240, 320), line, 2), coverage((240, 320), line[800:], 5))
    (crack,) = cracks_in(photograph(rng, cover))
    assert crack.finding.width.typical_px == pytest.approx(2, abs=0.4)
    assert crack.finding.width.max_px == pytest.approx(5, rel=0.15)
    ((_, _, branch),) = crack.graph.edges(data=True)
    assert branch["direction_deg"] == pytest.approx(30, abs=6)
    assert sorted(branch["profile"].width_px[[1, -2]]) == pytest.approx([2, 5], rel=0.2)
    assert shapely.distance(shapely.points(branch["line"]), shapely.LineString(line)).mean() < 0.25


def test_shade_changes_no_width():
    rng = np.random.default_rng(2)
    cover = coverage((200, 300), wander(rng, np.array([25, 100]), 0, 250), 4)
    sun, shade = (cracks_in(photograph(rng, cover, wall=wall))[0].finding.width for wall in (0.7, 0.07))
    assert shade.typical_px == pytest.approx(sun.typical_px, rel=0.1)


def test_fine_pixels_get_an_overview_that_sees_a_wide_crack_and_keeps_the_hairline():
    rng = np.random.default_rng(3)
    cover = coverage((600, 1000), wander(rng, np.array([100, 520]), 0, 800), 1.5)
    wide = 4 * wander(rng, np.array([25, 50]), 0, 200)
    cv2.polylines(cover, [wide.astype(np.int32)], False, 1, 40)
    found = cracks_in(photograph(rng, cover), gsd_m=0.0004)
    assert [crack.finding.width.typical_px for crack in found] == pytest.approx([41, 1.5], rel=0.2)
    assert [crack.finding.geometry_px.length for crack in found] == pytest.approx([820, 800], rel=0.05)


@pytest.mark.parametrize("width_px", [1.5, 4, 10, 24])
def test_a_line_drawn_loosely_along_a_crack_gets_its_width_and_one_on_plain_wall_none(width_px):
    rng = np.random.default_rng(4)
    line = wander(rng, np.array([25, 100]), 0, 250)
    greys = GreyReader(RasterReader.of(photograph(rng, coverage((300, 300), line, width_px))))
    loose = line[::100] + np.array([0, 2.5])
    width = measure_drawn_width(shapely.MultiLineString([[(-500, 100), *loose]]), greys)
    assert width.typical_px == pytest.approx(width_px, rel=0.15, abs=0.3)
    assert measure_drawn_width(shapely.MultiLineString([[(20, 240), (280, 230)]]), greys) is None


@pytest.mark.parametrize(("width_px", "offset_px"), [(60, 0), (90, 27), (130, 0), (200, 60)])
def test_a_gaping_crack_gets_its_width_wherever_in_it_the_line_is_drawn(width_px, offset_px):
    rows = np.arange(0, 701, 50)
    line = np.column_stack([450 + 25 * np.sin(rows / 90), rows])
    grey = np.random.default_rng(0).normal(170, 8, (700, 900))
    cv2.polylines(grey, [line.astype(np.int32)], False, 25, width_px)
    greys = GreyReader(RasterReader.of(np.dstack([cv2.GaussianBlur(grey, (0, 0), 1).astype(np.uint8)] * 3)))
    width = measure_drawn_width(shapely.MultiLineString([line[1:-1] + np.array([offset_px, 0])]), greys)
    assert width.resolved and width.typical_px == pytest.approx(width_px, rel=0.15)
    assert width.uncertainty_px < 0.3 * width_px


def test_a_short_line_in_a_dark_doorway_gets_no_width():
    grey = np.random.default_rng(0).normal(170, 8, (700, 900))
    grey[:, 400:520] = 25
    greys = GreyReader(RasterReader.of(np.dstack([cv2.GaussianBlur(grey, (0, 0), 1).astype(np.uint8)] * 3)))
    short, long = (shapely.MultiLineString([[(460, 200), (460, 200 + length)]]) for length in (20, 300))
    assert measure_drawn_width(short, greys) is None
    assert measure_drawn_width(long, greys).typical_px == pytest.approx(120, rel=0.15)
