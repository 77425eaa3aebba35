"""This module finds the sky in each photo, so that no elevation shows it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.masks import close_disk, dilate_disk, open_disk, seeded_components, small_components
from fieldkit.core.tasks import run_tasks
from fieldkit.dense.stereo import pixel_rays
from fieldkit.read.photo_cache import load_photo
from fieldkit.surfaces.visibility import Visibility, find_in_view

_SKY_PX = 512
_EVEN = 10  # grey levels between neighbouring pixels
_MIN_PIXELS = 40
_MAX_MEASURED = 0.12
_FAR = 3  # times a photo's usual depth
_SPREAD_PX = 4
_MIN_FREE_RIM = 0.15
_FRINGE_PX = 20
_SAME_SKY = 22  # grey levels


@dataclass(frozen=True)
class Sky:
    visibility: Visibility
    masks: Sequence[Array]  # boolean, for each photo at a small size

    def shows_at(self, xyz_local: Array) -> Array:
        """Return whether over a third of the photos that frame each of these points show the sky there."""
        framing, sky = np.zeros((2, len(xyz_local)), np.int16)
        for index in self.visibility.find_framing(xyz_local[::50]):
            camera, mask = self.visibility.cameras[index], self.masks[index]
            lens, own = camera.lens.shrink(_SKY_PX), find_in_view(camera, xyz_local)
            column, row = lens.project(camera.to_camera(xyz_local[own]))
            framed = np.flatnonzero(lens.margin_px(column, row) >= 0)
            framing[own[framed]] += 1
            sky[own[framed]] += mask[(row[framed] + 0.5).astype(int), (column[framed] + 0.5).astype(int)]
        return 3 * sky > framing


def find_sky(visibility: Visibility, workers: int | None) -> Sky:
    indices = range(len(visibility.cameras))
    masks = run_tasks(lambda index: _segment_sky(visibility, index), indices, "Finding the sky", workers)
    return Sky(visibility, list(masks))


def _segment_sky(visibility: Visibility, index: int) -> Array:
    """Return a photo's sky, which is even, bright, never warm, without depth, and above all that is built.

    What shows through an arch is sky if it has the colour of the rest, and meets the distance.
    """
    camera = visibility.cameras[index]
    rays = pixel_rays(camera.lens.shrink(_SKY_PX)) @ camera.rotation.astype(np.float32)
    if not (above := rays[..., 2] > -0.02).any():
        return above
    rgb = load_photo(camera, _SKY_PX)
    depths = cv2.resize(visibility.depth_buffer(index), rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    if not (measured := np.isfinite(depths)).any():
        return measured
    # Matching spreads a skyline's depth into the sky, and gives a depth to some clouds.
    measured = open_disk(depths < _FAR * np.median(depths[measured]), 2)
    measured &= ~dilate_disk(~measured, _SPREAD_PX) & ~small_components(measured, 0.005 * measured.size)
    rise = rays[..., 2] / np.hypot(rays[..., 0], rays[..., 1])
    bearing = np.arctan2(rays[..., 0], rays[..., 1])
    sector, skyline = np.degrees(bearing).astype(int) + 180, np.full(361, -np.inf, np.float32)
    np.maximum.at(skyline, sector[measured], rise[measured])
    even = _all_below(cv2.morphologyEx(rgb, cv2.MORPH_GRADIENT, np.ones((3, 3))), _EVEN)
    parts = cv2.connectedComponents((even & above).view(np.uint8), connectivity=4)[1]
    size = np.bincount(parts.ravel())
    with_depth, on_top, *channels = (
        np.bincount(parts.ravel(), values.ravel()) / size.clip(1)
        for values in (measured, rise > skyline[sector], *np.moveaxis(rgb, 2, 0))
    )
    colour, brightness = np.column_stack(channels), np.median(rgb[measured][:, 2]) if measured.any() else 0
    alike = (size >= _MIN_PIXELS) & (with_depth < _MAX_MEASURED) & (colour[:, 2] >= colour[:, 0] - 4)
    alike &= colour[:, 2] > np.clip(1.25 * brightness, 130, 200)
    alike[0] = False
    if not (is_open := alike & (on_top > 0.7)).any():
        return np.zeros_like(above)
    # The brightest is the sky, if a white wall seems open too.
    is_open &= colour[:, 2] > colour[is_open, 2].max() - 2 * _SAME_SKY
    shades = rgb[is_open[parts]][:: size[is_open].sum() // 200 + 1]
    alike[alike] = np.abs(colour[alike, None] - shades).max(2).min(1) < _SAME_SKY
    # Whitewash is as bright and as blank, but has wall all round it, where an arch shows the distance too.
    rim = cv2.morphologyEx(parts.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
    free_rim = rim & ~dilate_disk(measured, 3 * _SPREAD_PX)
    free, whole = (np.bincount(parts[on], minlength=len(size)) for on in (free_rim, rim))
    alike = is_open | (alike & (free > _MIN_FREE_RIM * whole))
    # Grass and twigs on the skyline cut the sky into pieces that are too small to classify.
    sky_coloured = _all_below(np.abs(rgb - np.median(shades, axis=0).astype(np.int16)), _SAME_SKY)
    sky = alike[parts]
    fringe = seeded_components(sky_coloured & above & ~measured, sky) & dilate_disk(sky, _FRINGE_PX)
    return dilate_disk(close_disk(sky | fringe, 2), 1.5)


def _all_below(rgb: Array, limit: int) -> Array:
    """Return where all three channels are below the limit. NumPy is slow to reduce so short an axis."""
    return cv2.inRange(rgb, np.zeros(3), np.full(3, limit - 1.0)) > 0
