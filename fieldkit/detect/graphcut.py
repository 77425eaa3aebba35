"""This module uses a graph cut to move an outline from where the scores put it to an edge in the image."""

import cv2
import maxflow
import numpy as np
from scipy import ndimage
from scipy.special import expit, logit

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.masks import dilate_disk

_BAND_PX = 5
_SMOOTHNESS = 6.0
_CONTRAST_WINDOW_PX = 31
_NOISE = 12.0  # squared grey levels: a smaller step is no edge
_MAX_LOG_ODDS = 3.0
_BINS = 16
# For each 8-bit value of L, a and b, this is what it adds to the index of a colour's bin.
_LAB_BINS = [
    (((np.arange(256) - least) // width).clip(0, _BINS - 1) * stride).astype(np.int16)
    for least, width, stride in ((0, 16, _BINS**2), (128 - 48, 6, _BINS), (128 - 48, 6, 1))
]
_CORE_SHARE = 0.7  # of the usual score deep inside a region
_BLURRED_WEIGHT = 0.7  # of the scores, against the colours


def refine_mask(scores: Array, threshold: float, rgb: Array, kept: Array | None = None) -> Array:
    """Return the mask that best agrees with 8-bit ``scores`` while running along the edges of ``rgb``.

    Only a band round the thresholded outline is in play; the rest seeds the two sides. Pixels
    in ``kept`` are never cut away.
    """
    mask = (scores > threshold * 255).astype(np.uint8)
    disc = np.ones((2 * _BAND_PX + 1,) * 2, np.uint8)
    band = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, disc)
    # A further ring of pixels joins the graph, held to its side, so that the band's rim pays for its edges.
    in_graph = cv2.dilate(band, np.ones((3, 3), np.uint8))
    pixels = np.flatnonzero(in_graph.view(bool))
    if not len(pixels):
        return mask.view(bool)

    pull = _log_odds(threshold).clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)[scores.ravel()[pixels]]
    held = band.ravel()[pixels] == 0
    pull[held] = np.where(mask.ravel()[pixels[held]], 1e3, -1e3)
    if kept is not None:
        pull[kept.ravel()[pixels]] = 1e3

    graph = maxflow.GraphFloat(len(pixels), 2 * len(pixels))
    nodes = graph.add_nodes(len(pixels))
    graph.add_grid_tedges(nodes, np.maximum(-pull, 0), np.maximum(pull, 0))
    first, second, weights = _pairwise_costs(pixels, rgb)
    graph.add_edges(first, second, weights, weights)
    graph.maxflow()
    mask.ravel()[pixels] = graph.get_grid_segments(nodes)
    return mask.view(bool)


def _log_odds(threshold: float) -> Array:
    """Return how far each 8-bit score lies above ``threshold``, in log odds."""
    return logit(np.linspace(0, 1, 256).clip(1e-3, 1 - 1e-3)) - logit(threshold)


def _pairwise_costs(pixels: Array, rgb: Array) -> tuple[Array, Array, Array]:
    """Return pairs of neighbouring nodes and the cost of parting them, which is low across a contrast."""
    rows, columns = rgb.shape[:2]
    node_at = np.full((rows + 1) * columns, -1, np.int32)
    node_at[pixels] = np.arange(len(pixels))
    right = np.where(pixels % columns < columns - 1, node_at[pixels + 1], -1)
    second = np.concatenate([right, node_at[pixels + columns]])
    first = np.tile(np.arange(len(pixels)), 2)[second >= 0]
    second = second[second >= 0]
    colours = rgb.reshape(-1, 3)[pixels].astype(np.float32)
    steps = colours[first] - colours[second]
    contrast = np.einsum("ij,ij->i", steps, steps) / 3
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    gradient = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((2, 2)))
    roughness = cv2.blur(gradient, (_CONTRAST_WINDOW_PX,) * 2)
    usual = roughness.ravel()[pixels[first]].astype(np.float32) ** 2 + _NOISE
    return first, second, _SMOOTHNESS * np.exp(-contrast / (2 * usual))


def sharpen_by_colour(scores: Array, threshold: float, rgb: Array, reach_px: int) -> Array:
    """Return 8-bit scores that follow the picture near each outline, where they are only a blur.

    As in GrabCut, a pixel gains by how much more often its colour occurs inside a region than round it.
    """
    lightness, red, yellow = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB))
    bins = cv2.LUT(lightness, _LAB_BINS[0]) + cv2.LUT(red, _LAB_BINS[1]) + cv2.LUT(yellow, _LAB_BINS[2])
    regions, _ = ndimage.label(mask := scores > threshold * 255)
    odds = cv2.LUT(scores, _log_odds(threshold).astype(np.float32))
    for index, (rows, columns) in enumerate(ndimage.find_objects(regions), 1):
        box = Box(rows.start, columns.start, rows.stop, columns.stop).expand(2 * reach_px, mask.shape).slices
        inside = regions[box] == index
        depth = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 3)
        core = depth >= min(reach_px, depth.max() / 2)
        # A doubtful lobe of a sure defect is judged by its colour, however wide it is.
        core &= scores[box] >= _CORE_SHARE * np.median(scores[box][core])
        ring = dilate_disk(inside, 2 * reach_px) & ~mask[box]
        if ring.any():
            gain = np.log(_histogram(bins[box][core]) / _histogram(bins[box][ring])).astype(np.float32)
            gain = cv2.GaussianBlur(gain[bins[box]], (0, 0), 1.0).clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)
            band = ~core & (inside | (ring & dilate_disk(inside, reach_px / 2)))
            odds[box][band] = _BLURRED_WEIGHT * odds[box][band] + gain[band]
    return cv2.convertScaleAbs(expit(odds + np.float32(logit(threshold))), alpha=255)


def _histogram(bins: Array) -> Array:
    counts = np.bincount(bins, minlength=_BINS**3).reshape((_BINS,) * 3)
    return ndimage.gaussian_filter(counts / len(bins), 0.6).ravel() + 1e-4
