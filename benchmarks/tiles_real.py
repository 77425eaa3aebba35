"""Lost tiles in the three real photos of ``tilespall-samples``, squared up, with the ``tiles`` profile.

python benchmarks/tiles_real.py [FOLDER]      with FIELDKIT_DATA set; FOLDER keeps the pictures and masks
"""

import os
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from fieldkit.cli.segment import load_settings
from fieldkit.core.classes import Label
from fieldkit.detect.segment import segment_file
from fieldkit.detect.stages import DetectionModels
from fieldkit.evaluate.samples import read_rgb

SET = Path(os.environ["FIELDKIT_DATA"]) / "defects/tilespall-samples"
# A rectangle on each photo's main wall, clockwise from the top left, in per cent of the photo's sides.
# A model chose them by eye, once, without the masks.
CORNERS = {
    "image1": ((6.7, 16.6), (99.5, 40.7), (99.5, 86.4), (10.9, 74.6)),
    "image2": ((37.8, 5.7), (67.8, 18.4), (86.5, 98.3), (43.5, 93.7)),
    "image3": ((21.6, 21.0), (79.7, 7.1), (83.2, 82.2), (19.6, 84.1)),
}
ZOOMS = (1, 2)  # At 1, the longer of each pair of sides keeps its length.


def square_up(name, zoom):
    rgb = read_rgb(SET / "images" / f"{name}.jpg")
    lost = np.asarray(Image.open(SET / "masks" / f"{name}.png")) == Label.MISSING_TILE
    corners = np.float32(np.multiply(CORNERS[name], rgb.shape[1::-1]) / 100)
    sides = np.hypot(*(np.roll(corners, -1, 0) - corners).T)
    size = np.rint(zoom * sides.reshape(2, 2).max(0)).astype(int).tolist()
    matrix = cv2.getPerspectiveTransform(
        corners, np.float32([(0, 0), (1, 0), (1, 1), (0, 1)] * np.array(size))
    )
    rgb = cv2.warpPerspective(rgb, matrix, size, flags=cv2.INTER_CUBIC)
    return rgb, cv2.warpPerspective(np.float32(lost), matrix, size) > 0.5


def score(folder):
    settings, tiles = load_settings("tiles", None)
    for encoder in (True, False):
        models = DetectionModels(settings.model_copy(update={"encoder": encoder}), None, tiles)
        for name in CORNERS:
            for zoom in ZOOMS:
                rgb, lost = square_up(name, zoom)
                picture, mask = folder / f"{name}x{zoom}.png", folder / f"{name}x{zoom}-{encoder}.png"
                Image.fromarray(rgb).save(picture)
                segment_file(picture, mask, models, None, 1)
                found = np.asarray(Image.open(mask)) == Label.MISSING_TILE
                right = (found & lost).sum()
                print(
                    f"{name} x{zoom}, encoder {encoder}: IoU {right / (found | lost).sum():.2f}, "
                    f"recall {right / lost.sum():.2f}, precision {right / max(found.sum(), 1):.2f}"
                )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        score(Path(sys.argv[1] if sys.argv[1:] else scratch))
