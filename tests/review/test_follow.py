"""Edits stay on their place on the building when its coordinates, or its surfaces, change."""

import shutil

import numpy as np
import pytest
import shapely
from PIL import Image
from pyproj import Transformer
from pytest import approx
from review.made_site import ORIGIN, Editor, Run, at, box, by_id, line, report

from fieldkit import pipeline
from fieldkit.core.errors import InputError
from fieldkit.store.geopackage import open_geopackage
from fieldkit.store.schema import OUTDATED

pytestmark = pytest.mark.slow

CONTROL = {"turn_deg": 4, "shift": (3.2, -4.1, 27), "scale": 1.02}


@pytest.fixture
def reviewed(gis):
    gis.change(gis.id("south", (1, 1)), status="accepted", defect_id="crack")
    gis.change(gis.id("east", (1.2, 1)), status="rejected", defect_id="stain")
    gis.change(gis.id("yard", (1.4, 1.5)), status="accepted", defect_id="moss")
    gis.delete(gis.id("south", (3, 1.7)))
    gis.draw("elevation_areas", box(5.2, 101.2, 5.7, 101.6), defect_id="drawn", **{"class": "stain"})
    return gis


def miss_m(defect, run, face, corners):
    """How far its outline lies from where these corners truly are."""
    outline = shapely.get_coordinates(defect.outline_site, include_z=True)
    return max(
        np.linalg.norm(outline - corner, axis=1).min() for corner in run.on_face(face, corners) + ORIGIN
    )


@pytest.mark.parametrize(
    "run",
    [
        Run(**CONTROL),
        Run(**CONTROL, pixel=0.017, walls=(("east", 0, 3), ("south", 0, 6))),
        Run(shift=(1, 0.6, -0.5), pixel=0.013, photos="IMG"),
        Run(**CONTROL, pixel=0.013, walls=(("south", 0, 3), ("south", 3, 6), ("east", 0, 3))),
        Run(scale=2.5, pixel=0.025, turn_deg=120),
    ],
    ids=["new control", "and another order", "another flight", "cut through the deleted one", "a new scale"],
)
def test_edits_follow_the_wall(out, reviewed, run):
    results = run.into(out)
    now, allowed_m = by_id(results), 0.75 * run.pixel
    assert miss_m(now["crack"], run, "south", [(1, 0.4), (1, 1.6)]) < allowed_m
    assert miss_m(now["drawn"], run, "south", [(5.2, 1.2), (5.7, 1.6)]) < allowed_m
    assert miss_m(now["stain"], run, "east", [(1, 0.5), (1.5, 1.5)]) < allowed_m
    assert miss_m(now["moss"], run, "yard", [(1, 1), (1.8, 2)]) < 2 * allowed_m
    assert now["crack"].length_m == approx(1.2 * run.scale, rel=0.005)
    assert now["crack"].width_mm == approx(30 * run.scale, rel=0.005 if run.photos == "DJI" else 0.15)
    assert [d.class_name for d in now.values() if d.status == "proposed"] == ["peeling"]
    assert {defect.flag for defect in now.values()} == {None, None if run.photos == "DJI" else OUTDATED}
    assert now["stain"].surface == "wall-02"
    spans = [surface.grid.bounds[::2] for surface in results.surfaces.values() if surface.id != "plan"]
    assert (np.diff(np.ravel(sorted(spans))) > 0).all()
    if run.scale < 2 and run.photos == "DJI":
        assert now["stain"].geometry_layer.centroid.x == approx(9.25, abs=0.03)


def test_a_surface_that_is_missing_for_a_run_gets_its_edits_back(out, reviewed):
    drawn = reviewed.row("drawn")[1].geometry
    without = Run(walls=(("east", 0, 3),), yard=False, **CONTROL)
    for results in (without.into(out), report(out)):
        now = by_id(results)
        assert {name for name in now if now[name].flag} == {"crack", "drawn", "moss"}
        assert (now["crack"].length_m, now["crack"].counted) == (1.2, False)
        assert (out / now["crack"].crop).is_file()
        assert list(results.surfaces) == ["wall-02"]
    assert reviewed.row("drawn")[1].geometry == drawn
    back = Run(turn_deg=-3, shift=(1, 1, 1))
    results = back.into(out)
    crack = at(results, "south", (1, 1), back)
    assert (crack.defect_id, crack.width_mm) == ("crack", approx(30, rel=0.005))
    assert at(results, "yard", (1.4, 1.5), back).defect_id == "moss"
    assert at(results, "south", (3, 1.7), back) is None
    assert by_id(results)["drawn"].surface == "wall-01"
    assert not any(defect.flag for defect in results.defects)


def test_an_edit_moves_to_the_sheet_with_its_own_columns_when_its_slope_becomes_a_roof(out, reviewed):
    reviewed.sql("ALTER TABLE plan_areas ADD COLUMN cost REAL")
    reviewed.change("moss", cost=40)
    moss = at(Run(yard_as_roof=True).into(out), "yard", (1.4, 1.5))
    assert (moss.defect_id, moss.surface, moss.area_m2) == ("moss", "roof-01", approx(1, rel=0.005))
    layer, row = reviewed.row("moss")
    assert (layer, row.cells["cost"], row.cells["status"]) == ("elevation_areas", 40, "accepted")


def test_a_new_wall_takes_neither_the_id_nor_the_place_of_an_old_one(tmp_path):
    first = Run(walls=(("east", 0, 3),)).into(tmp_path / "out")
    second = Run().into(tmp_path / "out")
    assert second.surfaces["wall-01"].grid.bounds == approx(first.surfaces["wall-01"].grid.bounds)
    assert second.surfaces["wall-02"].grid.bounds[::2] == approx((5, 11))


def test_a_wall_that_looks_different_is_flagged_until_someone_has_looked(out, reviewed):
    repainted = Run(seed=1, found=())
    for results in (repainted.into(out), report(out), repainted.into(out)):
        assert "looks different" in by_id(results)["drawn"].flag
    assert by_id(results)["drawn"].geometry_layer == box(5.2, 101.2, 5.7, 101.6)
    reviewed.change("drawn", flag=None)
    assert by_id(report(out))["drawn"].flag is None


def test_a_run_that_would_remove_the_orthophotos_of_a_review_is_refused(out, reviewed):
    with pytest.raises(InputError, match="holds a review"):
        Run(until="surfaces").into(out)


def test_deleted_rasters_cost_no_edit(out, reviewed):
    shutil.rmtree(out / "surfaces")
    with pytest.raises(InputError, match="is missing"):
        report(out)
    results = Run().into(out)
    assert at(results, "yard", (1.4, 1.5)).defect_id == "moss"
    assert at(results, "south", (3, 1.7)) is None


def test_own_layers_stay_and_are_named_when_the_walls_move(out, reviewed, caplog):
    with open_geopackage(reviewed.path, write=True) as database:
        layer = database.ensure("scaffold", {"lift": "TEXT"}, "POINT", reviewed.first.frame.sheet_wkt)
        layer.insert({"lift": "one"}, shapely.Point(1, 101))
    before = reviewed.rows("scaffold")
    Run().into(out)
    assert "scaffold" not in caplog.text
    Run(**CONTROL).into(out)
    assert "scaffold" in caplog.text
    assert reviewed.rows("scaffold") == before


def test_a_picture_given_its_true_scale(tmp_path):
    photo, out = tmp_path / "wall.png", tmp_path / "out"
    Image.new("RGB", (300, 200), "tan").save(photo)
    pipeline.inspect(photo, out, pipeline.Options(until="detect"))
    Editor(out).draw("elevation_cracks", line((100, 50), (100, 150)))
    assert report(out).defects[0].length_m is None
    [crack] = pipeline.inspect(photo, out, pipeline.Options(gsd_mm=2, until="detect")).defects
    assert (crack.length_m, crack.flag) == (0.2, None)
    assert crack.geometry_layer.bounds == approx((0.2, 0.1, 0.2, 0.3))


def test_an_orthophoto_in_another_coordinate_system(first_run, tmp_path):
    ortho, out = first_run / "surfaces/plan/ortho.tif", tmp_path / "out"
    pipeline.inspect(ortho, out, pipeline.Options(until="ortho"))
    gis, (east, north) = Editor(out), (ORIGIN[0] + 2, ORIGIN[1] - 2)
    gis.draw("plan_areas", box(east - 0.5, north - 0.5, east + 0.5, north + 0.5), **{"class": "stain"})
    [stain] = pipeline.inspect(ortho, out, pipeline.Options(crs="EPSG:7785", until="ortho")).defects
    expected = Transformer.from_crs(32644, 7785, always_xy=True).transform(east, north)
    assert stain.geometry_layer.centroid.coords[0] == approx(expected, abs=0.01)
    assert gis.sql("SELECT srs_id FROM gpkg_geometry_columns WHERE table_name = 'plan_areas'") == [(7785,)]
