"""A picture's pixels as its file stores them, for a copy that changes some and keeps the rest exactly."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags

from fieldkit.core.arrays import Array
from fieldkit.core.errors import InputError
from fieldkit.core.raster import window
from fieldkit.core.tiles import Box, tiles
from fieldkit.read.images import _COLOURS, _SENSOR_WHITES, ImageFile
from fieldkit.read.imprint import read_imprint


class Original(ImageFile):
    """``meanings`` describes the bands of ``stored``, of which ``shown`` are those that ``read`` gives.

    A palette is looked up, a TIFF whose zero is white is turned positive, and a JPEG is decoded as viewers
    do it.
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
        structure = source.tags(ns="IMAGE_STRUCTURE")
        # GDAL turns these into RGB as it reads, and a JPEG's YCbCr is only its way of packing RGB.
        space = "CMYK" if ColorInterp.cyan in self.meanings else structure.get("SOURCE_COLOR_SPACE")
        self.foreign_colours: str | None = None if space == "YCbCr" else space
        self._palette, self._is_negative = None, False
        with self._decoding():
            self.white, self.imprint = self._white_level(), read_imprint(path, source)
        if self._turn and self._turn[0]:
            self.imprint = replace(self.imprint, dpi=self.imprint.dpi[::-1])
        is_packed = "NBITS" in source.tags(1, ns="IMAGE_STRUCTURE")
        if "MINISWHITE" in structure and not (is_packed and self.meanings[0] == ColorInterp.palette):
            self._turn_positive(is_packed)
        elif self.meanings[0] == ColorInterp.palette:
            palette = np.array(list(source.colormap(1).values()), np.uint8)
            self.meanings = _COLOURS + (ColorInterp.alpha,) * bool((palette[:, 3] < 255).any())
            self._palette, self.shown = palette[:, : len(self.meanings)], [0, 1, 2]
            self.dtype, self.white, self.nodata = palette.dtype, 255, None
        if source.driver == "PNG" and not self._turn:
            self._copy_to_tiff()

    def _turn_positive(self, is_packed: bool) -> None:
        if is_packed or self.dtype.kind != "u":
            self.close()
            raise InputError(
                f"{self.path} stores white as zero, at an odd depth. Save it with black as zero."
            )
        self._is_negative, self.meanings = True, (ColorInterp.gray, *self.meanings[1:])
        self.white = self._white = np.iinfo(self.dtype).max
        self.nodata = None if self.nodata is None else self.white - self.nodata

    def set_white_without(self, hidden: Callable[[Box], Array]) -> None:
        """Judge how many of its bits the picture uses from the pixels that are not ``hidden``."""
        if self.dtype == np.uint8 or self._is_negative:
            return
        step, samples = max(min(self.shape) // 1024, 1), []
        for box in tiles(self.shape, 1024):
            seen = (self.read(box)[1] & ~hidden(box))[::step, ::step]
            samples.append(self.stored(box)[::step, ::step][seen][:, self.shown])
        if (sample := np.concatenate(samples)).size:
            brightest = float(np.percentile(sample, 99.9))
            white = next((white for white in _SENSOR_WHITES if brightest <= white), brightest)
            self.white = self._white = 1 if self.dtype.kind == "f" and brightest <= 2 else white
            self._whole = None

    def stored(self, box: Box) -> Array:
        """Rows x columns x bands, in the file's own type, and upright as ``read`` is."""
        if self.is_jpeg:
            return self.read(box)[0][..., : len(self.shown)]
        with self._lock, self._decoding():
            values = self._upright(np.moveaxis(self._source.read(window=window(self._unturned(box))), 0, 2))
        if self._is_negative:
            values[..., 0] = self.white - values[..., 0]
        return values if self._palette is None else self._palette.take(values[..., 0], axis=0, mode="clip")

    def _decode(self, box: Box) -> tuple[Array, Array]:
        rgb, valid = super()._decode(box)
        # GDAL gives most negatives a palette that turns them, but not those that it wrote itself.
        is_turned = self._source.colorinterp[0] == ColorInterp.palette
        return 255 - rgb if self._is_negative and not is_turned else rgb, valid

    def _unturned(self, box: Box) -> Box:
        swap, down, across = self._turn or (False, 1, 1)
        top, bottom = (
            (box.top, box.bottom) if down > 0 else (self.shape[0] - box.bottom, self.shape[0] - box.top)
        )
        left, right = (
            (box.left, box.right) if across > 0 else (self.shape[1] - box.right, self.shape[1] - box.left)
        )
        return Box(left, top, right, bottom) if swap else Box(top, left, bottom, right)
