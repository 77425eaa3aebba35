"""Numbers, judgements, points and the marks of surfaces outlive every command."""

import shutil
from pathlib import Path

import geopandas
import pytest
import shapely
from review.made_site import CABLE, CRACK, FOUND, Editor, Run, at, box, by_id, line, report

from fieldkit import pipeline
from fieldkit.core.classes import Label
from fieldkit.review import read_results
from fieldkit.store.geopackage import open_geopackage

JUDGED = {"element": "sill", "cause": "rust", "action": "Cut out", "urgency": "urgent", "work": "instructed"}


def numbers(results):
    return {defect.defect_id: defect.number for defect in results.defects}


def test_numbers_first_run_surface_by_surface_from_the_left(gis):
    places = [("south", (1, 1)), ("south", (3, 1.7)), ("south", (4.5, 0.7)), ("east", (1.2, 1))]
    assert [at(gis.first, *place).number for place in places] == [1, 2, 3, 4]
    assert gis.sql("SELECT number FROM defects ORDER BY 1") == [(n,) for n in range(1, 6)]


def test_a_number_is_never_changed_or_given_again(out, gis):
    crack, peel, moss = gis.id("south", (1, 1)), gis.id("south", (4.5, 0.7)), gis.id("yard", (1.4, 1.5))
    gis.delete(moss)  # the highest
    gis.change(gis.id("south", (3, 1.7)), status="rejected", defect_id="cable", number=77)
    gis.change(crack, line((1, 100.4), (1, 100.7)))  # a split, whose larger part is the new row
    gis.draw("elevation_cracks", line((1, 100.7), (1, 101.6)), **gis.row(crack)[1].cells)
    gis.draw("elevation_areas", box(0.1, 100.5, 0.5, 101), **gis.row(peel)[1].cells)  # pasted, and moved
    stain = gis.id("east", (1.2, 1))
    expected = {crack: 1, "cable": 2, peel: 3, stain: 4, f"{peel}.2": 6, f"{crack}.2": 7}
    assert numbers(read_results(out)) == numbers(report(out)) == expected
    assert by_id(read_results(out))[crack].length_m == 0.9
    gis.delete(f"{crack}.2")
    del expected[f"{crack}.2"]
    more = ("south", Label.STAIN, box(0.1, 1.5, 0.4, 1.9))
    again = Run(found=(*FOUND, more), pixel=0.008)
    results = again.into(out)
    assert at(results, "south", (0.2, 1.7)).number == 8
    assert at(results, "east", (1.2, 1)).number == 4  # an untouched proposal, found again under another id
    assert sorted(numbers(results).values()) == [1, 2, 3, 4, 6, 8]


def test_the_number_of_a_proposal_that_is_not_found_again_is_retired(out):
    Run(found=(CRACK,)).into(out)
    assert sorted(numbers(Run(found=(CRACK, CABLE)).into(out)).values()) == [1, 6]


def test_judgements_points_and_marks_follow_the_building(out, gis):
    gis.change(gis.id("south", (1, 1)), **JUDGED | {"urgency": " Urgent"})
    gis.change(peel := gis.id("south", (4.5, 0.7)), urgency="soon", work="repaired")
    gis.draw("elevation_points", shapely.Point(2, 101), defect_id="bolt", note="loose")
    gis.sql("UPDATE elevation_surfaces SET grade = 'cc 2', comment = 'Damp' WHERE id = 'wall-01'")
    moved = Run(shift=(1, 2, 3), turn_deg=5, found=())
    for results, run in ((pipeline.report(out), None), (moved.into(out), moved)):
        crack, bolt = at(results, "south", (1, 1), run), at(results, "south", (2, 1), run)
        assert {name: getattr(crack, name) for name in JUDGED} == JUDGED
        assert (bolt.shape, bolt.number, bolt.quantity, bolt.unit) == ("point", 6, 1, "each")
        assert results.crop_file(bolt) and bolt.length_m is bolt.area_m2 is None
        mended = by_id(results)[peel]
        assert "urgency must be one of" in mended.flag and mended.counted and not mended.outstanding
        assert (results.surfaces["wall-01"].grade, results.surfaces["wall-01"].comment) == ("CC2", "Damp")
    assert gis.row(peel)[1].cells["urgency"] == "soon"
    assert gis.sql("SELECT grade FROM surfaces WHERE id = 'wall-01'") == [("CC2",)]


@pytest.mark.parametrize("command", [report, Run(shift=(1, 2, 3)).into], ids=["report", "inspect"])
def test_format_1_keeps_own_columns_whose_names_fieldkit_now_uses(tmp_path, caplog, command):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), out := tmp_path / "out")
    theirs = {
        "elevation_cracks": {
            "Urgency": "Urgent",
            "Cause": "frost",
            "number": 41,
            "ACTION": 3,
            "work": "repaired",
        },
        "elevation_areas": {"urgency": "P1", "own_number": "taken"},
        "surfaces": {"Grade": "B", "comment": "Bulges"},
    }
    with open_geopackage(out / "inspection.gpkg", write=True) as database:
        for name, cells in theirs.items():
            table = database.table(name)
            table.add_columns(
                {key: "TEXT(20)" if isinstance(v, str) else "INTEGER" for key, v in cells.items()}
            )
            for row in table.rows():
                table.update(row.fid, cells)
    marks = geopandas.GeoDataFrame({"level": [3.5]}, geometry=[shapely.Point(2, 101)], crs=32644)
    marks.to_file(out / "inspection.gpkg", layer="Elevation_points")
    stored = (out / "inspection.gpkg").read_bytes()
    before = read_results(out)
    assert (out / "inspection.gpkg").read_bytes() == stored
    for results in (before, command(out), report(out)):
        [crack] = (defect for defect in results.defects if defect.is_line)
        assert (crack.number, crack.urgency, crack.cause, crack.work) == (1, "urgent", "frost", "repaired")
        assert crack.own.items() >= {"own_urgency": "Urgent", "own_number_2": 41, "own_action": 3}.items()
        [peel] = (defect for defect in results.defects if defect.class_name == "peeling")
        assert (peel.urgency, peel.flag, peel.own["own_urgency"]) == (None, None, "P1")
        assert (results.surfaces["wall-01"].grade, results.surfaces["wall-01"].comment) == (None, "Bulges")
    assert Editor(out).sql("SELECT own_grade FROM surfaces WHERE id = 'wall-01'") == [("B",)]
    assert geopandas.read_file(out / "inspection.gpkg", layer="own_elevation_points").equals(marks)
    assert not any(defect.shape == "point" for defect in results.defects)
    assert "yours is kept as 'own_urgency'" in caplog.text and "fieldkit_set_aside" not in caplog.text
