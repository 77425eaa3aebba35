"""This module finds what does not belong in a fill, such as sky, by colours that its rim never shows."""

import numpy as np
from scipy import ndimage

from fieldkit.core.arrays import Array
from fieldkit.core.masks import open_disk

_BINS = 24  # for each band; neighbouring bins count as alike


class Palette:
    """A palette is the colours that occur among some samples of RGB in 0..1."""

    def __init__(self, samples: Array) -> None:
        shown = np.zeros((_BINS,) * 3, bool)
        shown[_bin_colours(samples)] = True
        self._shown = ndimage.maximum_filter(shown, 3)

    def find_foreign(self, rgb: Array, where: Array, speck_px: float) -> Array:
        """Return the patches in ``where`` that have other colours, except specks of up to this radius."""
        return open_disk(where & ~self._shown[_bin_colours(rgb)], speck_px)


def _bin_colours(rgb: Array) -> tuple[Array, ...]:
    return tuple(np.moveaxis((rgb.clip(0, 0.999) * _BINS).astype(np.uint8), -1, 0))
