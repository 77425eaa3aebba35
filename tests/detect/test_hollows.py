"""A hollow lies below the wall on all sides of it."""

import numpy as np

from fieldkit.core.boxes import Box, block_grid
from fieldkit.detect.hollows import Hollows


def test_a_pit_is_a_hollow_in_any_block_but_a_groove_or_a_niche_is_not():
    relief_px = np.zeros((200, 300), np.float32)
    relief_px[40:60, 90:110] = relief_px[150:160] = relief_px[20:100, 180:260] = -8
    pit = np.zeros(relief_px.shape)
    pit[40:60, 90:110] = 1
    hollows = Hollows(lambda box: relief_px[box.slices], relief_px.shape, gsd_m=0.01)
    for box in (Box(0, 0, *pit.shape), *block_grid(pit.shape, 50)):
        assert np.array_equal(hollows.read(box), pit[box.slices])
