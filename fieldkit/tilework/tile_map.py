"""A tile map says of each place whether it is tiled, has lost its tiles, or is something else.

A tile is there where its joints and its face are, whatever its colour. The map needs no lattice, so it also
serves where tiles are too small for YOLO, or where too few are left.
"""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from scipy.special import softmax

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid
from fieldkit.core.masks import fill_unseen
from fieldkit.core.model_file import open_session, read_model
from fieldkit.core.raster_reader import RasterReader
from fieldkit.core.tasks import run_tasks

SHIPPED_MODEL = Path(__file__).parents[1] / "models" / "tile_map.onnx"
OTHER, TILE, GAP = range(3)
USUAL_PITCH_PX = 9.0  # the size of a tile, with its joint, that the network sees best
STRIDE_PX = 2
_TRUSTED_PITCH_PX = (11, 22)  # Between these, a level of the pyramid gives way to the next coarser one.
_TRUSTED_SHARE = (0.03, 0.15)  # of the surroundings that are tiled; with fewer, a level has no say
_SURROUNDINGS_PX = 96
_FACTORS = (32, 16, 8, 4, 2, 1)
_LEAST_PX = 64
_BLOCK_PX, _HALO_PX = 768, 128
_STEPS_PER_E = 32  # in which the logarithm of a pitch is stored


class TileMapNetwork:
    """For each 2 x 2 pixels, the network gives three logits, and the logarithms of the width and the height
    of a tile in ``USUAL_PITCH_PX``. Threads may call it at once."""

    def __init__(self) -> None:
        content, self.sha256 = read_model(SHIPPED_MODEL, "Install fieldkit again.")
        self._session = open_session(content)

    def predict(self, rgb: Array) -> tuple[Array, Array]:
        """Return the probabilities of ``OTHER``, ``TILE`` and ``GAP``, and the logarithms of the pitch."""
        rows, columns = rgb.shape[:2]
        padded = cv2.copyMakeBorder(rgb, 0, -rows % 32, 0, -columns % 32, cv2.BORDER_REFLECT)
        batch = np.multiply(cv2.split(padded), np.float32(1 / 255))[None]
        planes = self._session.run(None, {"image": batch})[0][0][
            :, : rows // STRIDE_PX, : columns // STRIDE_PX
        ]
        return cv2.merge(list(softmax(planes[:3], 0))), cv2.merge(
            list(planes[3:] + np.float32(np.log(USUAL_PITCH_PX)))
        )


@cache
def shipped_tile_map() -> TileMapNetwork:
    return TileMapNetwork()


@dataclass(frozen=True)
class TileMap:
    """The map has one entry for each 2 x 2 pixels of its raster."""

    planes: Array  # 8-bit: the probabilities of a tile and of a gap, and the pitch across and down

    @property
    def shape(self) -> tuple[int, int]:
        return self.planes.shape[0], self.planes.shape[1]

    @property
    def tiles(self) -> Array:
        return self.planes[..., 0]

    @property
    def gaps(self) -> Array:
        return self.planes[..., 1]

    def pitch_xy(self, box: Box) -> Array:
        """Return the typical size in pixels of the tiles in a box of the map, with their joints."""
        planes = self.planes[box.slices].reshape(-1, 4)
        return np.exp(np.average(planes[:, 2:], 0, planes[:, 0] + 0.1 * planes[:, 1] + 1e-6) / _STEPS_PER_E)


def to_pixels(box: Box) -> Box:
    """Return the pixels that a box of a map stands for."""
    return Box(*(STRIDE_PX * edge for edge in (box.top, box.left, box.bottom, box.right)))


def map_tiles(picture: RasterReader, workers: int | None = None) -> TileMap:
    """Run the network on a pyramid. Each place is mapped by the levels at which its tiles suit it."""
    planes: Array = np.zeros((1, 1, 4), np.uint8)
    for factor in (factor for factor in _FACTORS if min(picture.shape) >= factor * _LEAST_PX):
        level = picture.downsample(factor) if factor > 1 else picture
        rows, columns = shape = level.shape[0] // STRIDE_PX, level.shape[1] // STRIDE_PX
        planes = cv2.resize(planes, None, fx=2, fy=2)
        planes = np.pad(planes, ((0, rows - len(planes)), (0, columns - planes.shape[1]), (0, 0)), "edge")
        cores = block_grid(shape, _BLOCK_PX // STRIDE_PX)
        list(
            run_tasks(
                partial(_overlay_block, level, factor, TileMap(planes)), cores, "Mapping tiles", workers
            )
        )
    return TileMap(planes)


def _overlay_block(level: RasterReader, factor: int, tile_map: TileMap, core: Box) -> None:
    """Blend this level's map of one block over what the coarser levels left in ``tile_map``."""
    box, planes = core.expand(_HALO_PX // STRIDE_PX, tile_map.shape), tile_map.planes[core.slices]
    rgb, seen = level.read(to_pixels(box))
    if not seen.any():
        planes[:] = 0
        return
    classes, log_pitch = shipped_tile_map().predict(rgb if seen.all() else fill_unseen(rgb, seen))
    seen, inner = seen[::STRIDE_PX, ::STRIDE_PX, None], core.within(box).slices
    share, log_pitch = _average_nearby((1 - classes[..., [OTHER]]) * seen, log_pitch)
    share, log_pitch = share[inner], log_pitch[inner]
    trust = np.interp(share, _TRUSTED_SHARE, (0, 1))
    trust *= np.interp(log_pitch.mean(2, keepdims=True), np.log(_TRUSTED_PITCH_PX), (1, 0))
    own, coarser = trust * 255 * classes[inner][..., TILE:], (1 - trust) * planes[..., :2]
    # Two levels may see different units, whose mean is no tile at all. So the stronger gives the pitch.
    leads = trust * 255 * share >= coarser.sum(2, keepdims=True) / 2
    pitch = np.rint((log_pitch + np.log(factor)) * _STEPS_PER_E).clip(0, 255)
    planes[..., 2:] = np.where(leads, pitch, planes[..., 2:])
    planes[..., :2] = np.rint(own + coarser) * seen[inner]


def _average_nearby(tiled: Array, log_pitch: Array) -> tuple[Array, Array]:
    """Return the share of the surroundings that is ``tiled``, and the mean pitch of that share."""
    window = (_SURROUNDINGS_PX // STRIDE_PX,) * 2
    sums = cv2.blur(cv2.blur(np.dstack([tiled, tiled * log_pitch]), window), window)
    return sums[..., :1], sums[..., 1:] / (sums[..., :1] + 1e-6)
