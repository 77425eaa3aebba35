"""This module triangulates a grid of 3D points, with small triangles only where it is uneven.

It builds a right-triangulated irregular network. A triangle is halved at the middle of its long side, and
that point's error includes those of all finer points beside it, so neighbours are halved alike and no
cracks open. Errors are taken in 3D, so a round tower stays round.
"""

import numpy as np

from fieldkit.core.arrays import Array

_BLOCK = 64  # the side of the largest triangle, in cells


def triangulate_grid(xyz: Array, tolerance: float, max_points: int) -> Array:
    """Return triangles as N x 3 flat indices of rows x columns x 3 points. They avoid points that are NaN.

    They run anticlockwise with the first row at the top. The tolerance rises until about ``max_points`` do.
    """
    rows, columns = xyz.shape[:2]
    margins = [(0, -(side - 1) % _BLOCK) for side in (rows, columns)]
    padded = np.pad(xyz, [*margins, (0, 0)], constant_values=np.nan)
    errors, width = _measure_errors(padded).ravel(), padded.shape[1]
    uneven = errors[np.isfinite(errors) & (errors > tolerance)]
    if len(uneven) > max_points:
        tolerance = np.partition(uneven, -max_points - 1)[-max_points - 1]
    triangles = _halve_triangles(padded.shape[:2], errors > tolerance)
    triangles = triangles[np.isfinite(padded[..., 0].ravel()[triangles]).all(axis=1)]
    return triangles // width * columns + triangles % width


def _measure_errors(xyz: Array) -> Array:
    """Return how far the mesh would be out if each point were left out."""
    errors = np.zeros(xyz.shape[:2], np.float32)
    half = 1
    while half < _BLOCK:
        ends, middles = slice(None, None, 2 * half), slice(half, None, 2 * half)
        corners = xyz[ends, ends]
        errors[ends, middles] = _deviation(xyz[ends, middles], corners[:, :-1], corners[:, 1:])
        errors[middles, ends] = _deviation(xyz[middles, ends], corners[:-1], corners[1:])
        if half > 1:
            finer = np.pad(errors[half // 2 :: half, half // 2 :: half], 1)
            around = np.maximum.reduce([finer[:-1, :-1], finer[:-1, 1:], finer[1:, :-1], finer[1:, 1:]])
            errors[ends, middles] = np.maximum(errors[ends, middles], around[::2, 1::2])
            errors[middles, ends] = np.maximum(errors[middles, ends], around[1::2, ::2])
        across, down = errors[ends, middles], errors[middles, ends]
        falling = _deviation(xyz[middles, middles], corners[:-1, :-1], corners[1:, 1:])
        rising = _deviation(xyz[middles, middles], corners[1:, :-1], corners[:-1, 1:])
        sides = [across[:-1], across[1:], down[:, :-1], down[:, 1:]]
        errors[middles, middles] = np.maximum.reduce([falling, rising, *sides])
        half *= 2
    return errors


def _deviation(middle: Array, start: Array, end: Array) -> Array:
    """Return how far each middle lies off its line. It is infinite where the line leaves the known points."""
    offset = middle - (start + end) / 2
    distance = np.sqrt(np.einsum("...i,...i", offset, offset))
    is_void = np.isnan(middle[..., 0]) & np.isnan(start[..., 0]) & np.isnan(end[..., 0])
    return np.where(is_void, 0, np.where(np.isnan(distance), np.inf, distance))


def _halve_triangles(shape: tuple[int, ...], is_needed: Array) -> Array:
    """Each triangle lists the two ends of its long side, and then its right angle."""
    corners = np.arange(shape[0] * shape[1]).reshape(shape)[::_BLOCK, ::_BLOCK]
    upper = np.stack([corners[:-1, :-1], corners[1:, 1:], corners[:-1, 1:]], axis=-1)
    lower = np.stack([corners[1:, 1:], corners[:-1, :-1], corners[1:, :-1]], axis=-1)
    triangles, done = np.concatenate([upper, lower]).reshape(-1, 3), []
    for _ in range(2 * (_BLOCK.bit_length() - 1)):
        middles = (triangles[:, 0] + triangles[:, 1]) // 2
        is_halved = is_needed[middles]
        done.append(triangles[~is_halved])
        (start, end, apex), middle = triangles[is_halved].T, middles[is_halved]
        triangles = np.concatenate(
            [np.column_stack([apex, start, middle]), np.column_stack([end, apex, middle])]
        )
    return np.concatenate([*done, triangles])
