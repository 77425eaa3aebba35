"""This module draws surfaces from the colours of a cloud: a scan's orthophotos, and the first look."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import product, repeat
from pathlib import Path

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid
from fieldkit.core.masks import close_disk, fill_gaps
from fieldkit.core.raster import Grid, resample
from fieldkit.core.surface import Surface
from fieldkit.core.tasks import run_tasks, worker_count
from fieldkit.dense.cloud import Cloud
from fieldkit.dense.scan import Scan
from fieldkit.read.cloud_file import CHUNK_POINTS
from fieldkit.surfaces.relief import Relief
from fieldkit.write.raster import write_cog

_BRIDGE_PX = 4
_BLOCK_PX, _MARGIN_PX = 1024, 16
_DEPTH_CELLS = 2  # A point this near the relief is on it.
_POINT = np.dtype([("row", "i4"), ("column", "i4"), ("rgb", "u1", 3)])


class SortedScan:
    """This sorts a scan into one file for each block of each surface, in one pass when first asked."""

    def __init__(self, scan: Scan, surfaces: Sequence[tuple[Surface, Relief]], scratch: Path) -> None:
        self._scan, self._surfaces, self._scratch = scan, surfaces, scratch
        self._is_sorted = False

    def sort(self, workers: int | None) -> None:
        if self._is_sorted:
            return
        projections = [_Projection(surface, relief, surface.grid) for surface, relief in self._surfaces]
        with ThreadPoolExecutor(worker_count(workers)) as threads:
            for chunk in self._scan.chunks("Sorting the points"):
                list(threads.map(self._append, projections, repeat(chunk)))
        self._is_sorted = True

    def take(self, surface: Surface, block: Box) -> Iterator[Array]:
        """Yield the points of a block and its margin in chunks, and delete their file."""
        path = self._path(surface.id, block.top // _BLOCK_PX, block.left // _BLOCK_PX)
        if path.exists():
            with path.open("rb") as file:
                while len(points := np.fromfile(file, _POINT, CHUNK_POINTS)):
                    yield points
            path.unlink()

    def _append(self, projection: "_Projection", chunk: Cloud) -> None:
        for (row, column), points in _group_by_block(projection.project(chunk), projection.grid):
            with self._path(projection.surface.id, row, column).open("ab") as file:
                points.tofile(file)

    def _path(self, surface_id: str, row: int, column: int) -> Path:
        return self._scratch / f"{surface_id}_{row}_{column}"


def write_scan_ortho(
    path: Path, surface: Surface, relief: Relief, scan: Scan, *, points: SortedScan, workers: int | None
) -> Array:
    """Write the mean colour of the points on the relief, and return the cells that are fit to inspect."""
    grid, covered = surface.grid, np.zeros(relief.grid.shape, bool)
    rows, columns = _pixels_of_cells(relief.grid, grid)

    def draw_block(block: Box) -> tuple[Box, Array]:
        outer = block.expand(_MARGIN_PX, grid.shape)
        rgba, has_point = _paint(points.take(surface, block), grid, outer, relief)
        down = np.flatnonzero((rows >= block.top) & (rows < block.bottom))
        across = np.flatnonzero((columns >= block.left) & (columns < block.right))
        pixels = np.ix_(rows[down] - outer.top, columns[across] - outer.left)
        covered[np.ix_(down, across)] = close_disk(has_point, 1.5)[pixels]
        return block, rgba[block.within(outer).slices]

    points.sort(workers)
    blocks = run_tasks(draw_block, block_grid(grid.shape, _BLOCK_PX), f"Drawing {surface.id}", workers)
    write_cog(path, grid.shape, grid.transform, surface.crs_wkt(scan.frame), blocks)
    return covered & ~relief.edge


def draw_cloud(surface: Surface, relief: Relief, cloud: Cloud, grid: Grid) -> Array:
    """Return a surface as RGBA on a small grid."""
    points = _Projection(surface, relief, grid).project(cloud)
    return _paint(iter([points]), grid, Box(0, 0, *grid.shape), relief)[0]


class _Projection:
    def __init__(self, surface: Surface, relief: Relief, grid: Grid) -> None:
        self.surface, self._relief, self.grid = surface, relief, grid

    @cached_property
    def _depth_range(self) -> tuple[Array, Array]:
        """Return the least and greatest ``w`` shown in each cell. A step may lie anywhere in its cell."""
        relief, around = self._relief, np.ones((3, 3), np.uint8)
        reach = _DEPTH_CELLS * relief.grid.pixel
        front = np.where(relief.foliage, np.inf, cv2.dilate(relief.w, around) + reach)
        return (cv2.erode(relief.w, around) - reach).ravel(), front.ravel()

    def project(self, cloud: Cloud) -> Array:
        """Return the points that lie on the relief, with their pixels."""
        assert cloud.rgb is not None
        uvw, (back, front) = self.surface.shape.to_uvw(cloud.xyz_local), self._depth_range
        near = np.flatnonzero((uvw[:, 2] > back.min()) & (uvw[:, 2] < front.max()))
        xy_layer = uvw[near, :2] + self.surface.offset
        cell, inside = self._relief.grid.cells(xy_layer)
        w = uvw[near[inside], 2]
        shown = np.flatnonzero(inside)[(w > back[cell]) & (w < front[cell])]
        pixel, inside = self.grid.cells(xy_layer[shown])
        points = np.empty(len(pixel), _POINT)
        points["row"], points["column"] = np.divmod(pixel, self.grid.shape[1])
        points["rgb"] = cloud.rgb[near[shown[inside]]]
        return points


def _group_by_block(points: Array, grid: Grid) -> Iterator[tuple[tuple[int, int], Array]]:
    """Yield the row and column of each block, with points of it. A point in a margin goes to both blocks."""
    across = -(-grid.shape[1] // _BLOCK_PX)
    sides = []
    for pixels, size in zip((points["row"], points["column"]), grid.shape, strict=True):
        first, last = (np.clip(pixels + by, 0, size - 1) // _BLOCK_PX for by in (-_MARGIN_PX, _MARGIN_PX))
        sides.append([(first, np.ones(len(points), bool)), (last, last > first)])
    for (row, in_row), (column, in_column) in product(*sides):
        members = np.flatnonzero(in_row & in_column)
        keys = row[members] * across + column[members]
        order = np.argsort(keys, kind="stable")
        blocks, starts = np.unique(keys[order], return_index=True)
        for block, part in zip(blocks.tolist(), np.split(members[order], starts)[1:], strict=True):
            yield divmod(block, across), points.take(part)


def _paint(chunks: Iterator[Array], grid: Grid, box: Box, relief: Relief) -> tuple[Array, Array]:
    """Return a box as RGBA, with small gaps filled, and a mask of its pixels that hold a point."""
    sums = np.zeros((4, math.prod(box.shape)), np.float32)
    for points in chunks:
        pixel = (points["row"] - box.top) * box.shape[1] + points["column"] - box.left
        for total, weights in zip(sums, (None, *points["rgb"].T), strict=True):
            total += np.bincount(pixel, weights, len(total))
    planes = sums.reshape(4, *box.shape)
    has_point = planes[0] > 0
    # An empty pixel takes the colour of its next neighbours. A wider fill would break a fine crack.
    count, *totals = (np.where(has_point, one, cv2.GaussianBlur(one, (3, 3), 0.5)) for one in planes)
    colour = np.dstack([fill_gaps(total / np.maximum(count, 1e-6), count > 0) for total in totals])
    alpha = close_disk(has_point, _BRIDGE_PX) & resample(relief.extent, relief.grid, grid.part(box))
    rgba = np.dstack([cv2.convertScaleAbs(colour), np.full(box.shape, 255, np.uint8)]) * alpha[..., None]
    return rgba, has_point


def _pixels_of_cells(cells: Grid, grid: Grid) -> tuple[Array, Array]:
    """Return the row of ``grid`` in the middle of each row of ``cells``, and the same for the columns."""
    diagonal = np.arange(max(cells.shape))[:, None].repeat(2, axis=1)
    columns, rows = np.rint(grid.to_colrow(cells.to_xy(diagonal))).astype(int).T
    height, width = grid.shape
    return rows[: cells.shape[0]].clip(0, height - 1), columns[: cells.shape[1]].clip(0, width - 1)
