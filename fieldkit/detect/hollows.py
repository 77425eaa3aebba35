"""This module finds the small hollows of a relief, which are evidence that material is lost."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box

_WIDEST_M = 0.5  # A wider recess is more likely a window or a niche.
_DEPTHS_M = (0.02, 0.05)  # A hollow begins to count above the noise of stereo, and then counts in full.
_NOISE_PX = 3.0


@dataclass(frozen=True)
class Hollows:
    relief_px: Callable[[Box], Array]
    shape: tuple[int, int]
    gsd_m: float

    def read(self, box: Box) -> Array:
        """Return how surely each pixel lies below the wall on all sides of it, from 0 to 1."""
        side_px = round(_WIDEST_M / self.gsd_m) | 1
        wide = box.expand(side_px, self.shape)
        relief = np.nan_to_num(self.relief_px(wide)).astype(np.float32)
        if relief.min() == relief.max():  # A lone photo is flat, and its fine pixels would take minutes.
            return np.zeros(box.shape, np.float32)
        # The groove of a moulding is closed in one direction only.
        rows, columns = box.within(wide).slices
        down, across = _close_columns(relief[:, columns], side_px), _close_columns(relief[rows].T, side_px)
        depth_px = np.minimum(down[rows], across[columns].T) - relief[rows, columns]
        shallow_px = max(_DEPTHS_M[0] / self.gsd_m, _NOISE_PX)
        rise_px = shallow_px * (_DEPTHS_M[1] / _DEPTHS_M[0] - 1)
        return ((depth_px - shallow_px) / np.float32(rise_px)).clip(0, 1)


def _close_columns(values: Array, length_px: int) -> Array:
    """Close each column with a line of odd length. Doubling the reach is far quicker than OpenCV's filter."""
    for extreme in (np.maximum, np.minimum):
        values, reach = np.pad(np.ascontiguousarray(values), ((length_px // 2,) * 2, (0, 0)), "edge"), 1
        while step := min(reach, length_px - reach):
            values, reach = extreme(values[:-step], values[step:]), reach + step
    return values
