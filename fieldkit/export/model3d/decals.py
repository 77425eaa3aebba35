"""A decal is a defect's shape, cut out of its surface's own triangles, so that it lies exactly on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from fieldkit.core.arrays import Array
from fieldkit.export.model3d.meshes import SurfaceMesh
from fieldkit.survey.defect import Defect
from fieldkit.survey.surface import SurveySurface

# These are in pixels of the texture.
_LINE_RADIUS, _POINT_RADIUS, _LIFT, _SMOOTHING = 1.5, 8, 1, 0.5


@dataclass(frozen=True)
class Decal:
    defect: Defect
    xyz_site: Array
    triangles: Array


def cut_decals(surface: SurveySurface, mesh: SurfaceMesh, defects: Sequence[Defect]) -> Iterator[Decal]:
    """Yield each defect as triangles just above the mesh. A line becomes a ribbon, and a point a disc."""
    if not defects:
        return
    texel = mesh.texture_grid.pixel
    shapes = np.array([_as_area(defect, texel) for defect in defects])
    triangles = _triangles_near(mesh, shapely.bounds(shapes))
    corners_xy = mesh.xy_layer[triangles]
    facets = shapely.polygons(corners_xy)
    owners, under = shapely.STRtree(facets).query(shapes, "intersects")
    pieces = facets[under]
    shapely.prepare(shapes)
    is_cut = ~shapely.contains(shapes[owners], pieces)
    pieces[is_cut] = shapely.intersection(shapes[owners[is_cut]], pieces[is_cut])
    xy_layer, piece = _triangulate(pieces)
    owners, under = owners[piece], under[piece]
    xyz_site = _barycentric(xy_layer, corners_xy[under]) @ mesh.xyz_site[triangles[under]]
    xyz_site += _LIFT * texel * surface.surface.outward(xy_layer)
    starts = np.searchsorted(owners, np.arange(len(defects) + 1))
    for index, defect in enumerate(defects):
        corners = xyz_site[starts[index] : starts[index + 1]].reshape(-1, 3)
        if not len(corners):  # It was drawn where the mesh has a gap.
            corners = surface.to_site(_triangulate(shapes[[index]])[0].reshape(-1, 2))
        yield _weld(defect, corners, texel / 100)


def _triangles_near(mesh: SurfaceMesh, bounds: Array) -> Array:
    """Return the triangles that share both a column and a row of the sheet with some of the N x 4 bounds."""
    corners_xy, is_near = mesh.xy_layer[mesh.triangles], np.ones(len(mesh.triangles), bool)
    for axis in (0, 1):
        begun = np.searchsorted(np.sort(bounds[:, axis]), corners_xy[..., axis].max(axis=1))
        ended = np.searchsorted(np.sort(bounds[:, axis + 2]), corners_xy[..., axis].min(axis=1))
        is_near &= begun > ended
    return mesh.triangles[is_near]


def _as_area(defect: Defect, texel: float) -> shapely.Geometry:
    assert defect.geometry_layer
    shape = defect.geometry_layer.simplify(_SMOOTHING * texel)
    if defect.shape == "point":
        return shape.buffer(_POINT_RADIUS * texel, quad_segs=4)
    if defect.shape == "line":
        return shape.buffer(_LINE_RADIUS * texel, cap_style="square", join_style="bevel")
    return shape if shape.is_valid else defect.geometry_layer


def _triangulate(areas: Array) -> tuple[Array, Array]:
    """Return N x 3 x 2 anticlockwise triangles, and the index of the area that each comes from."""
    parts, sources = shapely.get_parts(areas, return_index=True)
    has_area = shapely.area(parts) > 0
    triangles, part = shapely.get_parts(
        shapely.constrained_delaunay_triangles(parts[has_area]), return_index=True
    )
    corners = shapely.get_coordinates(shapely.orient_polygons(triangles)).reshape(-1, 4, 2)
    return corners[:, :3], sources[has_area][part]


def _barycentric(xy: Array, corners_xy: Array) -> Array:
    """Return the weights that give each of N x K points from the three corners of its triangle."""
    shares = (xy - corners_xy[:, :1]) @ np.linalg.inv(corners_xy[:, 1:] - corners_xy[:, :1])
    return np.concatenate([1 - shares.sum(axis=2, keepdims=True), shares], axis=2)


def _weld(defect: Defect, corners: Array, step: float) -> Decal:
    """Join the triangles where their corners coincide."""
    vertices: dict[tuple[float, ...], int] = {}
    keys = np.rint((corners - corners[0]) / step).tolist()
    triangles = np.array([vertices.setdefault(tuple(key), len(vertices)) for key in keys]).reshape(-1, 3)
    is_whole = (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
    return Decal(defect, corners[0] + step * np.array(list(vertices)), triangles[is_whole])
