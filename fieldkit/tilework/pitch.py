"""This module measures the size of the tiles round a place, from how their joints recur."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import fft

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.raster_reader import RasterReader
from fieldkit.tilework.periods import subpixel_peak
from fieldkit.tilework.tile_map import STRIDE_PX, TileMap, to_pixels

_REACH = 6  # tiles beyond the place
_MOST_ERROR = 2.5  # the factor by which the map's estimate may be out
_LEAST_CORRELATION = 0.1
_NEARLY_AS_HIGH = 0.7


@dataclass(frozen=True)
class Pitch:
    size_xy: Array  # of a tile with its joint, in pixels
    regularity: float  # the weaker of the correlations from one tile to the next, across and down


def measure_pitch(picture: RasterReader, tile_map: TileMap, place: Box) -> Pitch:
    """Measure round a box of the map. Along an axis where nothing recurs, the map's estimate stands."""
    shape = tile_map.shape
    box = place.expand(round(_REACH * tile_map.pitch_xy(place).max() / STRIDE_PX), shape)
    grey = cv2.cvtColor(picture.read(to_pixels(box))[0], cv2.COLOR_RGB2GRAY)
    weight = cv2.resize(tile_map.tiles[box.slices] / np.float32(255), grey.shape[::-1]) + 0.05
    guess_x, guess_y = tile_map.pitch_xy(box)
    across, down = _row_period(grey, weight, guess_x), _row_period(grey.T, weight.T, guess_y)
    return Pitch(np.array([across[0], down[0]]), min(across[1], down[1]))


def _row_period(grey: Array, weight: Array, guess_px: float) -> tuple[float, float]:
    """Return the shortest clear period of the edges along the rows, and its correlation."""
    edges = cv2.Sobel(np.ascontiguousarray(grey), cv2.CV_32F, 1, 0)
    edges = (np.tanh(edges / (2 * np.abs(edges).mean() + 1)) * weight)[::2]
    size = fft.next_fast_len(2 * edges.shape[1])
    acf = fft.irfft((np.abs(fft.rfft(edges, size)) ** 2).sum(0), size)[: edges.shape[1]]
    acf = acf[: round(guess_px * _MOST_ERROR) + 2] / (acf[0] + 1e-9)
    from scipy.signal import find_peaks  # It takes most of a second to load.

    lags = find_peaks(acf, height=_LEAST_CORRELATION, prominence=_LEAST_CORRELATION)[0]
    if not len(lags := lags[lags > guess_px / _MOST_ERROR]):
        return guess_px, 0
    lag = lags[acf[lags] >= _NEARLY_AS_HIGH * acf[lags].max()][0]
    return float(lag + subpixel_peak(acf[lag - 1 : lag + 2])), float(acf[lag])
