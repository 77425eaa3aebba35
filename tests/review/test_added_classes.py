"""Growth and open joints, which 0.2.0 did not ship, and which its users may have defined themselves."""

from dataclasses import replace

import pytest
import shapely
from pytest import approx
from review.made_site import CRACK, Editor, Run, at, box, line, report

from fieldkit.cli.summary import print_summary
from fieldkit.core.classes import Label
from fieldkit.core.findings import Width
from fieldkit.export.register import Register
from fieldkit.export.report.document import Headlines
from fieldkit.export.report.sections.condition import condition_section
from fieldkit.export.report.sections.coverage import coverage_section
from fieldkit.export.report.sections.summary import summary_section
from fieldkit.measure.sizes import measure_sizes
from fieldkit.pipeline import load_profile
from fieldkit.pipeline.record import inherit_settings
from fieldkit.review import read_results
from fieldkit.survey.record import RunSettings
from fieldkit.survey.survey import Survey

COURSES = shapely.MultiLineString([[(0.5, v), (5.5, v)] for v in (0.5, 1, 1.5)])
JOINTS = ("south", Label.OPEN_JOINT, COURSES)
GROWTH = ("east", Label.GROWTH, box(0.5, 0.5, 2.5, 1.5))


def profile_file(folder, text):
    (path := folder / "own.toml").write_text(text, encoding="utf-8")
    return path


def as_made_by_0_2_0(survey, **own_classes):
    """Return the survey with the settings that 0.2.0 stored."""
    tables = survey.record.settings.model_dump()
    for name, code in (("growth", "R8G"), ("open_joint", "R9J")):
        del tables["classes"][name], tables["repairs"][code]
        tables["detect"]["classes"].remove(name)
    tables["classes"]["brick_damage"]["title"] = "Brick damage"
    tables["classes"] |= own_classes
    tables["report"]["condition_superficial"] = ["stain", "vegetation"]
    return Survey.from_record(survey.folder, survey.record.replace(settings=RunSettings(**tables)), [])


def with_encoder(survey):
    return replace(survey, record=survey.record.replace(models={"encoder": "0" * 64}))


def test_open_joints_are_repointed_by_the_metre_and_never_counted_as_cracks(tmp_path, capsys):
    survey = Run(found=(JOINTS, GROWTH), yard=False).into(tmp_path / "out")
    joints, growth = at(survey, "south", (3, 1)), at(survey, "east", (1, 1))
    assert (joints.layer, joints.repair, joints.quantity, joints.unit) == ("elevation_cracks", "R9J", 15, "m")
    assert (growth.repair, growth.quantity, growth.unit, growth.flag) == ("R8G", approx(2), "m2", None)
    wide = measure_sizes(joints, survey.surfaces["wall-01"], Width(3, 3, 0.2, True), scaled=True)
    assert (wide.width_mm, wide.width_bound_mm, joints.severity, joints.flag) == (None,) * 4

    Editor(survey.out).change(joints.defect_id, width_mm=20)
    survey = report(survey.out)
    gauged, register = at(survey, "south", (3, 1)), Register(survey)
    assert (gauged.width_mm, gauged.severity, gauged.width_band) == (20, None, None)
    assert [one.grade for one in register.suggestions.values()] == [1, 1]
    blocks = summary_section(register).blocks
    [figures] = [dict(block.figures) for block in blocks if isinstance(block, Headlines)]
    assert (figures["Cracks"], figures["Open joints"]) == ("0.0 m", "15.0 m")
    table = condition_section(register).blocks[0]
    south = dict(zip(table.head, table.rows[0], strict=True))
    assert south["Open joints\nm"] == "15.00" and "15" not in south["Cracks\nm"]
    assert "widest" not in str(blocks)
    print_summary(survey)
    said = capsys.readouterr().out
    assert "Open joints:  1, with a length of 15.00 m" in said and said.count("15.00") == 1


def test_they_are_searched_for_only_with_the_encoder_and_never_by_an_old_run(first_run):
    survey = read_results(first_run)
    assert with_encoder(survey).searched_classes == [*survey.searched_classes, "growth", "open_joint"]
    for unsearched in (survey, with_encoder(as_made_by_0_2_0(survey))):
        limitations = str(coverage_section(Register(unsearched)).blocks)
        assert "only where drawn by hand: biological growth and open joint." in limitations


def test_the_defaults_of_an_old_folder_are_not_kept_as_its_own_choices(first_run):
    survey = read_results(first_run)
    old = as_made_by_0_2_0(survey)
    assert old.catalogue == survey.catalogue
    assert "growth" in Register(old).settings.condition_superficial
    assert inherit_settings(survey, old.record).record.settings == survey.record.settings


@pytest.mark.parametrize("name", ["growth", "open_joint"])
@pytest.mark.parametrize("shape", ["line", "area", None])
@pytest.mark.parametrize("repair", ["R7", "R8", None])
def test_a_users_own_class_of_that_name_means_what_it_meant(first_run, tmp_path, name, shape, repair):
    text = f'[classes.{name}]\ntitle = "Mine"\n' + f'shape = "{shape}"\n' * bool(shape)
    text += f'repair = "{repair}"\n[repairs.{repair}]\ntitle = "My way"\nunit = "each"\n' * bool(repair)
    profile = load_profile(profile_file(tmp_path, text))
    own = {"title": "Mine", "shape": shape or "area", "colour": "#5f6b7a", "repair": repair}
    assert profile.classes[name].model_dump() == own
    assert not repair or profile.repairs[repair].title == "My way"
    assert {profile.classes[other].repair for other in {"growth", "open_joint"} - {name}} < {"R8G", "R9J"}
    assert name not in profile.report.condition_superficial

    survey, stored = read_results(first_run), own | {"repair": None}
    old = as_made_by_0_2_0(survey, **{name: stored})
    again = inherit_settings(with_encoder(survey), old.record)
    for one in (old, again):
        assert one.catalogue.classes[name].model_dump() == stored
        assert name not in Register(one).settings.condition_superficial
    assert (name in again.searched_classes) == ((shape == "line") == (name == "open_joint"))


def test_without_a_title_a_profile_changes_single_keys_of_them(tmp_path):
    profile = load_profile(profile_file(tmp_path, '[classes.open_joint]\ncolour = "#000000"\n'))
    kind = profile.classes["open_joint"]
    assert (kind.shape, kind.repair, kind.colour) == ("line", "R9J", "#000000")


def test_nothing_is_proposed_under_a_users_own_class_of_the_other_shape(tmp_path):
    own = profile_file(tmp_path, '[classes.growth]\ntitle = "Root"\nshape = "line"\n')
    out = Run(found=(CRACK, GROWTH), yard=False, profile=str(own)).into(tmp_path / "out").out
    Editor(out).draw("elevation_cracks", line((2, 100.5), (3, 100.5)), **{"class": "growth"})
    found = sorted((one.class_name, one.length_m, one.flag) for one in report(out).defects)
    assert found == [("crack", 1.2, None), ("growth", 1, None)]
