"""This module describes the drawings to ``explorer.js``, with which a reader finds defects on a screen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from fieldkit.core.arrays import Array
from fieldkit.core.raster import Grid
from fieldkit.export.drawings.outlines import label_anchors, vertices
from fieldkit.export.report.document import ScreenPicture
from fieldkit.export.report.sheet import DrawingSheet, ScreenDrawing


def explorer_data(sheets: Sequence[DrawingSheet | ScreenPicture]) -> list[dict[str, Any]]:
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
            "unseen": _paths(_in_pixels(np.array([screen.unseen], object), screen.grid))[0],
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
            "path": path,
            "box": box,
            "anchor": anchor,
        }
        for mark, path, dimensions, box, anchor in zip(
            marks, _paths(shapes), shapely.get_dimensions(shapes), boxes, anchors, strict=True
        )
    ]


def _in_pixels(shapes: Array, grid: Grid) -> Array:
    return shapely.simplify(shapely.transform(shapes, lambda xy: grid.to_colrow(xy) + 0.5), 0.5)


def _paths(shapes: Array) -> list[str]:
    """Return each shape's SVG path data. A part ends in a step of no length, which makes a point a dot."""
    outlines = np.where(shapely.get_dimensions(shapes) == 2, shapely.boundary(shapes), shapes)
    parts, owners = shapely.get_parts(outlines, return_index=True)
    paths = [""] * len(shapes)
    for owner, xy in zip(owners, vertices(parts), strict=True):
        paths[owner] += f"M{' '.join(map(str, xy.round(1).ravel().tolist()))}h0" * bool(len(xy))
    return paths
