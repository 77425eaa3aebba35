"""What a second run, or a report, may and may not take from a finished folder."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image
from pytest import approx
from review.made_site import CRACK, FOUND, Editor, Run, at, by_id, line, report
from review.test_folder import contents

from fieldkit import pipeline
from fieldkit.core.classes import Label
from fieldkit.core.errors import InputError
from fieldkit.pipeline.demo import run_demo
from fieldkit.restore import Request, RestoreSettings
from fieldkit.review import read_results
from fieldkit.store.paths import portable_path
from fieldkit.store.schema import OUTDATED

pytestmark = pytest.mark.slow

ON_CRACK, ON_CABLE, ON_PEEL = ("south", (1, 1)), ("south", (3, 1.7)), ("south", (4.5, 0.7))


@pytest.fixture
def format_1(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path / "old")
    return tmp_path / "old"


def retouch(path):
    with rasterio.open(path, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
        raster.write(np.zeros((9, 9), np.uint8), 1, window=((0, 9), (0, 9)))
    return path.read_bytes()


def plaster(path, seed):
    noise = np.random.default_rng(seed).normal(150, 30, (40, 60))
    Image.fromarray(cv2.resize(noise, (360, 240)).clip(0, 255).astype(np.uint8)).convert("RGB").save(path)
    return path


def test_edits_that_are_saved_after_a_run_reach_their_proposals(out, gis):
    """QGIS holds unsaved edits by row number, with the file open in WAL mode."""
    nudged = [(face, label, shapely.transform(shape, lambda uv: uv + 0.012)) for face, label, shape in FOUND]
    rows = {place: gis.row(gis.id(*place)) for place in (ON_CRACK, ON_CABLE, ON_PEEL)}
    with closing(sqlite3.connect(gis.path, isolation_level=None)) as qgis:
        qgis.execute("PRAGMA journal_mode = WAL")
        qgis.execute("SELECT * FROM defects").fetchall()
        for results in (Run(found=(nudged[0], nudged[2]), pixel=0.0125).into(out), report(out)):
            assert sorted(defect.class_name for defect in results.defects) == ["crack", "peeling"]
        assert gis.sql("SELECT sum(length_m) FROM elevation_cracks") == [(1.2,)]
        for place, (layer, row) in rows.items():
            save = f"UPDATE {layer} SET status = 'accepted', note = ? WHERE fid = ?"
            assert qgis.execute(save, (str(place), row.fid)).rowcount == 1
    results = report(out)
    assert [(at(results, *place).note, at(results, *place).flag) for place in rows] == [
        (str(place), None) for place in rows
    ]
    assert at(results, *ON_CABLE).length_m == 1
    assert len(results.defects) == 3 and len(gis.rows("elevation_areas")) == 1 and not gis.rows("plan_areas")
    assert at(Run().into(out), "east", (1.2, 1)).status == "proposed"  # it was withdrawn, not dismissed


def test_a_proposal_keeps_its_row_when_its_slope_becomes_a_roof(out, gis):
    [moss] = gis.rows("plan_areas")
    with closing(sqlite3.connect(gis.path, isolation_level=None)) as qgis:
        qgis.execute("PRAGMA journal_mode = WAL")
        qgis.execute("SELECT * FROM defects").fetchall()
        Run(yard_as_roof=True, pixel=0.0125).into(out)
        qgis.execute("UPDATE plan_areas SET note = 'ivy' WHERE fid = ?", (moss.fid,))
    assert at(Run(yard_as_roof=True).into(out), "yard", (1.4, 1.5)).note == "ivy"


def test_a_flight_from_far_away_is_refused_before_it_is_aligned(out, demo, monkeypatch):
    monkeypatch.delattr("fieldkit.pipeline.flight.survey_flight")
    with pytest.raises(InputError, match="survey of another site"):
        pipeline.inspect(demo / "flight", out)


def test_another_picture_is_refused_but_another_copy_of_the_same_is_not(tmp_path):
    out, options = tmp_path / "out", {"gsd_mm": 2, "until": "ortho"}
    pipeline.inspect(plaster(tmp_path / "wall.png", 0), out, pipeline.Options(**options))
    Editor(out).draw("elevation_cracks", line((0.1, 0.1), (0.1, 0.3)), note="mine")
    [crack] = pipeline.inspect(plaster(tmp_path / "copy.jpg", 0), out, pipeline.Options(**options)).defects
    assert crack.length_m == 0.2
    before, other = contents(out), plaster(tmp_path / "copy.jpg", 1)
    with pytest.raises(InputError, match="survey of another site"):
        pipeline.inspect(other, out, pipeline.Options(**options))
    assert contents(out) == before
    assert not pipeline.inspect(other, out, pipeline.Options(**options, overwrite=True)).defects
    assert "mine" in Editor(out).sql("SELECT cells FROM fieldkit_set_aside")[0][0]


def test_a_picture_is_kept_out_of_a_fuller_survey_before_it_is_searched(out, tmp_path, monkeypatch):
    monkeypatch.delattr("fieldkit.pipeline.stages.survey_picture")
    Image.open(out / "surfaces/wall-01/ortho.tif").crop((0, 0, 300, 200)).save(crop := tmp_path / "crop.png")
    before = contents(out)
    with pytest.raises(InputError, match=r"would be lost: .*crop\.png is only one picture"):
        pipeline.inspect(crop, out, pipeline.Options(gsd_mm=10))
    assert contents(out) == before


@pytest.mark.parametrize("asked", [{"overwrite": True}, {"drop": ("plan",)}])
def test_a_flight_of_a_small_part_replaces_the_whole_only_on_request(out, asked):
    before, part = contents(out), Run(photos="IMG", walls=(("south", 0, 3),), found=(CRACK,))
    with pytest.raises(InputError, match=r"would be lost: .* only 33% as much surface"):
        part.into(out)
    assert contents(out) == before
    assert "wall-02" not in part.into(out, **asked).surfaces


def test_another_building_and_the_demo_are_kept_out_of_a_finished_folder(out):
    before = contents(out)
    for command in (Run(seed=1, photos="IMG", shift=(40, 0, 0)).into, run_demo):
        with pytest.raises(InputError, match="survey of another site"):
            command(out)
    assert contents(out) == before


def test_until_removes_nothing_from_a_finished_folder(out):
    pipeline.report(out)
    before = contents(out)
    with pytest.raises(InputError, match="--until ortho would remove"):
        Run(until="ortho").into(out)
    assert contents(out) == before
    assert "report.pdf" in Run(until="detect", found=()).into(out).record.files
    assert "report.pdf" not in Run(until="ortho").into(out, overwrite=True).record.files


@pytest.mark.parametrize("folder", ["out", "format_1"])
def test_a_retouched_orthophoto_is_replaced_only_on_request(folder, request):
    out = request.getfixturevalue(folder)
    retouched = retouch(ortho := out / "surfaces/wall-01/ortho.tif")
    report(out)
    with pytest.raises(InputError, match=r"ortho\.tif is in the way: it has been changed"):
        Run(pixel=0.015).into(out)
    assert ortho.read_bytes() == retouched
    Run(pixel=0.015).into(out, overwrite=True)
    assert ortho.read_bytes() != retouched


def test_a_retouched_preview_outlives_edits_and_restore(out, gis, monkeypatch):
    monkeypatch.setattr("fieldkit.pipeline.outputs.write_reports", lambda *_: None)
    request = Request(RestoreSettings(views=1))
    pipeline.restore(out, request, ["wall-02"])
    retouched = retouch(restored := out / "surfaces/wall-02/restored.tif")
    gis.change(gis.id("east", (1.2, 1)), status="rejected")
    report(out)
    with pytest.raises(InputError, match=r"restored\.tif is in the way"):
        pipeline.restore(out, request, ["wall-02"])
    assert restored.read_bytes() == retouched
    pipeline.restore(out, request, ["wall-02"], overwrite=True)
    assert restored.read_bytes() != retouched


def test_a_retouched_crop_and_ones_own_photo_stay_with_their_defects(out, gis):
    crack, peel = at(gis.first, *ON_CRACK), at(gis.first, *ON_PEEL)
    theirs = {crack.defect_id: crack.crop, peel.defect_id: "crops/IMG 1.jpg"}
    for name in theirs.values():
        Image.new("RGB", (40, 30), "red").save(out / name)
    red = (out / crack.crop).read_bytes()
    gis.change(peel.defect_id, crop="crops/IMG 1.jpg", photo="IMG 1.HEIC")
    for results in (report(out), Run(shift=(1, 2, 3)).into(out)):
        assert {name: by_id(results)[name].crop for name in theirs} == theirs
        assert by_id(results)[peel.defect_id].photo == "IMG 1.HEIC"
        assert not any(defect.flag for defect in results.defects)
    for name in theirs:
        gis.change(name, crop=None)
    assert all((out / by_id(report(out))[name].crop).read_bytes() != red for name in theirs)
    assert {(out / name).read_bytes() for name in theirs.values()} == {red}


def test_a_typed_quantity_and_a_cleared_depth_hold(out, gis):
    gis.change(crack := gis.id(*ON_CRACK), quantity=1.5)
    gis.change(peel := gis.id(*ON_PEEL), depth_mm=None)
    for results in (report(out), report(out), Run(pixel=0.015).into(out)):
        now = by_id(results)
        assert (now[crack].quantity, now[crack].length_m) == (1.5, 1.2)
        assert (now[peel].depth_mm, now[peel].volume_m3) == (None, None)
    gis.change(crack, quantity=None)
    gis.change(peel, by_hand=None)
    now = by_id(report(out))
    assert (now[crack].quantity, now[peel].depth_mm) == (1.2, 40)


def test_a_run_keeps_the_profile_that_report_was_given(out, tmp_path):
    (firm := tmp_path / "firm.toml").write_text(
        '[severity]\narea_m2 = [0.01, 0.1]\n[report]\nclient = "Trust"'
    )
    report(out, pipeline.load_profile(firm))
    results = Run(profile="quick").into(out)
    assert (at(results, *ON_PEEL).severity, results.record.settings.tables["report"]["client"]) == (
        "high",
        "Trust",
    )
    firm.write_text("[severity]\narea_m2 = [1, 2]")
    assert at(Run(profile=str(firm)).into(out), *ON_PEEL).severity == "low"
    assert at(report(out, pipeline.load_profile()), *ON_PEEL).severity == "medium"


def test_a_later_flight_measures_a_grown_crack_again(out, gis):
    gis.change(name := gis.id(*ON_CRACK), status="accepted")
    gis.sql("UPDATE surfaces SET reviewed = 1")
    longer = ("south", Label.CRACK, line((1, 0.4), (1, 1.95)))
    later = Run(photos="IMG", crack_mm=40, found=(longer,))
    results = later.into(out)
    assert (by_id(results)[name].width_mm, by_id(results)[name].flag) == (approx(40, abs=5), OUTDATED)
    assert not results.surfaces["wall-01"].reviewed
    gis.change(name, flag=None)
    for again in (results, later.into(out)):
        assert sum(defect.length_m for defect in again.defects) == approx(1.55, abs=0.06)
    assert by_id(read_results(out))[name].flag is None


def test_a_review_of_part_of_a_wall_does_not_cover_the_whole(tmp_path):
    Run(walls=(("south", 0, 3),), found=(CRACK,)).into(out := tmp_path / "out")
    Editor(out).sql("UPDATE surfaces SET reviewed = 1")
    surfaces = Run().into(out).surfaces
    assert (surfaces["wall-01"].reviewed, surfaces["plan"].reviewed) == (False, True)


def test_the_clients_folder_names_no_folder_of_the_surveyors(tmp_path):
    (private := tmp_path / "Rival & Co").mkdir()
    Image.new("RGB", (90, 30)).save(private / "logo.png")
    (private / "firm.toml").write_text('[report]\nlogo = "logo.png"')
    options = pipeline.Options(pipeline.load_profile(private / "firm.toml"), until="ortho")
    out = tmp_path / "jobs/2025/abbey/out"
    pipeline.inspect(plaster(private / "wall.png", 0), out, options)
    assert "report-logo.png" in pipeline.report(out).record.files  # the logo is still found
    assert json.loads((out / "run.json").read_bytes())["inputs"] == {"source": "wall.png"}
    for path in filter(Path.is_file, out.rglob("*")):
        assert b"Rival" not in path.read_bytes() and tmp_path.name.encode() not in path.read_bytes()
    assert portable_path(out.parent / "card/1.jpg", out) == "../card/1.jpg"


def test_an_upgrade_removes_the_paths_and_the_cache_of_format_1(format_1):
    source = json.loads((format_1 / "run.json").read_bytes())["inputs"]["source"]
    folder = str(Path(source).parent).encode()
    assert folder in (format_1 / "inspection.gpkg").read_bytes()
    (format_1 / ".cache").mkdir()
    (format_1 / ".cache" / ("a" * 32)).write_bytes(b"a thumbnail")
    report(format_1)
    assert not (format_1 / ".cache").exists()
    assert not [path for path in format_1.rglob("*") if path.is_file() and folder in path.read_bytes()]
