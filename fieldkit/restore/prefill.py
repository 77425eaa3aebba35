"""This module interpolates a first fill of each hole, which the network then only has to correct."""

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.kernels import kernel
from fieldkit.core.pixels import repeat_band

# These are steps in (rows, columns), about 22 degrees apart.
DIRECTIONS = ((0, 1), (1, 2), (1, 1), (2, 1), (1, 0), (2, -1), (1, -1), (1, -2))
_SWEEPS, _OVER_RELAXATION = 8, 1.5


def membrane_fill(pixels: Array, known: Array) -> Array:
    """Fill the unknown ``pixels`` (rows x columns x bands) by multigrid Laplace interpolation, as float32."""
    filled = _zero_unknown(pixels, known)
    if known.all() or not known.any():
        return filled
    half = (-(-known.shape[1] // 2), -(-known.shape[0] // 2))
    coarse = membrane_fill(*downsample_known(filled, known, half, least_share=1e-3))
    _relax(filled, known, resize(coarse, known.shape[::-1], cv2.INTER_LINEAR))
    return filled


def _zero_unknown(pixels: Array, known: Array) -> Array:
    """Return a float32 copy. OpenCV's masks are several times as quick as numpy's broadcast ones."""
    return np.atleast_3d(cv2.copyTo(np.ascontiguousarray(pixels, np.float32), known.view(np.uint8)))


def downsample_known(
    pixels: Array, known: Array, size: tuple[int, int], least_share: float
) -> tuple[Array, Array]:
    """Average the known pixels down to ``size`` (columns, rows). Also return where there were enough."""
    parts = _zero_unknown(pixels, known), known.astype(np.float32)
    total, share = (resize(part, size, cv2.INTER_AREA) for part in parts)
    return total / repeat_band(np.maximum(share, 1e-6), total), share[..., 0] >= least_share


def resize(pixels: Array, size: tuple[int, int], method: int) -> Array:
    """Resize as OpenCV does, but keep the axis of a single band."""
    return np.atleast_3d(cv2.resize(pixels, size, interpolation=method))


@kernel("f4[:,:,::1], b1[:,::1], f4[:,:,::1]")
def _relax(pixels: Array, known: Array, start: Array) -> None:
    """Set the unknown pixels to ``start``, and smooth them by over-relaxation in alternating directions."""
    rows, columns, bands = pixels.shape
    # Unsigned indices and single precision spare each step a test for a negative index and two conversions.
    holes, count = np.empty((rows * columns, 2), np.uint32), 0
    for row in range(rows):
        for column in range(columns):
            if not known[row, column]:
                holes[count, 0], holes[count, 1], count = row, column, count + 1
                for band in range(bands):
                    pixels[row, column, band] = start[row, column, band]
    kept, gained = np.float32(1 - _OVER_RELAXATION), np.float32(_OVER_RELAXATION / 4)
    for sweep in range(_SWEEPS):
        step = -1 if sweep % 2 else 1
        for index in range(count):
            at = np.uint64(count - 1 - index if sweep % 2 else index)
            y, x = holes[at, 0], holes[at, 1]
            up, down = np.uint32(max(y - 1, 0)), np.uint32(min(y + 1, rows - 1))
            behind = np.uint32(min(max(x - step, 0), columns - 1))
            ahead = np.uint32(min(max(x + step, 0), columns - 1))
            for band in range(bands):
                # The pixel behind has only just been written, so it comes last.
                others = pixels[up, x, band] + pixels[down, x, band] + pixels[y, ahead, band]
                rest = kept * pixels[y, x, band] + gained * others
                pixels[y, x, band] = rest + gained * pixels[y, behind, band]


def build_network_input(filled: Array, known: Array) -> Array:
    """Return the network's input, bands first, for RGB whose holes hold a membrane.

    After the colours and the hole come the bridges: for each direction, how a straight line of
    brightness from rim to rim differs from the membrane, and then how far its two ends disagree.
    An edge that crosses the hole is carried over by the bridges that run along it.
    """
    bands = np.zeros((4 + 2 * len(DIRECTIONS), *known.shape), np.float32)
    bands[:3], bands[3] = np.moveaxis(filled, 2, 0), ~known
    _draw_bridges(bands[:3].mean(axis=0), np.ascontiguousarray(known), bands[4:])
    return bands


@kernel("f4[:,::1], b1[:,::1], f4[:,:,::1]")
def _draw_bridges(grey: Array, known: Array, bridges: Array) -> None:
    rows, columns = known.shape
    hole_rows, hole_columns = np.nonzero(~known)
    for direction, (down, across) in enumerate(DIRECTIONS):
        for index in range(len(hole_rows)):
            top, left = hole_rows[index] - down, hole_columns[index] - across
            if top < 0 or not 0 <= left < columns or not known[top, left]:
                continue
            row, column, length = top + down, left + across, 1
            while row < rows and 0 <= column < columns and not known[row, column]:
                row, column, length = row + down, column + across, length + 1
            if row >= rows or not 0 <= column < columns:
                continue
            start, rise = grey[top, left], grey[row, column] - grey[top, left]
            for along in range(1, length):
                row, column = top + along * down, left + along * across
                bridges[direction, row, column] = start + rise * along / length - grey[row, column]
                bridges[len(DIRECTIONS) + direction, row, column] = abs(rise)
