"""These test the documented limits. Each file here is only a header, so nothing more can have been read."""

import struct
import subprocess
import sys

import laspy
import numpy as np
import pytest
from read.made_photos import write_photo

from fieldkit.core.errors import InputError
from fieldkit.ground import filter_cloud
from fieldkit.ground.settings import GroundSettings
from fieldkit.read.cloud import open_cloud
from fieldkit.read.images import ImageFile
from fieldkit.read.photos import UnusablePhotoError, read_photo


def claiming(path, width, height, **tags):
    data = write_photo(path, **tags).read_bytes()
    at = data.index(b"\xff\xc0") + 5
    path.write_bytes(data[:at] + struct.pack(">HH", height, width) + data[at + 4 :])
    return path


@pytest.mark.parametrize("size", [(11_664, 8_750), (16_320, 12_240)])
def test_photos_of_100_and_200_megapixels_are_taken(tmp_path, size, recwarn):
    photo = read_photo(claiming(tmp_path / "a.jpg", *size), "a.jpg")
    assert (photo.width, photo.height) == size and not recwarn


@pytest.mark.parametrize("size", [(20_000, 13_000), (32_001, 500), (65_000, 65_000)])
def test_a_photo_past_the_limit_is_turned_away(tmp_path, size):
    with pytest.raises(UnusablePhotoError, match="250 megapixels or 32,000 px a side"):
        read_photo(claiming(tmp_path / "a.jpg", *size), "a.jpg")


def test_a_picture_that_must_be_decoded_whole_is_refused_past_the_limit(tmp_path):
    with ImageFile(claiming(tmp_path / "a.jpg", 22_000, 22_000)) as image:
        assert image.shape == (22_000, 22_000)
    with pytest.raises(InputError, match=r"a\.jpg is 23,000 x 23,000 px.*save it as a tiled TIFF"):
        ImageFile(claiming(tmp_path / "a.jpg", 23_000, 23_000))


def test_a_large_jpeg_is_turned_upright_in_a_program_that_reads_no_flight(tmp_path):
    path = claiming(tmp_path / "a.jpg", 22_000, 20_000, exif={274: 6})
    program = (
        "import sys, pathlib, fieldkit.read.images as m; print(m.ImageFile(pathlib.Path(sys.argv[1])).shape)"
    )
    shape = subprocess.check_output([sys.executable, "-c", program, path], text=True)
    assert shape.strip() == "(22000, 20000)"


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("a.ply", "ply\nformat ascii 1.0\nelement vertex 2000000001\nproperty float x\nend_header\n"),
        ("a.pts", "2000000001\n1 2 3\n"),
        ("a.ptx", "50000\n50000\n" + "0 0 0\n" * 8),
    ],
)
def test_a_cloud_that_says_it_has_too_many_points_is_refused(tmp_path, name, header):
    (tmp_path / name).write_text(header)
    with pytest.raises(InputError, match=f"{name} says it has .* the limit is 2,000,000,000"):
        open_cloud(tmp_path / name)


@pytest.mark.parametrize(("apart_m", "cause"), [(101_000, "101 km across"), (20_000, "rasters would be")])
def test_sites_too_far_apart_for_one_cloud_or_one_raster_are_refused(tmp_path, apart_m, cause):
    site = np.random.default_rng(0).uniform(0, (2, 2, 0.01), (4000, 3))
    cloud = laspy.create(point_format=2)
    cloud.x, cloud.y, cloud.z = np.vstack([site, site + np.array([apart_m, 20_000, 0])]).T
    cloud.write(tmp_path / "a.las")
    with pytest.raises(InputError, match=rf"a\.las.*{cause}"):
        filter_cloud(tmp_path / "a.las", tmp_path / "b.las", GroundSettings(), dtm=tmp_path / "dtm.tif")
    assert [path.name for path in tmp_path.iterdir()] == ["a.las"]
