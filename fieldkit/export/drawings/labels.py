"""This module places labels beside their marks, each on a leader, so that none covers another."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.export.drawings.figures import Bounds, text_width
from fieldkit.export.drawings.outlines import Shapes, lines_and_rings, vertices

LABEL_HEIGHT_MM, LABEL_TEXT_MM = 3.6, 2.8
_CELL_MM = 0.5  # of the raster that records what is taken
_GAP_MM = 0.5
_LENGTHS_MM = (3, 5, 7.5, 10.5, 14, 18, 23)
_COVERING_MM = 25  # a leader may be this much longer to keep a label off solid linework
_MAX_FAILURES = 30  # after which a sheet is taken to be full
_LABEL, _LEADER, _ANCHOR = 1, 2, 4

# Sloping leaders come first, since level and upright ones get lost among the joints of a wall.
_TURNS = np.radians([-45, 45, -135, 135, -22, 22, -158, 158, -68, 68, -112, 112, 0, 180, -90, 90])
_DIRECTIONS = np.tile(np.column_stack([np.cos(_TURNS), np.sin(_TURNS)]), (len(_LENGTHS_MM), 1))
_REACH_MM = np.repeat(_LENGTHS_MM, len(_TURNS))
_LEADERS_MM = _DIRECTIONS * _REACH_MM[:, None]
_SIDES = (_DIRECTIONS / np.abs(_DIRECTIONS).max(axis=1, keepdims=True)).round(3)
_PATHS_MM = [
    np.arange(0, reach, _CELL_MM / 2)[:, None] * direction
    for reach, direction in zip(_REACH_MM, _DIRECTIONS, strict=True)
]
_SHARED = 6  # Leaders may meet in their first few steps, or two marks in one place could not both have one.


@dataclass(frozen=True)
class Callout:
    """Positions are on the page. The leader runs from ``anchor_mm``, on the mark, to ``end_mm``."""

    text: str
    box_mm: Bounds
    anchor_mm: tuple[float, float]
    end_mm: tuple[float, float]

    @property
    def centre_mm(self) -> tuple[float, float]:
        left, top, right, bottom = self.box_mm
        return (left + right) / 2, (top + bottom) / 2


def label_width_mm(text: str) -> float:
    return LABEL_TEXT_MM * text_width(text) + 1.4


class LabelPlacer:
    """A label keeps clear of other labels, of their leaders, and of every one of ``anchors_mm``."""

    def __init__(self, page_mm: tuple[float, float], shapes_mm: Shapes, anchors_mm: Array) -> None:
        columns, rows = (int(side / _CELL_MM) + 1 for side in page_mm)
        ink = np.zeros((rows, columns), np.uint8)
        cv2.polylines(ink, [_cells(line) for line in vertices(lines_and_rings(shapes_mm))], False, 1, 2)
        self._ink_sums = cv2.integral(ink)
        self._taken: Array = np.zeros_like(ink)
        self._taken[tuple(_cells(anchors_mm).T[::-1])] = _ANCHOR
        self._taken = cv2.dilate(self._taken, np.ones((3, 3), np.uint8))

    def place(self, texts: Sequence[str], anchors_mm: Array, within_mm: Bounds) -> list[Callout | None]:
        """Return a label for each text in turn, or None where there is no room left for it."""
        half = np.reshape([(label_width_mm(text) / 2, LABEL_HEIGHT_MM / 2) for text in texts], (-1, 1, 2))
        ends = anchors_mm[:, None] + _LEADERS_MM
        boxes = np.dstack([ends + half * (_SIDES - 1), ends + half * (_SIDES + 1)])
        fits = (boxes[..., :2] >= within_mm[:2]) & (boxes[..., 2:] <= within_mm[2:])
        inside = fits[..., 0] & fits[..., 1]
        cells = (_cells(boxes + _GAP_MM * np.array([-1, -1, 1, 1])) + np.array([0, 0, 1, 1])) * inside[
            ..., None
        ]
        left, top, right, bottom = np.moveaxis(cells, 2, 0)
        sums = self._ink_sums
        inked = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        cost = _REACH_MM + _COVERING_MM * inked / ((right - left) * (bottom - top)).clip(1)
        orders = np.argsort(np.where(inside, cost, np.inf), axis=1, kind="stable")
        labels: list[Callout | None] = []
        failures = 0
        for index, (text, anchor) in enumerate(zip(texts, anchors_mm, strict=True)):
            ways = orders[index, : inside[index].sum() if failures < _MAX_FAILURES else 0]
            way = next((way for way in ways if self._take(cells[index, way], anchor, way)), None)
            if way is None:
                labels.append(None)
                failures += 1
            else:
                places = (boxes[index, way], anchor, ends[index, way])
                labels.append(Callout(text, *(tuple(one.tolist()) for one in places)))
        return labels

    def _take(self, box: Array, anchor_mm: Array, way: int) -> bool:
        """Record a label and its leader, and return True, unless something is in their way."""
        left, top, right, bottom = box.tolist()
        if np.count_nonzero(under := self._taken[top:bottom, left:right]):
            return False
        columns, rows = _cells(anchor_mm + _PATHS_MM[way]).T
        crossed = self._taken[rows, columns]
        if np.count_nonzero(crossed & _LABEL) or np.count_nonzero(crossed[_SHARED:] & _LEADER):
            return False
        under[:] = _LABEL
        self._taken[rows, columns] |= _ANCHOR
        for shift in (0, 1):  # Through a line one cell wide, another could slip between two diagonal cells.
            self._taken[rows[_SHARED:], columns[_SHARED:] + shift] |= _LEADER
        return True


def _cells(xy_mm: Array) -> Array:
    return np.floor(xy_mm / _CELL_MM).astype(np.int32)
