"""A real nadir flight on consumer GPS, against the cloud that was published with it."""

import cv2
import laspy
import numpy as np
import pytest
import rasterio
from PIL import Image
from scipy import ndimage
from survey.results import centres, figure, sheets

from fieldkit.align.stage import align_flight
from fieldkit.pipeline import load_profile
from fieldkit.read.flight import read_flight

CELL_M = 0.2


@pytest.fixture(scope="module")
def out(tmp_path_factory, fieldkit, data):
    folder = tmp_path_factory.mktemp("brighton")
    done = fieldkit("inspect", data / "flights" / "brighton-beach" / "images", "-o", folder)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def reference(data):
    """Each cell's position, brightness, height and spread of heights. Rows run north."""
    cloud = laspy.read(data / "flights" / "brighton-beach" / "reference.laz")
    low = cloud.xyz[:, :2].min(0)
    column, row = ((cloud.xyz[:, :2] - low) // CELL_M).astype(int).T
    shape = row.max() + 1, column.max() + 1
    count, grey, height, square = (
        cv2.blur(np.bincount(row * shape[1] + column, w, np.prod(shape)).reshape(shape).astype(float), (3, 3))
        for w in (None, np.asarray(cloud.red, float), cloud.xyz[:, 2], cloud.xyz[:, 2] ** 2)
    )
    count[count < 0.3] = np.nan
    xy = (np.dstack(np.meshgrid(np.arange(shape[1]), np.arange(shape[0]))) + 0.5) * CELL_M + low
    return xy, grey / count, height / count, np.sqrt(np.abs(square / count - (height / count) ** 2))


@pytest.fixture(scope="module")
def shifts_m(out, reference):
    """Where each 16 m square of the reference is found in our plan, less where it is in the reference."""
    xy, grey, _, _ = reference
    red, _, _, alpha = sheets(out)["plan"].at("ortho", xy)
    ours, found, side, reach = cv2.GaussianBlur(np.nan_to_num(red), (0, 0), 1), [], 80, 30
    for top in range(reach, len(grey) - side - reach, side // 2):
        for left in range(reach, grey.shape[1] - side - reach, side // 2):
            square = np.s_[top : top + side, left : left + side]
            if np.isfinite(grey[square]).mean() > 0.97 and (alpha[square] > 254).all():
                wanted = np.nan_to_num(grey[square], nan=np.nanmean(grey[square])).astype(np.float32)
                around = ours[top - reach : top + side + reach, left - reach : left + side + reach]
                found.append(
                    np.subtract(
                        cv2.minMaxLoc(cv2.matchTemplate(around, wanted, cv2.TM_CCOEFF_NORMED))[3], reach
                    )
                )
    assert len(found) >= 10
    return np.array(found) * CELL_M


def test_all_photos_make_one_plan_and_no_false_wall(out):
    assert len(centres(out)) == 18
    assert list(sheets(out)) == ["plan"]


def test_photos_stripped_of_all_tags_are_still_seen_to_look_down(tmp_path, data):
    for path in sorted((data / "flights" / "brighton-beach" / "images").iterdir())[7:11]:
        Image.fromarray(np.asarray(Image.open(path))).save(tmp_path / path.name)
    alignment = align_flight(read_flight(tmp_path), load_profile("quick").align)
    assert max(camera.rotation[2, 2] for camera in alignment.cameras) < -0.95


def test_the_plan_lies_within_three_metres_and_in_one_piece(shifts_m):
    assert figure("worst offset of a square, m", np.linalg.norm(shifts_m, axis=1).max()) <= 3
    # A broken road would move one square against the rest.
    assert (
        figure(
            "worst square against the rest, m",
            np.linalg.norm(shifts_m - np.median(shifts_m, 0), axis=1).max(),
        )
        < 1
    )


def test_the_surface_model_is_within_thirty_centimetres_on_open_ground(out, reference, shifts_m):
    xy, _, height, spread = reference
    open_ground = ndimage.binary_erosion(spread < 0.1, iterations=5)
    with rasterio.open(out / "dsm.tif") as dsm:
        column, row = ~dsm.transform @ (xy[open_ground] + np.median(shifts_m, axis=0)).T
        ours = ndimage.map_coordinates(dsm.read(1), [row - 0.5, column - 0.5], order=1, cval=np.nan)
    rise = ours - height[open_ground]
    assert np.isfinite(rise).mean() > 0.8
    assert figure("median error of the DSM, m", np.nanmedian(np.abs(rise - np.nanmedian(rise)))) <= 0.3
