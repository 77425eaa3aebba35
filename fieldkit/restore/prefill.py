"""This module interpolates a first fill of each hole, which the network then only has to correct."""

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.kernels import kernel

# These are steps in (rows, columns), about 22 degrees apart.
DIRECTIONS = ((0, 1), (1, 2), (1, 1), (2, 1), (1, 0), (2, -1), (1, -1), (1, -2))
_SWEEPS, _OVER_RELAXATION = 8, 1.5


def membrane_fill(pixels: Array, known: Array) -> Array:
    """Fill the unknown ``pixels`` (rows x columns x bands) by multigrid Laplace interpolation, as float32."""
    filled = np.where(known[..., None], pixels, 0).astype(np.float32, copy=False)
    if known.all() or not known.any():
        return filled
    half = (-(-known.shape[1] // 2), -(-known.shape[0] // 2))
    coarse = membrane_fill(*downsample_known(filled, known, half, least_share=1e-3))
    np.copyto(filled, resize(coarse, known.shape[::-1], cv2.INTER_LINEAR), where=~known[..., None])
    _relax(filled, known)
    return filled


def downsample_known(
    pixels: Array, known: Array, size: tuple[int, int], least_share: float
) -> tuple[Array, Array]:
    """Average the known pixels down to ``size`` (columns, rows). Also return where there were enough."""
    weight = known.astype(np.float32)[..., None]
    total, share = (resize(part, size, cv2.INTER_AREA) for part in (pixels * weight, weight))
    return total / np.maximum(share, 1e-6), share[..., 0] >= least_share


def resize(pixels: Array, size: tuple[int, int], method: int) -> Array:
    """Resize as OpenCV does, but keep the axis of a single band."""
    return np.atleast_3d(cv2.resize(pixels, size, interpolation=method))


@kernel("f4[:,:,::1], b1[:,::1]")
def _relax(pixels: Array, known: Array) -> None:
    """Smooth the unknown pixels in place, by successive over-relaxation in alternating directions."""
    rows, columns = known.shape
    hole_rows, hole_columns = np.nonzero(~known)
    for sweep in range(_SWEEPS):
        for index in range(len(hole_rows)):
            at = -1 - index if sweep % 2 else index
            row, column = hole_rows[at], hole_columns[at]
            up, down = max(row - 1, 0), min(row + 1, rows - 1)
            left, right = max(column - 1, 0), min(column + 1, columns - 1)
            for band in range(pixels.shape[2]):
                around = pixels[up, column, band] + pixels[down, column, band]
                around += pixels[row, left, band] + pixels[row, right, band]
                pixels[row, column, band] += _OVER_RELAXATION * (around / 4 - pixels[row, column, band])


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
