"""Awkward flights, made from a few of the demo's photos. All synthetic."""

import hashlib
import os
from importlib.util import find_spec

import laspy
import numpy as np
import pytest
from PIL import Image
from survey.cards import ORBIT, TRUTH, card, facing
from survey.results import centres, record, rows, sheet_of, sheets

from fieldkit.pipeline import Options, inspect, load_profile

QUICK = load_profile("quick")


def fingerprint(folder):
    return {p: hashlib.sha256(p.read_bytes()).digest() for p in folder.rglob("*") if p.is_file()}


def test_an_empty_folder_says_what_to_give(tmp_path, fieldkit):
    done = fieldkit("inspect", tmp_path, "-o", tmp_path / "out")
    assert (done.returncode, done.stdout) == (2, "")
    assert "no JPEG or TIFF photos here. Give the folder" in done.stderr
    assert not (tmp_path / "out").exists()


def test_photos_that_do_not_overlap_say_how_to_fly(tmp_path, fieldkit, demo):
    flight = card(demo, tmp_path / "card", [facing(side, 1)[0] for side in ("south", "east", "north")])
    done = fieldkit("inspect", flight, "-o", tmp_path / "out", "--profile", "quick")
    assert done.returncode == 2
    assert "do not overlap enough to be matched. Fly again" in done.stderr
    assert "--close-ups" in done.stderr
    assert not list((tmp_path / "out").glob("[!.]*"))


def test_a_messy_card_is_inspected_its_bad_photos_named_and_nothing_on_it_changed(
    tmp_path, fieldkit, demo, monkeypatch
):
    names, flight = facing("south", 5), tmp_path / "carte é 寺"
    card(demo, flight / "100MEDIA", names[:3])
    card(demo, flight / "101MEDIA", names[3:])
    (flight / "101MEDIA" / names[3]).rename(flight / "101MEDIA" / names[0])
    whole = (flight / "100MEDIA" / names[0]).read_bytes()
    for name, content in {
        "CUT.JPG": whole[:90_000],
        "EMPTY.JPG": b"",
        "Z (1).JPG": whole,
        "._a.JPG": b"x",
        "DJI.MP4": b"x",
    }.items():
        (flight / "100MEDIA" / name).write_bytes(content)
    Image.new("RGB", (1600, 1200)).save(flight / "100MEDIA" / "BLACK.JPG")
    before = fingerprint(flight)
    monkeypatch.setenv("PROJ_LIB", str(tmp_path))  # as QGIS leaves it
    done = fieldkit("inspect", flight, "-o", tmp_path / "out", "--profile", "quick", "--until", "align")
    assert done.returncode == 0, done.stderr
    assert "Skipped 100MEDIA/CUT.JPG" in done.stderr
    assert "Skipped 100MEDIA/EMPTY.JPG" in done.stderr
    assert "Skipped 100MEDIA/BLACK.JPG: it is blank" in done.stderr
    assert len(centres(tmp_path / "out")) == 5
    unused = [row["name"] for row in rows(tmp_path / "out", "photos") if not row["used"] and row["note"]]
    assert sorted(unused) == [f"100MEDIA/{name}.JPG" for name in ("BLACK", "CUT", "EMPTY", "Z (1)")]
    assert fingerprint(flight) == before


def test_two_blocks_on_rtk_are_both_placed(tmp_path, demo):
    names = facing("south", 5) + facing("north", 5)
    inspect(card(demo, tmp_path / "card", names), tmp_path / "out", Options(QUICK, until="align"))
    solved = centres(tmp_path / "out")
    assert min(len(solved.keys() & names[:5]), len(solved.keys() & names[5:])) >= 4
    assert max(np.linalg.norm(solved[c.name] - c.centre_site) for c in ORBIT if c.name in solved) < 0.05


def test_with_no_position_there_are_no_metres_until_a_distance_gives_them(tmp_path, demo):
    names = facing("south", 5)
    flight, out = card(demo, tmp_path / "card", names, tags=False), tmp_path / "out"
    inspect(flight, out, Options(QUICK))
    assert record(out)["units"] == "arbitrary"
    assert any("--scale" in warning for warning in record(out)["warnings"])
    sizes = [[row[name] for name in ("length_m", "width_mm", "area_m2")] for row in rows(out, "defects")]
    assert sizes
    assert np.isnan(sizes).all()
    assert np.isnan([sheet.row["pixel_size_m"] for sheet in sheets(out).values()]).all()

    true = np.array([camera.centre_site for camera in ORBIT if camera.name in names])
    unscaled = np.array([centres(out)[name] for name in names])
    metres_per_unit = np.linalg.norm(true[0] - true[-1]) / np.linalg.norm(unscaled[0] - unscaled[-1])
    inspect(flight, tmp_path / "scaled", Options(QUICK, metres_per_unit=metres_per_unit, until="align"))
    scaled = np.array([centres(tmp_path / "scaled")[name] for name in names])
    assert record(tmp_path / "scaled")["units"] == "metres"
    assert scaled[:, 2] - scaled[0, 2] == pytest.approx(true[:, 2] - true[0, 2], abs=0.1)  # and it is level
    assert np.linalg.norm(scaled - scaled[0], axis=1) == pytest.approx(
        np.linalg.norm(true - true[0], axis=1), abs=0.1
    )


def test_a_cloud_of_half_the_wall_loses_nothing(tmp_path, demo):
    flight, south = card(demo, tmp_path / "card", facing("south", 4)), TRUTH.walls[0]
    cloud, (left, right, *_) = laspy.read(demo / "flight" / "cloud.laz"), south.corners_site
    cloud.points = cloud.points[(cloud.xyz - (left + right) / 2) @ (right - left) < 0]
    cloud.write(flight / "half.laz")
    inspect(flight, tmp_path / "out", Options(QUICK, until="ortho"))
    for weights in ((0.72, 0.08, 0.02, 0.18), (0.08, 0.72, 0.18, 0.02)):
        spot = south.corners_site.T @ weights
        sheet = sheet_of(tmp_path / "out", spot, south.normal_site)
        assert sheet.at("ortho", sheet.to_layer([spot]))[3] > 254


@pytest.mark.skipif(not (find_spec("open3d") or os.environ.get("CI")), reason="needs the mesh extra")
def test_occlusion_by_a_mesh_draws_the_same_wall(tmp_path, demo):
    flight, [wall] = card(demo, tmp_path / "card", facing("south", 4)), TRUTH.walls[:1]
    options = Options(QUICK, cloud=demo / "flight" / "cloud.laz", mesh="auto", until="ortho")
    inspect(flight, tmp_path / "out", options)
    spots = wall.corners_site.T @ np.random.default_rng(0).dirichlet([3] * 4, 300).T
    ours, plain = (sheet_of(out, spots[:, 0], wall.normal_site) for out in (tmp_path / "out", demo))
    a, b = (sheet.at("ortho", sheet.to_layer(spots.T)) for sheet in (ours, plain))
    assert (a[3] > 254).mean() > 0.98
    assert np.corrcoef(a[2], b[2])[0, 1] > 0.85
