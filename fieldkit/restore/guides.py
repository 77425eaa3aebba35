"""A guide is a line with which a conservator says how a hole is to be filled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from scipy.interpolate import Akima1DInterpolator
from scipy.spatial import KDTree

from fieldkit.core.arrays import Array
from fieldkit.core.errors import InputError

GUIDE_KINDS = {
    "copy": "Copy from here: draw from a sound spot to the place in the damage where it belongs.",
    "mirror": "Mirror this: draw the axis, from beyond one end of the damage to beyond the other.",
    "follow": "Follow this line: draw along a band, from sound wall through the damage.",
}
MAX_POINTS = 150
_MIN_LENGTH_PX = 4
_MIRROR_REACH = 2  # from the axis, in lengths of the axis
CORRIDOR_PX = 20  # on each side of a line to follow. Further out, the line's copies compete with others.
_RUN_ON_PX = 600  # A line to follow is taken to run on straight past its ends.


@dataclass(frozen=True)
class PixelGuide:
    """The points are columns and rows of the picture. ``where`` names the guide in messages."""

    kind: str
    points: tuple[tuple[float, float], ...]
    where: str = "The guide"

    def __post_init__(self) -> None:
        if self.kind not in GUIDE_KINDS:
            raise InputError(f"{self.where} is of the kind '{self.kind}'. Use {', '.join(GUIDE_KINDS)}.")
        most = MAX_POINTS if self.kind == "follow" else 2
        if not (2 <= len(self.points) <= most and np.isfinite(self.colrow).all()):
            count = f"from 2 to {most}" if most > 2 else "2"
            raise InputError(f"{self.where} must have {count} points. {GUIDE_KINDS[self.kind]}")
        if shapely.LineString(self.points).length < _MIN_LENGTH_PX:
            raise InputError(f"{self.where} is under {_MIN_LENGTH_PX} px long. {GUIDE_KINDS[self.kind]}")

    @cached_property
    def colrow(self) -> Array:
        return np.array(self.points, float)

    @cached_property
    def reach(self) -> shapely.Geometry:
        """Return the area that a hole must touch for the guide to apply to it."""
        line = shapely.LineString(self.points)
        if self.kind == "mirror":
            return line.buffer(_MIRROR_REACH * line.length, cap_style="flat")
        return shapely.Point(self.points[1]).buffer(1) if self.kind == "copy" else line.buffer(1)

    @cached_property
    def motion(self) -> tuple[Array, Array, Array]:
        """Return the linear part of a copy or a mirror, a point, and where that point is taken from."""
        start, end = self.colrow
        if self.kind == "copy":
            return np.eye(2), end, start
        along = (end - start) / np.linalg.norm(end - start)
        return 2 * np.outer(along, along) - np.eye(2), start, start

    def move(self, colrow: Array) -> Array:
        """Return where a copy or a mirror takes these points from."""
        linear, target, source = self.motion
        return (colrow - target) @ linear.T + source


class Curve:
    """A curve is a smooth line through some points. It gives the wall coordinates along and across it."""

    def __init__(self, colrow: Array) -> None:
        colrow = colrow[np.r_[True, np.diff(colrow, axis=0).any(axis=1)]]
        chords = np.r_[0, np.linalg.norm(np.diff(colrow, axis=0), axis=1).cumsum()]
        smooth = shapely.LineString(colrow)
        if len(colrow) > 2:
            spline = Akima1DInterpolator(chords, colrow, method="makima")
            smooth = shapely.LineString(spline(np.linspace(0, chords[-1], int(chords[-1]) + 2)))
        drawn = shapely.get_coordinates(smooth.interpolate(np.arange(int(smooth.length) + 1)))
        run_on = np.arange(1, _RUN_ON_PX + 1)[:, None]
        before, after = (
            drawn[0] + run_on * (drawn[0] - drawn[1]),
            drawn[-1] + run_on * (drawn[-1] - drawn[-2]),
        )
        self._points = np.vstack([before[::-1], drawn, after])
        self._tangents, self._tree = np.gradient(self._points, axis=0), KDTree(self._points)
        self._tangents /= np.maximum(np.linalg.norm(self._tangents, axis=1, keepdims=True), 1e-9)
        self.length_px = len(drawn)

    def _project(self, colrow: Array) -> tuple[Array, Array, Array]:
        """Return the nearest point's index, and the offsets from it along and across the curve."""
        index = self._tree.query(colrow)[1]
        (x, y), (dx, dy) = (
            np.moveaxis(one, -1, 0) for one in (colrow - self._points[index], self._tangents[index])
        )
        return index, x * dx + y * dy, y * dx - x * dy

    def slide(self, colrow: Array, by_px: int) -> Array:
        """Return the points that lie ``by_px`` further along the curve, and equally far from it."""
        index, along, across = self._project(colrow)
        return self._place((index + by_px).clip(0, len(self._points) - 1), along, across)

    def fold(self, colrow: Array, reach_px: int) -> Array:
        """Return points equally far from the curve, that go to and fro in the stretch before its start."""
        index, _, across = self._project(colrow)
        back_px = np.abs((index - _RUN_ON_PX + reach_px) % (2 * reach_px) - reach_px)
        return self._place(_RUN_ON_PX - back_px, np.zeros_like(across), across)

    def _place(self, index: Array, along: Array, across: Array) -> Array:
        tangent = self._tangents[index]
        normal = tangent[..., ::-1] * [-1, 1]
        return self._points[index] + along[..., None] * tangent + across[..., None] * normal

    def is_near(self, colrow: Array) -> Array:
        index, _, across = self._project(colrow)
        return (np.abs(across) <= CORRIDOR_PX) & (index >= _RUN_ON_PX) & (index < _RUN_ON_PX + self.length_px)
