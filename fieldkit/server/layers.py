"""This module cuts a window out of a surface's orthophoto, relief or preview, as a JPEG."""

from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.windows import Window

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.gdal_cache import small_cache
from fieldkit.core.raster import Grid
from fieldkit.survey.surface import reading_raster

LAYERS = ("ortho", "relief", "restored")

_GROUND_RGB = (223, 227, 230)  # the page's own, where there is no picture
_LIGHT = np.array([-0.5, -0.5, 0.707])  # from the top left, in columns, rows and out of the surface
_EXAGGERATION = 1.5


def render_window(path: Path, layer: str, grid: Grid, box: Box, step: int) -> bytes:
    """Return a box of the orthophoto's ``grid``, which may reach beyond it, at one pixel in ``step``."""
    rgb = np.full((*(side // step for side in box.shape), 3), _GROUND_RGB, np.uint8)
    # This is the part of the result that lies wholly on the raster, in the result's own pixels.
    corner = np.array([box.top, box.left])
    start = np.maximum(-(corner // step), 0)
    end = np.minimum((grid.shape - corner) // step, rgb.shape[:2])
    if (end > start).all():
        part, shown = (
            Box(*start.tolist(), *end.tolist()),
            Box(*(corner + start * step), *(corner + end * step)),
        )
        # No file is kept open, because Windows could not then replace it.
        with reading_raster(path), small_cache(), rasterio.open(path, driver="GTiff") as source:
            window = Window(*np.round(source.window(*grid.part(shown).bounds).flatten(), 3))
            if layer == "relief":
                heights = source.read(1, window=window, out_shape=part.shape, resampling=Resampling.cubic)
                pixels, is_seen = _shade(heights, grid.pixel * step), np.isfinite(heights)
            else:
                bands = source.read(
                    window=window, out_shape=(source.count, *part.shape), resampling=Resampling.average
                )
                pixels, is_seen = cv2.merge(list(bands[:3])), (bands[3:] > 127).all(axis=0)
        cv2.copyTo(pixels, is_seen.view(np.uint8), rgb[part.slices])
    return encode_jpeg(rgb)


def encode_jpeg(rgb: Array) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), (cv2.IMWRITE_JPEG_QUALITY, 92))[
        1
    ].tobytes()


def _shade(heights: Array, pixel: float) -> Array:
    """Return the relief as a grey picture in raking light."""
    down, across = (
        np.nan_to_num(np.gradient(heights, pixel / _EXAGGERATION, axis=axis)) if side > 1 else 0 * heights
        for axis, side in enumerate(heights.shape)
    )
    lit = (_LIGHT[2] - _LIGHT[0] * across - _LIGHT[1] * down) / np.sqrt(1 + across**2 + down**2)
    return cv2.cvtColor((30 + 220 * np.nan_to_num(lit).clip(0, 1)).astype(np.uint8), cv2.COLOR_GRAY2RGB)
