"""This module measures the noise of a raster, to tell whether denoising will help detection."""

from itertools import islice

import numpy as np

from fieldkit.core.boxes import Box
from fieldkit.core.raster_reader import RasterReader
from fieldkit.enhance.denoiser import Denoiser

# Under this many grey levels, denoising costs more faint cracks than it reveals (benchmarks/denoise.py).
HELPS_FROM = 12.0
_WINDOW_PX = 128
_PIXELS_PER_WINDOW = 512**2  # so that a small picture costs little
_MAX_WINDOWS, _MAX_TRIES = 9, 64
_FIRST_WINDOWS = 3  # If all of these are quiet, no more are measured.


def measure_noise(picture: RasterReader, denoiser: Denoiser) -> float:
    """Return the median RMS noise, in grey levels, of a few wholly seen windows; or 0 if none is found."""
    size = np.minimum(picture.shape, _WINDOW_PX)
    spread = np.random.default_rng(0).random((_MAX_TRIES, 2))
    spread[0] = 0.5
    corners = (spread * (picture.shape - size)).astype(int)
    windows = (picture.read(Box(*corner.tolist(), *(corner + size).tolist())) for corner in corners)
    count = min(1 + picture.shape[0] * picture.shape[1] // _PIXELS_PER_WINDOW, _MAX_WINDOWS)
    levels = []
    for rgb in islice((rgb for rgb, seen in windows if seen.all()), count):
        levels.append(denoiser.noise_level(rgb))
        if len(levels) == _FIRST_WINDOWS and max(map(np.median, levels)) < HELPS_FROM / 2:
            break
    return float(np.median(levels)) if levels else 0.0
