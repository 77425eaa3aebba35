"""This module runs semi-global matching on a rectified pair, from coarse to fine.

A small copy is matched over the whole range. Each block is then matched only over the disparities found
round it, so the work follows the depth that is there.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid
from fieldkit.core.masks import dilate_disk, small_components

BLOCK_PX = 5
_COARSE = 3  # times smaller
_PART_PX = 144
_CONTEXT_PX = 8
_SLACK_PX = 5  # of disparity, beyond what the small copy shows
_MIN_COARSE_PX = 12
_SPECKLE_PX, _SPECKLE_STEP = 120, 2
_MIN_SKY_PX = 150
_MIN_CONTRAST = 0.6  # grey levels; with less, as in the sky, the match is only a guess from the neighbours


def match_disparity(left: Array, right: Array, in_left: Array, in_right: Array, count: int) -> Array:
    """Return how far to the left each pixel lies in ``right``, below ``count``; NaN where that is not sure.

    ``in_left`` and ``in_right`` say where the pictures show their photos.
    """
    contrast = cv2.blur(np.abs(cv2.Sobel(left, cv2.CV_32F, 1, 0, scale=1 / 4)), (BLOCK_PX, BLOCK_PX))
    blank = contrast < _MIN_CONTRAST
    # The depth of a skyline spreads into the sky by the size of a block.
    wanted = in_left & ~blank & ~dilate_disk(blank & ~small_components(blank, _MIN_SKY_PX), BLOCK_PX + 1)
    guess = _guess_disparity(left, right, count)
    guess[~(wanted & _lands_in(in_right, guess))] = -1
    sixteenths = np.full(left.shape, -1, np.int16)
    for box in _cover_with_boxes(wanted):
        around = box.expand(_CONTEXT_PX, left.shape)
        near = guess[around.slices][::_COARSE, ::_COARSE]
        if len(near := near[near > 0]) >= _MIN_COARSE_PX:
            lowest, highest = max(near.min() // 16 - _SLACK_PX, 0), near.max() // 16 + _SLACK_PX + 1
            found = _match_box(left, right, around, int(lowest), int(highest))
            sixteenths[box.slices] = found[box.within(around).slices]
    cv2.filterSpeckles(sixteenths, -1, _SPECKLE_PX, 16 * _SPECKLE_STEP)
    sure = wanted & (sixteenths > 0) & (sixteenths < 16 * (count - 1)) & _lands_in(in_right, sixteenths)
    return np.where(sure, sixteenths / np.float32(16), np.float32(np.nan))


def _cover_with_boxes(wanted: Array) -> Iterator[Box]:
    """Yield the blocks of a picture, each trimmed to the pixels that are wanted in it."""
    for block in block_grid(wanted.shape, _PART_PX):
        left, top, width, height = cv2.boundingRect(wanted[block.slices].view(np.uint8))
        if width:
            yield Box(block.top + top, block.left + left, block.top + top + height, block.left + left + width)


def _guess_disparity(left: Array, right: Array, count: int) -> Array:
    """Return the disparity of a small copy, in sixteenths of the pixels of the pair and at its size."""
    small = [
        cv2.resize(one, None, fx=1 / _COARSE, fy=1 / _COARSE, interpolation=cv2.INTER_AREA)
        for one in (left, right)
    ]
    rows, columns = small[0].shape
    found, box = np.full((rows, columns), -1, np.int16), Box(0, count // _COARSE, rows, columns)
    found[box.slices] = _match_box(small[0], small[1], box, 0, count // _COARSE)
    # Whatever is large enough to keep at full size must be searched for there, as through a gateway.
    cv2.filterSpeckles(found, -1, _SPECKLE_PX // _COARSE**2, 16 * _SPECKLE_STEP)
    return cv2.resize(found * _COARSE, left.shape[::-1], interpolation=cv2.INTER_NEAREST)


def _match_box(left: Array, right: Array, box: Box, lowest: int, highest: int) -> Array:
    """Return the disparity in a box in sixteenths, or -1 where it is unsure or at an end of the range."""
    count = 16 * -(-(highest - lowest) // 16)
    lowest = max(lowest - (count - (highest - lowest)) // 2, 0)
    # The matcher gives nothing for the first ``count`` columns.
    columns = np.arange(box.left - count, box.right)
    pair = (
        one[box.top : box.bottom].take(columns - by, axis=1, mode="clip")
        for one, by in ((left, 0), (right, lowest))
    )
    matcher = cv2.StereoSGBM.create(
        numDisparities=count,
        blockSize=BLOCK_PX,
        P1=8 * BLOCK_PX**2,
        P2=48 * BLOCK_PX**2,
        disp12MaxDiff=1,
        preFilterCap=31,
        uniquenessRatio=8,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    found = matcher.compute(*pair)[:, count:]
    return np.where((found > 0) & (found < 16 * (count - 1)), found + 16 * lowest, np.int16(-1))


def _lands_in(in_right: Array, sixteenths: Array) -> Array:
    rows, columns = np.indices(in_right.shape, np.int16)
    at = np.dstack([columns - (sixteenths >> 4), rows])
    return cv2.remap(in_right.view(np.uint8), at, None, cv2.INTER_NEAREST).view(bool)
