"""The output folder changes all at once or not at all, and stays valid."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from review.made_site import Run, box, by_id, report

from fieldkit.assist.photo_folder import relocate_photos
from fieldkit.core.errors import FieldkitError, InputError
from fieldkit.review import read_results
from fieldkit.store.paths import Locations
from fieldkit.store.transaction import open_draft

pytestmark = pytest.mark.slow

MOVED = Run(shift=(1, 2, 3), yard=False)


def contents(out):
    files = {
        p.relative_to(out): p.read_bytes() for p in out.rglob("*") if p.is_file() and ".gpkg" not in p.name
    }
    with closing(sqlite3.connect(out / "inspection.gpkg")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return files, list(connection.iterdump())


def test_a_fresh_and_a_merged_file_pass_gdals_validator(out, gis):
    from osgeo_utils.samples.validate_gpkg import check

    check(str(gis.path), abort_at_first_error=True, extra_checks=True, warning_as_error=True)
    gis.sql("ALTER TABLE elevation_areas ADD COLUMN cost REAL")
    gis.draw("elevation_areas", box(1, 100, 2, 101), cost=5, area_m2=7)
    gis.delete(gis.id("south", (1, 1)))
    Run(shift=(1, 2, 3), epsg=32643).into(out)
    check(str(gis.path), abort_at_first_error=True, extra_checks=True, warning_as_error=True)


def test_a_program_that_holds_the_file_open_sees_the_new_run_and_can_go_on_editing(out, gis):
    name = gis.id("south", (1, 1))
    with closing(sqlite3.connect(gis.path, isolation_level=None)) as other:
        other.execute("PRAGMA journal_mode = WAL")
        other.execute("UPDATE elevation_cracks SET note = 'only in the log' WHERE defect_id = ?", (name,))
        assert by_id(MOVED.into(out))[name].note == "only in the log"
        assert other.execute("SELECT count(surface) FROM plan_areas").fetchone() == (0,)
        other.execute("UPDATE elevation_cracks SET status = 'accepted'")
        assert other.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    contents(out)
    assert by_id(read_results(out))[name].status == "accepted"


@pytest.mark.parametrize("hold", ["BEGIN IMMEDIATE", "BEGIN"], ids=["writing", "reading"])
def test_a_locked_file_stops_the_run_and_nothing_changes(out, monkeypatch, hold):
    monkeypatch.setattr("fieldkit.store.geopackage._WAIT_S", 0.01)
    before = contents(out)
    with closing(sqlite3.connect(out / "inspection.gpkg", isolation_level=None)) as other:
        other.execute(hold)
        other.execute("SELECT * FROM defects").fetchone()
        for command in (MOVED.into, report):
            with pytest.raises(InputError, match="locked by another program"):
                command(out)
    assert contents(out) == before


@pytest.mark.parametrize("opened_meanwhile", [False, True])
def test_a_file_that_cannot_be_moved_leaves_the_old_results(out, monkeypatch, opened_meanwhile):
    before, replace = contents(out), Path.replace

    def as_on_windows(source, target):
        if source == out / "surfaces/wall-02/ortho.tif" and (source != target) == opened_meanwhile:
            raise PermissionError("in use")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    with pytest.raises(FieldkitError, match="Close what has them open"):
        MOVED.into(out)
    assert contents(out) == before


def test_the_next_command_undoes_a_run_that_was_killed_half_way_through_its_moves(out):
    before = contents(out)
    script = f"""
import os, pathlib
from review.made_site import Run
out, replace = pathlib.Path({str(out)!r}), pathlib.Path.replace
last = out / "surfaces/wall-02/ortho.tif"
pathlib.Path.replace = lambda a, b: os._exit(9) if a != b == last else replace(a, b)
Run(shift=(1, 2, 3)).into(out)
"""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    assert subprocess.run([sys.executable, "-c", script], env=environment, check=False).returncode == 9
    with pytest.raises(InputError, match="has not finished"):
        read_results(out)
    with open_draft(out):
        pass
    assert contents(out) == before


def test_two_runs_cannot_share_a_folder(out):
    with open_draft(out), pytest.raises(InputError, match="Another fieldkit"):
        report(out)


def test_files_that_people_saved_or_added_are_kept(out, gis):
    (out / "site.qgz").write_bytes(b"with my layout")
    (out / "surfaces/plan/mine.txt").write_text("mine")
    report(out)
    assert not (out / "site.new.qgz").exists()
    Run(until="deliver", yard=False).into(out)
    (out / "defects.xlsx").write_bytes(b"priced")
    files = Run(yard=False).into(out).record.files
    theirs = {"defects.edited-1.xlsx", "surfaces/plan/mine.txt"}
    present = [path for path in out.rglob("*") if path.is_file()]
    assert {path.relative_to(out).as_posix() for path in present} == {*files, *theirs}
    assert (out / "site.qgz").read_bytes() == b"with my layout" and "site.new.qgz" in files
    assert (out / "defects.edited-1.xlsx").read_bytes() == b"priced"


def test_a_strangers_file_is_never_replaced(tmp_path):
    (out := tmp_path / "out").mkdir()
    for name, message in (("report.pdf", "is in the way"), ("inspection.gpkg", "not a GeoPackage")):
        (out / name).write_text("the work of a week, which is longer than the header of a database" * 9)
        with pytest.raises(InputError, match=message):
            Run().into(out)
        assert [path.name for path in out.iterdir()] == [name]
        (out / name).unlink()


def test_a_style_that_a_person_saved_stays_the_default(out, gis):
    gis.sql("UPDATE layer_styles SET styleQML = 'mine' WHERE f_table_name = 'plan_areas'")
    gis.sql("UPDATE layer_styles SET styleName = 'firm' WHERE f_table_name = 'photos'")
    MOVED.into(out)
    assert gis.sql("SELECT styleQML FROM layer_styles WHERE f_table_name = 'plan_areas'") == [("mine",)]
    styles = gis.sql("SELECT styleName, useAsDefault FROM layer_styles WHERE f_table_name = 'photos'")
    assert styles == [("firm", 1), ("fieldkit", 0)]


def test_a_reviewed_folder_of_format_1_still_opens(tmp_path):
    """Never regenerate the archive: it stands for what users have stored. It is ``Run`` after a review."""
    out = tmp_path / "out"
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), out)
    for results in (report(out), Run(shift=(1, 2, 3)).into(out)):
        assert sorted((d.class_name, d.status, d.note, d.flag is None) for d in results.defects) == [
            ("crack", "accepted", "gauged", True),
            ("peeling", "proposed", None, True),
            ("stain", "rejected", None, True),
            ("vegetation", "accepted", None, results.surfaces.get("plan") is not None),
        ]
        assert [d.width_mm for d in results.defects if d.is_line] == [0.4]


def test_the_moved_input_of_format_1_is_remembered_through_the_upgrade(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), out := tmp_path / "out")
    (moved := tmp_path / "a" / "b" / "site.laz").parent.mkdir(parents=True)
    moved.touch()
    relocate_photos(read_results(out), tmp_path)
    record = report(out).record
    assert Locations(out, record.id).find(record.inputs["source"]) == moved


def test_a_folder_that_cannot_be_written_is_not_taken_for_a_busy_one(out):
    (out / ".partial/lock").mkdir(parents=True)
    with pytest.raises(FieldkitError, match="Cannot write in"):
        report(out)


def test_a_report_is_not_made_without_its_orthophoto(out):
    (out / "surfaces/plan/ortho.tif").unlink()
    before = contents(out)
    with pytest.raises(InputError, match=r"ortho\.tif is missing"):
        report(out)
    assert contents(out) == before


def test_the_statistics_of_a_raster_go_when_it_is_replaced(out):
    (statistics := out / "surfaces/plan/ortho.tif.aux.xml").write_text("<PAMDataset/>")
    report(out)
    assert statistics.exists()
    Run(shift=(1, 2, 3)).into(out)
    assert not statistics.exists()
