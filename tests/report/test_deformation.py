"""These tests map walls whose lean and bulge are known."""

import re
from dataclasses import replace

import numpy as np
import pytest
from report.made_survey import painted, survey, wall

from fieldkit.export.register import Register
from fieldkit.export.report.sections.deformation import deformation_section
from fieldkit.export.report.sections.summary import summary_section
from fieldkit.measure.walls import measure_wall, record_lean_and_bulge
from fieldkit.write.raster import write_grid


def deformed(folder, lean_deg=0.0, bulge_m=0.0, surveyed_level=True):
    """Return a wall of 6 by 3 m with a plinth, a window, 2 mm of noise, and a belly at 2 m along."""
    one = wall(folder, painted([], (0.6, 0.3)), stretch=10, pixel=0.008)
    grid = one.coverage[0]
    u, v = np.moveaxis(grid.centres(), 2, 0)
    w = np.tan(np.radians(lean_deg)) * (v - 1.5) + bulge_m * np.exp(-((u - 2) ** 2 + (v - 1.7) ** 2) / 1.5)
    w += 0.08 * (v < 0.4) - 0.15 * ((abs(u - 5) < 0.4) & (abs(v - 2) < 0.5))
    write_grid(one.folder / "relief.tif", grid, None, w + np.random.default_rng(0).normal(0, 0.002, w.shape))
    made = survey(folder, [one], [])
    accuracy = replace(made.record.accuracy, surveyed_level=surveyed_level)
    return record_lean_and_bulge(replace(made, record=made.record.replace(accuracy=accuracy)))


def summary(made):
    return " ".join(summary_section(Register(made)).blocks[-1].items)


def test_a_belly_is_mapped_where_it_is_with_the_figure_that_is_stored(tmp_path):
    made = deformed(tmp_path, bulge_m=0.08)
    [sheet], [record] = deformation_section(Register(made)).blocks, made.record.surfaces
    found = measure_wall(made.surfaces["wall-01"])
    highest = found.grid.centres().reshape(-1, 2)[np.nanargmax(found.off_plane_m)]
    assert highest == pytest.approx((2, 1.7), abs=0.4)
    assert record.bulge_mm == pytest.approx(80, rel=0.15) and f"Bulge +{record.bulge_mm} mm" in sheet.svg
    assert f"by {record.bulge_mm} mm outwards" in summary(made) and "Leaning" not in summary(made)


def test_a_leaning_wall_is_out_of_plumb_and_its_plinth_and_window_are_no_bulge(tmp_path):
    made = deformed(tmp_path, lean_deg=2)
    [sheet], [record] = deformation_section(Register(made)).blocks, made.record.surfaces
    assert record.lean_deg == pytest.approx(2, abs=0.05) and abs(record.bulge_mm) < 10
    assert "No bulge above the noise" in sheet.subtitle and "within the noise" not in sheet.subtitle
    at_the_top = [int(mm) for mm in re.findall(r">(\+\d{2,})<", sheet.svg[sheet.svg.index("From plumb") :])]
    assert len(at_the_top) > 1 and at_the_top == pytest.approx([102] * len(at_the_top), abs=12)
    assert re.search(r"Leaning .* by \d+ mm outwards", summary(made)) and "Bulging" not in summary(made)


def test_without_a_surveyed_vertical_no_lean_is_given(tmp_path):
    made = deformed(tmp_path, lean_deg=2, surveyed_level=False)
    [sheet] = deformation_section(Register(made)).blocks
    assert made.record.surfaces[0].lean_deg is None
    assert "From plumb" not in sheet.svg and "Lean is not known" in sheet.subtitle
    assert "Leaning" not in summary(made)


def test_a_picture_with_no_relief_has_no_map(tmp_path):
    flat = wall(tmp_path, painted([], (0.6, 0.3)), stretch=10, pixel=0.008)
    assert deformation_section(Register(survey(tmp_path, [flat], []))) is None
