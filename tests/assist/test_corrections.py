"""Putting a survey right by clicking, and running it again. All synthetic."""

import shutil
import time
from dataclasses import replace

import numpy as np
import pytest
from assist.made_photo import (
    CRACK,
    RECTANGLE,
    SIZE,
    crack_length_m,
    draw_stain,
    in_photo,
    noted,
    on_surface,
    options,
    write_wall_photo,
)

from fieldkit import InputError, inspect, open_survey
from fieldkit.assist import corrections
from fieldkit.assist.jobs import Jobs
from fieldkit.assist.photo_folder import relocate_photos
from fieldkit.pipeline import redo
from fieldkit.store.geopackage import open_geopackage
from fieldkit.store.manifest import read_survey, write_manifest

pytestmark = pytest.mark.slow

STAIN = np.array([(0.4, 1.1), (0.9, 1.1), (0.9, 1.5), (0.4, 1.5)])


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    on = inspect(write_wall_photo(folder / "wall.jpg"), folder / "out", options()).surfaces["wall-01"]
    draw_stain(folder / "out", on_surface(on, in_photo(STAIN)), "mine")
    return folder


@pytest.fixture
def out(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "relevé") / "out"


def square_up(out, size=SIZE):
    corners = on_surface(open_survey(out).surfaces["wall-01"], in_photo(RECTANGLE))
    return corrections.set_corners(out, "wall-01", corners, *size)


def test_clicked_corners_and_exclusions_hold_and_the_review_keeps_its_place(out):
    on = open_survey(out).surfaces["wall-01"]
    assert corrections.offered_corrections(open_survey(out)) == ["distance", "exclude", "corners"]
    square_up(out, (1.2, 0.9))
    corrections.leave_out(out, "wall-01", on_surface(on, in_photo([(1.4, 1), (2, 1), (2, 1.5), (1.4, 1.5)])))
    assert corrections.needs_redo(out)
    assert noted(redo(out), "mine").area_m2 == pytest.approx(0.2 * 0.9 / 0.5, rel=0.01)

    squared = square_up(out)  # These are clicked on the picture as it was wrongly squared up.
    assert [(one.kind, one.applied) for one in corrections.list_corrections(out)] == [
        ("exclude", True),
        ("corners", False),
    ]
    survey = inspect(out.parent / "wall.jpg", out, options())
    on, stain = survey.surfaces["wall-01"], noted(survey, "mine")
    assert not corrections.needs_redo(out)
    assert crack_length_m(survey) == pytest.approx(CRACK.length_m, rel=0.05)
    assert (stain.area_m2, stain.flag) == (pytest.approx(0.2, rel=0.01), None)
    assert stain.geometry_layer.bounds[:2] == pytest.approx(on_surface(on, in_photo(STAIN))[0], abs=0.002)
    assert on.out_of_scope.area == pytest.approx(0.3, rel=0.03)
    assert np.ptp(corrections.list_corrections(out)[1].points, axis=0) == pytest.approx(SIZE, abs=0.002)
    with pytest.raises(
        InputError, match=f"--gsd-mm cannot apply, since this survey has correction {squared.id}"
    ):
        inspect(out.parent / "wall.jpg", out, options(gsd_mm=3))

    corrections.remove_correction(out, squared.id)
    assert corrections.needs_redo(out)
    survey = redo(out)
    clicked = on_surface(survey.surfaces["wall-01"], in_photo(STAIN))
    assert not survey.frame.scaled
    assert noted(survey, "mine").geometry_layer.bounds[:2] == pytest.approx(clicked.min(axis=0), abs=0.5)


def test_a_photo_that_0_2_0_surveyed_can_be_squared_up(out):
    corners = on_surface(open_survey(out).surfaces["wall-01"], in_photo(RECTANGLE))
    with open_geopackage(out / "inspection.gpkg", write=True) as database:
        manifest = read_survey(database, out)[1]
        stored = manifest.record.to_json()
        del stored["corrections"], stored["settings"]["automatic"], stored["surfaces"][0]["picture"]
        write_manifest(database, manifest.replace(record=type(manifest.record)(**stored), imagery=[]))
    corrections.set_corners(out, "wall-01", corners, *SIZE)
    assert noted(redo(out), "mine").area_m2 == pytest.approx(0.2, rel=0.01)


def test_corrections_of_one_photo_are_not_applied_to_another(out):
    square_up(out)
    other = write_wall_photo(out.parent / "other.jpg", 10, seed=5)
    survey = inspect(other, out, options(overwrite=True, until="ortho"))
    assert not survey.frame.scaled
    assert any("Correction 1 is not applied" in warning for warning in survey.record.warnings)
    assert not survey.record.corrections and not corrections.needs_redo(out)
    assert [one.applied for one in corrections.list_corrections(out)] == [False]


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("add_distance", [("wall-01", (99, 99)), ("wall-01", (300, 99)), -1], "distance -1 is impossible"),
        ("add_distance", [("wall-01", (99, 99)), ("wall-01", (300, 99)), np.nan], "nan is impossible"),
        ("add_distance", [("wall-01", (99, 99)), ("wall-01", (101, 99)), 1], "too close together"),
        ("add_distance", [("wall-01", (99, 99)), ("wall-01", (9000, 99)), 1], "off the picture"),
        ("add_distance", [("wall-07", (99, 99)), ("wall-01", (300, 99)), 1], "no surface wall-07"),
        ("add_up", [("wall-01", (99, 99)), ("wall-01", (99, 300))], "Only a flight"),
        ("drop_surface", ["wall-01"], "only surface"),
        ("leave_out", ["wall-01", [(0, 0), (99, 99), (99, 0), (0, 99)]], "must not cross itself"),
        ("leave_out", ["wall-01", [(-9, -9), (999, -9), (999, 999), (-9, 999)]], "nothing to inspect"),
        ("set_corners", ["wall-01", [(99, 300), (300, 300), (99, 99), (300, 99)], 1, 1], "are crossed"),
        ("remove_correction", [3], "has no correction 3"),
    ],
)
def test_an_impossible_correction_is_refused_and_not_stored(first_run, name, arguments, cause):
    with pytest.raises(InputError, match=cause):
        getattr(corrections, name)(first_run / "out", *arguments)
    assert corrections.list_corrections(first_run / "out") == []


def test_a_job_can_be_cancelled_can_fail_and_can_finish(out):
    square_up(out)
    jobs, before = Jobs(out), (out / "run.json").read_bytes()
    assert jobs.status() is None
    jobs.start("redo")
    with pytest.raises(InputError, match="still running"):
        jobs.start("report")
    while jobs.status().state == "running" and not jobs.status().messages:
        time.sleep(0.005)
    jobs.cancel()
    assert jobs.status().state == "cancelled"
    assert (out / "run.json").read_bytes() == before
    assert not (out / ".partial").exists()

    (moved := out.parent / "moved").mkdir()
    (out.parent / "wall.jpg").rename(moved / "wall.jpg")
    jobs.start("redo")
    failed = jobs.wait()
    assert (failed.state, "wall.jpg, from which this survey was made" in failed.error) == ("failed", True)

    relocate_photos(open_survey(out), moved)
    jobs.start("redo")
    done = jobs.wait()
    assert replace(done, seconds=0) == replace(done, state="done", error=None, seconds=0)
    assert "is squared up by a rectangle" in done.messages[0].text
    assert done.step != "Starting"
    assert open_survey(out).frame.scaled
