from dataclasses import replace

import pytest
from pyproj import Transformer
from read.made_photos import LATITUDE, LONGITUDE, photo

from fieldkit.core.errors import InputError
from fieldkit.read.geo import apply_geo, read_geo


@pytest.fixture
def geo(tmp_path):
    def write(text):
        (tmp_path / "geo.txt").write_bytes(text.encode())
        return tmp_path / "geo.txt"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "EPSG:32632\nmy photo.JPG 456001.5 5421005.25 140.5",
        "\ufeffWGS84 UTM 32N\r\n\r\nmy photo.JPG\t456001,5\t5421005,25\t140,5\r\n",
        "Flight 12 03 2024;;;\nEPSG:32632;;;\nphoto;x;y;z\nmy photo.JPG;456001,5;5421005,25;140,5",
        'epsg:32632,,,\n"my photo.JPG","456001,5","5421005,25","140,5"',
        "EPSG:32632\nNorthing (m),Easting (m),Height,Image\n5421005.25,456001.5,140.5,my photo.JPG",
        "# by PPK\n+proj=utm +zone=32 +datum=WGS84\nmy photo.JPG 456001,5 5421005,25 140,5",
    ],
)
def test_a_position_reads_the_same_however_it_was_saved(geo, text):
    at = read_geo(geo(text))["my photo.jpg"]
    assert (at.crs.utm_zone, at.x, at.y, at.height_m, at.horizontal_m) == (
        "32N",
        456001.5,
        5421005.25,
        140.5,
        None,
    )


def test_accuracies_follow_the_angles_and_feet_become_metres(geo):
    at = read_geo(geo("EPSG:2251\na.jpg 26607594 -26813 100 10 20 30 0.02 0.05"))["a.jpg"]
    assert (at.height_m, at.horizontal_m, at.vertical_m) == pytest.approx((30.48, 0.02, 0.05))


def test_accuracies_are_in_the_unit_of_their_headings(geo):
    text = "EPSG:32632\nphoto,x,y,z,Horz accuracy (cm),Vert accuracy (mm)\na.jpg,456001,5421005,140,2,50"
    at = read_geo(geo(text))["a.jpg"]
    assert (at.horizontal_m, at.vertical_m) == pytest.approx((0.02, 0.05))


def test_an_angle_is_not_taken_for_a_height(geo):
    assert read_geo(geo("EPSG:32632\nphoto,x,y,yaw\na.jpg,456001,5421005,91.5"))["a.jpg"].height_m is None


def test_earth_centred_positions_become_degrees_and_ellipsoidal_heights(geo):
    xyz = Transformer.from_crs(4979, 4978, always_xy=True).transform(LONGITUDE, LATITUDE, 188.5)
    [placed] = apply_geo(
        [photo("a.jpg", LONGITUDE, LATITUDE)], geo(f"EPSG:4978\na.jpg {xyz[0]:.4f} {xyz[1]:.4f} {xyz[2]:.4f}")
    )
    at = placed.position
    assert (at.x, at.y) == pytest.approx((LONGITUDE, LATITUDE), abs=1e-8) and at.crs.is_geographic
    assert at.height_m == pytest.approx(188.5, abs=1e-3) and "ellipsoidal" in at.height_reference


def test_the_file_replaces_the_gps_and_the_two_are_never_mixed(geo, caplog):
    photos = [photo(name, LONGITUDE, LATITUDE) for name in ("images/A.JPG", "images/b.jpg", "images/c.jpg")]
    placed = apply_geo(
        photos, geo("EPSG:32632\na.jpg 456001 5421005 140\nD:\\job\\images\\b.jpg 456002 5421005 141")
    )
    assert [p.position and p.position.height_m for p in placed] == [140, 141, None]
    assert "images/c.jpg" in caplog.text


def test_a_file_with_no_heights_keeps_the_drones(geo):
    [placed] = apply_geo([photo("a.jpg", LONGITUDE, LATITUDE, 77)], geo("EPSG:32632\na.jpg 456001 5421005"))
    assert (placed.position.x, placed.position.height_m) == (456001, 77)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1/a.jpg 456001 5421005 140", "no coordinate system"),
        ("EPSG:99999\n1/a.jpg 456001 5421005 140", "line 1.*not a known"),
        ("EPSG:32632", "no positions"),
        ("EPSG:32632\n1/a.jpg 5421005 456001 140", "swapped"),
        ("EPSG:4326\n1/a.jpg 48.9403 8.3992 140", "swapped"),
        ("EPSG:32633\n1/a.jpg 456001 5421005 140", "zone 32N"),
        ("EPSG:32632\n1/a.jpg 456001 54210O5 140", "line 2.*54210O5"),
        ("EPSG:32632\n1/a.jpg,456001,5,5421005,2,140,5", "decimal mark"),
        ("EPSG:32632\n1/a.jpg 456001 5421005 1\n1/a.jpg 456002 5421005 1", "twice"),
        ("EPSG:32632\na.jpg 456001 5421005 140", "1/a.jpg or 2/a.jpg"),
        ("EPSG:32632\n3/a.jpg 456001 5421005 140", "none of the photos"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cause(geo, text, cause):
    with pytest.raises(InputError, match=f"geo.txt.*{cause}"):
        apply_geo([photo(name, LONGITUDE, LATITUDE) for name in ("1/a.jpg", "2/a.jpg")], geo(text))


@pytest.mark.parametrize(
    ("system", "east", "north"),
    [
        ("EPSG:32632", 456001, 5421005),
        ("+proj=utm +zone=32 +datum=WGS84", 456001, 5421005),
        ("EPSG:2056+5728", 2540500, 1181200),
        ("EPSG:31467", 3456001, 5423005),
    ],
)
def test_swapped_axes_are_named_even_when_the_photos_have_no_gps(geo, system, east, north):
    photos = [replace(photo("a.jpg", LONGITUDE, LATITUDE), position=None)]
    assert apply_geo(photos, geo(f"{system}\na.jpg {east} {north} 140"))[0].position.x == east
    with pytest.raises(InputError, match="swapped"):
        apply_geo(photos, geo(f"{system}\na.jpg {north} {east} 140"))
