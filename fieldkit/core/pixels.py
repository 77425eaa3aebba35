"""This module works on the pixels of pictures with bands, where numpy's own ways are slow."""

import cv2
import numpy as np

from fieldkit.core.arrays import Array


def copy_where(target: Array, values: Array, where: Array) -> None:
    """Copy band by band, which is several times as quick as indexing whole pixels with a mask."""
    for band, source in zip(
        *(np.moveaxis(np.atleast_3d(one), 2, 0) for one in (target, values)), strict=True
    ):
        np.copyto(band, source, "unsafe", where)


def pick(values: Array, where: Array) -> Array:
    """Return ``values[where]`` for a picture with bands, in a sixth of the time."""
    return values.reshape(-1, values.shape[2]).compress(where.ravel(), axis=0)


def put(target: Array, where: Array, pixels: Array) -> None:
    """Set ``target[where]`` to a list of ``pixels``, band by band, which is quicker."""
    for band in range(target.shape[2]):
        target[..., band][where] = pixels[:, band]


def repeat_band(plane: Array, like: Array) -> Array:
    """Return a plane once for each band of ``like``. numpy is slow to broadcast over so short an axis."""
    return np.atleast_3d(cv2.merge([plane] * like.shape[2]))


def dot(first: Array, second: Array) -> Array:
    """Return the dot product of two pictures' colours at each pixel."""
    return cv2.transform(first * second, np.ones((1, 3), np.float32))


def sum_squares(values: Array) -> Array:
    return dot(values, values)
