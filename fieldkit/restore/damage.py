"""This module scans a whole wall once, for the final mask of its damage and a low-resolution overview."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np
from scipy import ndimage

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid
from fieldkit.core.errors import InputError
from fieldkit.core.tasks import run_tasks
from fieldkit.restore import rim
from fieldkit.restore.boxes import hole_depth, intersect, paste
from fieldkit.restore.method import DamagedWall, Inlay
from fieldkit.restore.prefill import downsample_known, membrane_fill

BLOCK_PX = 1024
_OVERVIEW_CELLS = 2e6
_DONOR_PX = 384
_MAX_EXACT_DEPTH_PX = 256  # from the rim: a deeper hole is sized on the overview alone


class NoIntactPixelsError(InputError):
    """The damage covers the whole picture."""


@dataclass(frozen=True)
class Hole:
    column: int  # of its deepest point
    row: int
    across_px: int


@dataclass(frozen=True)
class DamageMap:
    """A damage map holds the mask to fill, and overviews with one cell for each ``cell_px`` square."""

    shape: tuple[int, int]
    packed: dict[Box, Array]  # the bit-packed mask of each block that has damage
    pixels: int
    no_data_px: int  # marked, but left as they are, since the picture has nothing there
    cell_px: int
    share: Array  # the damaged share of each cell
    known: Array  # the cells that show surviving wall, near damage
    colour: Array  # RGB in 0..1, with a membrane over the other cells

    def read_mask(self, box: Box) -> Array:
        return self.assemble(box, self._unpack, np.False_)

    def assemble(self, box: Box, read_block: Callable[[Box], Array], elsewhere: np.generic) -> Array:
        """Return the values in ``box``, which are read only for the blocks that have damage."""
        values = np.full(box.shape, elsewhere)
        for block in overlapping_blocks(box, self.shape):
            if block in self.packed:
                shared = intersect(block, box)
                values[shared.within(box).slices] = read_block(block)[shared.within(block).slices]
        return values

    def _unpack(self, block: Box) -> Array:
        return np.unpackbits(self.packed[block], axis=1, count=block.shape[1]).view(bool)

    def upsample(self, overview: Array, box: Box) -> Array:
        """Return an overview's colours at full size. All windows share it, so they agree in a huge hole."""
        step = 1 / self.cell_px
        place = np.array([[step, 0, (box.left + 0.5) * step - 0.5], [0, step, (box.top + 0.5) * step - 0.5]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(overview, place, box.shape[::-1], None, flags, cv2.BORDER_REPLICATE)

    def expand_cells(self, cells: Array, box: Box) -> Array:
        """Return the value of each pixel's cell."""
        rows, columns = (np.arange(span.start, span.stop) // self.cell_px for span in box.slices)
        return cells[np.ix_(rows, columns)]

    @cached_property
    def parts(self) -> Array:
        """Return the number, from 1, of the connected part of the damage in each cell."""
        return ndimage.label(self.share > 0, np.ones((3, 3)))[0]

    def may_hold_hole(self, box: Box, wider_px: int) -> bool:
        """Return False if the overview shows that no hole in the box can be so wide."""
        cell_px = self.cell_px
        cells = self.share[
            box.top // cell_px : box.bottom // cell_px + 1, box.left // cell_px : box.right // cell_px + 1
        ]
        whole = int(wider_px / 2**0.5 / cell_px) - 1  # cells along a side of the square in its circle
        return whole < 1 or bool(
            cv2.erode((cells > 0.95).view(np.uint8), np.ones((whole, whole), np.uint8)).any()
        )

    def damaged_area_px(self, square_px: int) -> int:
        """Return the total area of the squares of a grid that touch damage."""
        rows, columns = (index * self.cell_px // square_px for index in np.nonzero(self.share))
        return len(np.unique(rows * self.shape[1] + columns)) * square_px**2

    def find_holes(self, wider_px: int = 0) -> list[Hole]:
        """Return the holes whose inscribed circle is wider than ``wider_px`` (0 for all), widest first."""
        across_px = self._measure_widths(wider_px)
        chosen = across_px > wider_px if wider_px else self.share > 0
        parts, (rows, columns) = ndimage.label(chosen)[0], np.nonzero(chosen)
        widest_first = np.argsort(-(across_px + self.share)[chosen], kind="stable")
        deepest = widest_first[np.sort(np.unique(parts[chosen][widest_first], return_index=True)[1])]
        return [
            Hole(int(column * self.cell_px), int(row * self.cell_px), int(np.ceil(across_px[row, column])))
            for row, column in zip(rows[deepest], columns[deepest], strict=True)
        ]

    def _measure_widths(self, least_px: int) -> Array:
        """Return the inscribed diameter at each cell. It may be too small where it is below ``least_px``."""
        cell_px = self.cell_px
        across_px = (2 * hole_depth(self.share > 0.75) - 1).clip(min=0) * cell_px
        for block in self.packed:
            rows, columns = (np.arange(0, side, cell_px) for side in block.shape)
            cells = across_px[block.top // cell_px :, block.left // cell_px :][: len(rows), : len(columns)]
            if (most_px := int(cells.max()) + 4 * cell_px) > least_px:
                outer = block.expand(min(most_px // 2, _MAX_EXACT_DEPTH_PX), self.shape)
                depth = hole_depth(self.read_mask(outer))[block.within(outer).slices]
                deepest = np.maximum.reduceat(np.maximum.reduceat(depth, columns, axis=1), rows)
                np.maximum(cells, 2 * deepest, out=cells)
        return across_px

    def find_donor(self, box: Box) -> Box:
        """Return the nearest window of mostly intact wall, from which texture can be copied."""
        side = _DONOR_PX // self.cell_px + 1
        known_share = cv2.blur(self.known.astype(np.float32), (side, side), borderType=cv2.BORDER_CONSTANT)
        cells_px = (np.argwhere(known_share >= 0.8 * known_share.max()) + 0.5) * self.cell_px
        centre = (box.top + box.bottom) / 2, (box.left + box.right) / 2
        row, column = cells_px[np.linalg.norm(cells_px - centre, axis=1).argmin()].astype(int).tolist()
        return Box(row, column, row, column).expand(_DONOR_PX // 2, self.shape)


def overlapping_blocks(box: Box, shape: tuple[int, int]) -> list[Box]:
    return [
        Box(top, left, min(top + BLOCK_PX, shape[0]), min(left + BLOCK_PX, shape[1]))
        for top in range(box.top // BLOCK_PX * BLOCK_PX, box.bottom, BLOCK_PX)
        for left in range(box.left // BLOCK_PX * BLOCK_PX, box.right, BLOCK_PX)
    ]


def map_damage(wall: DamagedWall, inlays: Sequence[Inlay], workers: int) -> DamageMap:
    shape, cell_px = wall.image.shape, 8
    while shape[0] * shape[1] > _OVERVIEW_CELLS * cell_px**2 and cell_px < BLOCK_PX:
        cell_px *= 2
    cells = -(-shape[0] // cell_px), -(-shape[1] // cell_px)
    overview, packed, pixels, no_data_px = np.zeros((*cells, 5), np.float32), {}, 0, 0
    blocks = block_grid(shape, BLOCK_PX)
    scans = run_tasks(partial(_scan_block, wall, inlays, cell_px), blocks, "Outlining the damage", workers)
    for block, (marked, small, empty_px) in zip(blocks, scans, strict=True):
        no_data_px += empty_px
        overview[block.top // cell_px :, block.left // cell_px :][: len(small), : small.shape[1]] = small
        if marked.any():
            packed[block] = np.packbits(marked, axis=1)
            pixels += int(np.count_nonzero(marked))
    known = overview[..., 3] > 0
    if pixels and not known.any():
        raise NoIntactPixelsError(
            f"All of {wall.image.path} is marked as damage, so there is nothing to restore it from. "
            "In a mask, the sound wall must be black (zero)."
        )
    colour = membrane_fill(overview[..., :3], known)
    return DamageMap(shape, packed, pixels, no_data_px, cell_px, overview[..., 4], known, colour)


def _scan_block(
    wall: DamagedWall, inlays: Sequence[Inlay], cell_px: int, block: Box
) -> tuple[Array, Array, int]:
    """Return the block's final mask, its overview, and how many of its marked pixels have no data.

    The bands of the overview are red, green, blue, whether the colour is known, and the damaged share.
    """
    outer = block.expand(rim.REACH_PX, wall.image.shape)
    marked, inlaid = wall.damage(outer), inlay_mask(inlays, outer)
    if not (marked.any() or inlaid.any()):
        return np.zeros(block.shape, bool), np.zeros((0, 0, 5)), 0
    rgb, valid = wall.image.read(outer)
    no_data_px = int(np.count_nonzero((marked & ~valid)[block.within(outer).slices]))
    if wall.grow:
        islands = rim.find_islands(wall.rendered(outer), valid, wall.pixel_m) & ~wall.spared(outer)
        marked = rim.grow_over_rim(rgb, valid, marked & ~inlaid) | islands
    marked = marked | inlaid
    rgb, valid, marked = (part[block.within(outer).slices] for part in (rgb, valid, marked & valid))
    # The last block is padded to whole cells, so that each pixel lies in the cell that its position gives.
    below, beside = (-side % cell_px for side in block.shape)
    rgb, sound, padded = (
        cv2.copyMakeBorder(part.view(np.uint8), 0, below, 0, beside, cv2.BORDER_REPLICATE)
        for part in (rgb, _sound_if_any(valid & ~marked, wall.spared(block)), marked)
    )
    size = padded.shape[1] // cell_px, padded.shape[0] // cell_px
    colour, known = downsample_known(rgb, sound, size, least_share=1e-6)
    share = cv2.resize(padded.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    return marked, np.dstack([colour / 255, known, share]), no_data_px


def _sound_if_any(known: Array, spared: Array) -> Array:
    return sound if (sound := known & ~spared).any() else known


def inlay_mask(inlays: Sequence[Inlay], box: Box) -> Array:
    covered = np.zeros(box.shape, bool)
    for inlay in inlays:
        paste(covered, box, inlay.mask, inlay.box, inlay.mask)
    return covered
