"""A picture's pixels as its file stores them, for a copy that changes some and keeps the rest exactly."""

from pathlib import Path

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags

from fieldkit.core.arrays import Array
from fieldkit.core.raster import window
from fieldkit.core.tiles import Box
from fieldkit.read.images import ImageFile

_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


class Original(ImageFile):
    """``meanings`` describes the bands of ``stored``, of which ``shown`` are those that ``read`` gives.

    A palette is looked up, and a JPEG is decoded as viewers do it.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        source = self._source
        self.is_jpeg = source.driver == "JPEG"
        self.dtype, self.nodata = np.dtype(source.dtypes[0]), source.nodata
        self.meanings: tuple[ColorInterp, ...] = source.colorinterp
        self.shown = [band - 1 for band in self._bands()]
        self.has_own_mask = source.mask_flag_enums[0] == [MaskFlags.per_dataset]
        self.control_points = source.gcps
        self.colour_profile: str | None = source.tags(ns="COLOR_PROFILE").get("SOURCE_ICC_PROFILE")
        self._palette = None
        with self._decoding():
            self.white = self._white_level()
        if self.meanings[0] == ColorInterp.palette:
            palette = np.array(list(source.colormap(1).values()), np.uint8)
            self.meanings = _RGB + (ColorInterp.alpha,) * bool((palette[:, 3] < 255).any())
            self._palette, self.shown = palette[:, : len(self.meanings)], [0, 1, 2]
            self.dtype, self.white, self.nodata = palette.dtype, 255, None
        if source.driver == "PNG" and not self._turn:
            self._copy_to_tiff()

    def stored(self, box: Box) -> Array:
        """Rows x columns x bands, in the file's own type, and upright as ``read`` is."""
        if self.is_jpeg:
            return self.read(box)[0][..., : len(self.shown)]
        with self._lock, self._decoding():
            values = self._upright(np.moveaxis(self._source.read(window=window(self._unturned(box))), 0, 2))
        return values if self._palette is None else self._palette.take(values[..., 0], axis=0, mode="clip")

    def _unturned(self, box: Box) -> Box:
        swap, down, across = self._turn or (False, 1, 1)
        top, bottom = (
            (box.top, box.bottom) if down > 0 else (self.shape[0] - box.bottom, self.shape[0] - box.top)
        )
        left, right = (
            (box.left, box.right) if across > 0 else (self.shape[1] - box.right, self.shape[1] - box.left)
        )
        return Box(left, top, right, bottom) if swap else Box(top, left, bottom, right)
