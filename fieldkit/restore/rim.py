"""This module grows a mask until no rim of damage is left around it."""

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid
from fieldkit.core.masks import dilate_disk, distance_to, open_disk
from fieldkit.core.pixels import dot, sum_squares
from fieldkit.restore.boxes import intersect, masked_mean, translate

_MAX_GROWTH_PX = 12
_WALL_PX = 8  # the width of the band, beyond any rim, that gives the colour of the intact wall
_ALONG_PX = 13  # the length of rim over which its colour is averaged
REACH_PX = 2 * (_MAX_GROWTH_PX + _WALL_PX + _ALONG_PX)
_ISLAND_M, _MAX_ISLAND_PX = 0.08, 64  # the width of a remnant of render; a downpipe is wider
_FRINGE_PX = 1.5  # This much is always added, because the lens has blurred the damage into it.
_MIN_CONTRAST_SHARE = 0.2  # of the way from the wall's colour to the damage's
_MIN_SPREAD_SHARE = 0.7  # of the wall's standard deviation, which intact stretches seldom exceed


def grow_over_rim(rgb: Array, valid: Array, damage: Array) -> Array:
    """Grow ``damage`` ring by ring, wherever the next ring is still tinged with the damage's colour."""
    grown = damage.copy()
    for block in block_grid(damage.shape, 256):
        near = block.expand(_MAX_GROWTH_PX, damage.shape)
        if damage[near.slices].any() and not damage[block.slices].all():
            bounds = translate(Box.around(damage[near.slices]), near.top, near.left)
            window = bounds.expand(REACH_PX // 2, damage.shape)
            rings = _grow_rings(rgb[window.slices], valid[window.slices], damage[window.slices])
            core = intersect(block, window)
            grown[core.slices] |= rings[core.within(window).slices]
    return grown & valid


def find_islands(losses: Array, valid: Array, pixel_m: float | None) -> Array:
    """Return the ``losses`` of render with the narrow remnants among them, which would be hacked off."""
    if not losses.any():
        return losses
    radius_px = min(_ISLAND_M / pixel_m / 2, _MAX_ISLAND_PX / 2) if pixel_m else _MAX_ISLAND_PX / 2
    return ~open_disk(valid & ~losses, radius_px) & dilate_disk(losses, radius_px) & valid


def _grow_rings(rgb: Array, valid: Array, damage: Array) -> Array:
    colour, distance = rgb.astype(np.float32), distance_to(damage)
    rings = np.rint(distance)
    band, broad = (
        valid & (distance > _MAX_GROWTH_PX) & (distance <= _MAX_GROWTH_PX + _WALL_PX),
        4 * _MAX_GROWTH_PX + 1,
    )
    wall = masked_mean(colour, band, broad)
    squares = masked_mean(sum_squares(colour)[..., None], band, broad)[..., 0]
    spread = np.sqrt((squares - sum_squares(wall)).clip(min=0))
    damage_offset = masked_mean(colour, damage & valid, 2 * _MAX_GROWTH_PX + 3) - wall
    contrast = np.sqrt(sum_squares(damage_offset)) + 1e-3
    threshold = np.maximum(_MIN_CONTRAST_SHARE * contrast, _MIN_SPREAD_SHARE * spread + 2)
    excess = dot(colour - wall, damage_offset) / contrast - threshold
    grown = damage
    for radius in range(1, _MAX_GROWTH_PX + 1):
        ring = valid & (rings == radius)
        tinged = ring & (cv2.blur(excess * ring, (_ALONG_PX,) * 2) > 0)
        tinged &= cv2.dilate(grown.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        if not tinged.any():
            break
        grown = grown | tinged
    return dilate_disk(grown, _FRINGE_PX)
