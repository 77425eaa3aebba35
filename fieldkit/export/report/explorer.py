"""This module describes the drawings to ``explorer.js``, with which a reader finds defects on a screen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from fieldkit.core.arrays import Array
from fieldkit.core.raster import Grid
from fieldkit.export.drawings.outlines import Shapes, label_anchors, lines_and_rings
from fieldkit.export.report.sheet import DrawingSheet, ScreenDrawing


def explorer_data(sheets: Sequence[DrawingSheet]) -> list[dict[str, Any]]:
    """Return each sheet that shows a whole surface. Positions are in the pixels of its picture."""
    return [
        {
            "sheet": index,
            "title": sheet.title,
            "caution": sheet.caution,
            "size": screen.grid.shape[::-1],
            "pixelM": screen.grid.pixel if screen.scaled else None,
            "north": screen.north,
            "legend": screen.legend,
            "unseen": _path(lines_and_rings(_in_pixels(screen.unseen, screen.grid))),
            "marks": _marks(screen),
        }
        for index, sheet in enumerate(sheets)
        if (screen := sheet.screen)
    ]


def _marks(screen: ScreenDrawing) -> list[dict[str, Any]]:
    """Return the marks with the smallest last, so that they lie on top and can be clicked."""
    marks = sorted(screen.marks, key=lambda mark: -mark.geometry.area)
    shapes = _in_pixels(np.array([mark.geometry for mark in marks], object), screen.grid)
    boxes, anchors = shapely.bounds(shapes).round().tolist(), label_anchors(shapes).round(1).tolist()
    return [
        {
            "number": mark.number,
            "colour": mark.colour,
            "dashed": mark.dashed,
            "shape": ("point", "line", "area")[dimensions],
            "path": _path(lines_and_rings(shape) if dimensions else shapely.get_parts(shape)),
            "box": box,
            "anchor": anchor,
        }
        for mark, shape, dimensions, box, anchor in zip(
            marks, shapes, shapely.get_dimensions(shapes), boxes, anchors, strict=True
        )
    ]


def _in_pixels(shapes: Shapes, grid: Grid) -> Any:
    return shapely.simplify(shapely.transform(shapes, lambda xy: grid.to_colrow(xy) + 0.5), 0.5)


def _path(parts: Array) -> str:
    """Return SVG path data. Each part ends in a step of no length, which makes a point into a dot."""
    runs = (shapely.get_coordinates(part).round(1).ravel().tolist() for part in parts)
    return "".join(f"M{' '.join(map(str, run))}h0" for run in runs)
