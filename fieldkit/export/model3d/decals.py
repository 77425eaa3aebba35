"""A decal is a defect's shape as triangles just above its surface's mesh.

It is cut out of the mesh's own triangles, so that it lies exactly on them. Where the mesh has a gap, or
thousands of defects would make that too slow, the smallest are draped on the relief by their outlines.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely

from fieldkit.core.arrays import Array
from fieldkit.export.model3d.meshes import SurfaceMesh
from fieldkit.survey.defect import Defect
from fieldkit.survey.surface import SurveySurface

# These are in pixels of the texture.
_LINE_RADIUS, _POINT_RADIUS, _LIFT, _SMOOTHING = 1.5, 8, 1, 1
_DRAPED_LIFT, _DRAPED_SIDE = 3, 48
# A surface's defects may cut this many of its triangles, and this share of them besides.
_FREE_CUTS, _CUT_SHARE = 2000, 0.1


@dataclass(frozen=True)
class Decal:
    defect: Defect
    xyz_site: Array
    triangles: Array


def make_decals(surface: SurveySurface, mesh: SurfaceMesh, defects: Sequence[Defect]) -> Iterator[Decal]:
    """Yield a decal for each defect. A line becomes a ribbon, and a point a disc."""
    if not defects:
        return
    texel = mesh.texture_grid.pixel
    shapes = _as_areas(defects, texel)
    cut_xyz, cut_owners = _cut(surface, mesh, shapes)
    rest = np.setdiff1d(np.arange(len(shapes)), cut_owners)
    xy_layer, draped = _triangulate(shapely.segmentize(shapes[rest], _DRAPED_SIDE * texel))
    xy_layer = xy_layer.reshape(-1, 2)
    draped_xyz = surface.surface.to_local(xy_layer, surface.w_at(xy_layer) + _DRAPED_LIFT * texel)
    corners = np.concatenate([cut_xyz.reshape(-1, 3), draped_xyz])
    owners = np.concatenate([cut_owners, rest[draped]])
    for owner, xyz_site, triangles in _weld(corners, owners, texel / 100):
        yield Decal(defects[owner], xyz_site, triangles)


def _cut(surface: SurveySurface, mesh: SurfaceMesh, shapes: Array) -> tuple[Array, Array]:
    """Return the N x 3 x 3 triangles of the mesh that the largest shapes cover, and each one's shape."""
    triangles = _triangles_near(mesh, shapely.bounds(shapes))
    corners_xy = mesh.xy_layer[triangles]
    facets = shapely.polygons(corners_xy)
    tree, pairs, spare = shapely.STRtree(facets), [], _CUT_SHARE * len(mesh.triangles) + _FREE_CUTS
    for index in np.argsort(-shapely.area(shapes), kind="stable"):
        near = tree.query(shapes[index], "intersects")
        pairs.append([np.full(len(near), index), near])
        if (spare := spare - len(near)) < 0:
            break
    owners, under = np.concatenate(pairs, axis=1)
    shapely.prepare(shapes[owners])
    is_whole = shapely.contains(shapes[owners], facets[under])
    whole, partial = np.flatnonzero(is_whole), np.flatnonzero(~is_whole)
    xy_layer, piece = _triangulate(shapely.intersection(shapes[owners[partial]], facets[under[partial]]))
    xy_layer, pair = np.concatenate([corners_xy[under[whole]], xy_layer]), np.append(whole, partial[piece])
    xyz_site = _barycentric(xy_layer, corners_xy[under[pair]]) @ mesh.xyz_site[triangles[under[pair]]]
    return xyz_site + _LIFT * mesh.texture_grid.pixel * surface.surface.outward(xy_layer), owners[pair]


def _triangles_near(mesh: SurfaceMesh, bounds: Array) -> Array:
    """Return the triangles that share both a column and a row of the sheet with some of the N x 4 bounds."""
    corners_xy, is_near = mesh.xy_layer[mesh.triangles], np.ones(len(mesh.triangles), bool)
    for axis in (0, 1):
        begun = np.searchsorted(np.sort(bounds[:, axis]), corners_xy[..., axis].max(axis=1))
        ended = np.searchsorted(np.sort(bounds[:, axis + 2]), corners_xy[..., axis].min(axis=1))
        is_near &= begun > ended
    return mesh.triangles[is_near]


def _as_areas(defects: Sequence[Defect], texel: float) -> Array:
    drawn, kinds = np.array([one.geometry_layer for one in defects]), np.array([one.shape for one in defects])
    shapes, points, lines = shapely.simplify(drawn, _SMOOTHING * texel), kinds == "point", kinds == "line"
    shapes[points] = shapely.buffer(shapes[points], _POINT_RADIUS * texel, quad_segs=4)
    shapes[lines] = shapely.buffer(
        shapes[lines], _LINE_RADIUS * texel, cap_style="square", join_style="mitre", mitre_limit=2
    )
    # All are copies, since they will be given an index, which threads cannot share.
    return np.where((kinds != "area") | shapely.is_valid(shapes), shapes, shapely.force_2d(drawn))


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


def _weld(corners: Array, owners: Array, step: float) -> Iterator[tuple[int, Array, Array]]:
    """Yield each owner with its vertices and triangles, joined where their corners are within a step."""
    keys = np.column_stack([owners.repeat(3), np.rint(corners / step)])
    order = np.lexsort(keys.T[::-1])
    is_new = np.diff(keys[order], axis=0, prepend=-1).any(axis=1)
    vertex = np.empty(len(order), int)
    vertex[order] = np.cumsum(is_new) - 1
    xyz, vertex_owners, triangles = corners[order[is_new]], keys[order[is_new], 0], vertex.reshape(-1, 3)
    triangles = triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)]
    triangles = triangles[np.argsort(triangles[:, 0], kind="stable")]
    starts = np.append(np.unique(vertex_owners, return_index=True)[1], len(xyz))
    for (start, end), (first, last) in zip(
        pairwise(starts), pairwise(np.searchsorted(triangles[:, 0], starts)), strict=True
    ):
        if first < last:
            yield int(vertex_owners[start]), xyz[start:end], triangles[first:last] - start
