"""An existing orthophoto, or one rectified photo, in place of a flight."""

import numpy as np
import pytest
import rasterio
from PIL import Image
from survey.results import record, rows, sheet_of, sheets

from fieldkit.core.errors import InputError
from fieldkit.pipeline import Options, inspect
from fieldkit.synth.site import load_scene, truth


@pytest.fixture(scope="module")
def wall(demo):
    """The orthophoto of the demo's south wall, and its pixel size."""
    south = truth(load_scene()).walls[0]
    sheet = sheet_of(demo, south.corners_site.T @ (0.72, 0.08, 0.02, 0.18), south.normal_site)
    return np.moveaxis(sheet.read("ortho")[0], 0, 2)[200:800, 100:700, :3], sheet.row["pixel_size_m"]


def longest_crack(out):
    return max(
        (row for row in rows(out, "defects") if row["class"] == "crack"), key=lambda row: row["length_m"]
    )


def test_a_crack_measures_the_same_on_a_photo_and_on_a_map_in_feet(tmp_path, wall):
    rgb, pixel_m = wall
    Image.fromarray(rgb).save(tmp_path / "wall.png")
    feet = rasterio.Affine(pixel_m / 0.3048, 0, 636_000, 0, -pixel_m / 0.3048, 850_000)
    with rasterio.open(
        tmp_path / "map.tif", "w", "GTiff", 600, 600, 3, "EPSG:2994", feet, "uint16"
    ) as raster:
        raster.write(np.moveaxis(rgb, 2, 0).astype(np.uint16) * 257)
    inspect(tmp_path / "wall.png", tmp_path / "photo", Options(gsd_mm=1000 * pixel_m))
    inspect(tmp_path / "map.tif", tmp_path / "map")
    on_photo, on_map = longest_crack(tmp_path / "photo"), longest_crack(tmp_path / "map")
    assert (on_photo["surface"], on_map["surface"]) == ("wall-01", "plan")
    assert on_photo["length_m"] > 1
    # The map is resampled, which can move a doubtful tip by 35 px. A wrong unit would be a factor of 3.
    assert on_map["length_m"] == pytest.approx(on_photo["length_m"], abs=50 * pixel_m)


def test_only_the_legible_part_of_a_picture_is_inspected(tmp_path, wall):
    rgb, pixel_m = wall
    Image.fromarray(np.hstack([rgb, rgb // 12])).save(tmp_path / "half.png")
    Image.new("RGB", (300, 300)).save(tmp_path / "black.png")
    for name in ("half", "black"):
        inspect(tmp_path / f"{name}.png", tmp_path / name, Options(gsd_mm=1000 * pixel_m))
    half, black = (sheets(tmp_path / name)["wall-01"].row for name in ("half", "black"))
    assert [half["inspected_m2"], half["unseen_m2"]] == pytest.approx([(600 * pixel_m) ** 2] * 2, rel=0.1)
    assert black["inspected_m2"] == 0 and black["note"] == "not searched: its picture is too dark"


def test_the_same_input_gives_the_same_ids_in_any_folder(tmp_path, wall, monkeypatch):
    Image.fromarray(wall[0]).save(tmp_path / "wall.png")
    monkeypatch.setenv("FIELDKIT_CACHE_GB", "0")  # Both runs must do the work.
    first, second = (
        [
            d.defect_id
            for d in inspect(tmp_path / "wall.png", tmp_path / name, Options(gsd_mm=4.7, workers=n)).defects
        ]
        for name, n in (("a", 1), ("b", 3))
    )
    assert first
    assert first == second


@pytest.mark.parametrize("name", ["derived_feet_epsg2994", "derived_geographic_nodata0", "webodm_rgba_utm"])
def test_a_coarse_orthophoto_comes_out_in_metres_and_is_not_called_sound(tmp_path, data, name):
    inspect(data / "exports" / "orthophotos" / f"{name}.tif", tmp_path)
    plan = sheets(tmp_path)["plan"].row
    assert record(tmp_path)["crs"] in ("EPSG:3740", "EPSG:32610", "EPSG:32615")
    assert 0.25 < plan["pixel_size_m"] <= 0.5
    assert plan["inspected_m2"] == 0 < plan["unseen_m2"]


def test_an_orthophoto_with_no_scale_does_not_gain_one_on_a_second_pass(tmp_path):
    Image.new("RGB", (200, 200), "grey").save(tmp_path / "wall.png")
    inspect(tmp_path / "wall.png", tmp_path / "first")
    inspect(tmp_path / "first" / "surfaces" / "wall-01" / "ortho.tif", tmp_path / "second")
    assert record(tmp_path / "second")["units"] == "arbitrary"


def test_a_height_model_is_no_orthophoto(tmp_path, data):
    with pytest.raises(InputError, match=r"ngi_dem\.tif holds heights"):
        inspect(data / "exports" / "orthophotos" / "ngi_dem.tif", tmp_path)
