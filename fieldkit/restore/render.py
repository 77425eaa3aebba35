"""This module tells old render from the wall beneath it, and gives new render the finish of the old."""

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid
from fieldkit.core.masks import dilate_disk
from fieldkit.core.pixels import repeat_band, sum_squares
from fieldkit.restore.boxes import blur_where, intersect, ramp, translate
from fieldkit.restore.treatments import LUMA

_COLOUR_BINS = 24
_SUBSTRATE_ODDS = 2.0  # times commoner in the losses than round them, for a colour to be the substrate's
_SPREAD = 6  # times the lower quartile of old render's differences from its tone, up to which it may differ
_TOLERANCES = (0.04, 0.22)  # the least and the most that this may come to
_PATCH_PX, _STEP_PX = 144, 96
_LEAST_PATCHES = (1, 3)  # Less old render than this would be seen to repeat, so it counts less or not at all.
_MOTTLE_PX = 64  # Broader changes of colour are the tone's, and not the finish's.
_EDGE_PX, _FEATHER_PX = 8, 64  # over which a great and a slight difference of tone is worked in
_SLIGHT = 0.08


def find_substrate(rgb: Array, losses: Array, sound: Array) -> Array:
    """Return the ``sound`` pixels that look like what the losses lay bare, such as brick that was missed."""
    inside, outside = ~dilate_disk(~losses, 3), sound & dilate_disk(losses, 48)
    if not (inside.any() and outside.any()):
        return np.zeros_like(sound)
    smooth = cv2.blur(rgb, (3, 3))
    luma = smooth @ LUMA
    # Hue tells materials apart better than brightness does, so it gets the finer bins.
    axes = luma, 0.5 + 2.5 * (smooth[..., 0] - luma), 0.5 + 2.5 * (smooth[..., 2] - luma)
    light, red, blue = ((axis.clip(0, 0.999) * _COLOUR_BINS).astype(np.int16) for axis in axes)
    bins = light + _COLOUR_BINS * (red + _COLOUR_BINS * blue)
    under, around = (
        np.bincount(bins[mask], minlength=_COLOUR_BINS**3) / mask.sum() for mask in (inside, outside)
    )
    return sound & dilate_disk((under > _SUBSTRATE_ODDS * around + 1e-5).take(bins) & sound, 2)


def find_render(rgb: Array, tone: Array, sound: Array) -> Array:
    """Return the ``sound`` pixels that have about the colour ``tone``, and so are not joinery or a stain."""
    if not sound.any():
        return sound
    away = np.sqrt(sum_squares(cv2.blur(rgb, (5, 5)) - tone))
    usual = np.clip(_SPREAD * np.quantile(away[sound], 0.25), *_TOLERANCES)
    return sound & ~dilate_disk(sound & (away > usual), 2)


def feather_tone(membrane: Array, tone: Array, depth: Array) -> Array:
    """Return colours that pass from those of the rim to ``tone``. A dark frame or spot leaves no halo."""
    difference = membrane - tone
    slight = difference / (1 + (np.linalg.norm(difference, axis=-1, keepdims=True) / _SLIGHT) ** 2)
    near, far = (ramp(depth, reach_px, 0)[..., None] for reach_px in (_EDGE_PX, _FEATHER_PX))
    return tone + near * (difference - slight) + far * slight


def scatter_finish(
    where: Array, rgb: Array, render: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    """Return the grain and mottle of the ``render`` in ``rgb``, laid at random over the mask ``where``.

    Also return the share of its full strength that each pixel got. Quilting would choose the same few
    patches again and again from what little survives on a derelict wall.
    """
    side = min(_PATCH_PX, *render.shape)
    step = max(side * _STEP_PX // _PATCH_PX, 1)
    bell = np.sin(np.pi * (np.arange(side, dtype=np.float32) + 0.5) / side) ** 2
    shown = render.astype(np.float32)
    detail = (rgb - blur_where(rgb, render, _MOTTLE_PX)) * repeat_band(shown, rgb)
    shares = cv2.blur(shown, (side, side), anchor=(0, 0))[
        : len(shown) - side + 1, : shown.shape[1] - side + 1
    ]
    places, window = np.argwhere(shares >= shares.max() / 2), np.outer(bell, bell)
    total, power = np.zeros((*where.shape, 3), np.float32), np.zeros(where.shape, np.float32)
    for cell in block_grid(where.shape, step):
        patch = translate(
            Box(0, 0, side, side), cell.top + (step - side) // 2, cell.left + (step - side) // 2
        )
        if where[(part := intersect(patch, Box(0, 0, *where.shape))).slices].any():
            source = translate(part.within(patch), *places[random.integers(len(places))].tolist()).slices
            weight = window[part.within(patch).slices]
            total[part.slices] += weight[..., None] * detail[source]
            power[part.slices] += weight**2 * shown[source]
    # Unrelated patches add as their squares, so this keeps the contrast where they overlap.
    full = np.maximum(power, 0.01)
    share = float(np.interp(shown.sum() / _PATCH_PX**2, _LEAST_PATCHES, (0, 1)))
    return total * np.sqrt(share / full)[..., None], share * power / full
