"""This module holds one fill of a wall. Its blocks stay on disk, and are blended as they are read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.pixels import pick, put, repeat_band
from fieldkit.restore.boxes import feather_weights, intersect, paste, translate
from fieldkit.restore.damage import DamageMap, inlay_mask, overlapping_blocks
from fieldkit.restore.fills import Piece
from fieldkit.restore.method import DamagedWall, Inlay

FADE_PX = 8
_WHITE = 65535


@dataclass(frozen=True)
class Candidate:
    """A candidate is one complete fill of a wall, made with one random seed."""

    wall: DamagedWall
    damage: DamageMap
    inlays: Sequence[Inlay]
    pieces: Sequence[Piece]
    number: int  # from 1; it is also the seed
    folder: Path

    def read(self, box: Box) -> tuple[Array, Array]:
        """Return the mask of filled pixels in ``box``, and their RGB in 0..1, blended between blocks."""
        if not (marked := self.damage.read_mask(box)).any():
            return marked, np.zeros((0, 3), np.float32)
        tight = Box.around(marked)
        return marked, pick(self._blend(translate(tight, box.top, box.left)), marked[tight.slices])

    def _blend(self, box: Box) -> Array:
        shape = self.damage.shape
        total, weights = np.zeros((*box.shape, 3), np.float32), np.zeros((*box.shape, 1), np.float32)
        for block in overlapping_blocks(box.expand(FADE_PX, shape), shape):
            reach = block.expand(FADE_PX, shape)
            if self.block_path(block).exists() and min((shared := intersect(reach, box)).shape):
                filled, inside = self.pixels_to_fill(reach), np.zeros(reach.shape, bool)
                inside[shared.within(reach).slices] = True
                values = np.zeros((*shared.shape, 3), np.uint16)
                stored = np.load(self.block_path(block)).compress(inside[filled], axis=0)
                put(values, filled[shared.within(reach).slices], stored)
                weight = feather_weights(block, shared, FADE_PX)
                total[shared.within(box).slices] += repeat_band(weight, values) * values
                weights[shared.within(box).slices] += weight
        total /= _WHITE * np.maximum(weights, 1e-9)
        for inlay in self.inlays:
            if min(intersect(inlay.box, box).shape):
                paste(total, box, inlay.rgb / 255, inlay.box, inlay.mask)
        return total

    def read_picture(self, box: Box) -> Array:
        """Return a box of the restored wall as 8-bit RGB."""
        rgb, (marked, invented) = self.wall.image.read(box)[0], self.read(box)
        rgb[marked] = np.rint(255 * invented)
        return rgb

    def pixels_to_fill(self, box: Box) -> Array:
        return self.damage.read_mask(box) & ~inlay_mask(self.inlays, box)

    def pieces_in(self, box: Box) -> list[Piece]:
        return [piece for piece in self.pieces if min(intersect(piece.box, box).shape)]

    def repeated_mask(self, box: Box) -> Array:
        """Return where the fill is a repeat, a guided copy or an inlay."""
        covered = inlay_mask(self.inlays, box)
        for piece in self.pieces_in(box):
            paste(covered, box, piece.labels >= 0, piece.box, piece.labels >= 0)
        return covered

    def save_block(self, block: Box, rgb: Array) -> None:
        """Store the colours of the pixels to fill in a block and its fading margin."""
        np.save(self.block_path(block), np.rint(rgb.clip(0, 1) * _WHITE).astype(np.uint16))

    def block_path(self, block: Box) -> Path:
        return self.folder / f"{self.number}-{block.top}-{block.left}.npy"
