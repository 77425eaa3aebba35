"""Small copies of real sites that are unlike the demo: a ruin with no GPS, a courtyard and a hill."""

import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation
from survey.results import figure, record, sheets

from fieldkit.pipeline import Options, inspect
from fieldkit.store.geopackage import open_geopackage
from fieldkit.store.manifest import read_values


def small(source, folder, longest_px, turn_every=0, quality=92):
    """A copy of a flight, with smaller photos. Turned ones say so nowhere."""
    (folder / "images").mkdir(parents=True)
    for number, path in enumerate(sorted((source / "images").iterdir()), 1):
        with Image.open(path) as photo:
            photo.thumbnail((longest_px, longest_px), Image.Resampling.LANCZOS)
            turn = 90 * (number % 3 + number // 3 % 3 + 1) if turn_every and number % turn_every == 0 else 0
            tags = {"exif": photo.info["exif"]} if "exif" in photo.info else {}
            photo.rotate(turn, expand=True).save(folder / "images" / path.name, quality=quality, **tags)
    if (source / "geo.txt").exists():
        shutil.copy(source / "geo.txt", folder)
    return folder


def run(flight, **options):
    inspect(flight, out := flight.with_name(f"{flight.name}-out"), Options(**{"until": "ortho"} | options))
    return out


def sizes(out):
    """The width and height of each elevation, in order."""
    frames = [entry["frame"] for entry in record(out)["surfaces"] if entry["kind"] != "plan"]
    return np.array([(frame["columns"] * frame["pixel"], frame["rows"] * frame["pixel"]) for frame in frames])


@pytest.fixture(scope="module")
def arch(tmp_path_factory, data):
    return run(small(data / "flights" / "cyprus-arch", tmp_path_factory.mktemp("arch") / "flight", 1000))


def test_an_arch_with_no_position_stands_whole_on_the_first_elevation(arch):
    assert {entry["kind"] for entry in record(arch)["surfaces"]} == {"wall"}
    assert record(arch)["surfaces"][0]["title"] == "Main elevation"
    red, _, blue, alpha = sheets(arch)["wall-01"].read("ortho")[0].astype(int)
    drawn = alpha > 0
    assert ndimage.label(drawn)[1] == 1
    crown = drawn[: len(drawn) // 20].any(0).nonzero()[0].mean().astype(int)
    assert not drawn[len(drawn) // 4 :, crown].any()  # the opening is not filled with what lies behind
    assert drawn[len(drawn) // 2, :crown].any() and drawn[len(drawn) // 2, crown:].any()
    assert np.mean(blue[drawn] > red[drawn] + 10) < 0.015  # sky


def test_the_courses_of_the_arch_are_level(arch):
    grey = sheets(arch)["wall-01"].read("ortho")[0][1]
    pier = grey[len(grey) // 2 :, : grey.shape[1] // 4]
    ends = cv2.createLineSegmentDetector().detect(pier)[0].reshape(-1, 2, 2)
    ends = ends[ndimage.binary_erosion(pier > 0, iterations=6)[tuple(ends.mean(1).astype(int).T[::-1])]]
    run_px, rise_px = (ends[:, 1] - ends[:, 0]).T
    level = (np.abs(rise_px) < 0.25 * np.abs(run_px)) & (np.abs(run_px) > 15)
    assert level.sum() >= 5
    slope = np.quantile(
        rise_px[level] / run_px[level], 0.5, weights=np.abs(run_px[level]), method="inverted_cdf"
    )
    assert abs(figure("slope of the courses, degrees", np.degrees(np.arctan(slope)))) < 2


def test_photos_that_are_turned_and_saved_again_give_the_same_elevation(arch, data, tmp_path):
    again = run(small(data / "flights" / "cyprus-arch", tmp_path / "flight", 1000, turn_every=3, quality=75))
    assert {entry["kind"] for entry in record(again)["surfaces"]} == {"wall"}
    assert sizes(again)[0] == pytest.approx(sizes(arch)[0], rel=0.06)


def test_an_imported_model_gives_the_same_surfaces_at_any_size_of_its_units(arch, tmp_path):
    with open_geopackage(arch / "inspection.gpkg", write=False) as database:
        photos = [photo for photo in read_values(database)["photos"] if photo["used"]]
    found = []
    for factor in (0.02, 50):
        flight = shutil.copytree(arch.with_name("flight"), tmp_path / f"times-{factor}")
        (model := tmp_path / f"model-{factor}").mkdir()
        cameras, images = [], []
        for number, photo in enumerate(photos, 1):
            lens, rotation = photo["lens"], np.array(photo["rotation"])
            numbers = lens["fx"], lens["fy"], lens["cx"] + 0.5, lens["cy"] + 0.5, *lens["distortion"][:4]
            cameras.append(
                f"{number} OPENCV {lens['width']} {lens['height']} {' '.join(map(str, numbers))}\n"
            )
            pose = (
                *Rotation.from_matrix(rotation).as_quat(scalar_first=True),
                *-factor * rotation @ photo["centre"],
            )
            images.append(f"{number} {' '.join(map(str, pose))} {number} {photo['name']}\n\n")
        for name, lines in (("cameras", cameras), ("images", images), ("points3D", [])):
            (model / f"{name}.txt").write_text("".join(lines), encoding="utf-8")
        found.append(sizes(run(flight, poses=model, until="surfaces")))
    assert found[0] == pytest.approx(found[1], rel=0.03)
    assert found[0][0, 0] / found[0][0, 1] == pytest.approx(sizes(arch)[0, 0] / sizes(arch)[0, 1], rel=0.08)


def test_each_range_of_a_courtyard_is_whole_on_one_elevation(data, tmp_path):
    out = run(small(data / "flights" / "castle", tmp_path / "flight", 1200))
    found = sheets(out)
    ranges = {found[name].row["title"]: size for name, size in zip(list(found)[:3], sizes(out), strict=False)}
    assert set(ranges) == {"South elevation", "North elevation", "West elevation"}
    assert all(ranges[f"{side} elevation"][0] > m for side, m in (("South", 31), ("North", 35), ("West", 25)))
    assert sizes(out)[:, 0].min() > 3  # No sheet is a sliver. A face of a tower is about 4 m wide.
    assert "plan" not in found
    for sheet in list(found.values())[:3]:  # pale plaster is not taken for the sky
        drawn = sheet.read("ortho")[0][3] > 0
        assert drawn.sum() > 0.97 * ndimage.binary_fill_holes(drawn).sum()
    assert record(out)["subject"]["share_on_surfaces"] > 0.75


def test_the_plan_of_a_hill_leaves_out_the_distant_slopes(data, tmp_path):
    out = run(small(data / "flights" / "palm-desert", tmp_path / "flight", 900))
    [(name, plan)] = sheets(out).items()
    bands, transform = plan.read("ortho")
    assert name == "plan"
    assert max(bands.shape[1:]) * transform.a < 260
    assert (bands[3] > 0).sum() * transform.a**2 > 8000
