"""This module applies a matrix and a shift to points. Single precision, as for pixels, is the quicker."""

import cv2
import numpy as np

from fieldkit.core.arrays import Array


def transform_points(xyz: Array, matrix: Array, shift: Array) -> Array:
    """Return ``matrix @ point + shift`` for ... x 3 floats, in their own precision."""
    # OpenCV rounds the last points of an array differently, which would open the ring of an outline.
    if xyz.dtype != np.float32 or not xyz.size:
        return xyz @ matrix.T.astype(xyz.dtype) + shift.astype(xyz.dtype)
    return cv2.transform(xyz.reshape(-1, 1, 3), np.column_stack([matrix, shift])).reshape(xyz.shape)
