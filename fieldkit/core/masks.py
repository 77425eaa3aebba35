"""This module holds binary morphology and gap filling, which several stages need."""

import cv2
import numpy as np
import scipy

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box

_SMALL_DISK_PX = 8  # Up to this radius, a structuring element is quicker than a distance transform.


def distance_to(mask: Array) -> Array:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


def dilate_disk(mask: Array, radius: float) -> Array:
    """Dilate the mask with a disk."""
    grown, reach = np.zeros(mask.shape, bool), int(min(radius, sum(mask.shape))) + 1
    if not mask.any():
        return grown
    near = Box.around(mask, reach).slices
    if radius <= _SMALL_DISK_PX:
        disk = distance_to(np.pad([[True]], reach)) <= radius
        grown[near] = cv2.dilate(mask[near].view(np.uint8), disk.view(np.uint8)).view(bool)
    else:
        grown[near] = distance_to(mask[near]) <= radius
    return grown


def close_disk(mask: Array, radius: float) -> Array:
    """Close the mask with a disk, which bridges gaps and notches narrower than twice ``radius``."""
    pad = int(radius) + 2
    return ~dilate_disk(~dilate_disk(np.pad(mask, pad), radius), radius)[pad:-pad, pad:-pad] | mask


def open_disk(mask: Array, radius: float) -> Array:
    """Open the mask with a disk, which keeps the parts that are wider than twice ``radius``."""
    return dilate_disk(~dilate_disk(~mask, radius), radius) & mask


def small_components(mask: Array, max_pixels: float) -> Array:
    """Return the connected components that have no more than ``max_pixels``."""
    parts, small = scipy.ndimage.label(mask)[0][mask], np.zeros(mask.shape, bool)
    small[mask] = (np.bincount(parts) <= max_pixels)[parts]
    return small


def seeded_components(mask: Array, seeds: Array) -> Array:
    """Return the connected components that contain a seed."""
    parts, count = scipy.ndimage.label(mask, np.ones((3, 3)))
    is_seeded = np.zeros(count + 1, bool)
    is_seeded[parts[seeds & mask]] = True
    return is_seeded.take(parts)


def fill_gaps(values: Array, known: Array) -> Array:
    """Return float32 values with the unknown ones interpolated from a pyramid of the known."""
    values = np.where(known, values, 0).astype(np.float32)
    if known.all() or not known.any():
        return values
    size = (-(-values.shape[1] // 2), -(-values.shape[0] // 2))
    total, share = (
        cv2.resize(a, size, interpolation=cv2.INTER_AREA) for a in (values, known.astype(np.float32))
    )
    coarse = fill_gaps(total / np.maximum(share, 1e-6), share > 1e-3)
    smooth = cv2.blur(cv2.resize(coarse, values.shape[::-1], interpolation=cv2.INTER_LINEAR), (3, 3))
    return np.where(known, values, smooth)


def fill_unseen(rgb: Array, seen: Array) -> Array:
    """Fade the colours at the edge of the seen area into the rest, so that the edge is no feature."""
    weighted = cv2.copyTo(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), seen.astype(np.uint8))
    pyramid = [cv2.pyrDown(weighted.astype(np.float32))]
    while max(pyramid[-1].shape[:2]) > 1:
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    filled = pyramid.pop()
    for level in reversed(pyramid):
        # The coarser level has a small weight everywhere, so it decides only where nothing was seen.
        filled = level + 0.02 * cv2.resize(filled, level.shape[1::-1])
        filled = filled * (255 / np.maximum(filled[..., 3:], 1e-20))
    colours = cv2.resize(cv2.convertScaleAbs(filled[..., :3]), rgb.shape[1::-1])
    return cv2.copyTo(rgb, seen.astype(np.uint8), colours)
