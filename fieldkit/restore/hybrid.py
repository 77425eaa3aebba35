"""This module inpaints one window as 3M-Hybrid does, by fusing predictions from several views and scales.

A view is one way of cutting the window into patches for the network, and of rotating and flipping them.
"""

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid
from fieldkit.core.masks import distance_to
from fieldkit.core.pixels import pick, put
from fieldkit.restore.boxes import feather_weights, group_pixels, ramp, translate
from fieldkit.restore.inpainter import STRIDE_PX, Inpainter
from fieldkit.restore.prefill import downsample_known, membrane_fill, resize

NETWORK_PATCH_PX = 384
MAX_DEPTH_PX = 96  # Deeper in a hole, the network sees too little of the rim to beat the membrane.
_FADE_PX, _CONTEXT_PX = 12, 40
COARSE_SCALES = ((4 / 5, 0.3), (3 / 5, 0.3))  # each scale, and its weight deep in a hole
_SHALLOW_PX, _DEEP_PX = 6, 16  # from the rim: where the coarse scales begin to count, and count in full


def fill_window(
    inpainter: Inpainter, filled: Array, known: Array, wanted: Array, views: range, multi_scale: bool
) -> Array:
    """Inpaint the ``wanted`` pixels of ``filled``, which is RGB in 0..1 with a membrane over its holes."""
    depth = distance_to(known)
    wanted = wanted & (depth < MAX_DEPTH_PX)
    fine = pick(_average_views(inpainter, filled, known, wanted, views), wanted)
    fused = fine.copy()
    if multi_scale and (deep := wanted & (depth > _SHALLOW_PX)).any():
        coarse_share = ramp(depth[wanted], _SHALLOW_PX, _DEEP_PX)[:, None]
        for scale, weight in COARSE_SCALES:
            coarse = _inpaint_at_scale(inpainter, filled, known, deep, views[: -(-len(views) // 2)], scale)
            fused += weight * coarse_share * (pick(coarse, wanted) - fine)
    restored, network_share = filled.copy(), ramp(depth[wanted], MAX_DEPTH_PX, MAX_DEPTH_PX / 2)[:, None]
    put(restored, wanted, fused + (network_share - 1) * (fused - pick(filled, wanted)))
    return restored


def _inpaint_at_scale(
    inpainter: Inpainter, filled: Array, known: Array, wanted: Array, views: range, scale: float
) -> Array:
    size = max(round(known.shape[1] * scale), 1), max(round(known.shape[0] * scale), 1)
    small, small_known = downsample_known(filled, known, size, least_share=0.5)
    small_wanted = cv2.resize(wanted.astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0
    small_wanted = cv2.dilate(small_wanted.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    restored = _average_views(inpainter, membrane_fill(small, small_known), small_known, small_wanted, views)
    return resize(restored, known.shape[::-1], cv2.INTER_LINEAR)


def _average_views(inpainter: Inpainter, filled: Array, known: Array, wanted: Array, views: range) -> Array:
    """Average the predictions of all views. The network runs only on patches with ``wanted`` pixels."""
    total, weights = np.zeros_like(filled), np.zeros((*known.shape, 1), np.float32)
    for order, view in enumerate(views):
        for patch in _cut_patches(wanted, order):
            reach = patch.expand(_FADE_PX, known.shape)
            for box, own in group_pixels(wanted[reach.slices], _CONTEXT_PX):
                part = translate(box, reach.top, reach.left)
                context = part.expand(_CONTEXT_PX + view * 3 % STRIDE_PX, known.shape)
                prediction = inpainter.inpaint(filled[context.slices], known[context.slices], turn=view * 5)
                weight = feather_weights(patch, part, _FADE_PX) * own[..., None]
                total[part.slices] += weight * prediction[part.within(context).slices]
                weights[part.slices] += weight
    averaged, predicted = filled.copy(), weights[..., 0] > 0
    put(averaged, predicted, pick(total, predicted) / pick(weights, predicted))
    return averaged


def _cut_patches(wanted: Array, order: int) -> list[Box]:
    """Return patches over the ``wanted`` pixels. In the first order they start there, and so are fewest."""
    if not wanted.any():
        return []
    # Consecutive shifts lie far apart, and all sixteen differ.
    down, across = (NETWORK_PATCH_PX // 16 * (order * stride % 16) for stride in (7, 11))
    bounds = Box(0, 0, *wanted.shape) if order else Box.around(wanted)
    patches = block_grid((bounds.shape[0] + down, bounds.shape[1] + across), NETWORK_PATCH_PX)
    return [translate(patch, bounds.top - down, bounds.left - across) for patch in patches]
