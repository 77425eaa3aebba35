"""This module draws marks, hatching and callouts over an orthophoto, as SVG."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from shapely import Geometry

from fieldkit.core.raster import Grid
from fieldkit.export.outlines import label_anchor, lines_and_rings
from fieldkit.export.report.sheet import Callout

UNSEEN_COLOUR = "#3d4650"
OUTLINE_COLOUR = "#1f4e6b"
_MAX_CALLOUTS = 70

_HATCH_MM = 2.2
_CALLOUT_HEIGHT_MM = 3.4


@dataclass(frozen=True)
class DefectMark:
    number: int
    geometry: Geometry  # in layer coordinates
    colour: str  # as #rrggbb
    legend: str
    dashed: bool


@dataclass(frozen=True)
class Overlay:
    grid: Grid
    px_per_mm: float  # of paper

    def svg(self, marks: Sequence[DefectMark], unseen: Geometry, outlines: Iterable[Geometry]) -> str:
        paths = []
        if not unseen.is_empty:
            patches, pen = self._in_pixels(unseen, tolerance_px=1), self._pen(UNSEEN_COLOUR, 0.13)
            paths.append(_path(patches, f'class="unseen" fill="#fff" fill-opacity=".35" {pen}'))
            paths.append(_path(self._hatching(patches), f'class="unseen" {pen}'))
        paths += [_path(self._in_pixels(one), self._pen(OUTLINE_COLOUR, 0.5)) for one in outlines]
        # The smallest go on top, where they can be seen and clicked.
        for mark in sorted(marks, key=lambda mark: -mark.geometry.area):
            is_area = mark.geometry.area > 0
            style = f'data-n="{mark.number}" {self._pen(mark.colour, 0.3 if is_area else 0.45)}'
            style += f' fill="{mark.colour}" fill-opacity=".25"' * is_area
            style += (
                f' stroke-dasharray="{1.4 * self.px_per_mm:.3g} {0.7 * self.px_per_mm:.3g}"' * mark.dashed
            )
            shape = self._in_pixels(mark.geometry)
            if not is_area:  # a red line is lost on brick
                paths.append(_path(shape, f'class="halo" data-n="{mark.number}" {self._pen("#fff", 0.9)}'))
            paths.append(_path(shape, style))
        return _svg(self.grid, paths)

    def callouts(self, names: dict[str, Geometry], marks: Sequence[DefectMark]) -> list[Callout]:
        """Place a callout for each name and then for each mark, as far as there is room."""
        wanted: list[tuple[str, Geometry, int | None]] = [(name, at, None) for name, at in names.items()]
        wanted += [(str(mark.number), mark.geometry, mark.number) for mark in marks[:_MAX_CALLOUTS]]
        shapes_mm = [
            shapely.transform(self._in_pixels(at), lambda px: px / self.px_per_mm) for _, at, _ in wanted
        ]
        drawn, taken, callouts = shapely.STRtree(shapes_mm), shapely.Polygon(), []
        rows, columns = self.grid.shape
        picture = shapely.box(0, 0, columns / self.px_per_mm, rows / self.px_per_mm).buffer(2)
        turns = np.radians(np.arange(-45, 315, 45))
        offsets = np.concatenate([r * np.column_stack([np.cos(turns), np.sin(turns)]) for r in (6, 10, 15)])
        for (text, _, number), shape in zip(wanted, shapes_mm, strict=True):
            anchor = label_anchor(shape)
            half = np.array([1.2 + 0.65 * len(text), _CALLOUT_HEIGHT_MM / 2])
            places = anchor + offsets * (1 + half[0] / 20)
            boxes = shapely.box(*(places - half - 0.3).T, *(places + half + 0.3).T)
            covered = np.bincount(drawn.query(boxes, "intersects")[0], minlength=len(boxes))
            cost = np.where(
                shapely.intersects(taken, boxes), np.inf, covered + 9 * ~shapely.contains(picture, boxes)
            )
            if math.isfinite(cost[best := int(cost.argmin())]):
                taken = taken.union(boxes[best])
                callouts.append(Callout(text, tuple(places[best]), anchor, float(2 * half[0]), number))
        return callouts

    def _in_pixels(self, geometry: Geometry, tolerance_px: float = 0.25) -> Geometry:
        return shapely.transform(geometry, lambda xy: self.grid.to_colrow(xy) + 0.5).simplify(tolerance_px)

    def _pen(self, colour: str, width_mm: float) -> str:
        return f'stroke="{colour}" stroke-width="{width_mm * self.px_per_mm:.3g}"'

    def _hatching(self, patches: Geometry) -> Geometry:
        """Hatch with real lines, which unlike a pattern stay fine when the page is zoomed."""
        rows, columns = self.grid.shape
        starts = np.arange(0, rows + columns, _HATCH_MM * self.px_per_mm)
        lines = shapely.MultiLineString([[(x, 0), (x - rows, rows)] for x in starts])
        return lines.intersection(patches.buffer(0))


def key_plan(footprints: Sequence[Geometry], this: Geometry) -> str:
    """Draw a thumbnail of where a surface lies among the others, north up."""
    left, bottom, right, top = shapely.total_bounds(footprints)
    margin = 0.06 * max(right - left, top - bottom)
    grid = Grid.covering(left - margin, bottom - margin, right + margin, top + margin, margin / 6)
    styles = [(one, 'stroke="#9aa4ad" stroke-width="1"') for one in footprints]
    styles.append((this, f'stroke="{OUTLINE_COLOUR}" stroke-width="3.5" fill="{OUTLINE_COLOUR}"'))
    return _svg(grid, [_path(shapely.transform(one, grid.to_colrow), style) for one, style in styles])


def _path(geometry: Geometry, attributes: str) -> str:
    runs = (
        "M" + " ".join(f"{value:.1f}" for value in shapely.get_coordinates(line).ravel().tolist())
        for line in lines_and_rings(geometry)
        if not line.is_empty
    )
    return f'<path {attributes} d="{"".join(runs)}"/>'


def _svg(grid: Grid, paths: Iterable[str]) -> str:
    rows, columns = grid.shape
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{columns}" height="{rows}" fill="none" '
        f'fill-rule="evenodd" stroke-linejoin="round">{"".join(paths)}</svg>'
    )
