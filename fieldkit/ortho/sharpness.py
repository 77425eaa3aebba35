"""This module measures how sharp a photo is, whatever it shows."""

import cv2
import numpy as np

from fieldkit.core.arrays import Array

_PROBE_PX = 1.5
_SQUARE_PX = 450  # at most nine of these stand for the photo
_EDGES = 0.002  # the share of the pixels that are taken as its strongest edges
_DIRECTIONS = ((1, 0), (0, 1))


def estimate_blur_px(grey: Array) -> float:
    """Return the width (one standard deviation) of the strongest edges, in the worse of two directions.

    Blurring an edge of width s by a further p flattens it by sqrt(1 + p^2 / s^2), whatever its contrast.
    """
    tops, lefts = (
        np.linspace(0, max(side - _SQUARE_PX, 0), min(-(-side // _SQUARE_PX), 3), dtype=int)
        for side in grey.shape
    )
    squares = [grey[top : top + _SQUARE_PX, left : left + _SQUARE_PX] for top in tops for left in lefts]
    # Noise would pass for sharp edges.
    sharper = [cv2.GaussianBlur(square.astype(np.float32), (0, 0), 0.7) for square in squares]
    softer, widths = [cv2.GaussianBlur(square, (0, 0), _PROBE_PX) for square in sharper], []
    for dx, dy in _DIRECTIONS:
        crisp, soft = (
            np.abs([cv2.Sobel(square, -1, dx, dy, ksize=1)[::3, ::3] for square in stack])
            for stack in (sharper, softer)
        )
        edges = soft >= np.quantile(soft, 1 - _EDGES)
        ratio = max(float(crisp[edges].sum() / max(soft[edges].sum(), 1e-6)), 1.005)
        widths.append(_PROBE_PX / np.sqrt(ratio**2 - 1))
    return float(np.sqrt(max(max(widths) ** 2 - 0.7**2, 0.1)))
