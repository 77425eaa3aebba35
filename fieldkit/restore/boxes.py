"""This module has the box geometry, distance transforms and feathering that join fills without seams."""

import cv2
import numpy as np
from scipy import ndimage
from shapely import Geometry

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.pixels import copy_where, repeat_band


def intersect(first: Box, second: Box) -> Box:
    """Return the box that both cover, which may have no rows or no columns."""
    top, left = max(first.top, second.top), max(first.left, second.left)
    bottom, right = min(first.bottom, second.bottom), min(first.right, second.right)
    return Box(top, left, max(bottom, top), max(right, left))


def paste(target: Array, target_box: Box, values: Array, box: Box, where: Array) -> None:
    """Copy ``values``, which cover ``box``, into ``target`` where the boxes overlap and ``where`` is true."""
    shared = intersect(target_box, box)
    if min(shared.shape):
        chosen = where[shared.within(box).slices]
        copy_where(target[shared.within(target_box).slices], values[shared.within(box).slices], chosen)


def translate(box: Box, down: int, across: int) -> Box:
    return Box(box.top + down, box.left + across, box.bottom + down, box.right + across)


def pad(box: Box, margin: int) -> Box:
    """Return the box with a margin round it, which may reach past the picture."""
    return Box(box.top - margin, box.left - margin, box.bottom + margin, box.right + margin)


def bounding_box(area_px: Geometry, shape: tuple[int, int]) -> Box:
    """Return the box round as much of an area as lies on a picture of this shape."""
    left, top, right, bottom = (int(edge) for edge in area_px.bounds)
    return intersect(Box(top, left, bottom + 1, right + 1), Box(0, 0, *shape))


def group_pixels(wanted: Array, context_px: int) -> list[tuple[Box, Array]]:
    """Return the ``wanted`` pixels as boxes and masks: one, or several if they cover less with context."""
    if not wanted.any():
        return []
    whole = Box.around(wanted)
    inside = wanted[whole.slices]
    near = cv2.dilate(inside.view(np.uint8), np.ones((context_px, context_px), np.uint8))
    labels = cv2.connectedComponents(near)[1] * inside
    apart = [
        (Box(rows.start, columns.start, rows.stop, columns.stop), labels[rows, columns] == label)
        for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1)
    ]
    if sum(np.prod(pad(box, context_px).shape) for box, _ in apart) >= np.prod(pad(whole, context_px).shape):
        return [(whole, inside)]
    return [(translate(box, whole.top, whole.left), own) for box, own in apart]


def feather_weights(core: Box, part: Box, fade_px: int) -> Array:
    """Return weights over ``part`` that fall from 1 to 0 within ``fade_px`` of the edges of ``core``."""
    rows, columns = np.arange(part.top, part.bottom) + 0.5, np.arange(part.left, part.right) + 0.5
    down = ramp(np.minimum(rows - core.top, core.bottom - rows), -fade_px, fade_px)
    across = ramp(np.minimum(columns - core.left, core.right - columns), -fade_px, fade_px)
    return np.outer(down, across)[..., None]


def ramp(values: Array, start: float, end: float) -> Array:
    """Map ``start`` to 0 and ``end`` to 1 linearly, and clip the result to that range."""
    return ((values - start) / (end - start)).clip(0, 1).astype(np.float32, copy=False)


def hole_depth(holes: Array) -> Array:
    """Return each hole pixel's distance from the rim. The edge of the picture counts as rim."""
    # The faster, approximate transform is 2% short on diagonals, and would measure a 62 px disc as 60 px.
    padded = np.pad(holes, 1).view(np.uint8)
    return cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]


def masked_mean(values: Array, where: Array, side_px: int) -> Array:
    """Box-filter each band of ``values``, counting only the pixels where ``where`` is true."""
    weight = where.astype(np.float32)
    total, share = (cv2.blur(one, (side_px,) * 2) for one in (values * repeat_band(weight, values), weight))
    return np.atleast_3d(total) / repeat_band(np.maximum(share, 1e-6), values)


def blur_where(values: Array, weight: Array, sigma: float) -> Array:
    """Return the local mean of each band of ``values``, in which each pixel counts by its ``weight``."""
    weight, side = weight.astype(np.float32), (2 * round(1.2 * sigma) + 1,) * 2
    values = np.atleast_3d(values)
    total = values * repeat_band(weight, values)
    for _ in range(2):
        total, weight = (cv2.blur(one, side, borderType=cv2.BORDER_CONSTANT) for one in (total, weight))
    return np.atleast_3d(total) / repeat_band(np.maximum(weight, 1e-4), values)


def spread_labels(labels: Array) -> Array:
    """Give each zero the value of the nearest pixel that is not zero, of which there must be one."""
    nearest = cv2.distanceTransformWithLabels(
        (labels == 0).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    return labels[labels != 0].take(nearest - 1)
