"""This module turns what a person drags on the map into a new outline."""

import numpy as np
import shapely
from shapely import Geometry

from fieldkit.core.arrays import Array
from fieldkit.core.errors import InputError
from fieldkit.store.entries import as_multipart, shape_of
from fieldkit.survey.defect import DefectShape

_SNAP_SHARE = 1 / 3  # of the radius: a grab as near as this to a vertex takes that vertex


def draw_by_hand(xy_layer: Array, shape: DefectShape) -> Geometry | None:
    """Return the shape through these points, or None if they are too few. A loop may cross itself."""
    if shape == "point":
        return shapely.multipoints(xy_layer) or None
    if len(xy_layer) < (2 if shape == "line" else 3):
        return None
    drawn = shapely.LineString(xy_layer) if shape == "line" else shapely.Polygon(xy_layer)
    return as_multipart(shapely.make_valid(drawn, method="structure"), shape) or None


def pull_outline(outline: Geometry, start: Array, end: Array, radius: float) -> Geometry:
    """Move the place on an outline nearest to ``start``. Vertices within ``radius`` follow in part."""
    edge = outline.boundary if shape_of(outline) == "area" else outline
    vertices = shapely.get_coordinates(edge)
    grabbed = vertices[np.linalg.norm(vertices - start, axis=1).argmin()]
    if np.linalg.norm(grabbed - start) > _SNAP_SHARE * radius:
        grabbed = shapely.get_coordinates(shapely.shortest_line(edge, shapely.Point(start)))[0]
        outline = shapely.snap(outline, shapely.Point(grabbed), radius * 1e-6)  # This adds the vertex.

    def follow(xy: Array) -> Array:
        distance = np.minimum(np.linalg.norm(xy - grabbed, axis=1, keepdims=True) / radius, 1)
        return xy + (end - grabbed) * np.cos(distance * np.pi / 2) ** 2

    return shapely.transform(outline, follow)


def apply_lasso(outline: Geometry, xy_layer: Array) -> Geometry:
    """Add a loop that begins inside an area, and cut away any other."""
    if not (loop := draw_by_hand(xy_layer, "area")) or not loop.intersects(outline):
        raise InputError("The loop does not touch the selected defect. Draw it over the part to change.")
    if shape_of(outline) == "area" and shapely.contains_xy(outline, *xy_layer[0]):
        return outline | loop
    if not (rest := outline - loop):
        raise InputError("The loop would leave nothing of the defect. Reject or delete it instead.")
    return rest
