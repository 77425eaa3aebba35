"""This module renders any block of a surface, either as the orthophoto or as one photo saw it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid
from fieldkit.core.cache import run_distributed, submit
from fieldkit.core.camera import MIN_BASELINE_SHARE, Camera
from fieldkit.core.files import require_room
from fieldkit.core.findings import Patch
from fieldkit.core.masks import close_disk, dilate_disk, open_disk
from fieldkit.core.pixels import repeat_band
from fieldkit.core.raster import Grid, resample
from fieldkit.core.reprojection import find_source_box
from fieldkit.core.surface import Surface
from fieldkit.ortho.exposure import ExposureCorrection
from fieldkit.ortho.seams import NO_PHOTO
from fieldkit.ortho.views import ViewSelection, score_view
from fieldkit.read.photo_cache import load_photo
from fieldkit.surfaces.relief import Relief
from fieldkit.surfaces.visibility import Visibility
from fieldkit.write.raster import write_cog

_BLOCK_PX = 1024
_PART_PX = 256  # of a block. So small a part takes few photos, and its arrays fit the processor's cache
_DISK_BYTES_A_PIXEL = 5  # the staged file and the finished one. The blocks may be on the disk already
_SLIVER_CELLS = 1.5
_GATHER_CELLS = 3  # uninspected patches within twice this of each other are one
_PROBES = 16  # a side, by which the photos of a box are ranked


@dataclass(frozen=True)
class OrthoRenderer:
    surface: Surface
    relief: Relief
    selection: ViewSelection
    visibility: Visibility
    exposures: Sequence[ExposureCorrection]

    @property
    def inspectable(self) -> Array:
        """Return the mask of the relief's cells that were seen well enough to inspect."""
        relief, selection = self.relief, self.selection
        gather = _GATHER_CELLS * selection.grid.pixel / relief.grid.pixel
        # The cloud overstates what a step hides, so a mere sliver beside one is searched if it is drawn.
        steps = resample(dilate_disk(relief.edge, gather), relief.grid, selection.grid)
        unseen = ~selection.well_seen
        poor = open_disk(unseen, _SLIVER_CELLS) | (selection.photo == NO_PHOTO) | (unseen & ~steps)
        blurred = cv2.GaussianBlur(poor.astype(np.float32), (0, 0), 0.7)
        poor = resample(blurred, selection.grid, relief.grid) > 0.4
        poor |= relief.foliage | (dilate_disk(relief.edge, 1) & (self.surface.kind == "plan"))
        return ~close_disk(poor & relief.own, gather)

    @property
    def fringe(self) -> Array:
        """Return the mask of the relief's cells along the outline that may lie beyond the building.

        The cloud spreads an edge outwards by about one cell of the view selection.
        """
        outside, cell = ~self.relief.extent, self.selection.grid.pixel / self.relief.grid.pixel
        return dilate_disk(outside, 1.5 * cell) | (dilate_disk(outside, 3 * cell) & ~self.relief.measured)

    @cached_property
    def _outline(self) -> Array:
        return cv2.GaussianBlur(self.relief.extent.astype(np.float32), (0, 0), 1)

    def draw(self, box: Box) -> Array:
        """Return a block as RGBA. Each pixel comes from one photo, but for a pixel or two at a seamline."""
        rgba = np.empty((*box.shape, 4), np.uint8)
        for part in block_grid(box.shape, _PART_PX):
            rgba[part.slices] = self._draw_part(self.surface.grid.part(box).part(part))
        return rgba

    def _draw_part(self, grid: Grid) -> Array:
        selection = self.selection
        cells = _cells_under(grid, selection.grid)
        chosen, cell_grid = selection.photo[cells.slices], selection.grid.part(cells)
        total, weight = np.zeros((*grid.shape, 3), np.float32), np.zeros(grid.shape, np.float32)
        xyz_local = self._xyz_local(grid)
        drawable = resample(self._outline, self.relief.grid, grid) > 0.5
        drawable &= resample((chosen != NO_PHOTO).astype(np.float32), cell_grid, grid) >= 0.5
        for index in np.unique(chosen[chosen != NO_PHOTO]).tolist():
            share = resample((chosen == index).astype(np.float32), cell_grid, grid)
            if not (wanted := (share > 0.1) & drawable).any():
                continue
            part = Box.around(wanted)
            part_grid, camera = grid.part(part), self.visibility.cameras[index]
            column, row = camera.project(xyz_local[part.slices])
            # A high power narrows the blend: averaging two photos would blur or double a crack.
            share = np.square(np.square(np.square(share[part.slices]))) * wanted[part.slices]
            share *= camera.lens.margin_px(column, row) >= 0
            gain_grid, gain = selection.gains[index]
            rgb = resample(gain, gain_grid, part_grid) * repeat_band(share, total)
            total[part.slices] += np.multiply(rgb, _sample(camera, column, row, share > 0), out=rgb)
            weight[part.slices] += share
        rgb = cv2.convertScaleAbs(total / repeat_band(np.maximum(weight, 1e-30), total))
        return cv2.merge([rgb, (weight > 0) * np.uint8(255)])

    def patches(self, box: Box) -> Iterator[Patch]:
        """Yield the box as each photo saw it: the best first, and one for each camera station."""
        grid = self.surface.grid.part(box)
        xyz_local = self._xyz_local(grid)
        coarse = grid.coarser(4)
        coarse_xyz = self._xyz_local(coarse)
        for index in self._rank_photos(grid.coarser(max(max(box.shape) // _PROBES, 1))):
            camera = self.visibility.cameras[index]
            column, row = camera.project(xyz_local)
            seen = resample(self._quality(index, coarse, coarse_xyz) > 0, coarse, grid)
            seen &= camera.lens.margin_px(column, row) >= 0
            gain = self.exposures[index].gain(*camera.project(coarse_xyz))
            rgb = _sample(camera, column, row, seen) * resample(gain, coarse, grid)
            yield Patch(camera.name, cv2.convertScaleAbs(rgb), seen, self._parallax(camera, xyz_local))

    def _parallax(self, camera: Camera, xyz_local: Array) -> tuple[float, float]:
        middle = xyz_local[len(xyz_local) // 2, xyz_local.shape[1] // 2].astype(float)
        here, nearer = self.surface.shape.to_uvw(np.array([middle, middle + 1e-3 * (camera.centre - middle)]))
        u, v, w = nearer - here
        return float(-u / w), float(v / w)

    def _rank_photos(self, probes: Grid) -> list[int]:
        xyz_local, cameras = self._xyz_local(probes), self.visibility.cameras
        framed = self.visibility.find_framing(xyz_local)
        worth = {index: self._quality(index, probes, xyz_local).sum() for index in framed}
        ranked: list[int] = []
        for index in sorted((index for index in framed if worth[index] > 0), key=lambda index: -worth[index]):
            centre = cameras[index].centre
            station = MIN_BASELINE_SHARE * np.linalg.norm(centre - xyz_local[0, 0])
            if all(np.linalg.norm(centre - cameras[other].centre) > station for other in ranked):
                ranked.append(index)
        return ranked

    def _quality(self, index: int, grid: Grid, xyz_local: Array) -> Array:
        seen = self.visibility.observe(index, xyz_local)
        outward = self.surface.outward(grid.centres())
        score, good, _ = score_view(seen, outward, self.surface, self.exposures[index].softness)
        return score * good

    def _xyz_local(self, grid: Grid) -> Array:
        return self.surface.to_local(grid.centres(), self.relief.drape_on(grid), np.float32)


def _sample(camera: Camera, column: Array, row: Array, wanted: Array) -> Array:
    if not wanted.any():
        return np.zeros((*wanted.shape, 3), np.uint8)
    source = find_source_box(column, row, wanted, 8)
    photo, left, top = load_photo(camera)[source.slices], source.left, source.top
    # A photo much finer than the orthophoto would alias, and break a hairline into dots.
    if (fineness := _fineness(column, row, wanted)) > 1.4:
        photo = cv2.GaussianBlur(photo, (0, 0), 0.4 * np.sqrt(fineness**2 - 1))
    return cv2.remap(photo, column - left, row - top, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def write_ortho(path: Path, renderer: OrthoRenderer, crs_wkt: str, *, workers: int | None) -> None:
    surface, grid, selection = renderer.surface, renderer.surface.grid, renderer.selection
    drawn_px = np.mean(selection.photo != NO_PHOTO) * math.prod(grid.shape)
    require_room(path, _DISK_BYTES_A_PIXEL * drawn_px, f"drawing {surface.id}")

    def draw_block(box: Box) -> tuple[Box, Array]:
        if (selection.photo[_cells_under(grid.part(box), selection.grid).slices] == NO_PHOTO).all():
            return box, np.zeros((*box.shape, 4), np.uint8)
        return box, submit(OrthoRenderer.draw, renderer, box)

    drawn = run_distributed(draw_block, block_grid(grid.shape, _BLOCK_PX), f"Drawing {surface.id}", workers)
    write_cog(path, grid.shape, grid.transform, crs_wkt, drawn)


def _fineness(column: Array, row: Array, wanted: Array) -> float:
    """Return how many photo pixels span one orthophoto pixel, along the direction that has fewest."""
    inner = wanted[:-1:4, :-1:4]
    if not inner.any():
        return 1
    here = np.s_[:-1:4, :-1:4]
    below, beside = np.s_[1::4, :-1:4], np.s_[:-1:4, 1::4]
    steps = (np.hypot(column[to] - column[here], row[to] - row[here]) for to in (below, beside))
    return min(float(np.median(step[inner])) for step in steps)


def _cells_under(grid: Grid, coarse: Grid) -> Box:
    left, bottom, right, top = grid.bounds
    (column, row), (last_column, last_row) = coarse.to_colrow(np.array([(left, top), (right, bottom)]))
    return Box(int(row), int(column), int(last_row), int(last_column)).expand(2, coarse.shape)
