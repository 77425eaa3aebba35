"""Sliding lost cells onto their beds, whose edges show the joints where ornament misleads."""

from dataclasses import replace

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.tilework.lattice import Lattice
from fieldkit.tilework.panel import Panel, State

_ALONE_PX = 4
_REACH, _STEP = 0.85, 0.01  # of a cell: how far from its centre a bed is followed, and how finely


def on_beds(panel: Panel, rgb: Array) -> Panel:
    """What most of its beds agree on moves the whole lattice, so that a tile copied into one fits."""
    lost, lattice = panel.states == State.LOST, panel.lattice
    if not lost.any():
        return panel
    drift_uv = lattice.drift_uv.copy()
    for axis in (0, 1):
        slides = _slides(lattice.only(lost), rgb, axis)
        known = np.isfinite(slides)
        common = np.median(slides[known]) if known.sum() > 2 else 0
        drift_uv[:, axis] += common
        # One bed alone may only be running on into a joint, or a tile's edge, of its own colour.
        least = 1 - lattice.face_uv[axis] + _ALONE_PX / lattice.pitch_px[axis]
        drift_uv[lost, axis] += np.where(np.abs(slides - common) > least, slides - common, 0)
    return replace(panel, lattice=replace(lattice, drift_uv=drift_uv))


def _slides(lattice: Lattice, rgb: Array, axis: int) -> Array:
    """How far each bed juts out of its cell, or NaN unless it is about a tile long."""
    across, along = np.arange(-_REACH, _REACH, _STEP) + _STEP / 2, np.linspace(-0.3, 0.3, 24)
    grid = np.dstack(np.meshgrid(across, along))[..., :: 1 - 2 * axis]
    strips, middle = lattice.sampled(rgb, grid), np.abs(across) < 0.25
    off = np.abs(strips - np.median(strips[:, :, middle], axis=(1, 2), keepdims=True)).max(3).mean(1)
    is_other = off > 1.5 * off[:, middle].max(1, keepdims=True) + 2
    start = np.where(is_other & (across < 0), across, -_REACH).max(1) + _STEP / 2
    stop = np.where(is_other & (across > 0), across, _REACH).min(1) - _STEP / 2
    half, pixel = lattice.face_uv[axis] / 2, 1 / lattice.pitch_px[axis]
    slides = np.maximum(stop - half, 0) - np.maximum(-half - start, 0)
    slides[np.abs(slides) < 1 - 2 * half + pixel / 2] = 0  # no further than the joint
    fits = (stop - start > 1.6 * half) & (stop - start < 2 * half + 2.5 * pixel)
    return np.where(fits, slides, np.nan)
