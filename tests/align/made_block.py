"""Made cameras that look at a made wall, with every observation known."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from fieldkit.align.alignment import Accuracy, Alignment
from fieldkit.align.features import Features
from fieldkit.core.camera import Camera, Lens
from fieldkit.core.crs import SiteFrame
from fieldkit.read.photos import Photo

LENS = Lens(1600, 1200, 1500, 1500, 787, 610, (-0.05, 0.01, 0, 0, 0))
NORTH = np.array([(1, 0, 0), (0, 0, -1), (0, 1, 0.0)])


def wall(count=500):
    """Points 12 m north of the cameras, with 3 m of relief."""
    return np.random.default_rng(0).uniform((-7, 10.5, -4), (7, 13.5, 4), (count, 3))


def cameras(count, swing_deg, lens=LENS):
    """A pass along the wall at two heights, turning towards its middle by up to ``swing_deg``."""
    made = []
    for index, along in enumerate(np.linspace(-1, 1, count)):
        high = (-1) ** index
        turn = Rotation.from_euler("zx", (swing_deg * along, -0.3 * swing_deg * high), degrees=True)
        name, centre = f"{index}.jpg", np.array([5 * along, 0, high])
        made.append(Camera(name, Path(name), lens, NORTH @ turn.as_matrix().T, centre))
    return made


def photographed(camera, points, focal_px, quarter_turns=0):
    """The header and the features of its photo, whose pixels were turned counter-clockwise afterwards."""
    column, row = camera.project(points)
    seen, width, height = camera.lens.margin_px(column, row) > 0, camera.lens.width, camera.lens.height
    for _ in range(quarter_turns):
        column, row, width, height = row, width - 1 - column, height, width
    noise = np.random.default_rng(int(camera.path.stem)).normal(0, 0.2, (seen.sum(), 2))
    roots = np.random.default_rng(1).random((len(points), 128)) ** 4
    descriptors = np.minimum(512 * roots / np.linalg.norm(roots, axis=1, keepdims=True), 255).astype(np.uint8)
    photo = Photo(camera.path, camera.name, width, height, "made", focal_px, None, (0, -1, 0), None, None)
    return photo, Features(np.column_stack([column, row])[seen] + 0.5 + noise, descriptors[seen])


def adrift(count=6):
    """The true cameras as an alignment with no position."""
    points, frame = wall(), SiteFrame(None, np.zeros(3), scaled=False)
    return Alignment(frame, cameras(count, 20), points, [np.arange(len(points))] * count, Accuracy("", ""))
