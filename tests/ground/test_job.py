import subprocess
import sys
from dataclasses import replace

import laspy
import numpy as np
import pye57
import pytest
import rasterio
from ground.scenes import town, write_las
from pyproj import CRS
from rio_cogeo import cog_validate

from fieldkit.core.errors import InputError
from fieldkit.ground import GroundSettings, filter_cloud, metric
from fieldkit.read import cloud_las
from fieldkit.read.cloud import open_cloud

DEFAULTS = GroundSettings()
FOOT_M = 1200 / 3937
ORIGIN = np.array([500_000, 5_400_000, 300])
HOUSE = np.add(ORIGIN[:2], (17, 15))


@pytest.fixture(scope="module")
def scene():
    xyz, _, part = town(100)
    return xyz.round(2) + ORIGIN, part


@pytest.fixture
def source(scene, tmp_path):
    return write_las(tmp_path / "église.laz", scene[0])


def ground_of(path, **options):
    filter_cloud(path, path.with_name("out.laz"), DEFAULTS, **options)
    return np.array(laspy.read(path.with_name("out.laz")).classification) == 2


def value_at(path, xy):
    with rasterio.open(path) as raster:
        return next(raster.sample([xy]))[0]


def test_the_command_writes_classes_and_three_cogs(fieldkit, scene, source, tmp_path):
    dtm, dsm, height = (tmp_path / "new" / f"{name}.tif" for name in ("dtm", "dsm", "height"))
    options = "--dtm", dtm, "--dsm", dsm, "--height", height, "--cloth-resolution", 0.5, "--rigidness", 3
    done = fieldkit("ground", source, "-o", tmp_path / "out.laz", *options)
    assert done.returncode == 0, done.stderr
    found = np.array(laspy.read(tmp_path / "out.laz").classification) == 2
    assert (found == (scene[1] == "ground")).mean() > 0.999
    assert f"{found.sum():,}" in done.stdout
    house, under = HOUSE, 300 + 6 * np.sin(17 / 60) + 4 * np.cos(15 / 45)
    for path, expected in ((dtm, under), (dsm, under + 6), (height, 6)):
        assert cog_validate(path, quiet=True)[0]
        assert value_at(path, house) == pytest.approx(expected, abs=0.1)
        with rasterio.open(path) as raster:
            assert (raster.crs.to_epsg(), raster.res) == (32632, (0.5, 0.5))
            assert np.isfinite(raster.read(1)).all()


@pytest.mark.parametrize(
    ("crs", "metres"), [("EPSG:2263", (FOOT_M,) * 3), ("EPSG:32632+6360", (1, 1, FOOT_M))]
)
def test_feet_give_the_same_ground_and_rasters_in_feet(scene, source, tmp_path, crs, metres):
    in_feet = write_las(tmp_path / "feet.laz", scene[0] / metres, crs)
    assert (ground_of(in_feet, height=tmp_path / "height.tif") == ground_of(source)).all()
    house = HOUSE / metres[:2]
    assert value_at(tmp_path / "height.tif", house) == pytest.approx(6 / FOOT_M, abs=0.3)


def test_degrees_give_the_same_ground(scene, tmp_path):
    degrees = (scene[0] - ORIGIN) / (55_600, 111_200, 1) + (10, 60, 0)
    path = write_las(tmp_path / "degrees.laz", degrees, "EPSG:4326", (1e-8, 1e-8, 1e-3))
    assert (ground_of(path, height=tmp_path / "height.tif") == (scene[1] == "ground")).mean() > 0.999
    house = 10 + 17 / 55_600, 60 + 15 / 111_200
    assert value_at(tmp_path / "height.tif", house) == pytest.approx(6, abs=0.1)


def test_a_geocentric_cloud_is_refused(scene, tmp_path):
    path = write_las(tmp_path / "ecef.laz", scene[0] - ORIGIN + (4.2e6, 0.7e6, 4.74e6), "EPSG:4978")
    with pytest.raises(InputError, match="geocentric"):
        ground_of(path)


def test_chunks_and_tiles_on_disk_give_the_same_ground_and_a_seamless_dtm(source, tmp_path, monkeypatch):
    whole = ground_of(source, dtm=tmp_path / "whole.tif")
    monkeypatch.setattr(metric, "_POINTS_IN_MEMORY", 0)
    monkeypatch.setattr(cloud_las, "CHUNK_POINTS", 3000)
    assert (ground_of(source, dtm=tmp_path / "tiled.tif", block_points=4000) == whole).mean() >= 0.999
    with rasterio.open(tmp_path / "whole.tif") as one, rasterio.open(tmp_path / "tiled.tif") as other:
        assert 0 < np.abs(one.read(1) - other.read(1)).max() < 0.1


def test_classes_in_the_file_play_no_part(source, tmp_path):
    cloud = laspy.read(source)
    cloud.classification = np.random.default_rng(0).choice([2, 6, 7, 18], len(cloud))
    cloud.write(tmp_path / "classed.laz")
    assert (ground_of(tmp_path / "classed.laz") == ground_of(source)).all()


@pytest.mark.parametrize("name", ["cut.las", "cut.laz"])
@pytest.mark.parametrize("share", [0, 0.0005, 0.002, 0.5, 0.99])
def test_a_cut_off_file_leaves_no_output(scene, tmp_path, name, share):
    path = write_las(tmp_path / name, scene[0])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"{name} is cut off"):
        ground_of(path, dtm=tmp_path / "dtm.tif")
    assert list(tmp_path.iterdir()) == [path]


def test_the_input_is_never_overwritten(fieldkit_here, source, tmp_path):
    before = source.read_bytes()
    done = fieldkit_here("ground", source, "-o", source)
    assert done.returncode == 2
    assert "would overwrite an input" in done.stderr
    with pytest.raises(InputError, match="an input"):
        ground_of(source, dtm=source, overwrite=True)
    with pytest.raises(InputError, match="another output"):
        ground_of(source, dtm=tmp_path / "a.tif", dsm=tmp_path / "a.tif")
    assert source.read_bytes() == before


@pytest.mark.parametrize("name", ["out.laz", "dtm.tif", "dsm.tif", "height.tif"])
def test_only_its_own_unchanged_outputs_are_replaced(source, tmp_path, name):
    rasters, mine = {kind: tmp_path / f"{kind}.tif" for kind in ("dtm", "dsm", "height")}, tmp_path / name
    for cause in ("no record", "has been changed"):
        mine.write_bytes(b"mine")
        with pytest.raises(InputError, match=f"{name} is in the way.*{cause}"):
            ground_of(source, **rasters)
        assert mine.read_bytes() == b"mine"
        ground_of(source, **rasters, overwrite=True)
        assert mine.read_bytes() != b"mine"
    assert ground_of(source, **rasters).any()


# The disk is a small tmpfs that only this shell sees. The second run has room to start, but not to finish.
ON_A_SMALL_DISK = """
mount -t tmpfs -o size=4m disk "$1" && cd "$1" || exit 77
"$0" -m fieldkit ground "$2" -o out.laz --dtm dtm.tif >&2 && sha256sum * && echo --
head -c $(($(df -B1 --output=avail . | tail -1) - $(stat -c %s out.laz) * 3 / 4)) /dev/zero > .filler
"$0" -m fieldkit ground "$2" -o out.laz --rigidness 3 2>&1
echo "status $?" && echo -- && sha256sum * && ls -d .partial*
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a mount namespace")
def test_a_disk_that_fills_is_named_and_the_earlier_results_stay(source, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    shell = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        ON_A_SMALL_DISK,
        sys.executable,
        disk,
        source,
    ]
    done = subprocess.run(shell, capture_output=True, text=True, check=False)
    if done.returncode == 77 or done.stderr.startswith("unshare:"):
        pytest.skip("this user may not mount a small disk")
    before, said, after = done.stdout.split("--\n")
    *_, error, status = said.splitlines()
    assert error.startswith(f"Error: The disk of {disk} is full") and status == "status 1"
    assert len(before.splitlines()) == 2 and after == before


@pytest.mark.parametrize(("code", "keyword"), [(32632, "PROJCS["), (6247, "PROJCRS[")])
def test_a_new_las_gets_wkt1_if_its_system_has_one(scene, tmp_path, monkeypatch, code, keyword):
    with pye57.E57(str(tmp_path / "scan.e57"), "w") as scan:
        scan.write_scan_raw(
            {f"cartesian{axis}": at for axis, at in zip("XYZ", (scene[0] - ORIGIN).T, strict=True)}
        )
    monkeypatch.setattr(
        "fieldkit.ground.filter_file.open_cloud", lambda path: replace(open_cloud(path), crs=CRS(code))
    )
    ground_of(tmp_path / "scan.e57", dtm=tmp_path / "dtm.tif")
    [record] = laspy.read(tmp_path / "out.laz").vlrs.get("WktCoordinateSystemVlr")
    assert record.string.startswith(keyword) and CRS(record.string).to_epsg() == code
    with rasterio.open(tmp_path / "dtm.tif") as dtm:
        assert dtm.crs.to_epsg() == code


def test_rasters_are_refused_in_a_system_that_a_geotiff_would_drop(scene, tmp_path):
    path = write_las(tmp_path / "city.laz", scene[0], "+proj=col_urban +lat_0=4.7 +lon_0=-74.1 +h_0=2600")
    with pytest.raises(InputError, match=r"city\.laz is in .* a GeoTIFF cannot hold"):
        ground_of(path, dtm=tmp_path / "dtm.tif")
    assert ground_of(path).any()


def test_every_las_variant_keeps_its_points_attributes_and_crs(data, tmp_path):
    paths = sorted((data / "clouds/formats").glob("*.la[sz]"))
    assert len(paths) >= 22
    for path in paths:
        before = laspy.read(path)
        if len(before) < 2:
            with pytest.raises(InputError, match="too few points"):
                filter_cloud(path, tmp_path / "out.laz", DEFAULTS)
            continue
        filter_cloud(path, tmp_path / "out.laz", DEFAULTS)
        after = laspy.read(tmp_path / "out.laz")
        assert (after.classification == 2).any(), path
        after.classification = before.classification
        assert after.points.array.tobytes() == before.points.array.tobytes(), path
        assert np.array_equal(after.xyz, before.xyz), path
        assert open_cloud(tmp_path / "out.laz").crs == open_cloud(path).crs, path


def test_every_other_format_keeps_its_points_in_order(data, tmp_path):
    folder = data / "clouds/other-formats"
    paths = [path for path in folder.iterdir() if not path.name.startswith(("LICENSE", "SOURCE"))]
    assert len(paths) >= 9
    for path in paths:
        filter_cloud(path, tmp_path / "out.laz", DEFAULTS)
        before, (after,) = list(open_cloud(path).chunks()), open_cloud(tmp_path / "out.laz").chunks()
        assert np.abs(after.xyz - np.vstack([chunk.xyz for chunk in before])).max() < 1e-5, path
        if before[0].rgb is not None:
            assert np.array_equal(after.rgb, np.vstack([chunk.rgb for chunk in before])), path


def test_rows_of_zeros_do_not_stretch_the_terrain_or_round_the_heights(scene, tmp_path):
    xyz = scene[0][::10] + 0.004
    np.savetxt(tmp_path / "site.xyz", np.concatenate([np.zeros((len(xyz) // 100, 3)), xyz]), "%.3f")
    ground_of(tmp_path / "site.xyz", dtm=tmp_path / "dtm.tif")
    assert np.array(laspy.read(tmp_path / "out.laz").z)[-len(xyz) :] == pytest.approx(xyz[:, 2], abs=1e-4)
    with rasterio.open(tmp_path / "dtm.tif") as dtm:
        assert dtm.bounds.top - dtm.bounds.bottom < 110


def test_unnamed_degrees_and_point_numbers_are_refused(scene, tmp_path):
    xyz = scene[0][::50] + 0.004
    np.savetxt(tmp_path / "degrees.xyz", (xyz - ORIGIN) / (70_000, 111_000, 1) + (8, 48, 300), "%.8f")
    with pytest.raises(InputError, match=r"degrees\.xyz seems to be in degrees"):
        ground_of(tmp_path / "degrees.xyz")
    np.savetxt(tmp_path / "numbered.csv", np.column_stack([np.arange(len(xyz)) * 8 // 7, xyz]), "%.3f", ",")
    with pytest.raises(InputError, match=r"numbered\.csv seems to number its points"):
        ground_of(tmp_path / "numbered.csv")
