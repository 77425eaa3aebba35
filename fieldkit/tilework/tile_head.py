"""The tile head reads the encoder's features. It is coarser than the tile map, but knows more."""

from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit, logit, softmax

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import block_grid
from fieldkit.core.model_file import Perceptron
from fieldkit.core.raster_reader import RasterReader
from fieldkit.features.encoder import Encoder
from fieldkit.features.grid import PatchGrid, encode_windows
from fieldkit.tilework.tile_map import GAP, STRIDE_PX, TILE, TileMap, to_pixels

SHIPPED_MODEL = Path(__file__).parents[1] / "models" / "tile_head.onnx"
_MAP_LIMITS = (0.02, 0.98)
_LONE_SHARE = 0.1
_SHEET_WEIGHT, _DOUBT_WEIGHT = 10.0, 0.7
_BLOCK = 512


class TileHead(Perceptron):
    def predict(self, features: Array) -> Array:
        """Return the shares of ``OTHER``, ``TILE`` and ``GAP`` in each patch, along the last axis."""
        return softmax(self.run(features), -1)


@cache
def shipped_tile_head() -> TileHead:
    return TileHead(SHIPPED_MODEL)


def add_head(
    tile_map: TileMap, picture: RasterReader, encoder: Encoder, gsd_m: float | None, workers: int | None
) -> None:
    """Correct the map in place. The grid is the area head's, whose features a survey has in its cache."""
    grid = PatchGrid.over(picture.shape, gsd_m)
    shares = np.zeros((3, *grid.shape), np.float32)
    for window, features in encode_windows(picture, grid, encoder, workers, "Mapping tiles"):
        shares[:, *window.slices] = np.moveaxis(shipped_tile_head().predict(features), 2, 0)
    for block in block_grid(tile_map.shape, _BLOCK):
        pixels = to_pixels(block)
        tiles, gaps = (grid.resample(shares[one], pixels)[::STRIDE_PX, ::STRIDE_PX] for one in (TILE, GAP))
        seen = picture.mask_uninspectable().read(pixels)[1][::STRIDE_PX, ::STRIDE_PX, None]
        planes = tile_map.planes[block.slices][..., :2]
        planes[:] = np.rint(255 * combine(planes / np.float32(255), tiles, gaps)) * seen


def combine(mapped: Array, tiles: Array, gaps: Array) -> Array:
    """Return the probabilities of a tile and of a gap, from the map's and from the head's shares.

    A lone gap is a small share of its patch, so a low share says little against it. But the head does know
    a fallen sheet, and what is not tilework at all.
    """
    odds = logit(mapped[..., 1].clip(*_MAP_LIMITS))
    odds += _SHEET_WEIGHT * np.maximum(gaps - _LONE_SHARE, 0) + np.log(tiles + gaps + 1e-3)
    odds += _DOUBT_WEIGHT * np.log(np.minimum(gaps / _LONE_SHARE + 1 / 6, 1))
    lost = expit(odds)
    return np.dstack([np.minimum(0.3 * mapped[..., 0] + 0.7 * tiles, 1 - lost), lost])
