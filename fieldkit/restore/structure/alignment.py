"""This module bends a copy until it fits the rim of a hole, by Lucas-Kanade steps on a stiff spline.

That takes up fractions of a pixel, slight perspective, and the drift of a pattern that was laid by hand.
"""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.pixels import dot, sum_squares
from fieldkit.restore.structure.gap import GapView
from fieldkit.restore.structure.scene import KNOTS, Copy, SoundWall, Swatch

_STIFFNESS = 0.02  # against bending, as a share of the pull of the pattern on one knot
_DAMPING = 0.004  # against moving at all, so that a copy does not slide along a plain band
_SETTLED_CELLS = 0.03


@cache
def _bending_energy() -> Array:
    """Return the quadratic form of a thin plate on the knots, which is zero for any affine change."""
    same = np.eye(KNOTS)
    first, second = (np.diff(same, order, axis=0) for order in (1, 2))
    bends = np.vstack([np.kron(second, same), np.kron(same, second), 2**0.5 * np.kron(first, first)])
    return np.kron(np.eye(2), bends.T @ bends)


def align(scene: SoundWall, copy: Copy, view: GapView, steps: int, stiffness: float = 1.0) -> Copy:
    """Return the copy, bent so that its pattern lies on that of the view's rim."""
    down, across = view.window.splines
    down_pairs, across_pairs = (
        (one[:, :, None] * one[:, None]).reshape(len(one), -1) for one in (down, across)
    )
    for _ in range(steps):
        layer = scene.read(copy, view.window)
        shared = layer.valid & view.wall.valid
        residual = view.pattern(view.wall.rgb - layer.rgb, shared)
        error = sum_squares(residual)
        weight = view.rim * cv2.erode(shared.view(np.uint8), np.ones((3, 3), np.uint8))
        if weight.sum() < KNOTS**2:
            break
        weight = weight / (1 + error / (2 * (weight * error).sum() / weight.sum() + 1e-9))
        # The mean of both pictures' gradients converges in fewer steps than either does.
        both = layer.rgb + view.wall.rgb
        slopes = [cv2.Sobel(both, -1, *order, scale=1 / 16) for order in ((1, 0), (0, 1))]
        xx, xy, yy = (
            (down_pairs.T @ (weight * dot(slopes[i], slopes[j])) @ across_pairs)
            .reshape((KNOTS,) * 4).transpose(0, 2, 1, 3).reshape(KNOTS**2, -1)
            for i, j in ((0, 0), (0, 1), (1, 1))
        )  # fmt: skip
        normal = np.block([[xx, xy], [xy, yy]])
        pull = np.concatenate(
            [(down.T @ (weight * dot(slope, residual)) @ across).ravel() for slope in slopes]
        )
        scale = np.trace(normal) / len(normal) + 1e-9
        plate = stiffness * _STIFFNESS * scale * _bending_energy() + _DAMPING * scale * np.eye(len(normal))
        move = np.linalg.solve(normal + plate, pull - plate @ copy.bend_px.ravel() / view.window.step)
        bend_px = copy.bend_px + view.window.step * move.reshape(copy.bend_px.shape)
        copy = replace(copy, bend_px=bend_px.astype(np.float32))
        if np.abs(move).mean() < _SETTLED_CELLS:
            break
    return copy


def compare(layer: Swatch, view: GapView, gain: Array | float = 1.0) -> tuple[Array, Array, Array]:
    """Return a copy's squared error on the rim, that of an unrelated copy, and the weight of each cell."""
    shared = layer.valid & view.wall.valid
    ours, theirs = (view.pattern(_level(rgb, shared), shared) for rgb in (view.wall.rgb, layer.rgb))
    theirs *= gain
    return sum_squares(ours - theirs), sum_squares(ours) + sum_squares(theirs), view.rim * shared


def _level(rgb: Array, where: Array) -> Array:
    """Subtract the best plane. Any two patches of an evenly shaded wall share one, and it is no repeat."""
    rows, columns = (np.linspace(-1, 1, size, dtype=np.float32) for size in where.shape)
    terms = np.stack(np.broadcast_arrays(np.float32(1), rows[:, None], columns)).reshape(3, -1)
    weighted = terms * where.ravel()
    plane = np.linalg.solve(
        weighted @ terms.T + 1e-3 * np.eye(3, dtype=np.float32), weighted @ rgb.reshape(-1, 3)
    )
    return rgb - (terms.T @ plane).reshape(rgb.shape)
