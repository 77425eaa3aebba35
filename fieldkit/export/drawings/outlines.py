"""This module takes shapes apart for drawing. Each function takes one shape or many."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import shapely
from shapely import Geometry

from fieldkit.core.arrays import Array, ranks

Shapes: TypeAlias = Geometry | Sequence[Geometry] | Array

_SINGLE = {shapely.Point, shapely.LineString, shapely.LinearRing, shapely.Polygon}


def label_anchors(shapes: Sequence[Geometry] | Array) -> Array:
    """Return N x 2 points, each on its shape and near its middle."""
    shapes = np.asarray(shapes, object)
    on_line = shapely.get_point(shapely.shortest_line(shapes, shapely.centroid(shapes)), 0)
    is_area = shapely.area(shapes) > 0
    return shapely.get_coordinates(np.where(is_area, shapely.point_on_surface(shapes), on_line))


def parts_of(shapes: Shapes) -> Array:
    """Return the single parts. Unlike Shapely's function, this copies none if all are single already."""
    shapes = np.atleast_1d(np.asarray(shapes, object))
    return shapes if _SINGLE.issuperset(map(type, shapes)) else shapely.get_parts(shapes)


def lines_and_rings(shapes: Shapes) -> Array:
    """Return every line and every ring of the shapes."""
    parts = parts_of(shapes)
    found = np.concatenate([parts[shapely.get_dimensions(parts) == 1], shapely.get_rings(parts)])
    return found[~shapely.is_empty(found)]


def vertices(lines: Array) -> list[Array]:
    """Return the N x 2 vertices of each line."""
    return np.split(shapely.get_coordinates(lines), np.cumsum(shapely.get_num_coordinates(lines)))[:-1]


def hatch_lines(areas: Shapes, angle_deg: float, spacing: float, offset: float = 0) -> Array:
    """Return the N x 2 x 2 ends of parallel lines that fill the areas. The angle is from x towards y."""
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    turn = np.array([[cos, -sin], [sin, cos]])
    rings, area_of_ring = shapely.get_rings(parts_of(areas), return_index=True)
    xy, ring = shapely.get_coordinates(rings, return_index=True)
    along, across = (xy @ turn).T
    level = (across - offset) / spacing
    # Find where each edge crosses each whole level. Along one level of one area, the crossings come in pairs.
    edges = np.flatnonzero(ring[1:] == ring[:-1])
    first, last = np.sort(np.ceil([level[edges], level[edges + 1]]).astype(int), axis=0)
    edge = np.repeat(edges, last - first)
    crossed = np.repeat(first, last - first) + ranks(last - first)
    share = (crossed - level[edge]) / (level[edge + 1] - level[edge])
    at = along[edge] + share * (along[edge + 1] - along[edge])
    order = np.lexsort((at, crossed, area_of_ring[ring[edge]]))
    ends = np.column_stack([at, crossed * spacing + offset])[order] @ turn.T
    return ends.reshape(-1, 2, 2)


def stations(lines: Shapes, spacing: float) -> tuple[Array, Array]:
    """Return evenly spaced points along the lines, and the direction there. A very short line has none."""
    parts = lines_and_rings(lines)
    lengths = shapely.length(parts)
    counts = (lengths / spacing + 0.6).astype(int)
    parts, distance = (
        np.repeat(parts, counts),
        (ranks(counts) + 0.5) * np.repeat(lengths / counts.clip(1), counts),
    )
    behind, at, ahead = (
        shapely.get_coordinates(shapely.line_interpolate_point(parts, (distance + step).clip(0)))
        for step in (-spacing / 5, 0, spacing / 5)
    )
    return at, np.arctan2(*(ahead - behind).T[::-1])
