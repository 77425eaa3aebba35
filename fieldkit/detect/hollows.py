"""This module finds the small hollows of a relief, which are evidence that material is lost."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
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
        lines = np.ones((1, side_px), np.uint8), np.ones((side_px, 1), np.uint8)
        depth_px = np.minimum(*(cv2.morphologyEx(relief, cv2.MORPH_BLACKHAT, line) for line in lines))
        shallow_px = max(_DEPTHS_M[0] / self.gsd_m, _NOISE_PX)
        rise_px = shallow_px * (_DEPTHS_M[1] / _DEPTHS_M[0] - 1)
        return ((depth_px[box.within(wide).slices] - shallow_px) / np.float32(rise_px)).clip(0, 1)
