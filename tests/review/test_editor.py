"""The editor's transactions are the edits that QGIS makes, measured as ``report`` measures them."""

import io
import random
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
import shapely
from PIL import Image
from review.made_site import Run, box, by_id, line, report

from fieldkit.core.errors import InputError
from fieldkit.review import read_results
from fieldkit.review.editor import BusyError, ConflictError, SurveyEditor
from fieldkit.review.reshaping import split_outline

CRACK, CABLE, PEEL, STAIN, MOSS = range(1, 6)


@pytest.fixture
def editor(out):
    return SurveyEditor(out)


def numbered(editor, number):
    return next(one for one in editor.defects() if one.defect.number == number)


def seen(editor, *numbers):
    return {one.defect.defect_id: one.version for one in editor.defects() if one.defect.number in numbers}


def only(editor, number):
    return next(iter(seen(editor, number).items()))


def comparable(defects):
    return {d.defect_id: replace(d, outline_site=None, point_site=None, crop=None) for d in defects}


def listed(editor):
    return comparable(one.defect for one in editor.defects())


@pytest.mark.slow
def test_any_edits_are_measured_as_report_would_and_can_all_be_undone_and_redone(out, editor):
    rng, states = random.Random(3), [listed(editor)]

    def area():
        x, y = rng.uniform(3.5, 5), rng.uniform(100.3, 101)
        return box(x, y, x + rng.uniform(0.2, 0.8), y + rng.uniform(0.2, 0.8))

    while len(states) < 40:
        areas = [one for one in editor.defects() if one.defect.class_name == "peeling"]
        some = rng.sample(areas, min(len(areas), 2))
        versions = {one.defect.defect_id: one.version for one in some}
        kind = rng.randrange(8) if len(some) == 2 else 0
        if kind < 2:
            editor.draw("wall-01", area(), "peeling")
        elif kind < 4:
            editor.update(versions, {"status": rng.choice(["accepted", "proposed", "rejected"])})
        elif kind == 4:
            editor.reshape(*versions.popitem(), area())
        elif kind == 5:
            x = some[-1].defect.geometry_layer.centroid.x
            editor.split(*versions.popitem(), shapely.LineString([(x, 99), (x, 103)]))
        else:
            editor.merge(versions) if kind == 6 else editor.delete(dict([versions.popitem()]))
        states.append(listed(editor))
        assert states[-1] == comparable(read_results(out).defects)
    assert any("overlaps" in str(defect.flag) for state in states for defect in state.values())
    revision = editor.revision
    versions = [one.version for one in editor.defects()]
    assert comparable(report(out).defects) == states[-1] == listed(SurveyEditor(out))
    assert not editor.changes_since(revision).removed and versions == [
        one.version for one in editor.defects()
    ]
    for state in reversed(states[:-1]):
        editor.undo()
        assert listed(editor) == state
    assert editor.undo_label is None and listed(editor) == comparable(read_results(out).defects)
    for state in states[1:]:
        editor.redo()
        assert listed(editor) == state


def test_lines_and_points_are_drawn_split_and_merged_with_what_was_said_of_them(out, editor):
    [traced] = editor.draw("wall-01", shapely.LineString([(2, 100.5), (2, 101)]), "crack").created
    assert (editor.defect(traced).defect.number, editor.undo_label) == (6, "Draw No. 6")
    editor.update(seen(editor, CRACK), {"quantity": 9, "note": "old", "urgency": "desirable"})
    split = editor.split(*only(editor, CRACK), shapely.LineString([(0.9, 100.7), (1.1, 100.7)]))
    assert [(d.defect.number, d.defect.quantity, d.defect.note) for d in split.defects] == [
        (1, 0.9, "old"),
        (7, 0.3, "old"),
    ]
    assert split.defects[1].defect.width_mm == pytest.approx(30, abs=4)
    editor.update(seen(editor, 7), {"note": "<script>", "urgency": "Urgent", "status": "accepted"})
    merged = editor.merge(seen(editor, 7, CRACK))
    [crack] = (one.defect for one in merged.defects)
    assert (crack.number, crack.length_m, crack.note, crack.urgency) == (1, 1.2, "old; <script>", "urgent")
    assert (merged.removed, crack.status) == (split.created, "accepted")
    name = editor.add_class("Rusty fixing", "point")
    [bolt] = editor.draw("wall-01", shapely.Point(3, 101), name, {"cause": "iron"}).created
    after = by_id(Run(shift=(1, 2, 3)).into(out))[bolt]
    assert (after.number, after.class_name, after.cause, after.flag) == (8, "rusty_fixing", "iron", None)
    assert editor.changes_since(0).survey_changed and editor.undo_label is None


def test_an_added_class_outlives_another_profile_and_clears_the_flag_of_its_defects(out, gis, editor):
    gis.draw("elevation_areas", box(2, 100.5, 2.5, 101), defect_id="typed", **{"class": "Lime run"})
    assert editor.add_class("Lime run", repair="R5") == editor.add_class("lime  RUN") == "lime_run"
    assert (editor.defect("typed").defect.flag, editor.defect("typed").defect.repair) == (None, "R5")
    assert editor.add_class("பாசி") == "class"
    assert report(out, "facade").catalogue.classes["lime_run"].title == "Lime run"


def test_adding_a_class_keeps_what_qgis_said_of_a_surface(out, gis, editor):
    gis.sql("UPDATE surfaces SET grade = 'CC2', comment = 'damp', reviewed = 1 WHERE id = 'wall-01'")
    editor.add_class("Lime run")
    surface = read_results(out).surfaces["wall-01"]
    assert (surface.grade, surface.comment, surface.reviewed) == ("CC2", "damp", True)


def test_a_merge_keeps_the_class_that_a_person_chose_and_every_value_of_theirs(gis, editor):
    editor.draw("wall-01", box(4.8, 100.5, 5.5, 101), "stain")
    gis.sql("ALTER TABLE elevation_areas ADD COLUMN sample INTEGER")
    gis.sql("UPDATE elevation_areas SET sample = 10 * number")
    editor.changes_since(editor.revision)
    [merged] = (one.defect for one in editor.merge(seen(editor, PEEL, 6)).defects)
    assert (merged.number, merged.class_name, merged.status, merged.repair) == (3, "stain", "accepted", "R5")
    assert (merged.own, merged.note) == ({"sample": 30}, "sample: 60")


def test_an_undone_deletion_is_as_if_it_had_never_been(out, gis, editor):
    editor.delete(seen(editor, PEEL, STAIN))
    report(out)
    assert editor.undo_label == "Delete 2 defects" and len(editor.undo().created) == 2
    assert gis.sql("SELECT * FROM fieldkit_dismissed") == []
    editor.delete(seen(editor, STAIN))
    assert sorted(defect.number for defect in Run(pixel=0.008).into(out).defects) == [1, 2, 3, 5]


def test_an_edit_of_what_qgis_has_changed_is_a_conflict_that_shows_the_present_row(gis, editor):
    stale, revision = seen(editor, CRACK, CABLE, PEEL), editor.revision
    crack, _, peel = stale
    with closing(sqlite3.connect(gis.path, isolation_level=None)) as qgis:
        qgis.execute("PRAGMA journal_mode = WAL")
        qgis.execute("UPDATE elevation_cracks SET note = 'from QGIS' WHERE number = 1")
        qgis.execute("DELETE FROM elevation_areas WHERE number = 3")
        with pytest.raises(ConflictError, match=r"No\. 1 and 1 more have been changed") as conflict:
            editor.update(stale, {"status": "rejected"})
        assert (conflict.value.defects[crack].defect.note, conflict.value.defects[peel]) == (
            "from QGIS",
            None,
        )
        assert qgis.execute("SELECT DISTINCT status FROM elevation_cracks").fetchall() == [("proposed",)]
        changes = editor.changes_since(revision)
        assert ([one.defect.number for one in changes.defects], changes.removed) == ([1], [peel])
        editor.update(seen(editor, CRACK), {"status": "accepted"})
        qgis.execute("UPDATE elevation_cracks SET cause = 'roots' WHERE number = 1")
        assert editor.changes_since(editor.revision).defects[0].defect.cause == "roots"
        with pytest.raises(ConflictError):
            editor.undo()
        assert not editor.changes_since(editor.revision).defects


def test_looking_writes_nothing_and_the_numbers_that_were_shown_hold(out, gis, editor):
    gis.draw("elevation_areas", box(2, 100.5, 2.5, 101), **{"class": "stain"})
    stored = gis.path.read_bytes()
    [drawn] = editor.changes_since(editor.revision).defects
    assert (drawn.defect.number, drawn.defect.area_m2, gis.path.read_bytes()) == (6, 0.25, stored)
    other = SurveyEditor(out)
    editor.draw("wall-01", box(0.1, 101, 0.3, 101.5), "stain")
    other.draw("wall-01", box(0.1, 100.3, 0.3, 100.5), "stain")
    assert numbered(other, 6) == drawn and [one.defect.number for one in other.defects()] == [*range(1, 9)]


def test_an_edit_while_another_program_writes_is_refused_and_can_be_repeated(gis, editor, monkeypatch):
    monkeypatch.setattr("fieldkit.store.geopackage._WAIT_S", 0.01)
    with closing(sqlite3.connect(gis.path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert editor.changes_since(editor.revision).busy
        with pytest.raises(BusyError):
            editor.update(seen(editor, CRACK), {"status": "accepted"})
        other.execute("ROLLBACK")
        other.execute("BEGIN")  # A reader lets the edit begin, and bars its commit.
        other.execute("SELECT * FROM defects").fetchone()
        with pytest.raises(BusyError):
            editor.update(seen(editor, CRACK), {"status": "accepted"})
    assert (numbered(editor, CRACK).defect.status, editor.undo_label) == ("proposed", None)
    editor.update(seen(editor, CRACK), {"status": "accepted"})
    assert gis.sql("SELECT status FROM elevation_cracks WHERE number = 1") == [("accepted",)]


def test_an_edit_during_an_inspection_is_kept(out, editor, monkeypatch):
    survey = Run._survey

    def meanwhile(*arguments):
        editor.update(seen(editor, CABLE), {"status": "rejected"})
        return survey(*arguments)

    monkeypatch.setattr(Run, "_survey", meanwhile)
    assert [d.number for d in Run(shift=(1, 2, 3)).into(out).defects if d.status == "rejected"] == [CABLE]


@pytest.mark.parametrize("is_old", [False, True], ids=["format 2", "format 1"])
def test_a_surface_is_marked_here_and_in_qgis_by_turns(out, gis, is_old, caplog):
    if is_old:
        shutil.rmtree(out)
        shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), out)
    editor = SurveyEditor(out)
    [wall] = (one for one in editor.surfaces() if one.surface.id == "wall-01")
    editor.mark_surface("wall-01", wall.version, {"title": " Nave,\nsouth", "grade": "CC1", "reviewed": True})
    assert gis.sql("SELECT value FROM fieldkit_info WHERE key = 'format_version'") == [("2",)]
    with pytest.raises(ConflictError):
        editor.mark_surface("wall-01", wall.version, {"comment": "stale"})
    editor.undo()
    assert wall.version in [one.version for one in editor.surfaces()]
    editor.redo()
    gis.sql("UPDATE surfaces SET reviewed = 0 WHERE id = 'wall-01'")
    assert editor.changes_since(editor.revision).survey_changed
    for surface in (editor.survey.surfaces["wall-01"], report(out).surfaces["wall-01"]):
        assert (surface.title, surface.grade, surface.reviewed) == ("Nave, south", "CC1", False)
    assert "set_aside" not in caplog.text


def test_an_attached_photo_stays_until_it_is_cleared(out, editor):
    Image.new("RGB", (40, 30), "red").save(photo := io.BytesIO(), "JPEG")
    name, version = only(editor, PEEL)
    editor.attach_photo(name, version, photo.getvalue())
    results = report(out)
    assert results.crop_file(by_id(results)[name]).read_bytes() == photo.getvalue()
    editor.update(seen(editor, PEEL), {"crop": None})
    assert by_id(report(out))[name].crop.startswith("crops/")


def test_bad_input_is_named_and_nothing_is_written(gis, editor):
    stored, both = gis.path.read_bytes(), seen(editor, CRACK, PEEL)
    calls = {
        "drawn as lines": lambda: editor.update(both, {"class": "crack", "note": "x"}),
        "no class 'rust'": lambda: editor.draw("wall-01", box(1, 100, 2, 101), "rust"),
        "urgency must be one of": lambda: editor.update(both, {"urgency": "soon"}),
        "width_mm must be a number": lambda: editor.update(both, {"width_mm": float("nan")}),
        "'number' cannot be set": lambda: editor.update(both, {"number": 9}),
        "at most 10,000": lambda: editor.update(both, {"note": "x" * 10_001}),
        "on no surface": lambda: editor.draw("wall-01", line((500, 0), (501, 0)), "crack"),
        "no line that can be measured": lambda: editor.reshape(*only(editor, CRACK), box(1, 100, 2, 101)),
        "does not divide": lambda: editor.split(*only(editor, PEEL), line((4.5, 100), (4.5, 100.7))),
        "of one shape": lambda: editor.merge(both),
        "not a JPEG": lambda: editor.attach_photo(*only(editor, PEEL), b"<svg/>"),
        "already a class 'Crack'": lambda: editor.add_class("crack", "point"),
        "no repair 'R1' for areas": lambda: editor.add_class("Rust", repair="R1"),
        "nothing to undo": editor.undo,
    }
    for message, call in calls.items():
        with pytest.raises(InputError, match=message):
            call()
    assert gis.path.read_bytes() == stored


def test_a_cut_across_one_arm_takes_off_only_that_arm():
    hook = box(0, 0, 3, 5) - box(1, 1, 2, 5)
    larger, smaller = split_outline(hook, shapely.LineString([(-1, 1.5), (1.5, 1.5)]))
    assert (larger.area, smaller.area) == (7.5, 3.5)
