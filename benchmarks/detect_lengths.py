"""Lay real cracks on real sound walls, and measure their length as they are, saved again and turned.

python benchmarks/detect_lengths.py --split test
"""

import argparse

import cv2
import numpy as np
import shapely
from detect_scores import pictures
from skimage.morphology import skeletonize

from fieldkit.core.arrays import Array
from fieldkit.core.classes import Label
from fieldkit.core.raster_reader import RasterReader
from fieldkit.detect import lines
from fieldkit.detect.find import detect
from fieldkit.detect.settings import DetectSettings
from fieldkit.detect.skeleton import build_graph
from fieldkit.detect.stages import DetectionModels

SIDE_PX, RADIUS_PX, WALLS = 416, 185, 16
CENTRE = (SIDE_PX / 2, SIDE_PX / 2)


def lay_crack(wall: Array, donor: Array, crack: Array) -> Array:
    """Darken the wall as the crack darkens its own."""
    grey, sound = donor.mean(axis=2) + 4, 1.0 * (cv2.dilate(crack.view(np.uint8), np.ones((5, 5))) == 0)
    beside = cv2.GaussianBlur(grey * sound, (0, 0), 12) / (cv2.GaussianBlur(sound, (0, 0), 12) + 1e-4)
    darkness = (1 - np.minimum(grey / (beside + 1), 1)) * cv2.GaussianBlur(1.0 * crack, (0, 0), 1)
    return (wall[:SIDE_PX, :SIDE_PX] * (1 - darkness[..., None])).astype(np.uint8)


def labelled_length_px(crack: Array) -> float:
    """The length of the label's skeleton, without the spurs that thinning leaves."""
    graph = build_graph(np.argwhere(skeletonize(crack))[:, ::-1].astype(float))
    tracks = [(min(graph.degree[a], graph.degree[b]), track) for a, b, track in graph.edges(data="track")]
    return sum(
        lines.length(lines.smooth(track, 1.5)) for ends, track in tracks if ends > 1 or len(track) > 12
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=("val", "test"), default="val")
    split = parser.parse_args().split
    detector = DetectionModels(DetectSettings(classes=("crack",))).detector
    disc = np.hypot(*(np.indices((SIDE_PX, SIDE_PX)) - SIDE_PX / 2)) < RADIUS_PX
    walls = [rgb for rgb, truth in pictures("facade-rissbilder", split) if not truth.any()][:WALLS]
    donors = [
        (rgb, (truth == Label.CRACK) & disc)
        for rgb, truth in pictures("crackseg-walls", split)
        if truth.shape == disc.shape
    ]
    donors = [(rgb, crack) for rgb, crack in donors if skeletonize(crack).sum() >= 100]
    rows, turn = [], cv2.getRotationMatrix2D(CENTRE, 45, 1)
    for wall, (donor, crack) in zip(walls, donors[:: len(donors) // len(walls)], strict=False):
        rgb = lay_crack(wall, donor, crack)
        saved = cv2.imdecode(cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, 75])[1], cv2.IMREAD_COLOR)
        turned = cv2.warpAffine(rgb, turn, disc.shape, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        found = [detect(RasterReader.of(copy), detector, None, 1).findings for copy in (rgb, saved, turned)]
        shared = shapely.Point(CENTRE).buffer(SIDE_PX / 2)  # Turning mirrors the corners.
        lengths = [sum(one.geometry_px.intersection(shared).length for one in some) for some in found]
        rows.append([labelled_length_px(crack), *lengths])
    labelled, measured, saved, turned = np.transpose(rows)
    print(
        f"{(abs(measured / labelled - 1) <= 0.1).sum()} of {len(rows)} cracks measure within 10%:",
        (measured / labelled).round(2),
    )
    print(f"The total is {measured.sum() / labelled.sum() - 1:+.0%} from the labels.")
    for change, lengths in (("saved again", saved), ("turned", turned)):
        print(f"It moves {lengths.sum() / measured.sum() - 1:+.0%} when the walls are {change}.")


if __name__ == "__main__":
    main()
