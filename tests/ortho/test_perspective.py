"""One photo has a scale only if it is square-on."""

import cv2
import numpy as np
import pytest
from PIL import Image

from fieldkit.ortho.imported import place_photo
from fieldkit.ortho.perspective import estimate_scale_range
from fieldkit.read.images import ImageFile


def ashlar():
    grey = np.random.default_rng(0).normal(170, 5, (600, 900)).astype(np.uint8)
    for course, top in enumerate(range(0, 600, 50)):
        grey[top : top + 3] = 80
        for left in range(55 * (course % 2), 900, 110):
            grey[top : top + 50, left : left + 3] = 80
    return grey


def receding(grey, ratio):
    corners, cut = np.float32([(0, 0), (900, 0), (900, 600), (0, 600)]), 300 * (1 - 1 / ratio)
    shown = corners + np.float32([(0, cut), (0, 0), (0, 0), (0, -cut)])
    return cv2.warpPerspective(grey, cv2.getPerspectiveTransform(shown, corners), (900, 600))


def gable():
    grey = np.full((600, 900), 170, np.uint8)
    for inset in range(0, 200, 40):
        cv2.polylines(grey, [np.int32([(inset, 599), (450, inset), (899 - inset, 599)])], False, 60, 4)
    return grey


@pytest.mark.parametrize(
    ("grey", "ratio"),
    [
        (ashlar(), 1),
        (cv2.warpAffine(ashlar(), cv2.getRotationMatrix2D((450, 300), 8, 1.3), (900, 600)), 1),
        (gable(), 1),
        (0 * ashlar(), 1),
        (receding(ashlar(), 1.15), 1.15),
        (receding(ashlar(), 2), 2),
        (receding(ashlar(), 2).T, 2),
    ],
)
def test_a_steeply_oblique_photo_gets_no_scale(tmp_path, grey, ratio):
    Image.fromarray(grey).save(tmp_path / "wall.png")
    with ImageFile(tmp_path / "wall.png") as image:
        assert estimate_scale_range(image) == pytest.approx(ratio, rel=0.15)
        assert place_photo(image, "wall", 5).frame.scaled == (ratio < 2)


def test_real_photos_of_a_church_from_the_side_and_from_in_front(data):
    for name, scaled in (("0001.jpg", False), ("0008.jpg", True)):
        with ImageFile(data / "flights/herz-jesu/images" / name) as image:
            assert place_photo(image, "wall", 7).frame.scaled == scaled
