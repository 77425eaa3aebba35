"""This module takes the colours of new render and infill from the overview, so that all blocks agree."""

from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.masks import distance_to
from fieldkit.restore.boxes import blur_where, spread_labels
from fieldkit.restore.damage import DamageMap

_SURROUNDING_CELLS = 4
_SPREADS_CELLS = (4, 12, 36, 108)  # Each counts for a quarter of the one before.
_ODD_COLOUR = 0.05  # this far from the prevailing colour, a cell counts for a quarter


class Tones:
    """Tones are RGB in 0..1. They are worked out when first read."""

    def __init__(self, damage: DamageMap) -> None:
        self._damage = damage

    def read_even(self, box: Box) -> Array:
        """Return one colour for each part of the damage: the median of the wall round it."""
        return self._medians[self._damage.expand_cells(self._damage.parts, box)]

    def read_prevailing(self, box: Box) -> Array:
        """Return the wall's colour under its own light, without its spots and odd patches."""
        return self._damage.upsample(self._prevailing, box)

    @cached_property
    def _medians(self) -> Array:
        damage, numbers = self._damage, np.arange(self._damage.parts.max() + 1)
        around = spread_labels(damage.parts) * (distance_to(damage.parts > 0) <= _SURROUNDING_CELLS)
        around *= damage.known | ~np.isin(around, around[damage.known])
        return np.column_stack([ndimage.median(band, around, numbers) for band in cv2.split(damage.colour)])

    @cached_property
    def _prevailing(self) -> Array:
        colour, everywhere = self._damage.colour, np.ones_like(self._damage.known)
        tone, shown = self._medians[spread_labels(self._damage.parts)], self._damage.known + np.float32(1e-3)
        for tolerance in (2 * _ODD_COLOUR, _ODD_COLOUR):
            weight = (shown / (1 + np.square((colour - tone) / tolerance).sum(axis=2)) ** 2)[..., None]
            weighted = np.dstack([colour * weight, weight]).astype(np.float32)
            total = np.sum(
                [blur_where(weighted, everywhere, spread) / 4**n for n, spread in enumerate(_SPREADS_CELLS)],
                axis=0,
            )
            tone = total[..., :3] / total[..., 3:]
        return tone
