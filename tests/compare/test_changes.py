"""These tests compare two surveys of one wall. The later has other pixels, light, names and position."""

import sys
from dataclasses import replace

import cv2
import numpy as np
import pyogrio.raw
import pytest
import shapely
from report.made_survey import AWKWARD, ORIGIN, crack, painted, patch, survey, wall

from fieldkit.comparison.changes import compare_surveys
from fieldkit.comparison.layers import write_layers
from fieldkit.comparison.report import comparison_document
from fieldkit.core.errors import InputError
from fieldkit.export.deliverables import write_document
from fieldkit.write.raster import write_grid

pytestmark = pytest.mark.slow

SHIFT, STRETCH, LEFT = (0.6, -0.7, 0.4), 1.02, 20


def upright(name, x, length=0.6, top=2.2, **changes):
    return crack(name, (x, top), (x + 0.05, top - length / 2), (x, top - length), **changes)


# By name: its kind of change, and how it truly was before and after.
CASES = {
    "same": ("unchanged", upright("", 0.2), upright("", 0.2)),
    "longer": ("grown", upright("", 0.5), crack("", (0.5, 2.2), (0.55, 1.9), (0.5, 1.6), (0.45, 1.3))),
    "wider": ("grown", upright("", 0.8), upright("", 0.8, width_mm=12)),
    "within its doubt": ("unchanged", upright("", 1.1), upright("", 1.1, width_mm=10.5)),
    "was a bound": (
        "unchanged",
        upright("", 1.4, width_mm=None, width_bound_mm=9),
        upright("", 1.4, width_mm=10),
    ),
    "past its bound": (
        "grown",
        upright("", 1.7, width_mm=None, width_bound_mm=6),
        upright("", 1.7, width_mm=12),
    ),
    "opened": ("new", None, upright("", 2.0, note=AWKWARD)),
    "filled": ("repaired", upright("", 2.3), None),
    "missed before": ("unchanged", upright("", 2.6), upright("", 2.6)),
    "missed after": ("unchanged", patch("", 2.6, 1.1, 0.2), patch("", 2.6, 1.1, 0.2)),
    "half traced": ("unchanged", upright("", 2.9), upright("", 2.9)),
    "too fine before": ("not_seen_both_times", upright("", 3.2, width_mm=4), None),
    "hidden after": ("not_seen_both_times", upright("", 3.8), None),
    "hidden before": ("not_seen_both_times", None, upright("", 3.8, top=0.9)),
    "overgrown": ("not_seen_both_times", upright("", 3.1, 0.3, top=0.55), None),
    "ivy": ("new", None, patch("", 3.1, 0.4, 0.5, "vegetation")),
    "stable": ("unchanged", patch("", 0.4, 0.5, 0.4), patch("", 0.4, 0.5, 0.4, "brick_damage")),
    "spread": ("grown", patch("", 1.1, 0.5, 0.3), patch("", 1.1, 0.5, 0.45)),
    "fell": ("new", None, patch("", 1.8, 0.5, 0.2)),
    "fell away": ("not_seen_both_times", crack("", (1.72, 0.45), (1.88, 0.55)), None),
    "plastered": ("repaired", patch("", 2.3, 0.5, 0.3), None),
    "crossed": ("unchanged", crack("", (1, 1.2), (1.8, 1.2)), crack("", (1, 1.2), (1.8, 1.2))),
    "crossing": ("new", None, crack("", (1.4, 1.45), (1.4, 0.95))),
}


def as_later_saw(defect):
    geometry = shapely.transform(defect.geometry_layer, lambda xy: xy * STRETCH + (LEFT, 0))
    point = shapely.transform(
        defect.point_site, lambda xyz: (xyz - ORIGIN) * STRETCH + ORIGIN + SHIFT, include_z=True
    )
    return replace(defect, surface="wall-07", geometry_layer=geometry, point_site=point)


@pytest.fixture(scope="module")
def surveys(tmp_path_factory):
    before, after = (
        {name: replace(case[when], defect_id=name) for name, case in CASES.items() if case[when]}
        for when in (1, 2)
    )
    first, second = tmp_path_factory.mktemp("earlier"), tmp_path_factory.mktemp("later")
    old = wall(first, painted(before.values()), unseen=(3.6, 0, 4, 1.2))
    light = np.where(np.arange(1000) < 520, 0.55, 1.1)[:, None]  # half of the wall is now in shade
    noise = np.random.default_rng(1).normal(0, 2, (600, 1000, 1))
    rgb = cv2.convertScaleAbs(painted(after.values()) * light + noise)
    hidden = (LEFT + 3.6, 1.4, LEFT + 5, 3)
    new = wall(second, rgb, "wall-07", pixel=0.0055, shift=SHIFT, left=LEFT, stretch=STRETCH, unseen=hidden)
    del before["missed before"], after["missed after"]
    before["half traced"] = crack("half traced", (2.9, 2.2), (2.95, 1.9))
    after["rejected"] = upright("rejected", 3.5, status="rejected")
    return survey(first, [old], before.values()), survey(second, [new], map(as_later_saw, after.values()))


@pytest.fixture(scope="module")
def comparison(surveys):
    return compare_surveys(*surveys)


def kinds(comparison):
    return sorted((change.defect.defect_id, change.kind) for change in comparison.changes)


def test_each_defect_gets_its_true_kind_of_change(comparison):
    assert kinds(comparison) == sorted((name, case[0]) for name, case in CASES.items())


def test_the_drift_and_the_error_of_scale_are_recovered(comparison):
    [link] = comparison.links
    corners = np.array([(0.2, 0.2), (3.8, 2.2)])
    assert np.abs(link.map_points(corners * STRETCH + (LEFT, 0)) - corners).max() < 0.003
    assert np.abs(link.reversed().map_points(link.map_points(corners)) - corners).max() < 1e-6


def test_growth_is_measured(comparison):
    changes = {change.defect.defect_id: change for change in comparison.changes}
    added_m, uncertainty_m = changes["longer"].growth
    assert abs(added_m - 0.31) < uncertainty_m < 0.15
    added_m2, uncertainty_m2 = changes["spread"].growth
    assert abs(added_m2 - (0.45**2 - 0.3**2) * STRETCH**2) < uncertainty_m2 < 0.03


def test_a_survey_against_itself_shows_no_change(surveys):
    for results in surveys:
        counted = [(defect.defect_id, "unchanged") for defect in results.defects if defect.counted]
        assert kinds(compare_surveys(results, results)) == sorted(counted)


def test_the_geopackage_and_the_report_give_the_changes(comparison, tmp_path):
    write_layers(comparison, tmp_path / "c.gpkg")
    meta, _, points, columns = pyogrio.raw.read(tmp_path / "c.gpkg", layer="changes")
    table = dict(zip(meta["fields"], columns, strict=True))
    assert sorted(zip(table["defect_id"], table["change"], strict=True)) == kinds(comparison)
    gone = shapely.from_wkb(points[list(table["defect_id"]).index("plastered")]).coords[0]
    assert meta["crs"] == "EPSG:32632"
    assert gone == pytest.approx(as_later_saw(CASES["plastered"][1]).point_site.coords[0], abs=0.01)
    counts = [
        pyogrio.read_info(tmp_path / "c.gpkg", f"elevation_{kind}")["features"]
        for kind in ("cracks", "areas")
    ]
    assert counts == [17, 6]
    page = write_document(comparison_document(comparison), tmp_path)[1].read_text(encoding="utf-8")
    assert "<b>4</b>New" in page and "<b>2</b>Repaired" in page and "<script>alert" not in page


def test_a_wall_cut_in_two_and_a_wall_that_was_not_flown_again(tmp_path):
    defects = [crack("across", (1.5, 1), (2.5, 1.2)), upright("gone", 3.2)]
    elsewhere = upright("elsewhere", 10.5, 0.3, top=0.8, surface="wall-02")
    side = wall(
        tmp_path / "a", painted([], (1, 1), seed=5), "wall-02", left=10, normal=(1, 0, 0), shift=(4, 0, 0)
    )
    earlier = survey(tmp_path, [wall(tmp_path / "a", painted(defects)), side], [*defects, elsewhere])
    rgb = painted(defects[:1])
    halves = [
        wall(tmp_path / "b", rgb[:, :500]),
        wall(tmp_path / "b", rgb[:, 500:], "wall-02", left=5, shift=(2, 0, 0)),
    ]
    pieces = [crack("left", (1.5, 1), (2, 1.1)), crack("right", (5, 1.1), (5.5, 1.2), surface="wall-02")]
    assert dict(kinds(compare_surveys(earlier, survey(tmp_path, halves, pieces, placed=False)))) == {
        "left": "unchanged", "right": "unchanged", "gone": "repaired", "elsewhere": "not_seen_both_times",
    }  # fmt: skip


def test_two_walls_that_look_the_same_are_told_apart_by_their_ids(tmp_path):
    def building(folder, shift):
        corner = np.add((4, 0, 0), shift)
        side = wall(folder, painted([]), "wall-02", left=10, normal=(1, 0, 0), shift=corner)
        return survey(folder, [wall(folder, painted([]), shift=shift), side], [], placed=False)

    found = compare_surveys(building(tmp_path / "a", (0, 0, 0)), building(tmp_path / "b", SHIFT)).registration
    assert found.fit.apply(ORIGIN + SHIFT) == pytest.approx(ORIGIN, abs=0.002)


def test_nothing_is_repaired_on_a_surface_that_was_not_searched(tmp_path, caplog):
    earlier = survey(tmp_path, [wall(tmp_path / "a", painted([upright("c", 1)]))], [upright("c", 1)])
    later = survey(tmp_path, [wall(tmp_path / "b", painted([]), note="too coarse")], [], flown="2020-01-01")
    assert kinds(compare_surveys(earlier, later)) == [("c", "not_seen_both_times")]
    assert "Give the earlier survey first" in caplog.text


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rgb: rgb * 0,
        lambda rgb: rgb // 20,
        lambda rgb: rgb | 255,
        lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 5),
    ],
    ids=["black", "dark", "white", "blurred"],
)
def test_a_defect_under_illegible_pixels_is_neither_repaired_nor_new(tmp_path, spoil):
    defects = [upright("covered", 1), upright("filled", 3)]
    rgb = painted(defects[:1])
    rgb[20:230, 190:320] = spoil(rgb)[20:230, 190:320]
    clear = survey(tmp_path, [wall(tmp_path / "a", painted(defects))], defects)
    spoilt = survey(tmp_path, [wall(tmp_path / "b", rgb)], [])
    for pair, change in (((clear, spoilt), "repaired"), ((spoilt, clear), "new")):
        assert kinds(compare_surveys(*pair)) == [("covered", "not_seen_both_times"), ("filled", change)]


@pytest.mark.parametrize("streak", [np.ones((1, 31)), np.eye(17)], ids=["level", "slanting"])
def test_a_crack_under_a_noisy_smear_is_not_repaired_but_one_under_fresh_plaster_is(tmp_path, streak):
    defects = [upright("smeared", 0.6), upright("filled", 2), upright("plastered", 3)]
    rgb = painted(defects[:1]).astype(np.float32)
    rgb[:, :300] = cv2.filter2D(rgb, -1, streak / streak.sum())[:, :300]
    rgb[:280, 670:850] = 180
    rgb = cv2.convertScaleAbs(rgb + np.random.default_rng(0).normal(0, 4, (600, 1000, 1)))
    clear = survey(tmp_path, [wall(tmp_path / "a", painted(defects))], defects)
    spoilt = survey(tmp_path, [wall(tmp_path / "b", rgb)], [])
    for pair, change in (((clear, spoilt), "repaired"), ((spoilt, clear), "new")):
        expected = {"smeared": "not_seen_both_times", "filled": change, "plastered": change}
        assert dict(kinds(compare_surveys(*pair))) == expected


def test_a_crack_that_no_picture_shows_is_not_said_to_show_still(tmp_path):
    drawn = [upright("gauged", 1, width_mm=1), upright("ungauged", 2, width_mm=None)]
    earlier, later = (
        survey(tmp_path, [wall(tmp_path / name, painted([]), pixel=0.007)], defects)
        for name, defects in (("a", drawn), ("b", []))
    )
    assert {kind for _, kind in kinds(compare_surveys(earlier, later))} == {"not_seen_both_times"}


def test_another_wall_in_the_same_place_is_refused(surveys, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    with pytest.raises(InputError, match="no surface in common"):
        compare_surveys(surveys[0], survey(tmp_path, [wall(tmp_path, painted([], seed=9))], []))
    black = wall(tmp_path / "night", 0 * painted([]), note="its picture is too dark")
    with pytest.raises(InputError, match="was inspected: its picture is too dark"):
        compare_surveys(surveys[0], survey(tmp_path, [black], []))


def test_a_site_repainted_throughout_is_registered_by_its_shape(tmp_path):
    pytest.importorskip("open3d", reason="needs the mesh extra")
    faces = {(0, -1, 0): (0, 0, 0), (1, 0, 0): (4, 0, 0), (0, -0.5, 0.87): (0, 0, 2.4)}

    def building(folder, defects, seed, shift):
        walls = []
        for n, (normal, corner) in enumerate(faces.items()):
            rgb = painted([] if n else defects, seed=seed + n)
            one = wall(folder, rgb, f"wall-0{n + 1}", normal=normal, shift=np.add(corner, shift), left=10 * n)
            write_grid(one.folder / "relief.tif", one.coverage[0], None, np.zeros(one.coverage[0].shape))
            walls.append(one)
        return survey(folder, walls, defects)

    earlier = building(tmp_path / "a", [upright("stays", 1), upright("filled", 2)], 0, (0, 0, 0))
    comparison = compare_surveys(earlier, building(tmp_path / "b", [upright("stays", 1)], 10, SHIFT))
    assert comparison.registration.method == "shape (ICP)"
    assert comparison.registration.fit.apply(ORIGIN + SHIFT) == pytest.approx(ORIGIN, abs=0.02)
    assert kinds(comparison) == [("filled", "repaired"), ("stays", "unchanged")]
