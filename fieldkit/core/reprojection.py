"""This module finds where the pixels of an ideal camera lie in a real photo from the same place."""

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.camera import Lens

NODE_PX = 8  # the lens model is worked out at this pitch, and interpolated between


def map_ideal_view(
    lens: Lens, rotation: Array, focal: float, corner: Array, shape: tuple[int, int]
) -> tuple[Array, Array]:
    """Return the photo's column and row for each pixel of a view that has no distortion.

    The rows of ``rotation`` are the view's axes in the camera's frame. ``corner`` is the place of the view's
    first pixel, in pixels from its axis.
    """
    rows, columns = ((np.arange(-1, side // NODE_PX + 2) + 0.5) * NODE_PX - 0.5 for side in shape)
    rays = np.ones((len(rows), len(columns), 3), np.float32)
    rays[..., 0], rays[..., 1] = (columns + corner[0]) / focal, (rows[:, None] + corner[1]) / focal
    inner = np.s_[NODE_PX : NODE_PX + shape[0], NODE_PX : NODE_PX + shape[1]]
    nodes = lens.project(rays @ rotation.astype(np.float32))
    column, row = (cv2.resize(axis, None, fx=NODE_PX, fy=NODE_PX)[inner] for axis in nodes)
    return column, row


def find_source_box(column: Array, row: Array, wanted: Array, margin_px: int) -> Box:
    """Return the part of a photo that the ``wanted`` pixels of a map are taken from, with a margin."""
    spans = (cv2.minMaxLoc(axis, wanted.view(np.uint8))[:2] for axis in (column, row))
    (left, right), (top, bottom) = ((max(int(a) - margin_px, 0), int(b) + margin_px + 1) for a, b in spans)
    return Box(top, left, bottom, right)
