"""Tiled walls whose every pixel is known."""

from dataclasses import dataclass

import cv2
import numpy as np

PLASTER, BED = (200, 190, 172), (84, 70, 58)


@dataclass(frozen=True)
class Drawn:
    rgb: np.ndarray
    whole: np.ndarray  # before its losses
    faces: dict  # the slices of each tile, by row and column
    lost: tuple

    def mask(self, places):
        mask = np.zeros(self.rgb.shape[:2], bool)
        for place in places:
            mask[self.faces[place]] = True
        return mask

    @property
    def sound(self):
        return self.mask(set(self.faces) - set(self.lost))


def motif(number, shape):
    """Blue and ochre discs and bars on a cream glaze."""
    rng, side = np.random.default_rng(number), 96
    face = np.full((side, side, 3), (225, 215, 190), np.uint8)
    for _ in range(5):
        ink = ((30, 60, 140), (190, 120, 30), (40, 110, 80))[rng.integers(3)]
        cv2.circle(face, rng.integers(24, 72, 2).tolist(), int(rng.integers(8, 20)), ink, -1, cv2.LINE_AA)
        cv2.line(face, *rng.integers(8, 88, (2, 2)).tolist(), ink, 4, cv2.LINE_AA)
    return cv2.resize(face, shape[::-1], interpolation=cv2.INTER_AREA)


def tiled(
    lost=(),
    shape=(48, 48),
    joint=4,
    counts=(7, 8),
    shift=0.0,
    pattern=lambda row, column: (row + 2 * column) % 3,
    margin=30,
    bed=BED,
    grain=7,
):
    """``pattern`` gives the number of the motif at a place, or a colour for a plain tile."""
    pitch = np.add(shape, joint)
    size = counts * pitch + joint + 2 * margin + (0, round(shift * pitch[1]))
    whole, faces = np.full((*size, 3), PLASTER, np.uint8), {}
    for row, column in np.ndindex(counts):
        top, left = margin + joint + pitch * (row, column) + (0, round(row % 2 * shift * pitch[1]))
        whole[top - joint : top + pitch[0], left - joint : left + pitch[1]] = (110, 104, 98)
        faces[row, column] = np.s_[top : top + shape[0], left : left + shape[1]]
    for place, face in faces.items():
        whole[face] = kind if isinstance(kind := pattern(*place), tuple) else motif(kind, shape)
    rgb, rng = whole.copy(), np.random.default_rng(0)
    for place in lost:
        rgb[faces[place]] = np.clip(rng.normal(0, grain, (*shape, 1)) + bed, 0, 255)
    return Drawn(rgb, whole, faces, tuple(lost))
