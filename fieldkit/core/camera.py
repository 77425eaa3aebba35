"""This module defines the camera model: a lens (interior orientation) and a pose (exterior orientation)."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fieldkit.core.affine import transform_points
from fieldkit.core.arrays import Array

MIN_BASELINE_SHARE = (
    0.02  # of the distance to the subject: photos taken closer together than this are one view
)
_MAX_RADIUS2 = 9  # 72 degrees off the axis, for a lens that is not a fisheye
_MAX_FISHEYE_RAD = 1.56  # a ray with z = 1 cannot reach a right angle


@dataclass(frozen=True)
class Lens:
    """A lens follows Brown's model in OpenCV's convention, where pixel centres lie at whole numbers.

    Imported lenses may use the last three fields, which OpenCV's functions do not support.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, float, float, float, float] = (0, 0, 0, 0, 0)  # k1, k2, p1, p2, k3
    k4: float = 0  # the next radial term, of r to the eighth
    skew: float = 0  # columns per unit of distorted y
    fisheye: bool = False  # the radius that is distorted is the angle off the axis, not its tangent

    def __post_init__(self) -> None:
        # One NumPy scalar among these would turn every float32 projection into float64, or spoil the JSON.
        for name, kind in Lens.__annotations__.items():
            if kind in (int, float, bool):
                object.__setattr__(self, name, kind(getattr(self, name)))
        object.__setattr__(self, "distortion", tuple(map(float, self.distortion)))

    @property
    def matrix(self) -> Array:
        return np.array([[self.fx, self.skew, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def resize(self, width: int, height: int) -> "Lens":
        """Return the lens of the photo resampled to this size."""
        sx, sy = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5
        fx, fy, skew = self.fx * sx, self.fy * sy, self.skew * sx
        return replace(self, width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy, skew=skew)

    def shrink(self, longest_px: int) -> "Lens":
        """Return the lens of the photo shrunk to at most ``longest_px`` a side."""
        return self.resize(*fit_within(self.width, self.height, longest_px))

    def rays(self, pixels: Array) -> Array:
        """Back-project N x 2 pixels to directions in the camera's frame, with z = 1."""
        column, row = pixels.reshape(-1, 2).astype(np.float64).T
        distorted_y = (row - self.cy) / self.fy
        distorted_x = (column - self.cx - self.skew * distorted_y) / self.fx
        x, y = self._undo_radial(distorted_x, distorted_y)
        # Decentring is small, so each pass leaves a few hundredths of the error.
        for _ in range(4 if any(self.distortion[2:4]) else 0):
            dx, dy = self._decentring(x, y, x * x + y * y)
            x, y = self._undo_radial(distorted_x - dx, distorted_y - dy)
        if self.fisheye:
            angle = np.maximum(np.hypot(x, y), 1e-9)
            stretch = np.tan(np.minimum(angle, _MAX_FISHEYE_RAD)) / angle
            x, y = x * stretch, y * stretch
        return np.column_stack([x, y, np.ones(len(x))])

    def project(self, xyz_camera: Array) -> tuple[Array, Array]:
        """Project ... x 3 points to columns and rows. Points behind the lens land far out of frame."""
        x, y, z = xyz_camera[..., 0], xyz_camera[..., 1], np.maximum(xyz_camera[..., 2], 1e-6)
        if self.fisheye:
            off_axis = np.maximum(np.hypot(x, y), 1e-12)
            z = off_axis / np.arctan2(off_axis, z)
        x, y = np.clip(x / z, -9, 9), np.clip(y / z, -9, 9)
        r2 = x * x + y * y
        radial, (dx, dy) = self._radial(r2), self._decentring(x, y, r2)
        x, y = x * radial + dx, y * radial + dy
        column, row = self.fx * x + self.cx, self.fy * y + self.cy
        if self.skew:
            column += self.skew * y
        lost = (r2 > self._max_radius2) | (xyz_camera[..., 2] <= 0)
        return np.where(lost, -1e5, column), np.where(lost, -1e5, row)

    def _radial(self, r2: Array) -> Array:
        k1, k2, _, _, k3 = self.distortion
        return 1 + r2 * (k1 + r2 * (k2 + r2 * (k3 + r2 * self.k4 if self.k4 else k3)))

    def _decentring(self, x: Array, y: Array, r2: Array) -> tuple[Array | float, Array | float]:
        _, _, p1, p2, _ = self.distortion
        if not (p1 or p2):
            return 0.0, 0.0
        shared = 2 * p2 * x + 2 * p1 * y
        return x * shared + p2 * r2, y * shared + p1 * r2

    def _undo_radial(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Invert the distortion by table, as OpenCV's iteration is pixels off in a wide lens's corners."""
        r2 = np.linspace(0, self._max_radius2**0.5, 4096) ** 2
        radial = self._radial(r2)
        stretch = np.interp(x * x + y * y, r2 * radial**2, 1 / radial)
        return x * stretch, y * stretch

    @cached_property
    def _max_radius2(self) -> float:
        """Past this squared radius the polynomial turns back, and folds unseen points into the frame."""
        k1, k2, _, _, k3 = self.distortion
        r2 = np.linspace(0, _MAX_FISHEYE_RAD**2 if self.fisheye else _MAX_RADIUS2, 901)
        turned = 1 + r2 * (3 * k1 + r2 * (5 * k2 + r2 * (7 * k3 + r2 * 9 * self.k4))) <= 0
        return float(r2[turned.argmax()] if turned.any() else r2[-1])

    def margin_px(self, column: Array, row: Array) -> Array:
        """Return the distance to the edge of the frame, which is negative outside it."""
        across = np.minimum(column, self.width - 1 - column)
        return np.minimum(across, np.minimum(row, self.height - 1 - row))


@dataclass(frozen=True, eq=False)
class Camera:
    name: str
    path: Path
    lens: Lens
    rotation: Array  # rows are the camera's right, down and forward, in local site axes
    centre: Array  # local site coordinates

    def to_camera(self, xyz_local: Array) -> Array:
        return transform_points(xyz_local, self.rotation, -self.rotation @ self.centre)

    def project(self, xyz_local: Array) -> tuple[Array, Array]:
        return self.lens.project(self.to_camera(xyz_local))


def fit_within(width: int, height: int, longest_px: int) -> tuple[int, int]:
    scale = min(longest_px / max(width, height), 1)
    return round(width * scale), round(height * scale)
