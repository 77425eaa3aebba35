"""This module refuses the guides that could not do what they were drawn for."""

import numpy as np
import shapely

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.errors import InputError
from fieldkit.restore.boxes import bounding_box
from fieldkit.restore.damage import BLOCK_PX, overlapping_blocks
from fieldkit.restore.guides import GUIDE_KINDS, PixelGuide
from fieldkit.restore.masks import mask_from_outlines
from fieldkit.restore.method import DamagedWall

_MIN_SOUND_SHARE = 0.25  # of what a mirror would copy
_SAMPLES_PER_BLOCK = 400


def check_guide(guide: PixelGuide, wall: DamagedWall) -> None:
    if fault := _find_fault(guide, wall):
        raise InputError(f"{guide.where} {fault}. {GUIDE_KINDS[guide.kind]}")


def _find_fault(guide: PixelGuide, wall: DamagedWall) -> str | None:
    rows, columns = wall.image.shape
    if not _is_inside(guide.colrow, wall, margin_px=1).all():
        return f"lies off the picture, which is {columns:,} x {rows:,} px"
    drawn = shapely.get_coordinates(shapely.segmentize(shapely.LineString(guide.points), 2))
    shown, damaged = _look_up(drawn[:1] if guide.kind == "copy" else drawn, wall)
    if not shown.any():
        return "lies off the picture, where it has no data"
    if damaged[shown].all():
        return "starts on damage, which cannot be copied" if guide.kind == "copy" else "lies wholly on damage"
    if not len(reached := _sample_reached_damage(guide, wall)):
        return "ends on no damage" if guide.kind == "copy" else "reaches no damage"
    if guide.kind == "mirror":
        shown, damaged = _look_up(guide.move(reached), wall)
        if shown.mean() < _MIN_SOUND_SHARE:
            return "would mirror what lies off the picture"
        if (shown & ~damaged).mean() < _MIN_SOUND_SHARE:
            return "would mirror what lies on damage"
    return None


def _is_inside(colrow: Array, wall: DamagedWall, margin_px: float) -> Array:
    inside = (colrow >= -margin_px) & (colrow <= np.subtract(wall.image.shape[::-1], 1 - margin_px))
    return inside[:, 0] & inside[:, 1]


def _look_up(colrow: Array, wall: DamagedWall) -> tuple[Array, Array]:
    """Return whether the picture has data at each point, and whether there is damage."""
    shown, damaged = np.zeros((2, len(colrow)), bool)
    pixels = np.rint(colrow).astype(int)[:, ::-1]
    inside = _is_inside(pixels[:, ::-1], wall, margin_px=0)
    for block in np.unique(pixels[inside] // BLOCK_PX, axis=0):
        chosen = inside & (pixels // BLOCK_PX == block).all(axis=1)
        box = Box(*pixels[chosen].min(axis=0).tolist(), *(pixels[chosen].max(axis=0) + 1).tolist())
        at = tuple((pixels[chosen] - (box.top, box.left)).T)
        shown[chosen], damaged[chosen] = (
            wall.image.read(box)[1][at],
            (wall.damage(box) | wall.spared(box))[at],
        )
    return shown, damaged


def _sample_reached_damage(guide: PixelGuide, wall: DamagedWall) -> Array:
    """Return the columns and rows of some of the pixels to fill that the guide reaches."""
    reach = mask_from_outlines([guide.reach])
    samples: list[Array] = [np.zeros((0, 2))]
    for block in overlapping_blocks(bounding_box(guide.reach, wall.image.shape), wall.image.shape):
        found = np.argwhere(reach(block) & wall.damage(block))[:, ::-1] + (block.left, block.top)
        samples.append(found[:: len(found) // _SAMPLES_PER_BLOCK + 1])
    return np.vstack(samples)
