"""This module reads the marks in ``labels/``: boxes and polygons in per cent of a picture's sides."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.classes import IGNORE
from fieldkit.core.errors import InputError
from fieldkit.evaluate.samples import read_rgb

_LONGEST_PX = 1200


def read_marked_pictures(
    marks: Path, pictures: Path, data: Path, indices: Mapping[str, int]
) -> Iterator[tuple[str, Array, Array]]:
    """Yield each picture's name, its pixels and its mask, in which later marks paint over earlier ones.

    What is not marked as a class of ``indices`` is ignored.
    """
    if not marks.is_file():
        raise InputError(f"{marks}: no such file. Give labels/{marks.name} of fieldkit's source.")
    shapes = defaultdict(list)
    with marks.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            shapes[row["picture"]].append((row["class"], row["points_percent"]))
    for name, outlines in shapes.items():
        if not (path := (data if "/" in name else pictures) / name).is_file():
            raise InputError(f"{path}: no such picture. sources.csv beside {marks} says where it comes from.")
        rgb = read_reduced(path)
        mask = np.full(rgb.shape[:2], IGNORE, np.uint8)
        for class_name, text in outlines:
            cv2.fillPoly(mask, [_corners_px(text, rgb)], indices.get(class_name, IGNORE))
        yield name, rgb, mask


def read_reduced(path: Path) -> Array:
    rgb = read_rgb(path)
    scale = min(_LONGEST_PX / max(rgb.shape), 1)
    return cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _corners_px(points_percent: str, rgb: Array) -> Array:
    xy = np.array([point.split(",") for point in points_percent.split()], float) / 100 * rgb.shape[1::-1]
    corners = xy[[[0, 0], [1, 0], [1, 1], [0, 1]], [0, 1]] if len(xy) == 2 else xy
    return corners.round().astype(np.int32)
