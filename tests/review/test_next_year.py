"""A later survey takes the numbers, notes and classes of the earlier one."""

from unittest.mock import patch

import pyogrio
import pytest
import shapely
from review.made_site import CABLE, CRACK, PEEL, STAIN, Run, at, box, report

import fieldkit
from fieldkit.core.classes import Label
from fieldkit.core.errors import InputError
from fieldkit.review import read_results
from fieldkit.review.editor import SurveyEditor

pytestmark = pytest.mark.slow

# The detector now misses the moss in the yard, and finds a stain to the left of all else.
LATER = Run(found=(("south", Label.STAIN, box(0.2, 1, 0.6, 1.5)), CRACK, CABLE, PEEL, STAIN), photos="NEXT")
PROFILE = """
[classes.salts]
title = "Salt bloom"
repair = "S1"
[repairs.S1]
title = "Poultice"
unit = "m2"
"""


def compare(earlier, later, **options):
    with (
        patch("fieldkit.pipeline.outputs.write_reports"),
        patch("fieldkit.comparison.job.write_document") as write,
    ):
        write.side_effect = lambda _, into: [(into / f"report.{end}").touch() for end in ("pdf", "html")]
        changes = fieldkit.compare(earlier, later, later.with_name("change"), **options).changes
    return {change.defect.number: change for change in changes}


def test_the_later_survey_continues_the_earlier_only_when_asked_and_only_once(out, gis, tmp_path):
    (profile := tmp_path / "firm.toml").write_text(PROFILE)
    gis.sql("ALTER TABLE elevation_cracks ADD COLUMN gauge INTEGER")
    gis.change(gis.id("south", (1, 1)), note="Fit a gauge", urgency="urgent", work="instructed", gauge=7)
    gis.change(gis.id("south", (4.5, 0.7)), work="repaired")
    gis.change(gis.id("east", (1.2, 1)), **{"class": "salts", "cause": "Gutter"})
    gis.change(gis.id("yard", (1.4, 1.5)), status="accepted")
    gis.draw("elevation_points", shapely.Point(2, 101), note="Loose bolt")
    gis.draw("elevation_points", shapely.Point(3, 101), defect_id="a slip")
    gis.sql("UPDATE surfaces SET title = 'Porch' WHERE id = 'wall-02'")
    report(out, profile)
    gis.delete("a slip")  # No. 7
    LATER.into(later := tmp_path / "later")
    editor = SurveyEditor(later)
    crack = editor.defect(at(read_results(later), "south", (1, 1)).defect_id)
    editor.update({crack.defect.defect_id: crack.version}, {"urgency": "immediate"})
    stored = [(folder / "inspection.gpkg").read_bytes() for folder in (out, later)]

    changes = compare(out, later)
    assert stored == [(folder / "inspection.gpkg").read_bytes() for folder in (out, later)]
    kinds = {number: change.kind for number, change in changes.items()}
    assert kinds == dict.fromkeys((1, 2, 4, 5, 8), "unchanged") | {3: "seen_again", 6: "not_seen_both_times"}
    assert changes[1].reason.startswith("Its repair was instructed, and it is still there")
    table = pyogrio.read_dataframe(tmp_path / "change/comparison.gpkg", "changes").set_index("no")
    assert table.loc[1, ["note", "urgency", "later_number"]].tolist() == ["Fit a gauge", "immediate", 2]
    assert table.loc[4, ["class", "cause"]].tolist() == ["salts", "Gutter"]

    assert compare(out, later, carry=True)[1].later.number == 1
    assert stored[0] == gis.path.read_bytes()
    for results in (read_results(later), LATER.into(later)):
        now = {defect.number: defect for defect in results.defects}
        assert sorted(now) == [1, 2, 3, 4, 5, 6, 8] and now[8] is at(results, "south", (0.4, 1.2))
        assert (now[1].note, now[1].urgency, now[1].work) == ("Fit a gauge", "immediate", "instructed")
        assert now[1].own["gauge"] == 7 and now[3].outstanding and "seen again" in now[3].note
        assert (now[4].class_name, now[4].repair, now[4].quantity, now[4].flag) == ("salts", "S1", 0.5, None)
        assert [number for number in sorted(now) if now[number].is_presumed] == [5, 6]
        assert now[6] is at(results, "south", (2, 1)) and "carried from the earlier" in now[6].flag
        assert results.surfaces["wall-02"].title == "Porch"

    editor.changes_since(0)
    seen = {one.defect.number: {one.defect.defect_id: one.version} for one in editor.defects()}
    editor.delete(seen[5])
    editor.update(seen[1], {"note": None, "work": "repaired"})
    again = compare(out, later, carry=True)
    assert {number: change.kind for number, change in again.items()} == kinds | {1: "repaired"}
    now = {defect.number: defect for defect in read_results(later).defects}
    assert sorted(now) == [1, 2, 3, 4, 6, 8] and now[1].note is None
    with pytest.raises(InputError, match="is not later"):
        compare(later, later, carry=True)


def test_a_repaired_point_is_not_seen_again_in_its_neighbour(out, gis, tmp_path):
    gis.draw("elevation_points", shapely.Point(2, 101))
    gis.draw("elevation_points", shapely.Point(2.1, 101), work="repaired")
    LATER.into(later := tmp_path / "later")
    SurveyEditor(later).draw("wall-01", shapely.Point(2, 101), None)
    changes = compare(out, later)
    assert (changes[6].kind, changes[7].kind) == ("unchanged", "not_seen_both_times")


def test_a_rejection_is_carried_only_to_an_untouched_proposal_of_the_same_thing(out, gis, tmp_path):
    gis.change(gis.id("south", (1, 1)), status="rejected", note="A shadow")
    gis.change(gis.id("south", (4.5, 0.7)), status="rejected")
    gis.change(gis.id("east", (1.2, 1)), status="rejected")
    gis.draw("elevation_areas", box(0.1, 100.9, 0.7, 101.6), status="rejected", **{"class": "growth"})
    gis.draw("elevation_areas", box(0.1, 100.9, 0.7, 101.1), status="rejected", **{"class": "stain"})
    earlier = report(out)
    LATER.into(later := tmp_path / "later")
    editor = SurveyEditor(later)
    peel = editor.defect(at(read_results(later), "south", (4.5, 0.7)).defect_id)
    editor.update({peel.defect.defect_id: peel.version}, {"status": "accepted"})

    listed = {change.later.defect_id for change in compare(out, later).values() if change.later}
    compare(out, later, carry=True)
    results = LATER.into(later)
    assert listed == {defect.defect_id for defect in results.defects if defect.counted}
    crack = at(results, "south", (1, 1))
    assert (crack.status, crack.note) == ("rejected", "Rejected in the earlier survey. A shadow")
    assert crack.number == at(earlier, "south", (1, 1)).number
    places = [("east", (1.2, 1)), ("south", (4.5, 0.7)), ("south", (0.4, 1.2))]
    assert [at(results, *place).status for place in places] == ["rejected", "accepted", "proposed"]
