"""The previews of an output folder follow its review."""

import json
import shutil
import zipfile
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import pytest
import rasterio
from review.made_site import Editor, Run, box, report

from fieldkit import pipeline
from fieldkit.core.errors import InputError
from fieldkit.pipeline import guides
from fieldkit.restore import Request, RestoreSettings
from fieldkit.restore.outputs import read_fills
from fieldkit.review.folder import read_results

pytestmark = pytest.mark.slow

CRACK_PX, PEEL_PX, DRAWN_PX = (100, 100), (125, 450), (100, 275)  # rows and columns of the south wall


@pytest.fixture(scope="module")
def inspected(tmp_path_factory):
    out = tmp_path_factory.mktemp("inspected") / "out"
    Run(until="deliver").into(out)
    return out


@pytest.fixture
def out(inspected, tmp_path):
    return shutil.copytree(inspected, tmp_path / "résultats 寺")


def raster(out, name, surface="wall-01"):
    with rasterio.open(out / "surfaces" / surface / f"{name}.tif") as file:
        return file.read()


def restore(out, surfaces=(), classes=(), **request):
    with patch("fieldkit.pipeline.outputs.write_reports"):
        return pipeline.restore(out, Request(RestoreSettings(views=1, classes=classes), **request), surfaces)


def test_inspect_paints_out_the_crack_and_touches_nothing_else(out):
    ortho, restored, [invented] = (raster(out, name) for name in ("ortho", "restored", "invented"))
    assert ortho[0][CRACK_PX] < 60 and restored[0].min() > 110
    assert invented[CRACK_PX] and invented[PEEL_PX] and invented.mean() < 0.08 * 255
    assert np.array_equal(ortho[:, invented == 0], restored[:, invented == 0])
    record = json.loads((out / "run.json").read_bytes())
    assert {"surfaces/wall-01/restored.tif", "surfaces/wall-01/invented.tif"} <= set(record["files"])
    assert record["previews"]["wall-01"]["invented_px"] == np.count_nonzero(invented)
    assert b"wall-01/restored.tif" in zipfile.ZipFile(out / "elevations.qgz").read("elevations.qgs")


def test_the_report_never_shows_a_preview_of_defects_that_have_changed(out):
    gis, plan = Editor(out), out / "surfaces/plan/restored.tif"
    untouched = plan.stat().st_mtime_ns
    gis.change(gis.id("south", (1, 1)), status="rejected")
    gis.draw("elevation_areas", box(2.6, 100.9, 2.9, 101.1), **{"class": "stain"})
    gis.change(gis.id("east", (1.2, 1)), status="rejected")
    shown = {}

    def note(results, _folder, _workers):
        for name, surface in results.surfaces.items():
            shown[name] = (path := surface.raster("restored")) and path.read_bytes()

    with patch("fieldkit.pipeline.outputs.write_reports", note):
        pipeline.report(out)
    [invented] = raster(out, "invented")
    assert not invented[CRACK_PX] and invented[DRAWN_PX] and invented[PEEL_PX]
    assert shown["wall-01"] == (out / "surfaces/wall-01/restored.tif").read_bytes()
    assert shown["wall-02"] is None and not list(out.glob("surfaces/wall-02/[ri]*ed.tif"))
    assert plan.stat().st_mtime_ns == untouched


def test_a_chosen_preview_stays_as_long_as_its_orthophoto_and_is_then_set_aside(out, caplog):
    restore(out, ["wall-01"], ("peeling",), candidates=2)
    [chosen] = restore(out, ["wall-01"], ("peeling",), pick=2).values()
    assert chosen.candidate == 2 and not raster(out, "invented")[0][CRACK_PX]
    files = {path: path.read_bytes() for path in out.glob("surfaces/wall-01/*")}
    Editor(out).change(Editor(out).id("south", (4.5, 0.7)), status="rejected")
    assert report(out).record.previews["wall-01"].stale and "its defects have changed" in caplog.text
    Run().into(out)
    assert all(path.read_bytes() == content for path, content in files.items())
    assert out / "surfaces/wall-01/candidates.jpg" in files
    Run(seed=1).into(out)
    restored = out / "surfaces/wall-01/restored.tif"
    assert (
        restored.with_name("restored.edited-1.tif").read_bytes() == files[restored] != restored.read_bytes()
    )


def test_a_wall_that_is_all_damage_has_no_preview_and_stops_nothing(out, caplog):
    Editor(out).draw("elevation_areas", box(-0.1, 99.9, 6.1, 102.1), **{"class": "vegetation"})
    assert report(out).record.previews.keys() == {"wall-02", "plan"}
    assert "cover all of wall-01" in caplog.text and not (out / "surfaces/wall-01/restored.tif").exists()


def test_a_failed_restore_leaves_the_folder_as_it_was(out):
    before = {path: path.read_bytes() for path in out.glob("surfaces/*/*")}
    for call, words in (
        ({"surfaces": ["wall-9"]}, "Choose from: wall-01"),
        ({"classes": ("moss",)}, "no class"),
    ):
        with pytest.raises(InputError, match=words):
            restore(out, **call)
    with patch("fieldkit.restore.job.write_invented", side_effect=OSError), pytest.raises(OSError):
        restore(out, pick=2)
    assert {path: path.read_bytes() for path in out.glob("surfaces/*/*")} == before


def test_a_folder_of_format_1_gets_previews_only_when_asked(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "review/format-1.zip", tmp_path)
    assert not report(tmp_path).record.previews and pipeline.restore_settings(tmp_path).views == 1
    made = restore(tmp_path)
    assert made["wall-01"].invented_px and not made["wall-02"].invented_px  # its stain was rejected
    assert np.array_equal(raster(tmp_path, "restored", "wall-02"), raster(tmp_path, "ortho", "wall-02"))


def test_the_slider_uncovers_and_covers_the_crack(browser, inspected):
    page = browser.new_page()
    page.goto((inspected / "report.html").as_uri())
    frame = page.locator(".card", has_text="wall-01").filter(has_text="R1").locator(".slider input").first
    frame.scroll_into_view_if_needed()
    size, darkest = frame.bounding_box(), []
    for share in (0.9, 0.05):
        frame.click(position={"x": share * size["width"], "y": 20})
        shot = cv2.imdecode(np.frombuffer(frame.screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)
        darkest.append(
            shot[2 * len(shot) // 5 : 3 * len(shot) // 5, shot.shape[1] // 3 : shot.shape[1] // 2].min()
        )
    assert darkest[0] < 80 and darkest[1] > 110


def peel_fill(out):
    fills = read_fills(out / "surfaces/wall-01/fills.json")
    return next(fill for fill in fills if fill.defect_id == Editor(out).id("south", (4.5, 0.7)))


def test_a_preview_shows_the_treatment_of_a_defects_repair_code(out):
    assert peel_fill(out).treatment == "matching_render"
    page = (out / "report.html").read_text("utf-8")
    assert "New render, to match" in page and peel_fill(out).describe_means() in page
    Editor(out).change(peel_fill(out).defect_id, repair="R5")
    report(out)
    assert (peel_fill(out).treatment, peel_fill(out).made_by) == ("cleaning", {"own detail": 1})


def test_a_guide_is_stored_with_the_survey_and_the_preview_follows_it(out, caplog):
    survey, others = read_results(out), (out / "surfaces/plan/restored.tif", out / "report.html")
    source, target = survey.surfaces["wall-01"].grid.to_xy(np.array([DRAWN_PX, PEEL_PX])[:, ::-1])
    with pytest.raises(InputError, match="starts on damage"):
        guides.add_guide(survey, "wall-01", "copy", [target, source])
    guide = guides.add_guide(survey, "wall-01", "copy", [source, target])
    assert [(one.id, one.points) for one in guides.list_guides(survey, "wall-01")] == [
        (guide.id, guide.points)
    ]
    untouched = [path.stat().st_mtime_ns for path in others]
    pipeline.remake_preview(out, "wall-01")
    assert "copy guide" in peel_fill(out).made_by and untouched == [
        path.stat().st_mtime_ns for path in others
    ]
    guides.remove_guide(survey, guide.id)
    assert not report(out).record.previews["wall-01"].stale and "copy guide" not in peel_fill(out).made_by

    guides.add_guide(survey, "wall-01", "copy", [source, target])
    Editor(out).change(peel_fill(out).defect_id, status="rejected")
    report(out)
    assert "ends on no damage" in caplog.text and len(guides.list_guides(survey)) == 1


def test_a_guide_moves_with_its_wall_and_its_file_is_otherwise_left_alone(out):
    def place(survey):
        grid = survey.surfaces["wall-01"].grid
        return grid.to_colrow(np.array(guides.list_guides(survey)[0].points)) / grid.shape[::-1]

    survey, path = read_results(out), out / guides.GUIDES_FILE
    points = survey.surfaces["wall-01"].grid.to_xy(np.array([DRAWN_PX, PEEL_PX])[:, ::-1])
    guides.add_guide(survey, "wall-01", "copy", points)
    path.write_text(text := path.read_text() + "# my own note\n")
    before = place(survey)
    with patch("fieldkit.pipeline.outputs.write_reports"):
        Run(until="deliver").into(out)
        assert path.read_text() == text
        survey = Run(until="deliver", scale=0.8, shift=(0, 0, 3), turn_deg=5).into(out)
    assert place(survey) == pytest.approx(before, abs=0.01)
    assert any("copy guide" in fill.made_by for fill in read_fills(out / "surfaces/wall-01/fills.json"))


def test_a_file_of_guides_replaces_its_earlier_self_and_a_bad_one_changes_nothing(out, tmp_path):
    survey, path = read_results(out), tmp_path / "My guides.txt"
    x, y = survey.surfaces["wall-01"].grid.to_xy(np.array([PEEL_PX[::-1]]))[0]
    for text in (f"wall-01 copy {x - 1} {y} {x} {y}", f"copy {x - 1.5} {y} {x} {y}"):
        path.write_text(text)
        guides.import_guides(survey, path)
    for text, words in (
        ("copy 900 900 901 901", "lies off every orthophoto"),
        ("wall-9 copy 1 1 2 2", "no surface"),
    ):
        path.write_text(text)
        with pytest.raises(InputError, match=words):
            pipeline.restore(out, Request(), guides=path)
    [guide] = guides.list_guides(survey)
    assert guide.surface == "wall-01" and guide.points[0] == pytest.approx((x - 1.5, y))
