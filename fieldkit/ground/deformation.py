"""This module measures how the plain face of a wall leans and bulges."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.masks import close_disk
from fieldkit.core.raster import Grid

_WINDOW_M = 0.5


@dataclass(frozen=True)
class Deformation:
    grid: Grid
    off_plane_m: Array  # how far the plain face stands out from its best plane; NaN elsewhere
    lean_deg: float  # positive where the top leans outwards
    bulge_m: float  # the range of ``off_plane_m``; positive for a belly, negative for a dish

    @property
    def height_m(self) -> float:
        return float(np.ptp(np.flatnonzero(np.isfinite(self.off_plane_m).any(axis=1))) * self.grid.pixel)

    def overhang_mm(self, lean_deg: float) -> int:
        """Return how far a lean would put the top of the face out from its foot."""
        return round(1000 * self.height_m * math.tan(math.radians(lean_deg)))

    @property
    def off_plumb_m(self) -> Array:
        """Return how far the face stands out from an upright plane through the foot of its best plane."""
        rows = np.arange(self.grid.shape[0])
        foot = rows[np.isfinite(self.off_plane_m).any(axis=1)][-1]
        rise_m = (foot - rows)[:, None] * self.grid.pixel
        return self.off_plane_m + rise_m * math.tan(math.radians(self.lean_deg))


def fit_deformation(face: Array, patches: Array, cells: Grid) -> Deformation:
    """Fit one plane with an offset for each labelled patch, so that a plinth is no lean and no bulge."""
    on_face = patches > 0
    label = patches[on_face]
    uvw = np.column_stack([cells.centres()[on_face], face[on_face]])
    count = np.bincount(label).clip(1)
    uvw -= np.column_stack([np.bincount(label, values) / count for values in uvw.T])[label]
    tilt = np.linalg.lstsq(uvw[:, :2], uvw[:, 2])[0]
    off = np.zeros(face.shape)
    off[on_face] = uvw[:, 2] - uvw[:, :2] @ tilt
    window = (round(_WINDOW_M / cells.pixel) | 1,) * 2
    smooth = cv2.blur(off, window) / cv2.blur(on_face.astype(float), window).clip(1e-9)
    # A belly stands out in the middle and falls back towards the edges.
    outward = np.hypot(*(uvw[:, :2] / (np.ptp(uvw[:, :2], axis=0) + cells.pixel)).T)
    bulge_m = math.copysign(np.ptp(np.quantile(smooth[on_face], (0.005, 0.995))), -smooth[on_face] @ outward)
    smooth[~(on_face | close_disk(on_face, window[0] // 3))] = np.nan  # The map runs on over joints.
    return Deformation(cells, smooth, math.degrees(math.atan(tilt[1])), bulge_m)
