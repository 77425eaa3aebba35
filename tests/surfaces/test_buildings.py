"""Surfaces of plain buildings, from coloured clouds with no photos. All synthetic."""

import json

import laspy
import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from survey.results import record, sheets

from fieldkit.core.errors import InputError
from fieldkit.pipeline import Options, inspect

pytestmark = pytest.mark.slow

ORIGIN, STEP_M, HEIGHT_M = np.array([456000.0, 5421000, 100]), 0.06, 4
HOUSE = [(0, 0), (8, 0), (8, 5), (0, 5)]
NEIGHBOUR = [(12, 0), (16, 0), (16, 5), (12, 5)]


def walls(corners):
    outline = shapely.LinearRing(corners)
    xy = shapely.get_coordinates(outline.interpolate(np.arange(0, outline.length, STEP_M)))
    return np.concatenate([np.insert(xy, 2, z, axis=1) for z in np.arange(0, HEIGHT_M, STEP_M)])


def cloud(path, *outlines, extra=()):
    """Flat-roofed buildings on level ground."""
    xy = np.mgrid[-6 : 20 : 2 * STEP_M, -6 : 11 : 2 * STEP_M].reshape(2, -1).T
    roofed = shapely.contains_xy(shapely.MultiPolygon([shapely.Polygon(o) for o in outlines]), xy)
    xyz = np.concatenate([np.column_stack([xy, HEIGHT_M * roofed]), *map(walls, outlines), *extra])
    header = laspy.LasHeader(version="1.4", point_format=7)
    header.add_crs(pyproj.CRS(32632))
    header.offsets, header.scales = ORIGIN, np.full(3, 0.001)
    points = laspy.LasData(header)
    points.xyz = xyz + ORIGIN + np.random.default_rng(0).normal(0, 0.004, xyz.shape)
    points.red = points.green = points.blue = np.where(xyz[:, 0] < 2, 10_000, 50_000)
    points.write(path)
    return path


def ring(sides, radius):
    turn = 2 * np.pi * np.arange(sides) / sides
    return radius * np.column_stack([np.cos(turn), np.sin(turn)]) + (5, 2)


def drawing(path, geometry):
    placed = shapely.transform(geometry, lambda xy: xy + ORIGIN[:2])
    feature = {"type": "Feature", "properties": {}, "geometry": placed.__geo_interface__}
    crs = {"type": "name", "properties": {"name": "EPSG:32632"}}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": [feature]}))
    return path


def elevations(source, **options):
    inspect(source, source.with_name("out"), Options(until="ortho", **options))
    return {name: sheet for name, sheet in sheets(source.with_name("out")).items() if name != "plan"}


def area_m2(sheet):
    return sheet.row["inspected_m2"] + sheet.row["unseen_m2"]


def test_a_house_has_four_walls_of_their_true_area_drawn_from_outside(tmp_path):
    found = elevations(cloud(tmp_path / "house.laz", HOUSE))
    assert [round(sheet.row["bearing_deg"]) % 360 for sheet in found.values()] == [180, 0, 90, 270]
    assert [area_m2(sheet) for sheet in found.values()] == pytest.approx([32, 32, 20, 20], rel=0.06)
    assert [sheet.row["title"] for sheet in found.values()] == [
        f"{side} elevation" for side in ("South", "North", "East", "West")
    ]
    south = found["wall-01"]
    dark, light = south.to_layer(ORIGIN + np.array([(1, 0, 2), (5, 0, 2)]))
    assert dark[0] < light[0]
    assert south.at("ortho", np.array([dark, light]))[0] == pytest.approx([39, 195], abs=2)


@pytest.mark.parametrize("sides", [6, 8, 200])
def test_a_polygonal_or_a_round_tower_is_one_unrolled_surface(tmp_path, sides):
    corners = ring(sides, 3.5)
    [tower] = elevations(cloud(tmp_path / "tower.laz", corners)).values()
    assert (tower.row["kind"], tower.row["title"]) == ("tower", "Tower, unrolled")
    assert area_m2(tower) == pytest.approx(shapely.LinearRing(corners).length * HEIGHT_M, rel=0.06)
    on_facet = ORIGIN + np.append(0.3 * corners[0] + 0.7 * corners[1], 2)
    assert tower.to_site(tower.to_layer([on_facet])[:, :2])[0] == pytest.approx(on_facet, abs=0.02)


def test_the_sides_of_a_porch_are_listed_and_its_front_is_searched(tmp_path):
    hall, porch = [(0, 0), (18, 0), (18, 5), (0, 5)], [(7, -1.5), (10, -1.5), (10, 0), (7, 0)]
    outline = shapely.union(shapely.Polygon(hall), shapely.Polygon(porch)).exterior.coords[:-1]
    found = elevations(cloud(tmp_path / "hall.laz", outline))
    assert sorted(map(area_m2, found.values())) == pytest.approx([20, 20, 72, 72], rel=0.06)
    unplaced = record(tmp_path / "out")["subject"]["unplaced"]
    assert [one["description"] for one in unplaced] == ["return or reveal, beside South elevation"] * 2
    assert [one["area_m2"] for one in unplaced] == pytest.approx([6, 6], rel=0.45)


def test_the_gables_of_a_long_barn_are_elevations(tmp_path):
    barn = [(-30, 0), (40, 0), (40, 6), (-30, 6)]
    found = elevations(cloud(tmp_path / "barn.laz", barn))
    assert sorted(round(sheet.row["bearing_deg"]) % 360 for sheet in found.values()) == [0, 90, 180, 270]


def test_what_is_excluded_on_the_plan_leaves_the_pictures_and_the_cloud(tmp_path):
    garden = drawing(tmp_path / "neighbour.geojson", shapely.box(11, -1, 17, 6))
    assert len(elevations(cloud(tmp_path / "street.laz", HOUSE, NEIGHBOUR), exclude=garden)) == 4
    out, places = tmp_path / "out", ORIGIN[:2] + np.array([(14, 2), (4, 2)])
    assert sheets(out)["plan"].at("ortho", places)[3].tolist() == [0, 255]
    for name in ("dsm.tif", "dtm.tif"):
        with rasterio.open(out / name) as raster:
            assert np.isnan(list(raster.sample(places))).ravel().tolist() == [True, False]
    x, y, _ = (laspy.read(out / "cloud.laz").xyz - ORIGIN).T
    assert not shapely.contains_xy(shapely.box(11.01, -0.99, 16.99, 5.99), x, y).any()
    assert (x > 17).any()


def test_a_barrel_vault_is_unrolled(tmp_path):
    x, turn = np.mgrid[0:8:STEP_M, 0 : np.pi : STEP_M / 2.5].reshape(2, -1)
    vault = np.column_stack([x, 2.5 + 2.5 * np.cos(turn), HEIGHT_M + 2.5 * np.sin(turn)])
    found = elevations(cloud(tmp_path / "nave.laz", HOUSE, extra=[vault]))
    assert found["vault-01"].shape.radius == pytest.approx(2.5, abs=0.02)
    # Where the vault ends and the wall below begins is open to doubt, but nothing is counted twice.
    long_sides = [
        s for s in found.values() if s.row["kind"] == "vault" or round(s.row["bearing_deg"]) % 180 == 0
    ]
    assert sum(map(area_m2, long_sides)) == pytest.approx(8 * (np.pi * 2.5 + 2 * HEIGHT_M), rel=0.06)


def test_the_neighbours_house_a_strip_and_a_dropped_wall_stay_out_of_the_totals(tmp_path):
    found = elevations(
        cloud(tmp_path / "street.laz", HOUSE, NEIGHBOUR),
        area=drawing(tmp_path / "ours.geojson", shapely.box(-2, -2, 10, 7)),
        exclude=drawing(tmp_path / "porch.geojson", shapely.box(3, -1, 5, 1)),
    )
    assert sorted(map(area_m2, found.values())) == pytest.approx([20, 20, 24, 32], rel=0.07)
    dropped, *kept = found
    area = tmp_path / "ours.geojson"
    assert list(elevations(tmp_path / "street.laz", area=area, drop=(dropped.upper(),))) == kept


def test_a_drawing_that_lost_its_coordinate_system_is_refused(tmp_path):
    windows = tmp_path / "windows.geojson"
    windows.write_text(shapely.to_geojson(shapely.box(3, 11, 4, 12)))
    with pytest.raises(InputError, match=r"windows\.geojson lies far from the site"):
        elevations(cloud(tmp_path / "house.laz", HOUSE), exclude=windows)


def test_a_wall_too_small_to_be_found_can_be_drawn(tmp_path):
    x, z = np.mgrid[12:14:STEP_M, 0:0.9:STEP_M].reshape(2, -1)
    source = cloud(tmp_path / "yard.laz", HOUSE, extra=[np.column_stack([x, np.full_like(x, -3), z])])
    line = drawing(tmp_path / "line.geojson", shapely.LineString([(12, -3.1), (14, -3.1)]))
    assert sorted(map(area_m2, elevations(source, walls=line).values()))[:2] == pytest.approx(
        [1.7, 20], rel=0.3
    )
    nothing = drawing(tmp_path / "nothing.geojson", shapely.LineString([(12, 8), (14, 8)]))
    with pytest.raises(InputError, match=r"nothing\.geojson: no wall"):
        elevations(source, walls=nothing)
