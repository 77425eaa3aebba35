"""A made pass along a flat wall, whose distance and overlap are exact, and then real flights."""

import json
import shutil
from unittest.mock import patch

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageFilter
from pyproj import Geod
from read.made_photos import write_photo

from fieldkit.check import check_flight, quality
from fieldkit.core.errors import InputError

WIDTH, HEIGHT, STEP_PX, COUNT = 640, 480, 160, 10
GSD_M, FOCAL_PX = 0.012, 28 * WIDTH / 34.6


@pytest.fixture(scope="module")
def wall():
    rng = np.random.default_rng(0)
    pixels = np.full((HEIGHT, WIDTH + STEP_PX * COUNT), 128, np.uint8)
    for x, y, a, b, angle, grey in rng.uniform(
        (0, 0, 4, 4, 0, 50), (*pixels.shape[::-1], 30, 30, 180, 210), (3000, 6)
    ):
        cv2.ellipse(pixels, ((x, y), (2 * a, 2 * b), angle), grey, -1, cv2.LINE_AA)
    return pixels


@pytest.fixture(scope="module", autouse=True)
def shared_features():
    """The made flights have most of their photos in common, so each is searched for features only once."""
    extract, found = quality._extract_features, {}

    def extract_once(grey, photo, count):
        if (key := (hash(grey.tobytes()), photo.width, count)) not in found:
            found[key] = extract(grey, photo, count)
        return found[key]

    with patch.object(quality, "_extract_features", extract_once):
        yield


@pytest.fixture
def fly(wall, tmp_path):
    def fly(indices=range(COUNT), spoil=None, spoilt=(), jitter_m=0.0, renumber=False, **tags):
        rng = np.random.default_rng(1)
        for place, index in enumerate(indices):
            pixels = wall[:, index * STEP_PX :][:, :WIDTH]
            east_m, up_m = rng.normal((index * STEP_PX * GSD_M, 0), jitter_m)
            longitude, latitude, _ = Geod(ellps="WGS84").fwd(8.4, 49, 90, east_m)
            xmp = {"GpsLatitude": latitude, "GpsLongitude": longitude, "AbsoluteAltitude": 140 + up_m}
            xmp |= {"RelativeAltitude": 40, "GimbalPitchDegree": 0, "GimbalYawDegree": 0, "RtkFlag": 50}
            path = tmp_path / f"DJI_{place if renumber else index:04}.JPG"
            pixels = spoil(pixels) if index in spoilt else pixels
            write_photo(path, pixels, {ExifTags.IFD.Exif: {41989: 28}}, **xmp | tags)
        return tmp_path

    return fly


def test_a_good_pass_gives_the_walls_distance_and_not_the_altitude(fly, fieldkit):
    done = fieldkit("check", fly(), "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["verdict"]) == (0, "good")
    assert report["overlap"] == pytest.approx(1 - STEP_PX / WIDTH, abs=0.02)
    assert report["distance_m"] == pytest.approx(GSD_M * FOCAL_PX, rel=0.03)
    assert report["finest_crack_mm"] == pytest.approx(1000 * GSD_M, rel=0.05)
    assert report["findings"]["rtk"]["status"] == "ok"


@pytest.mark.parametrize("tags", [{"GpsLatitude": ""}, {"RtkFlag": 0, "jitter_m": 3}])
def test_without_good_positions_the_finest_crack_is_unknown(fly, tags):
    report = check_flight(fly(**tags))
    assert (report.verdict, report.finest_crack_mm, report.distance_m) == ("good", None, None)
    assert (report.findings["detail"].status, report.findings["rtk"].status) == ("unknown", "warning")


def test_a_flight_too_coarse_for_the_cracks_wanted_is_told_how_close_to_fly(fly):
    report = check_flight(fly(range(4), RtkFlag=34), crack_mm=6)
    assert report.verdict == "fly again" and "from 3.1 m" in report.fly_again[0]
    assert "not fixed in 4 of 4" in report.findings["rtk"].message


@pytest.mark.parametrize(
    ("topic", "spoil"),
    [
        ("blur", lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 3)),
        ("blur", lambda pixels: cv2.blur(pixels, (11, 1))),
        ("exposure", lambda pixels: cv2.convertScaleAbs(pixels, alpha=2)),
        ("exposure", lambda pixels: pixels // 10),
    ],
)
def test_a_spoilt_run_is_named(fly, topic, spoil):
    report = check_flight(fly(spoil=spoil, spoilt=(4, 5, 6)))
    assert report.findings[topic].photos == ["DJI_0004.JPG", "DJI_0005.JPG", "DJI_0006.JPG"]
    assert report.fly_again[0].startswith("From DJI_0004.JPG to DJI_0006.JPG (near 49.00000, 8.40013)")


@pytest.mark.parametrize("sigma_px", [2, 4])
def test_blur_is_measured_in_pixels_even_when_every_photo_has_it(fly, sigma_px):
    report = check_flight(fly(range(3), lambda pixels: cv2.GaussianBlur(pixels, (0, 0), sigma_px), range(3)))
    assert report.verdict == "fly again"
    assert [photo.blur_px for photo in report.photos] == pytest.approx([sigma_px] * 3, rel=0.2)


def test_a_white_sky_is_no_fault(fly):
    def sky(pixels):
        return np.where(np.arange(HEIGHT)[:, None] < 0.35 * HEIGHT, 255, pixels).astype(np.uint8)

    assert check_flight(fly(range(3), sky, range(3))).verdict == "good"


@pytest.mark.parametrize(("renumber", "after"), [(False, "0006"), (True, "0004")])
def test_missing_photos_leave_a_gap_that_is_placed(fly, renumber, after):
    report = check_flight(fly([0, 1, 2, 3, 6, 7, 8], renumber=renumber))
    assert report.fly_again == [
        f"The gap between DJI_0003.JPG and DJI_{after}.JPG, 6 m apart (near 49.00000, 8.40012)."
    ]


def test_too_little_overlap_throughout_fails(fly):
    report = check_flight(fly([0, 3, 6, 9]))
    assert (report.verdict, report.findings["overlap"].status) == ("fly again", "fault")


def test_a_cut_off_file_is_named_and_the_rest_is_judged(fly, fieldkit_here):
    last = fly(range(5)) / "DJI_0004.JPG"
    last.write_bytes(last.read_bytes()[:20_000])
    done = fieldkit_here("check", last.parent)
    assert "DJI_0004.JPG, damaged or cut off" in done.stdout and "Verdict: good." in done.stdout


def test_a_file_is_no_flight(fly):
    with pytest.raises(InputError, match="not a folder"):
        check_flight(fly([0]) / "DJI_0000.JPG")


def test_a_real_mapping_flight_is_good_but_too_coarse_for_cracks(data):
    report = check_flight(data / "flights/brighton-beach")
    assert (report.verdict, report.findings["detail"].status) == ("good", "warning")
    assert report.distance_m == pytest.approx(39, abs=2)  # flown 40 m above a take-off point among trees


def test_a_real_facade_with_no_exif_is_good_and_measured(data):
    report = check_flight(data / "flights/herz-jesu")
    assert (report.verdict, report.findings["rtk"].status) == ("good", "unknown")
    assert report.gsd_mm == pytest.approx(7.0, rel=0.1)  # 12.8 m away, with a true focal length of 1840 px


def test_a_real_flight_once_spoilt_is_told_where(data, tmp_path):
    folder = shutil.copytree(
        data / "flights/brighton-beach/images", tmp_path / "f", copy_function=shutil.copyfile
    )
    folder.chmod(0o755)
    spoils = {
        "DJI_0019.JPG": lambda image: image.filter(ImageFilter.BoxBlur((4, 0))),
        "DJI_0020.JPG": lambda image: image.filter(ImageFilter.GaussianBlur(3)),
        "DJI_0033.JPG": lambda image: image.point(lambda value: min(2 * value, 255)),
    }
    for name, spoil in spoils.items():
        with Image.open(folder / name) as image:
            spoil(image).save(folder / name, exif=image.info["exif"], xmp=image.info["xmp"])
    for number in (26, 27):
        (folder / f"DJI_00{number}.JPG").unlink()
    report = check_flight(folder)
    assert report.findings["blur"].photos == ["DJI_0019.JPG", "DJI_0020.JPG"]
    assert report.findings["exposure"].photos == ["DJI_0033.JPG"]
    assert any("between DJI_0025.JPG and DJI_0028.JPG" in place for place in report.fly_again)
