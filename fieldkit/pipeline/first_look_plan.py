"""This module draws the first look's plan: the site from above, with its photos, surfaces and gaps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import cv2
import numpy as np

from fieldkit.align.alignment import Alignment
from fieldkit.core.arrays import Array
from fieldkit.core.crs import SiteFrame
from fieldkit.core.masks import dilate_disk
from fieldkit.core.raster import Grid
from fieldkit.pipeline.results import SurfaceResult
from fieldkit.survey.record import UnplacedPart

_PLAN_PX, _MOST_POINTS = 560, 100_000
_LEAST_ASPECT = 0.5  # which leaves room for labels beside a single wall
_STRAY_SIDES = 4  # of the plan. A position that is further from it is a fault of the receiver.
_LABEL_PX, _LETTER_PX = 22, 9  # the height of a label, and the width that it allows for each letter
_INK_COST_PX, _OVERLAP_COST_PX = 150, 1e6  # how far a label would move to uncover black, or another mark
_SURFACE_COLOURS = ((0, 121, 107), (191, 84, 0), (94, 53, 177), (85, 110, 20))
_PART_COLOUR = (176, 22, 142)

Colour = tuple[int, int, int]


@dataclass(frozen=True)
class PlanLabel:
    text: str
    colour: Colour
    anchor: tuple[float, float]
    box: tuple[int, int, int, int]  # the left, the top, the width and the height


@dataclass(frozen=True)
class Plan:
    """Its marks are in the pixels of its picture."""

    rgb: Array
    cameras: list[tuple[float, float, int]]  # the column, the row and the bearing
    unused: list[tuple[float, float]]
    labels: list[PlanLabel]
    scale_bar: tuple[float, float] | None  # its length in metres and in pixels
    has_north: bool


def draw_plan(
    xyz_local: Array,
    frame: SiteFrame,
    alignment: Alignment | None,
    surfaces: Sequence[SurfaceResult] = (),
    unplaced: Sequence[UnplacedPart] = (),
) -> Plan:
    """Draw the points from above. They pile up at a wall, which so shows as a dark line."""
    cameras = alignment.cameras if alignment else []
    names = {camera.name for camera in cameras}
    positions = alignment.gnss_local if alignment else {}
    unused = [xyz for name, xyz in positions.items() if name not in names and np.isfinite(xyz).all()]
    parts = [np.subtract(part.centre, frame.origin) for part in unplaced]
    named = [one for one in surfaces if one.surface.kind != "plan" and one.relief.own.any()]
    footprints = [_footprint(one) for one in named]
    xy = xyz_local[:: len(xyz_local) // _MOST_POINTS + 1, :2]
    marks = [xyz[:2] for xyz in (*(camera.centre for camera in cameras), *parts)]
    shown = np.vstack([np.quantile(xy, (0.02, 0.98), axis=0), *marks, *footprints])
    reach = _STRAY_SIDES * np.ptp(shown, axis=0).max()
    unused = [xyz for xyz in unused if np.linalg.norm(xyz[:2] - shown.mean(0)) < reach]
    grid = _grid_around(np.vstack([shown, *(xyz[:2] for xyz in unused)]))

    def place(xyz: Array) -> tuple[float, float]:
        column, row = grid.to_colrow(xyz[:2]).round(1).tolist()
        return column, row

    count = _count_points(xy, grid)
    density = cv2.GaussianBlur(count.astype(np.float32), (0, 0), 0.8)
    grey = cv2.convertScaleAbs(255 / (1 + density / np.quantile(density[count > 0], 0.6)))
    rgb, wanted = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), []
    for one, footprint, colour in zip(named, footprints, cycle(_SURFACE_COLOURS), strict=False):
        under = dilate_disk(_count_points(footprint, grid) > 0, 2)
        rgb[under] = 0.25 * rgb[under] + 0.75 * np.array(colour)
        middle = footprint[np.linalg.norm(footprint - np.median(footprint, axis=0), axis=1).argmin()]
        wanted.append((str(one.title), colour, place(middle)))
    wanted += [(str(number), _PART_COLOUR, place(xyz)) for number, xyz in enumerate(parts, 1)]
    arrows = [(*place(one.centre), round(math.degrees(math.atan2(*one.rotation[2, :2])))) for one in cameras]
    crosses = [*map(place, unused)]
    labels = _place_labels(wanted, 1 - grey / 255, [*(arrow[:2] for arrow in arrows), *crosses])
    return Plan(rgb, arrows, crosses, labels, _scale_bar(grid) if frame.scaled else None, bool(frame.crs))


def _footprint(result: SurfaceResult) -> Array:
    """Return the local x and y of the cells of a surface."""
    relief = result.relief
    cells = np.argwhere(relief.own)
    rows, columns = cells[:: len(cells) // _MOST_POINTS + 1].T
    xy_layer = relief.grid.to_xy(np.column_stack([columns, rows]))
    return result.surface.to_local(xy_layer, relief.w[rows, columns])[:, :2]


def _grid_around(xy: Array) -> Grid:
    size, middle = np.ptp(xy, axis=0), (xy.min(0) + xy.max(0)) / 2
    side = float(size.max())
    half = np.maximum(size, _LEAST_ASPECT * side) / 2 + side / 12
    (left, bottom), (right, top) = middle - half, middle + half
    return Grid.covering(left, bottom, right, top, side / _PLAN_PX)


def _count_points(xy: Array, grid: Grid) -> Array:
    return np.bincount(grid.cells(xy)[0], minlength=math.prod(grid.shape)).reshape(grid.shape)


def _scale_bar(grid: Grid) -> tuple[float, float]:
    most_m = grid.pixel * grid.shape[1] / 3
    decade = 10.0 ** math.floor(math.log10(most_m))
    length_m = decade * max(step for step in (1, 2, 5) if step == 1 or step * decade <= most_m)
    return length_m, length_m / grid.pixel


def _place_labels(
    wanted: Sequence[tuple[str, Colour, tuple[float, float]]],
    ink: Array,
    marks: Sequence[tuple[float, float]],
) -> list[PlanLabel]:
    """Put each label near its anchor, where it hides no other label or mark, and little of the picture."""
    cost, labels = _INK_COST_PX * ink, []
    for column, row in (*marks, *(anchor for _, _, anchor in wanted)):
        cv2.circle(cost, (round(column), round(row)), 8, [_OVERLAP_COST_PX], cv2.FILLED)
    for text, colour, (column, row) in wanted:
        width, height = min(_LETTER_PX * len(text) + 13, ink.shape[1]), _LABEL_PX
        sums = cv2.integral(cost)
        hidden = (
            sums[height:, width:] - sums[:-height, width:] - sums[height:, :-width] + sums[:-height, :-width]
        )
        tops, lefts = np.ogrid[: hidden.shape[0], : hidden.shape[1]]
        distance = np.hypot(lefts + width / 2 - column, tops + height / 2 - row)
        top, left = divmod(int((hidden / (width * height) + distance).argmin()), hidden.shape[1])
        cv2.rectangle(cost, (left - 3, top - 3, width + 6, height + 6), [_OVERLAP_COST_PX], cv2.FILLED)
        labels.append(PlanLabel(text, colour, (column, row), (left, top, width, height)))
    return labels
