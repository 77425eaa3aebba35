"""This module divides a page, and places a view on it at a scale that a scale rule has."""

import math
from bisect import bisect
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from fieldkit.core.arrays import Array
from fieldkit.export.drawings.figures import Bounds
from fieldkit.export.drawings.outlines import Shapes

_PAGES_MM = {"A4": (297.0, 210.0), "A3": (420.0, 297.0)}
_BORDER_MM, _TITLE_MM, _NOTES_MM, _LEGEND_ROW_MM = 10, 24, 7, 5
_LEGEND_COLUMN_MM, _MAX_LEGEND_ROWS = 46, 10
_RULERS_MM = (6, 5.5, 13, 5.5)  # left, above, right and below a view, for its grid's letters and coordinates
_KEY_SCALES = [
    1,
    2,
    5,
    10,
    *(n * 10**power for power in range(5) for n in (15, 20, 25, 30, 40, 50, 75, 100, 125)),
]
_BAY_SCALES = [1, 2, 5, *(n * 10**power for power in range(7) for n in (10, 20, 25, 50))]
_WIDEST_SQUARE_MM, _NARROWEST_SQUARE_MM = 55, 6
_COLUMN_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ"  # without the two that look like digits


@dataclass(frozen=True)
class Page:
    """From the top, a page has the drawing, its notes, the legend and the title block."""

    paper: str
    portrait: bool
    legend_entries: int

    @property
    def size_mm(self) -> tuple[float, float]:
        long, short = _PAGES_MM[self.paper]
        return (short, long) if self.portrait else (long, short)

    @property
    def border(self) -> Bounds:
        return pad((0, 0, *self.size_mm), -_BORDER_MM)

    @property
    def legend_columns(self) -> int:
        fitting = int((self.size_mm[0] - 2 * _BORDER_MM) // _LEGEND_COLUMN_MM)
        return max(fitting, math.ceil(self.legend_entries / _MAX_LEGEND_ROWS))

    @property
    def legend_rows(self) -> int:
        return max(math.ceil(self.legend_entries / self.legend_columns), 1)

    @property
    def title_block(self) -> Bounds:
        return self._above(self.border[3], _TITLE_MM)

    @property
    def legend(self) -> Bounds:
        return self._above(self.title_block[1], self.legend_rows * _LEGEND_ROW_MM + 1)

    @property
    def notes(self) -> Bounds:
        return self._above(self.legend[1], _NOTES_MM)

    @property
    def room(self) -> Bounds:
        """Return the part that a view may take."""
        (left, top, right, _), rulers = self.border, _RULERS_MM
        return left + rulers[0], top + rulers[1], right - rulers[2], self.notes[1] - rulers[3]

    def _above(self, bottom: float, height: float) -> Bounds:
        return self.border[0], bottom - height, self.border[2], bottom


@dataclass(frozen=True)
class View:
    """A view shows a part of a surface, with lines at round coordinates that divide it into squares."""

    bounds: Bounds  # in layer coordinates
    scale: float  # the N of 1:N. Where a survey has no scale, its unit stands for a metre.
    corner_mm: tuple[float, float]  # top left, on the page

    @classmethod
    def centred(cls, bounds: Bounds, scale: float, room: Bounds) -> "View":
        left, top = np.add(room[:2], (sides(room) - sides(bounds) * 1000 / scale) / 2).tolist()
        return cls(bounds, scale, (left, top))

    @property
    def per_mm(self) -> float:
        """Return the length that a millimetre of paper shows."""
        return self.scale / 1000

    @property
    def box_mm(self) -> Bounds:
        return self.bounds_to_mm(self.bounds)

    def to_mm(self, xy_layer: Array) -> Array:
        return (xy_layer - (self.bounds[0], self.bounds[3])) / (self.per_mm, -self.per_mm) + self.corner_mm

    def to_layer(self, xy_mm: Array) -> Array:
        return (xy_mm - self.corner_mm) * (self.per_mm, -self.per_mm) + (self.bounds[0], self.bounds[3])

    def bounds_to_mm(self, bounds: Bounds) -> Bounds:
        left, bottom, right, top = self.to_mm(np.reshape(bounds, (2, 2))).ravel().tolist()
        return left, top, right, bottom

    def shapes_to_mm(self, shapes: Shapes) -> Array:
        """Return shapes on the page, cut off just outside the view, with no detail too fine to print."""
        near = shapely.clip_by_rect(np.asarray(shapes, object), *pad(self.bounds, self.per_mm))
        return shapely.simplify(shapely.transform(near, self.to_mm), 0.04)

    @cached_property
    def grid_lines(self) -> tuple[list[tuple[float, str]], list[tuple[float, str]]]:
        """Return the upright lines and the level lines: where each lies on the page, and its coordinate."""
        step = round_length(_WIDEST_SQUARE_MM * self.per_mm)
        left, bottom, right, top = pad(self.bounds, -_NARROWEST_SQUARE_MM * self.per_mm)
        upright = [(self.to_mm(np.array([x, top]))[0], text) for x, text in ticks(left, right, step)]
        level = [(self.to_mm(np.array([left, y]))[1], text) for y, text in ticks(bottom, top, step)]
        return upright, level[::-1]

    def square_at(self, x_mm: float, y_mm: float) -> tuple[str, str]:
        """Return the letter of the column and the number of the row that hold a place on the page."""
        upright, level = self.grid_lines
        return _COLUMN_LETTERS[bisect(upright, (x_mm,))], str(bisect(level, (y_mm,)) + 1)


def fit_scale(bounds: Bounds, room: Bounds, scaled: bool) -> float:
    """Return the largest scale at which ``bounds`` fit."""
    least = 1000 * float((sides(bounds) / sides(room)).max())
    return next((n for n in _KEY_SCALES if n >= least), math.ceil(least)) if scaled else least


def enlarge(scale: float, scaled: bool) -> float | None:
    """Return the next standard scale that is larger, or None at full size."""
    if not scaled:
        return scale / 2
    return max((n for n in _BAY_SCALES if n < scale), default=None)


def sides(bounds: Bounds) -> Array:
    return np.subtract(bounds[2:], bounds[:2])


def pad(bounds: Bounds, margin: float) -> Bounds:
    return bounds[0] - margin, bounds[1] - margin, bounds[2] + margin, bounds[3] + margin


def overlap(one: Bounds, other: Bounds) -> Bounds:
    return max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3])


def round_length(limit: float) -> float:
    """Return the largest 1, 2 or 5 times a power of ten that is no more than ``limit``."""
    power = 10.0 ** math.floor(math.log10(limit))
    return max(digit * power for digit in (1, 2, 5) if digit * power <= limit * 1.000001)


def length_label(metres: float) -> str:
    return f"{1000 * metres:g} mm" if metres < 1 else f"{metres:g} m"


def ticks(low: float, high: float, step: float) -> list[tuple[float, str]]:
    """Return each multiple of ``step`` in a range, and its text."""
    decimals = max(0, -math.floor(math.log10(step)))
    counts = range(math.ceil(low / step), math.floor(high / step) + 1)
    return [(count * step, f"{count * step:.{decimals}f}") for count in counts]
