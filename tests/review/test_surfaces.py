"""A surface's title and review mark, and what a run says of its own coverage."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from PIL import Image
from report.test_documents import rows_of, text_of
from review.made_site import ORIGIN, Editor, Run, box, line, report

from fieldkit import pipeline
from fieldkit.cli.summary import print_summary
from fieldkit.core.errors import InputError
from fieldkit.export.register import Register
from fieldkit.export.report.sections.method import _unplaced_fabric
from fieldkit.export.wording import subject_coverage
from fieldkit.review import read_results
from fieldkit.survey.record import SubjectRecord

pytestmark = pytest.mark.slow

EAST_FIRST = (("east", 0, 3), ("south", 0, 6))


def marks(results):
    return {name: (one.title, one.reviewed) for name, one in results.surfaces.items()}


def test_a_run_reports_its_titles_its_order_and_what_got_no_surface(tmp_path, capsys):
    soffit = {"description": "soffit, beside Porch", "centre": ORIGIN + np.array([1, 2, 3]), "area_m2": 4.5}
    run = Run(
        titles=(("south", "Porch"),),
        subject=SubjectRecord(share_on_surfaces=0.8, unplaced=[soffit]),
        found=(),
        until="deliver",
    )
    print_summary(run.into(out := tmp_path / "out"))
    record = json.loads((out / "run.json").read_bytes())
    assert [(one["title"], one["disagreement_px"]) for one in record["surfaces"]] == [
        ("Porch", 1.25),
        ("East elevation", 1.25),
        ("Site plan", None),
    ]
    [unplaced] = record["subject"]["unplaced"]
    assert (unplaced["centre"], unplaced["area_m2"]) == (list(soffit["centre"]), 4.5)
    printed, text = " ".join(capsys.readouterr().out.split()), text_of(out)
    for told in (printed, text):
        assert "cover 80% of the recorded fabric. The largest parts left out" in told
        assert "not inspected: soffit (1 part, about 4.5 m²)." in told
    assert "Porch" in printed and "0 found on the 9" in printed and "none" not in printed.split("Defects:")[1]
    assert "Porch (wall-01) 1.2 12" in text and "soffit, beside Porch 4.5 400001.0 1400002.0 103.0" in text
    assert "searched for: crack; peeling and spalling;" in text and "about 10 to 20 mm wide" in text
    assert {row["Suggested\nclass"] for row in rows_of(out, "Surfaces")} == {"Not assessed"}


def test_fabric_on_no_surface_is_summed_by_kind(gis):
    names = ["soffit, beside Porch", "wall", "soffit, beside Porch", "soffit, beside Apse"]
    scaled, unscaled = (
        SubjectRecord(
            share_on_surfaces=0.8,
            unplaced=[{"description": name, "area_m2": area, "centre": [0, 0, 0]} for name in names],
        )
        for area in (12, None)
    )
    assert subject_coverage(scaled).endswith(": soffit (3 parts, about 36 m²); wall (1 part, about 12 m²).")
    assert subject_coverage(unscaled).endswith(": soffit (3 parts); wall (1 part).")
    frame = replace(gis.first.frame, crs=None, scaled=False)
    table = _unplaced_fabric(
        replace(gis.first, frame=frame, record=gis.first.record.replace(subject=unscaled))
    )[0]
    assert table.rows == [["soffit, beside Porch", "2"], ["wall", "1"], ["soffit, beside Apse", "1"]]


def test_the_summary_counts_what_the_report_counts(out, gis, capsys):
    gis.change(gis.id("south", (1, 1)), status="accepted")
    gis.draw("elevation_cracks", line((500, 0), (501, 0)), status="accepted")
    print_summary(report(out))
    printed = " ".join(capsys.readouterr().out.split())
    assert "1 accepted, 4 proposed; 1 not counted, for lying on no surface" in printed


def test_a_defect_drawn_on_the_transparent_part_of_an_orthophoto_is_flagged(tmp_path):
    rgba = np.random.default_rng(0).integers(100, 200, (200, 400, 4), np.uint8)
    rgba[..., 3] = 255
    rgba[:120, 200:, 3] = 0
    Image.fromarray(rgba).save(picture := tmp_path / "gable.png")
    pipeline.inspect(picture, out := tmp_path / "out", pipeline.Options(gsd_mm=10, until="ortho"))
    for note, left in (("sky", 1.9), ("wall", 0.9)):
        Editor(out).draw("elevation_areas", box(left, 1.2, left + 0.9, 1.8), note=note, **{"class": "stain"})
    flags = {defect.note: defect.flag for defect in report(out).defects}
    assert flags == {"sky": "it lies mostly where wall-01 has no picture", "wall": None}


def test_the_summary_does_not_count_defects_where_nothing_was_searched(gis, capsys):
    print_summary(replace(gis.first, surfaces={}, defects=[], record=gis.first.record.replace(surfaces=[])))
    assert "Defects:      not searched for\n" in capsys.readouterr().out


def test_a_surface_is_assessed_only_once_it_is_marked_as_reviewed(out, gis):
    gis.sql("UPDATE elevation_cracks SET status = 'accepted'")
    gis.delete(gis.id("east", (1.2, 1)))
    before = Register(read_results(out)).conditions
    assert {one.label for one in before.values()} == {"Not assessed"}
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
    stored = gis.path.read_bytes()
    with (
        patch.object(Run, "_survey", side_effect=InputError("No walls.")),
        pytest.raises(InputError, match="No walls"),
    ):
        Run().into(out, overwrite=True)
    assert gis.path.read_bytes() == stored
    assert report(out).defects == gis.first.defects
    assert gis.sql("SELECT title, reviewed FROM elevation_surfaces WHERE id = 'wall-01'") == [
        ("South elevation", 0)
    ]
    assert gis.sql("SELECT value FROM fieldkit_info WHERE key = 'format_version'") == [("2",)]
    assert json.loads((out / "run.json").read_bytes())["format_version"] == 2
    assert "set_aside" not in caplog.text
