"""NIQE (Mittal, Soundararajan and Bovik, 2013), with the surviving wall as its model of the natural."""

import cv2
import numpy as np
from scipy.special import gamma

from fieldkit.core.arrays import Array

PATCH_PX = 32  # a third of the paper's, since most holes are small
_SHAPES = np.arange(0.2, 10, 0.005)
_RATIOS = gamma(2 / _SHAPES) ** 2 / (gamma(1 / _SHAPES) * gamma(3 / _SHAPES))  # rising


def patch_shares(mask: Array) -> Array:
    """How much of each patch is true, in the order of ``features``."""
    return _patches(mask, PATCH_PX).mean(axis=1)


def features(rgb: Array) -> Array:
    """36 statistics of the normalised brightness in each whole patch of 8-bit RGB, at two scales."""
    rows, columns = (side // PATCH_PX * PATCH_PX for side in rgb.shape[:2])
    if not rows * columns:
        return np.zeros((0, 36))
    grey: Array = cv2.cvtColor(rgb[:rows, :columns], cv2.COLOR_RGB2GRAY).astype(np.float32)
    found = []
    for side in (PATCH_PX, PATCH_PX // 2):
        mean = cv2.GaussianBlur(grey, (7, 7), 7 / 6)
        normal = (grey - mean) / (np.sqrt(np.abs(cv2.GaussianBlur(grey**2, (7, 7), 7 / 6) - mean**2)) + 1)
        shape, _, left, right = _fit(_patches(normal, side))
        found += [shape, (left + right) / 2]
        for shift in ((0, 1), (1, 0), (1, 1), (1, -1)):
            found += _fit(_patches(normal * np.roll(normal, shift, (0, 1)), side))
        grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.column_stack(found)


def niqe(natural: Array, judged: Array) -> float | None:
    """The distance between two sets of ``features``; lower is more natural. None if they are too few."""
    if len(natural) < 8 or not len(judged):
        return None
    gap = natural.mean(axis=0) - judged.mean(axis=0)
    spread = (np.cov(natural.T) + np.cov(judged.T, bias=True)) / 2
    spread += np.diag(1e-3 * spread.diagonal() + 1e-9)  # a small wall has fewer patches than features
    return float(np.sqrt(gap @ np.linalg.solve(spread, gap)))


def _patches(values: Array, side: int) -> Array:
    rows, columns = (size // side for size in values.shape)
    return (
        values[: rows * side, : columns * side]
        .reshape(rows, side, columns, side)
        .swapaxes(1, 2)
        .reshape(-1, side**2)
    )


def _fit(samples: Array) -> list[Array]:
    """The shape, mean, and left and right scale of an asymmetric generalised Gaussian, for each row."""
    left, right = (
        np.sqrt((samples**2 * side).sum(axis=1) / np.maximum(side.sum(axis=1), 1)) + 1e-6
        for side in (samples < 0, samples > 0)
    )
    lean = left / right
    ratio = np.abs(samples).mean(axis=1) ** 2 / ((samples**2).mean(axis=1) + 1e-12)
    shape = np.interp(ratio * (lean**3 + 1) * (lean + 1) / (lean**2 + 1) ** 2, _RATIOS, _SHAPES)
    left, right = (side * np.sqrt(gamma(1 / shape) / gamma(3 / shape)) for side in (left, right))
    return [shape, (right - left) * gamma(2 / shape) / gamma(1 / shape), left, right]
