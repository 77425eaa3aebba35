"""A real church front, against its true cameras."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from survey.results import centres, figure, record, rows, sheets

from fieldkit.review import read_results


@pytest.fixture(scope="module")
def flight(data):
    return data / "flights" / "herz-jesu"


@pytest.fixture(scope="module")
def marks(flight):
    """The lines of the control list, by point."""
    by_point = {}
    for line in (flight / "gcp_list.txt").read_text(encoding="utf-8").splitlines()[1:]:
        by_point.setdefault(line.split()[-1], []).append(line.split())
    return by_point


@pytest.fixture(scope="module")
def noisy(tmp_path_factory, fieldkit, flight):
    out = tmp_path_factory.mktemp("noisy")
    done = fieldkit("inspect", flight / "images", "-o", out, "--geo", flight / "positions-noisy.txt")
    assert done.returncode == 0, done.stderr
    return out


@pytest.fixture(scope="module")
def to_truth(noisy, flight):
    """The similarity from the run's coordinates to the true ones, its rotation and scale, and its misfit."""
    lines = [line.split() for line in (flight / "geo.txt").read_text(encoding="utf-8").splitlines()[1:]]
    true, solved = np.array([line[1:4] for line in lines], float), centres(noisy)
    ours = np.array([solved[line[0]] for line in lines])
    a, b = ours - ours.mean(0), true - true.mean(0)
    rotation = Rotation.align_vectors(b, a)[0]
    scale = (b * rotation.apply(a)).sum() / (a * a).sum()

    def apply(xyz):
        return scale * rotation.apply(xyz - ours.mean(0)) + true.mean(0)

    return apply, rotation, scale, np.sqrt(((apply(ours) - true) ** 2).sum(1).mean())


def front(out):
    return max(sheets(out).values(), key=lambda sheet: sheet.row["inspected_m2"])


def test_noisy_positions_give_cameras_within_twelve_millimetres(to_truth):
    _, rotation, scale, rms_m = to_truth
    assert figure("camera RMS, m", rms_m) <= 0.012
    assert figure("out of plumb, degrees", np.degrees(np.arccos(rotation.as_matrix()[2, 2]))) <= 1
    assert abs(figure("error of scale", 1 / scale - 1)) < 0.02


def test_the_front_is_upright_unmirrored_and_true_to_scale(noisy, to_truth, marks, flight):
    sheet, (apply, rotation, scale, _) = front(noisy), to_truth
    assert sheet.row["sheet_right"] - sheet.row["sheet_left"] > 20
    middle = sheet.shape.origin_local
    surveyed = np.array([lines[0][:3] for lines in marks.values()], float)
    xyw = sheet.to_layer(rotation.inv().apply(surveyed - apply(middle[None])) / scale + middle)
    off_m = np.abs(sheet.at("relief", xyw)[0] - xyw[:, 2])
    assert figure("median error of the relief, m", np.nanmedian(off_m)) < 0.03
    # What is further right in a photo is further right on the sheet, and so for up.
    seen = [(xy, line[3:5]) for xy, lines in zip(xyw, marks.values(), strict=True) for line in lines]
    photos = [line[5] for lines in marks.values() for line in lines]
    best = max(sorted(set(photos)), key=photos.count)
    on_sheet, in_photo = zip(
        *(pair for pair, photo in zip(seen, photos, strict=True) if photo == best), strict=True
    )
    on_sheet, in_photo = np.array(on_sheet), np.array(in_photo, float)
    assert np.corrcoef(on_sheet[:, 0], in_photo[:, 0])[0, 1] > 0.9
    assert np.corrcoef(on_sheet[:, 1], in_photo[:, 1])[0, 1] < -0.9


def test_the_front_comes_first_and_is_searched_with_its_carving_in_neutral_light(noisy):
    entry, sheet = record(noisy)["surfaces"][0], front(noisy)
    assert (entry["id"], entry["title"]) == (sheet.row["id"], "South-west elevation")
    assert (
        figure("share searched", entry["inspected_m2"] / (entry["inspected_m2"] + entry["unseen_m2"])) > 0.95
    )
    assert entry["inspected_m2"] > 240
    assert figure("patches", len(read_results(noisy).surfaces[entry["id"]].unseen)) <= 15
    assert figure("disagreement, px", entry["disagreement_px"]) < 6
    red, _, blue, alpha = sheet.read("ortho")[0]
    assert abs(np.log(blue[alpha > 0].mean() / red[alpha > 0].mean())) < 0.08
    assert any("return" in one["description"] for one in record(noisy)["subject"]["unplaced"])


def test_the_sound_front_raises_few_alarms(noisy):
    inspected_m2, defects = sum(s.row["inspected_m2"] for s in sheets(noisy).values()), rows(noisy, "defects")
    assert inspected_m2 > 150
    assert figure("crack, m per m2", np.nansum([row["length_m"] for row in defects]) / inspected_m2) < 0.05
    assert figure("share of the area", np.nansum([row["area_m2"] for row in defects]) / inspected_m2) < 0.01


def test_five_points_control_and_five_check_and_a_wrong_mark_is_named(tmp_path, fieldkit, flight, marks):
    names = sorted(marks)
    control, check = (
        [list(line) for name in half for line in marks[name]] for half in (names[::2], names[1::2])
    )
    control[2][3] = str(float(control[2][3]) + 60)
    for name, lines in (("control.txt", control), ("check.txt", check)):
        (tmp_path / name).write_text("\n".join(["EPSG:32632", *map(" ".join, lines)]), encoding="utf-8")
    done = fieldkit(
        "inspect", flight / "images", "-o", tmp_path / "out", "--until", "align",
        "--gcp", tmp_path / "control.txt", "--check-points", tmp_path / "check.txt",
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    result, (*_, photo, point) = record(tmp_path / "out")["control"], control[2]
    assert result["rejected"] == [{"point": point, "photo": photo}]
    assert f"{point} in {photo}" in done.stderr
    errors_m = [
        np.linalg.norm([p["east_m"], p["north_m"], p["up_m"]])
        for p in result["points"]
        if p["role"] == "check"
    ]
    assert len(errors_m) == 5
    assert figure("worst check point, m", max(errors_m)) <= 0.015
