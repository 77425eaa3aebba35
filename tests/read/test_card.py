"""A card as it comes from the field reads as a clean copy of its photos does."""

import os
import shutil
import subprocess
import sys
import unicodedata
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image
from read.made_photos import write_photo

from fieldkit.core.errors import InputError
from fieldkit.core.overwrite import file_sha256
from fieldkit.core.progress import reporting_to
from fieldkit.read.control import read_control
from fieldkit.read.flight import read_flight
from fieldkit.read.photos import UnusablePhotoError, decode_photo, read_photo

NAMES = [f"DJI_{number:04d}.JPG" for number in range(1, 7)]
NOISE = np.random.default_rng(0).integers(0, 255, (480, 640), np.uint8)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    for shot, name in enumerate(NAMES):
        exif = {274: 6 if shot == 2 else 1, ExifTags.IFD.Exif: {36867: f"2025:02:11 09:24:0{shot}"}}
        write_photo(folder / name, np.roll(NOISE, shot), exif)
    return folder


def survey_files(folder, names):
    rows = [f"{name} {456000 + shot} 5421000 140" for shot, name in enumerate(names)]
    (folder / "geo.txt").write_text("\n".join(["EPSG:32632", *rows]), "utf-8")
    rows = [f"456000 5421000 130 {600 - shot} 400 {name} p1" for shot, name in enumerate(names)]
    (folder / "gcp_list.txt").write_text("\n".join(["EPSG:32632", *rows]), "utf-8")


def as_read(folder):
    """All that the later stages get, but for the photos' names."""
    flight = read_flight(folder, gcp="auto")
    [point] = read_control(flight.gcp, flight.photos).points
    facts = [
        (replace(p, name="", path=None), p.path.read_bytes(), point.marks[p.name]) for p in flight.photos
    ]
    return facts, flight.cloud


def test_a_messy_card_reads_as_a_clean_one_and_what_is_skipped_is_named(clean, tmp_path, caplog):
    card, tidy = tmp_path / "carte é 寺", shutil.copytree(clean, tmp_path / "tidy")
    survey_files(tidy, NAMES)
    # Neither the folders nor the numbers are in the order taken, and macOS has taken the accents apart.
    places = ["Église/100MEDIA/DJI_0001.JPG", "Église/100MEDIA/DJI_0002.JPG", "Église/101MEDIA/DJI_0001.JPG"]
    places += ["Abside/a/b/DJI_0002.JPG", "Abside/a/b/DJI_0007.JPG", "Abside/a/b/DJI_0008.JPG"]
    for name, place in zip(NAMES, places, strict=True):
        (path := card / unicodedata.normalize("NFD", place)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(clean / name, path)
    survey_files(card, [*(place.replace("/", "\\") for place in places[:4]), "DJI_0007.JPG", "dji_0008.jpg"])
    last = (clean / NAMES[5]).read_bytes()
    named = {
        "Abside/a/b/DJI_0008 (1).JPG": (last, "a copy of Abside/a/b/DJI_0008.JPG"),
        "A/DJI_0007.JPG": (last[:50_000], "cut off"),
        "A/zeros.JPG": (last[:50_000].ljust(len(last), b"\0"), "cut off"),
        "A/empty.JPG": (b"", "not a JPEG"),
        "PRIVATE/M4ROOT/THMBNL/C0001T01.JPG": (write_photo(tmp_path / "t.jpg").read_bytes(), "a thumbnail"),
        "A/DJI_0009_T.JPG": (write_photo(tmp_path / "t.jpg", BandName="LWIR").read_bytes(), "thermal"),
        "A/PANO.JPG": (write_photo(tmp_path / "t.jpg", ProjectionType="x").read_bytes(), "panorama"),
    }
    others = ["A/DJI_0010.MP4", "A/DJI_0011.DNG", "A/._DJI_0001.JPG", ".Trashes/a.JPG", "$RECYCLE.BIN/a.JPG"]
    others += [f"out/{name}" for name in ("inspection.gpkg", "cloud.laz", "dsm.tif", "crops/C-1.jpg")]
    others += ["out/surfaces/plan/ortho.tif", "System Volume Information/a.JPG"]
    for name, (content, _) in (dict.fromkeys(others, (b"x", "")) | named).items():
        (card / name).parent.mkdir(parents=True, exist_ok=True)
        (card / name).write_bytes(content)
    before = {path: path.stat().st_mtime_ns for path in [card, *card.rglob("*")]}

    assert as_read(card) == as_read(tidy)
    skipped = read_flight(card).skipped
    assert skipped.keys() == named.keys() and all(named[name][1] in why for name, why in skipped.items())
    assert all(name in caplog.text for name in [*named, "DJI_0010.MP4", "DJI_0011.DNG"])
    # A folder's time would show even a file that was written and removed, which a read-only card forbids.
    assert {path: path.stat().st_mtime_ns for path in [card, *card.rglob("*")]} == before


@pytest.mark.skipif(os.name == "nt", reason="a link needs an administrator")
def test_a_photo_that_cannot_be_opened_is_named(clean, tmp_path):
    card = shutil.copytree(clean, tmp_path / "card")
    (card / "DJI_0000.JPG").symlink_to(tmp_path / "unplugged")
    flight = read_flight(card)
    assert [photo.name for photo in flight.photos] == NAMES and list(flight.skipped) == ["DJI_0000.JPG"]


def test_photos_with_no_time_are_in_the_order_of_their_numbers(tmp_path):
    names = ["b/9.jpg", "a/10.jpg", "b/11.jpg"]
    for shot, name in enumerate(names):
        write_photo(tmp_path / name, FlightYawDegree=shot)
    assert [photo.name for photo in read_flight(tmp_path).photos] == names


@pytest.mark.parametrize("variable", ["PROJ_LIB", "PROJ_DATA"])
def test_another_programs_proj_database_does_not_reach_a_caller_from_python(tmp_path, variable):
    (tmp_path / "proj.db").write_bytes(b"as PostGIS leaves it")
    script = """
import rasterio.warp, fieldkit.read
print(round(rasterio.warp.transform("EPSG:4326", "EPSG:32632", [9], [48])[0][0]))
"""
    environment = os.environ | {variable: str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert (done.stdout, done.stderr) == ("500000\n", "")


@pytest.mark.skipif(os.name == "nt", reason="a link needs an administrator")
def test_a_linked_folder_is_read_once(clean, tmp_path):
    card = tmp_path / "card"
    shutil.copytree(clean, card / "own", ignore=shutil.ignore_patterns(*NAMES[:3]))
    elsewhere = shutil.copytree(clean, tmp_path / "elsewhere", ignore=shutil.ignore_patterns(*NAMES[3:]))
    for name, target in {"a": elsewhere, "b": elsewhere, "c": card / "own", "up": tmp_path}.items():
        (card / name).symlink_to(target)
    flight = read_flight(card)
    assert [p.name for p in flight.photos] == [f"{'a' if i < 3 else 'own'}/{n}" for i, n in enumerate(NAMES)]
    assert not flight.skipped


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_name_that_is_not_unicode_can_be_stored(clean, tmp_path):
    card = shutil.copytree(clean, tmp_path / "card")
    (card / NAMES[0]).rename(card / os.fsdecode(b"caf\xe9.JPG"))
    assert read_flight(card).photos[0].name.encode() == rb"caf\udce9.JPG"


@pytest.mark.parametrize("suffix", ["png", "HEIC"])
def test_png_and_heic_photos_are_read_with_their_tags(clean, tmp_path, suffix):
    card, pixels, exif = (
        shutil.copytree(clean, tmp_path / "card"),
        np.zeros((480, 640, 3), np.uint8),
        Image.Exif(),
    )
    pixels[:100, :100, 0] = 255
    gps = {1: "N", 2: (48.0, 30.0, 0.0), 3: "E", 4: (8.0, 15.0, 0.0), 6: 140.0}
    exif.update({271: "Apple", ExifTags.IFD.Exif: {41989: 26}, ExifTags.IFD.GPSInfo: gps})
    for name in ("IMG_1", "DJI_0001", "DJI_0002_mask"):
        Image.fromarray(pixels).save(card / f"{name}.{suffix}", exif=exif.tobytes())
    flight = read_flight(card)
    [photo] = [photo for photo in flight.photos if photo.name not in NAMES]
    assert (photo.position.x, photo.position.y, photo.focal_px) == pytest.approx((8.25, 48.5, 481), abs=0.1)
    assert decode_photo(photo.path, 320)[25, 25] == pytest.approx((255, 0, 0), abs=4)
    assert list(flight.skipped.values()) == ["the same shot as DJI_0001.JPG", "a mask"]


def test_a_heic_is_upright_once_loaded_and_one_that_is_cut_off_is_named(tmp_path):
    exif, path = Image.Exif(), tmp_path / "a.heic"
    exif[274] = 6
    Image.fromarray(NOISE).convert("RGB").save(path, exif=exif.tobytes(), quality=10)
    photo = read_photo(path, "a.heic")
    assert (photo.height, photo.width, photo.quarter_turns) == (640, 480, 0)
    assert decode_photo(path, grey=True).shape == (640, 480)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(UnusablePhotoError):
        decode_photo(read_photo(path, "a.heic").path)


def test_too_many_photos_are_refused_with_their_count_before_their_tags_are_read(clean, monkeypatch):
    monkeypatch.setattr("fieldkit.read.card.MAX_PHOTOS", 4)
    monkeypatch.setattr("fieldkit.read.photos.exif_values", lambda *_: pytest.fail("The tags were read."))
    with pytest.raises(InputError, match=r"has 6 photo files, and the limit for one run is 4\. .*own folder"):
        read_flight(clean)


def test_skipped_files_do_not_count_toward_the_limit(clean, tmp_path, monkeypatch):
    monkeypatch.setattr("fieldkit.read.card.MAX_PHOTOS", len(NAMES))
    card = shutil.copytree(clean, tmp_path / "card")
    shutil.copytree(clean, card / "backup")
    (card / "cut.JPG").write_bytes((card / NAMES[0]).read_bytes()[:50_000])
    write_photo(card / "DJI_0001.png")
    write_photo(card / "thumbs/a.JPG")
    write_photo(card / "band.JPG", BandName="LWIR")
    write_photo(card / "thermal.JPG", np.zeros((1024, 1280), np.uint8), {271: "DJI"})
    assert len(read_flight(card).photos) == len(NAMES)


def test_reading_a_flight_shows_progress(clean):
    totals, done = [], []
    with reporting_to(lambda _, total: totals.append(total) or nullcontext(done.append)):
        read_flight(clean)
    assert totals == [sum(done)] == [len(NAMES)]


def test_files_of_one_size_are_read_whole_only_if_they_look_alike_and_only_once(tmp_path, monkeypatch):
    hashed = []
    monkeypatch.setattr("fieldkit.read.card.file_sha256", lambda p: hashed.append(p.stem) or file_sha256(p))
    for shot in range(3):
        Image.fromarray(np.roll(NOISE, shot + 1)).save(tmp_path / f"a{shot}.tif")
        (pixels := NOISE.copy())[100, 0] = shot
        Image.fromarray(pixels).save(tmp_path / f"b{shot}.tif")
    shutil.copy(tmp_path / "b1.tif", tmp_path / "b3.tif")
    assert read_flight(tmp_path).skipped == {"b3.tif": "a copy of b1.tif"}
    assert hashed == ["b0", "b1", "b2", "b3"]
