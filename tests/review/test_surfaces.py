"""A surface's title and review mark, and what a run says of its own coverage."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from report.test_documents import rows_of, text_of
from review.made_site import ORIGIN, Editor, Run, report

from fieldkit import pipeline
from fieldkit.cli.summary import print_summary
from fieldkit.deliver.survey import SubjectCoverage, UnplacedFabric
from fieldkit.report.register import Register
from fieldkit.review import read_results

EAST_FIRST = (("east", 0, 3), ("south", 0, 6))


def marks(results):
    return {name: (one.title, one.reviewed) for name, one in results.surfaces.items()}


def test_a_run_reports_its_titles_its_order_and_what_got_no_surface(tmp_path, capsys):
    soffit = UnplacedFabric(np.array([1, 2, 3]), 4.5, "soffit, beside Porch")
    run = Run(titles=(("south", "Porch"),), subject=SubjectCoverage(0.8, [soffit]), found=(), until="deliver")
    print_summary(run.into(out := tmp_path / "out"))
    record = json.loads((out / "run.json").read_bytes())
    assert [(one["title"], one["disagreement_px"]) for one in record["surfaces"]] == [
        ("Porch", 1.25),
        ("East elevation", 1.25),
        ("Site plan", None),
    ]
    [unplaced] = record["subject"]["unplaced"]
    assert (unplaced["centre"], unplaced["area_m2"]) == (list(ORIGIN + soffit.centre_local), 4.5)
    printed, text = " ".join(capsys.readouterr().out.split()), text_of(out)
    for told in (printed, text):
        assert "80% lies on a surface. On none, and so not inspected: soffit, beside Porch." in told
    assert "Porch" in printed and "0 found on the 9" in printed and "none" not in printed.split("Defects:")[1]
    assert "Porch (wall-01) 1.2 12" in text and "soffit, beside Porch 4.5 400001.0 1400002.0 103.0" in text
    assert "searched for: crack; peeling and spalling;" in text and "about 10 to 20 mm wide" in text
    assert {row["Suggested\nclass"] for row in rows_of(out, "Surfaces")} == {"Not assessed"}


def test_the_summary_does_not_count_defects_where_nothing_was_searched(gis, capsys):
    print_summary(replace(gis.first, surfaces={}, defects=[], record=gis.first.record | {"surfaces": []}))
    assert "Defects:      not searched for\n" in capsys.readouterr().out


def test_a_surface_is_assessed_only_once_it_is_marked_as_reviewed(out, gis):
    gis.sql("UPDATE elevation_cracks SET status = 'accepted'")
    gis.delete(gis.id("east", (1.2, 1)))
    before = Register(read_results(out)).conditions
    assert {one.tag.text for one in before.values()} == {"Not assessed"}
    assert "so far suggest CC3" in before["wall-01"].reason
    gis.sql("UPDATE elevation_surfaces SET reviewed = 1")
    pipeline.report(out)
    assert [row["Suggested\nclass"] for row in rows_of(out, "Surfaces")] == ["CC3", "CC0", "Not assessed"]


def test_marks_in_either_layer_follow_their_surface_until_they_are_cleared(out, gis, caplog):
    gis.sql("UPDATE elevation_surfaces SET title = 'Nave [b]', reviewed = 1 WHERE id = 'wall-02'")
    gis.sql("UPDATE surfaces SET reviewed = 1 WHERE id = 'plan'")
    expected = {
        "wall-01": ("South elevation", False),
        "wall-02": ("Nave [b]", True),
        "plan": ("Site plan", True),
    }
    Run(walls=(("south", 0, 6),)).into(out)
    again = Run(walls=EAST_FIRST, pixel=0.015).into(out)
    assert marks(again) == expected and list(again.surfaces) == ["wall-02", "wall-01", "plan"]
    assert gis.sql("SELECT title, reviewed FROM surfaces WHERE id = 'wall-02'") == [("Nave [b]", 1)]
    gis.sql("UPDATE surfaces SET title = NULL, reviewed = 0 WHERE id = 'wall-02'")
    assert marks(report(out))["wall-02"] == ("East elevation", False)
    assert "set_aside" not in caplog.text


def test_format_1_gets_the_new_columns_and_loses_nothing(tmp_path, caplog):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), out := tmp_path / "out")
    gis = Editor(out)
    assert marks(gis.first)["wall-01"] == ("South elevation", False)
    assert report(out).defects == gis.first.defects
    assert gis.sql("SELECT title, reviewed FROM elevation_surfaces WHERE id = 'wall-01'") == [
        ("South elevation", 0)
    ]
    assert gis.sql("SELECT value FROM fieldkit_info WHERE key = 'format_version'") == [("2",)]
    assert json.loads((out / "run.json").read_bytes())["format_version"] == 2
    assert "set_aside" not in caplog.text
