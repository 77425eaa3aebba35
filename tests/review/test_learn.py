"""``learn`` finds more of what a person marked, and leaves their work alone."""

import json
import sqlite3
from contextlib import closing
from unittest.mock import patch

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from rasterio.features import rasterize
from review import made_site
from review.made_site import CRACK, STAIN, Editor, Run, all_at, at, box, by_id, line, report
from typer.testing import CliRunner

from fieldkit import pipeline
from fieldkit.cli.app import app
from fieldkit.core.classes import Label
from fieldkit.core.errors import InputError
from fieldkit.detect.area_head import HEAD_CLASSES, AreaHead
from fieldkit.detect.head_file import read_head
from fieldkit.export.register import Register
from fieldkit.export.report.sections.method import method_section
from fieldkit.features.encoder import PATCH_PX, Encoder
from fieldkit.review import read_results

pytestmark = pytest.mark.slow

# Each patch is its face and its bounds there, in metres. The lowest 0.2 m of a face is not inspected.
DARK = [("south", (1.5, 1.1, 2.1, 1.7)), ("south", (2.8, 0, 3.4, 0.8)), ("east", (2, 0.9, 2.6, 1.5))]
PALE = [("south", (0.1, 0.5, 0.7, 1.1)), ("south", (5.2, 1.1, 5.8, 1.7)), ("east", (0.2, 0.5, 0.8, 1.1))]
FALSE_ALARM = ("south", Label.PEELING, box(4.2, 1.3, 4.7, 1.7))
SPECK = ("south", Label.PEELING, box(3.8, 1.5, 3.84, 1.54))
LOST_BRICK = ("south", Label.BRICK_DAMAGE, box(4, 0.5, 5, 1))
RIGHT = ("south", Label.PEELING, box(2.8, 0.2, 3.4, 0.8))
RUN = Run(found=(CRACK, STAIN, FALSE_ALARM, SPECK, LOST_BRICK, RIGHT), yard=False)
OWN_CLASSES = '[classes.salt]\ntitle = "Salt"\n[classes.other]\ntitle = "Other"\n'
_plain_texture = made_site._texture


def painted_texture(face, seed, crack_mm):
    grey = _plain_texture(face, seed, crack_mm).copy()
    blotches = cv2.resize(np.random.default_rng(0).normal(size=np.array(grey.shape) // 8), grey.shape[::-1])
    for patches, paint in ((DARK, 90 + 25 * blotches), (PALE, 240 + 3 * blotches)):
        for left, bottom, right, top in (np.multiply(b, 200).astype(int) for f, b in patches if f == face):
            grey[bottom:top, left:right] = paint[bottom:top, left:right].clip(0, 255)
    return grey


def embed_greys(_, rgb, wanted=None):
    """Stands in for the encoder: the shares of dark, middling and pale pixels in each patch."""
    kinds = np.eye(3, dtype=np.float32)[np.digitize(rgb[..., 1], (135, 215))]
    size = rgb.shape[1] // PATCH_PX, rgb.shape[0] // PATCH_PX
    return cv2.resize(kinds, size, interpolation=cv2.INTER_AREA).astype(np.float16)


class AllSound:
    """Stands in for the head's network."""

    def run(self, _, inputs):
        return [np.tile(np.float32(5) * (np.array(HEAD_CLASSES) == "sound"), (len(inputs["features"]), 1))]


@pytest.fixture(scope="module", autouse=True)
def painted():
    with patch.object(made_site, "_texture", painted_texture):
        yield


@pytest.fixture(scope="module")
def first_run(painted, tmp_path_factory):
    out = tmp_path_factory.mktemp("painted") / "out"
    RUN.into(out)
    out.with_name("own.toml").write_text(OWN_CLASSES, encoding="utf-8")
    report(out, out.with_name("own.toml"))
    return out


@pytest.fixture
def stand_ins(monkeypatch):
    monkeypatch.setattr(Encoder, "session", None)
    monkeypatch.setattr(Encoder, "embed", embed_greys)
    monkeypatch.setattr(AreaHead, "_session", AllSound())


def draw(gis, patch, name, **cells):
    face, (left, bottom, right, top) = patch
    x = {"south": 0, "east": 8}[face]
    gis.draw("elevation_areas", box(x + left, 100 + bottom, x + right, 100 + top), **{"class": name}, **cells)


def middle(patch):
    return patch[0], shapely.box(*patch[1]).centroid.coords[0]


def classes_at(survey, patches):
    return [[one.class_name for one in all_at(survey, *middle(patch)) if one.counted] for patch in patches]


def tick(gis, surface):
    gis.sql("UPDATE elevation_surfaces SET reviewed = 1 WHERE id = ?", surface)


def run_json(out):
    return json.loads((out / "run.json").read_bytes())


def test_the_real_encoder_finds_two_kinds_of_patch_from_two_examples_of_each(encoder, out, gis):
    for index in (0, 2):
        draw(gis, DARK[index], "growth")
        draw(gis, PALE[index], "salt")
    survey = pipeline.learn(out).survey
    assert ["growth" in names for names in classes_at(survey, DARK)] == [True] * 3
    assert classes_at(survey, PALE) == [["salt"]] * 3
    assert sum(one.area_m2 for one in survey.defects if one.class_name in ("growth", "salt")) < 3


@pytest.mark.parametrize("own", ["salt", "other"])
def test_one_drawn_example_of_an_own_class_finds_the_rest_and_no_more(stand_ins, out, gis, own):
    before = by_id(read_results(out))
    draw(gis, PALE[0], own)
    pipeline.learn(out)
    survey = read_results(out)
    assert classes_at(survey, PALE) == [[own]] * 3
    proposals = [one for one in survey.defects if one.class_name == own and one.status == "proposed"]
    assert [one.area_m2 for one in proposals] == pytest.approx([0.36, 0.36], rel=0.25)
    assert all((out / one.crop).is_file() for one in proposals)
    assert {name: by_id(survey)[name] for name in before} == before
    assert own in survey.searched_classes and own not in gis.first.searched_classes
    assert "fitted to 1 area that" in method_section(Register(survey)).blocks[0].text


def test_a_hollow_counts_as_evidence_of_a_learned_loss(stand_ins, out, gis):
    draw(gis, DARK[0], "brick_damage")
    found = all_at(pipeline.learn(out).survey, *middle(DARK[1]))
    [before] = (one for one in found if one.class_name == "brick_damage")
    surface = read_results(out).surfaces[before.surface]
    with rasterio.open(surface.raster("relief"), "r+", IGNORE_COG_LAYOUT_BREAK=True) as relief:
        pit = before.geometry_layer.centroid.buffer(0.2)
        relief.write(rasterize([(pit, -0.1)], out=relief.read(1), transform=relief.transform), 1)
    losses = (one for one in pipeline.learn(out).survey.defects if one.class_name == "brick_damage")
    [after] = (one for one in losses if one.geometry_layer.intersects(pit))
    assert after.confidence > before.confidence


def test_untouched_proposals_of_a_learned_class_are_renewed(stand_ins, out, gis):
    row = gis.row(gis.id(*middle(DARK[1])))[1].fid
    draw(gis, DARK[0], "peeling")
    draw(gis, PALE[0], "brick_damage")
    done = pipeline.learn(out)
    survey, renewal = done.survey, done.renewal
    assert [one.defect_id for one in renewal.removed] == [gis.id("south", (4.5, 1.5))]
    assert (len(renewal.added), len(renewal.kept)) == (3, 1)
    again = at(survey, *middle(DARK[1]))
    assert gis.row(again.defect_id)[1].fid == row
    assert again.number == at(gis.first, *middle(DARK[1])).number
    added = {by_id(survey)[one.defect_id].number for one in renewal.added}
    assert len(added) == 3 and min(added) > len(gis.first.defects)
    assert again.geometry_layer.bounds[1] > 100.18  # The patch goes on down, where nothing was inspected.
    for face, uv in (("south", (3.82, 1.52)), ("south", (4.5, 0.75)), ("south", (1, 1)), ("east", (1.2, 1))):
        assert at(survey, face, uv).defect_id == gis.id(face, uv)

    second = pipeline.learn(out)
    assert not second.renewal.added and not second.renewal.removed
    assert by_id(second.survey) == by_id(survey)


@pytest.mark.parametrize("how", ["rejected", "deleted"])
def test_a_refused_proposal_teaches_what_the_class_is_not(stand_ins, out, gis, how, monkeypatch):
    class DarkIsPeeling:
        def run(self, _, inputs):
            logits = AllSound().run(_, inputs)[0]
            logits[:, HEAD_CLASSES.index("peeling")] = 8 * inputs["features"][:, 0]
            return [logits]

    monkeypatch.setattr(AreaHead, "_session", DarkIsPeeling())
    gis.change(gis.id("south", (4.5, 1.5)), status="rejected")
    assert classes_at(pipeline.learn(out).survey, DARK) == [["peeling"]] * 3
    name = at(read_results(out), *middle(DARK[1])).defect_id
    gis.delete(name) if how == "deleted" else gis.change(name, status=how)
    done = pipeline.learn(out)
    assert classes_at(done.survey, DARK) == [[]] * 3
    assert done.survey.record.learned.counterexamples == {"peeling": 2}


def test_what_a_person_decided_is_neither_changed_nor_proposed_again(stand_ins, out, gis):
    draw(gis, DARK[0], "peeling")
    draw(gis, DARK[2], "peeling")
    gis.change(noted := gis.id("south", (4.5, 1.5)), note="Look at this from the scaffold")
    gis.change(gis.id(*middle(DARK[1])), status="accepted")
    before = by_id(report(out))
    done = pipeline.learn(out)
    assert by_id(done.survey) == before and noted in before
    assert done.fit.positives == {"peeling": 3}


def test_the_lesson_is_undone_with_its_example(stand_ins, out, gis):
    draw(gis, PALE[0], "salt")
    draw(gis, DARK[0], "peeling")
    gis.delete(at(pipeline.learn(out).survey, *middle(PALE[0])).defect_id)
    survey = pipeline.learn(out).survey
    assert classes_at(survey, PALE) == [[]] * 3 and "salt" not in survey.searched_classes


def test_a_reviewed_surface_gets_no_proposals_and_shows_what_is_sound(stand_ins, out, gis):
    draw(gis, DARK[0], "peeling")
    draw(gis, DARK[2], "peeling")
    tick(gis, "wall-02")
    done = pipeline.learn(out)
    assert done.survey.surfaces["wall-02"].reviewed and done.survey.record.learned.surfaces == ["wall-01"]
    assert classes_at(done.survey, DARK) == [["peeling"]] * 3
    assert "did not search wall-02" in method_section(Register(done.survey)).blocks[0].text
    pale = np.array([[0, 0, 1]], np.float16)
    assert done.fit.head.probabilities(pale)[0, 0] > AreaHead().probabilities(pale)[0, 0]

    tick(gis, "wall-01")
    draw(gis, PALE[0], "salt")
    done = pipeline.learn(out)
    assert not done.renewal and classes_at(done.survey, PALE) == [["salt"], [], []]


def test_growth_is_proposed_on_the_plan_only_from_an_example_there(stand_ins, tmp_path, monkeypatch):
    lawns = [("yard", (0.5, 0.5, 1.5, 1.5)), ("yard", (3, 1.5, 4, 2.5))]
    monkeypatch.setitem(globals(), "DARK", DARK + lawns)
    Run(found=(), walls=(("south", 0, 6),)).into(out := tmp_path / "out")
    draw(gis := Editor(out), DARK[0], "growth")
    assert classes_at(pipeline.learn(out).survey, [DARK[1], *lawns]) == [["growth"], [], []]
    gis.draw("plan_areas", box(400_000.5, 1_399_996.5, 400_001.5, 1_399_997.5), **{"class": "growth"})
    assert classes_at(pipeline.learn(out).survey, lawns) == [["growth"]] * 2


def test_an_example_inside_a_larger_patch_finds_the_rest_of_it(stand_ins, out, gis):
    draw(gis, ("south", (5.35, 1.25, 5.65, 1.55)), "salt")
    survey = pipeline.learn(out).survey
    assert (
        classes_at(survey, PALE) == [["salt"]] * 3 and at(survey, "south", (5.27, 1.4)).status == "proposed"
    )


def test_rows_outlive_their_proposals_while_qgis_is_open(stand_ins, out, gis):
    draw(gis, DARK[0], "peeling")
    name = gis.id("south", (4.5, 1.5))
    with closing(sqlite3.connect(gis.path)) as qgis:
        qgis.execute("PRAGMA journal_mode = WAL")
        qgis.execute("SELECT * FROM elevation_areas").fetchall()
        assert name not in by_id(pipeline.learn(out).survey)
        assert "did not find it again" in gis.row(name)[1].cells["flag"]
        assert not pipeline.learn(out).renewal.removed


def test_documents_are_left_and_called_stale_until_the_next_report(stand_ins, out, gis, caplog):
    def write_reports(survey, into, workers):
        (into / "report.pdf").write_text(str(len(survey.defects)), encoding="utf-8")

    with patch("fieldkit.pipeline.outputs.write_reports", write_reports):
        reported = pipeline.report(out).record.reported
        draw(gis, PALE[0], "salt")
        pipeline.learn(out)
        assert "Out of date until you run 'fieldkit report" in caplog.text and "report.pdf" in caplog.text
        assert run_json(out)["stale_documents"] and run_json(out)["reported"] == reported
        assert (out / "report.pdf").read_text(encoding="utf-8") == "6"
        pipeline.report(out)
    assert (out / "report.pdf").read_text(encoding="utf-8") == "9"
    assert not run_json(out)["stale_documents"] and run_json(out)["learned"]["classes"] == ["salt"]
    assert {f"crops/{path.name}" for path in (out / "crops").iterdir()} <= run_json(out)["files"].keys()


def test_a_failure_changes_nothing(stand_ins, out, gis, tmp_path):
    draw(gis, DARK[0], "peeling")
    before, record = by_id(read_results(out)), run_json(out)
    with patch("fieldkit.pipeline.outputs.write_manifest", side_effect=OSError), pytest.raises(OSError):
        pipeline.learn(out, tmp_path / "site.npz")
    assert by_id(read_results(out)) == before and run_json(out) == record
    assert not (tmp_path / "site.npz").exists()


def test_a_new_run_learns_again_and_keeps_the_proposals_of_a_reviewed_surface(stand_ins, out, gis):
    draw(gis, DARK[0], "peeling")
    draw(gis, PALE[0], "salt")
    learned = pipeline.learn(out).survey
    tick(gis, "wall-02")
    rows = {row.fid for row in gis.rows("elevation_areas")}
    survey = RUN.into(out, encoder=Encoder())
    assert classes_at(survey, DARK + PALE) == [["peeling"]] * 3 + [["salt"]] * 3
    assert len(survey.defects) == len(learned.defects)
    assert {row.fid for row in gis.rows("elevation_areas")} == rows
    assert survey.record.learned.surfaces == ["wall-01", "wall-02"]


def test_a_new_run_without_the_encoder_says_that_it_has_not_learned(stand_ins, out, gis, caplog):
    draw(gis, PALE[0], "salt")
    pipeline.learn(out)
    survey = RUN.into(out)
    assert "What was learned is not applied" in caplog.text and "fieldkit learn" in caplog.text
    assert classes_at(survey, PALE) == [["salt"], [], []] and "salt" not in survey.searched_classes


def test_features_are_encoded_once(stand_ins, out, gis, monkeypatch, tmp_path):
    monkeypatch.setenv("FIELDKIT_CACHE", str(tmp_path / "empty"))
    draw(gis, PALE[0], "salt")
    pictures = []
    monkeypatch.setattr(
        Encoder, "embed", lambda _, rgb, seen: pictures.append(rgb.tobytes()) or embed_greys(_, rgb, seen)
    )
    for _ in range(2):
        pipeline.learn(out)
    assert pictures and len(pictures) == len(set(pictures))


def test_the_command_says_what_it_learned_from_and_saves_the_model(stand_ins, out, gis, tmp_path):
    draw(gis, DARK[0], "peeling")
    model = tmp_path / "site.npz"
    printed = CliRunner().invoke(app, ["learn", str(out), "-o", str(model)], catch_exceptions=False).output
    assert ["peeling", "1", "0", "1", "1", "1"] in [row.split()[:6] for row in printed.splitlines()]
    assert read_head(model).sha256 == run_json(out)["learned"]["model"]
    model.write_bytes(b"mine")
    for name, cause in (("site.npz", "is in the way"), ("site.onnx", "not the name of a .npz")):
        with pytest.raises(InputError, match=cause):
            pipeline.learn(out, tmp_path / name)


@pytest.mark.parametrize(
    ("layer", "shape", "name", "cause"),
    [
        ("elevation_areas", box(30, 0, 31, 1), "stain", "no examples to learn from yet. Accept"),
        ("elevation_cracks", line((2, 101), (3, 101)), "crack", r"lines \(crack\), and only areas"),
        ("elevation_areas", box(2, 101, 3, 102), "open_joint", "that class is drawn as lines"),
        ("elevation_areas", box(2, 101, 3, 102), "slat", "no such class"),
        ("elevation_areas", box(2, 101, 3, 102), None, "have no class"),
        ("elevation_areas", box(2, 101, 2.03, 101.03), "stain", "too small"),
        ("elevation_areas", box(2, 100, 3, 100.1), "stain", "not on inspected wall"),
    ],
)
def test_a_review_with_nothing_to_learn_is_refused(stand_ins, out, gis, layer, shape, name, cause):
    gis.draw(layer, shape, **{"class": name})
    with pytest.raises(InputError, match=cause):
        pipeline.learn(out)


def test_a_missing_encoder_is_refused(out, gis):
    draw(gis, PALE[0], "salt")
    with pytest.raises(InputError, match="Run 'fieldkit setup'"):
        pipeline.learn(out)


def test_a_folder_without_its_orthophotos_is_refused(stand_ins, out, tmp_path):
    (out / "surfaces" / "wall-01" / "ortho.tif").unlink()
    with pytest.raises(InputError, match=r"ortho\.tif is missing"):
        pipeline.learn(out)
    Run(walls=(), yard=False, until="align").into(tmp_path / "early")
    with pytest.raises(InputError, match="has no orthophoto"):
        pipeline.learn(tmp_path / "early")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["."], "or give -o MODEL"), (["absent"], "is not a folder"), (["out", "--gsd-mm", "2"], "is a survey")],
)
def test_the_command_refuses_a_wrong_source(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "run.json").touch()
    with pytest.raises(InputError, match=cause):
        CliRunner().invoke(app, ["learn", *arguments], catch_exceptions=False)


def test_the_command_learns_from_labelled_images(stand_ins, tmp_path):
    mask = np.zeros((120, 120), np.uint8)
    mask[:, :40] = Label.GROWTH
    for folder, picture in (("images", np.where(mask, 90, 170).astype(np.uint8)), ("masks", mask)):
        (tmp_path / "set" / folder).mkdir(parents=True)
        (tmp_path / "set" / folder / "wall.png").write_bytes(cv2.imencode(".png", picture)[1].tobytes())
    arguments = ["learn", str(tmp_path / "set"), "-o", str(model := tmp_path / "set.npz")]
    assert "growth 192" in CliRunner().invoke(app, arguments, catch_exceptions=False).output
    head = read_head(model)
    assert [head.classes[index] for index in head.logits(np.eye(3)[:2]).argmax(axis=1)] == ["growth", "sound"]
