"""This module turns a surface's relief and orthophoto into a textured mesh of the fabric that was seen."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
import scipy

from fieldkit.core.arrays import Array
from fieldkit.core.cache import cached
from fieldkit.core.masks import dilate_disk
from fieldkit.core.raster import Grid, resample
from fieldkit.core.surface import Surface
from fieldkit.export.model3d.triangulation import triangulate_grid
from fieldkit.export.report.pictures import encode_jpeg
from fieldkit.survey.orthophotos import read_rgba
from fieldkit.survey.surface import Cover, SurveySurface

# The surfaces share these limits, which hold the model to about 10 MB.
_TEXELS, _CELLS, _VERTICES = 16e6, 2.5e6, 110_000
_MAX_TEXTURE_PX = 4096  # Phones take no more.
_TOLERANCE_CELLS = 0.2
_MAX_SLOPE = 3  # A steeper triangle is a step in depth, whose side the orthophoto does not show.
_OVERLAP_CELLS = 2  # into what another surface counts, so that corners close
_SMALLEST_PIECE_CELLS = 30
_SMALLEST_PLAN_PIECE_CELLS = 1000  # The top of a post or a turret would hang in the air.

_Raster: TypeAlias = tuple[Grid, Array]


@dataclass(frozen=True)
class SurfaceMesh:
    xy_layer: Array
    xyz_site: Array
    triangles: Array  # anticlockwise, as seen from outside
    texture_grid: Grid
    jpeg: bytes

    @property
    def texture_uv(self) -> Array:
        """Return each vertex's place in the texture, from 0 at its top left corner to 1."""
        return (self.texture_grid.to_colrow(self.xy_layer) + 0.5) / self.texture_grid.shape[::-1]


def mesh_surface(on: SurveySurface, share: float) -> SurfaceMesh | None:
    """Return a mesh within a ``share`` of the model's limits, or None if nothing of the surface was seen.

    No edit of the review changes it, so it is cached.
    """
    ortho = on.raster("ortho")
    return cached(_build_mesh, on.surface, ortho, on.coverage, on.relief, share) if ortho else None


def _build_mesh(
    surface: Surface, ortho: Path, coverage: _Raster, relief: _Raster | None, share: float
) -> SurfaceMesh | None:
    rows, columns = surface.grid.shape
    shrink = max(1, math.sqrt(rows * columns / (share * _TEXELS)), max(rows, columns) / _MAX_TEXTURE_PX)
    texture_grid = Grid.covering(*surface.grid.bounds, shrink * surface.grid.pixel)
    rgba = read_rgba(ortho, texture_grid)
    is_pictured = rgba[..., 3] > 250

    grid = coverage[0].coarser(math.ceil(math.sqrt(coverage[1].size / (share * _CELLS))))
    cover = _take_nearest(coverage, grid)
    is_seen = dilate_disk(cover >= Cover.UNSEEN, _OVERLAP_CELLS) & (cover != Cover.OUTSIDE)
    is_seen &= resample(is_pictured, texture_grid, grid)
    w = _take_nearest(relief, grid).astype(float) if relief else np.zeros(grid.shape)
    xyw, triangles = _triangulate_relief(surface, np.dstack([grid.centres(), w]), is_seen, grid.pixel, share)
    xyw, triangles = _tear_at_steps(xyw, triangles, grid.pixel)
    least_cells = _SMALLEST_PLAN_PIECE_CELLS if surface.kind == "plan" else _SMALLEST_PIECE_CELLS
    xyw, triangles = _drop_unused(xyw, _drop_shards(xyw, triangles, least_cells * grid.pixel**2))
    if not len(triangles):
        return None

    rgb = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)
    mask = is_pictured.view(np.uint8)
    ground = cv2.rectangle(np.empty_like(rgb), (0, 0), rgb.shape[1::-1], cv2.mean(rgb, mask), cv2.FILLED)
    rgb = cv2.copyTo(rgb, mask, ground)  # Black would bleed into the edges.
    xyz_site = surface.to_local(xyw[:, :2], xyw[:, 2])
    return SurfaceMesh(xyw[:, :2], xyz_site, triangles, texture_grid, encode_jpeg(rgb))


def _take_nearest(raster: _Raster, target: Grid) -> Array:
    """Interpolation would put points in mid-air at each step in depth."""
    grid, values = raster
    return values.ravel()[resample(np.arange(values.size, dtype=np.int32).reshape(grid.shape), grid, target)]


def _triangulate_relief(
    surface: Surface, xyw: Array, is_seen: Array, cell: float, share: float
) -> tuple[Array, Array]:
    xyz_site = surface.to_local(xyw[..., :2], xyw[..., 2])
    xyz_local = (xyz_site - xyz_site[0, 0]).astype(np.float32)
    xyz_local[~is_seen] = np.nan
    triangles = triangulate_grid(xyz_local, _TOLERANCE_CELLS * cell, round(share * _VERTICES))
    return _drop_unused(xyw.reshape(-1, 3), triangles)


def _drop_unused(vertices: Array, triangles: Array) -> tuple[Array, Array]:
    is_used = np.zeros(len(vertices), bool)
    is_used[triangles] = True
    return vertices[is_used], (np.cumsum(is_used) - 1)[triangles]


def _tear_at_steps(xyw: Array, triangles: Array, cell: float) -> tuple[Array, Array]:
    """Open the mesh at each step in depth, where a triangle would stretch a few pixels into a skirt.

    Such a triangle is pressed back to its deepest corner, so that no gap shows from the front.
    """
    is_steep, step = _slopes(xyw, triangles) > _MAX_SLOPE, _MAX_SLOPE * cell
    steep = triangles[is_steep]
    w = xyw[steep, 2]
    deepest_w = np.broadcast_to(w.min(axis=1, keepdims=True), w.shape)
    is_moved = w - deepest_w > step / 2
    # Triangles that move one vertex to about the same depth share its copy.
    moves = np.column_stack([steep[is_moved], np.rint(deepest_w[is_moved] / step)])
    _, first, copy = np.unique(moves, axis=0, return_index=True, return_inverse=True)
    copies = np.column_stack([xyw[steep[is_moved][first], :2], deepest_w[is_moved][first]])
    steep[is_moved] = len(xyw) + copy
    xyw = np.concatenate([xyw, copies])
    return xyw, np.concatenate([triangles[~is_steep], steep[_slopes(xyw, steep) <= _MAX_SLOPE]])


def _normals(xyw: Array, triangles: Array) -> Array:
    corners = xyw[triangles]
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def _slopes(xyw: Array, triangles: Array) -> Array:
    along, up, out = _normals(xyw, triangles).T
    return np.hypot(along, up) / out


def _drop_shards(xyw: Array, triangles: Array, min_area: float) -> Array:
    """Return the triangles without the small pieces that tearing has left afloat."""
    if not len(triangles):
        return triangles
    links = (np.ones(2 * len(triangles), bool), (triangles[:, :2].ravel(), triangles[:, 1:].ravel()))
    graph = scipy.sparse.coo_array(links, shape=(len(xyw),) * 2)
    pieces = scipy.sparse.csgraph.connected_components(graph, directed=False)[1][triangles[:, 0]]
    areas = np.bincount(pieces, _normals(xyw, triangles)[:, 2] / 2)
    return triangles[areas[pieces] >= min(min_area, areas.max())]
