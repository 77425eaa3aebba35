"""This module relates outlines on a surface to the patches that the encoder describes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import rasterio.features
import shapely
from rasterio.transform import Affine
from shapely import Geometry

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.raster import resample
from fieldkit.core.raster_reader import RasterReader, bounding_box
from fieldkit.detect.hollows import Hollows
from fieldkit.features.encoder import Encoder
from fieldkit.features.grid import PatchGrid, encode_windows
from fieldkit.read.images import ImageFile
from fieldkit.survey.surface import Cover, SurveySurface

_RIM_PATCHES = 1.5
_SUBDIVISION = 8  # of the side of a patch, to tell how much of it an outline covers
_SMALLEST_PATCHES = 0.25  # A smaller example would only teach what the wall round it looks like.


@dataclass(frozen=True)
class Patches:
    """These are some patches of one surface, with how much each counts."""

    indices: Array  # into the flattened grid
    weights: Array


@dataclass(frozen=True)
class PatchedSurface:
    """This is a surface's orthophoto under the grid of patches that ``inspect`` encoded."""

    on: SurveySurface
    gsd_m: float | None

    @cached_property
    def grid(self) -> PatchGrid:
        return PatchGrid.over(self.on.grid.shape, self.gsd_m)

    @property
    def patch_area(self) -> float:
        """Return the area of a patch, in the units of the layer."""
        return float(self.grid.patch_px.prod()) * self.on.grid.pixel**2

    @cached_property
    def inspected(self) -> Array:
        """Return whether the middle of each patch was inspected."""
        rowcol = (np.indices(self.grid.shape).reshape(2, -1).T + 0.5) * self.grid.patch_px - 0.5
        return self.on.cover_at(self.on.grid.to_xy(rowcol[:, ::-1])) == Cover.INSPECTED

    @cached_property
    def hollows(self) -> Hollows | None:
        """Return the hollows of the relief, if the surface has a relief and a scale."""
        if not (self.gsd_m and self.on.raster("relief") and self.on.relief):
            return None
        (cells, w), grid = self.on.relief, self.on.grid
        return Hollows(lambda box: resample(w, cells, grid.part(box)) / grid.pixel, grid.shape, self.gsd_m)

    @contextmanager
    def open(self) -> Iterator[RasterReader]:
        if not (path := self.on.raster("ortho")):
            raise self.on.missing("ortho")
        cells, cover = self.on.coverage
        inspected = cover == Cover.INSPECTED
        with ImageFile(path) as file:
            yield RasterReader(
                file.shape, file.read, lambda box: resample(inspected, cells, self.on.grid.part(box))
            )

    def encode(
        self, raster: RasterReader, encoder: Encoder, workers: int | None
    ) -> Iterator[tuple[Box, Array]]:
        return encode_windows(raster, self.grid, encoder, workers, f"Reading {self.on.id}")

    def under(self, area_layer: Geometry) -> Patches:
        """Return the inspected patches that show an area best. Those that its rim clips are left out."""
        area = self._in_patches(area_layer)
        box = bounding_box(shapely.get_coordinates(area), 0).expand(0, self.grid.shape)
        if area_layer.area < _SMALLEST_PATCHES * self.patch_area or min(box.shape) <= 0:
            return Patches(np.zeros(0, int), np.zeros(0))
        fine = Affine(1 / _SUBDIVISION, 0, box.left, 0, 1 / _SUBDIVISION, box.top)
        rows, columns = box.shape
        mask = rasterio.features.rasterize(
            [area], (rows * _SUBDIVISION, columns * _SUBDIVISION), transform=fine, dtype="uint8"
        )
        shares = mask.reshape(rows, _SUBDIVISION, columns, _SUBDIVISION).mean(axis=(1, 3))
        indices = np.ravel_multi_index(tuple(np.mgrid[box.slices]), self.grid.shape)
        best = (shares > shares.max() / 2) & self.inspected[indices]
        return Patches(indices[best], shares[best])

    def clear_of(self, outlines_layer: Sequence[Geometry]) -> Array:
        """Return the index of each inspected patch that none of the outlines touches."""
        touched = np.zeros(self.grid.shape, np.uint8)
        if outlines_layer:
            shapes = [self._in_patches(outline) for outline in outlines_layer]
            rasterio.features.rasterize(shapes, out=touched, all_touched=True)
        return np.flatnonzero(self.inspected & (touched.ravel() == 0))

    def beside(self, outlines_layer: Sequence[Geometry]) -> Array:
        """Return the index of each inspected patch that lies just outside the outlines."""
        reach = _RIM_PATCHES * self.patch_area**0.5
        far = self.clear_of([outline.buffer(reach, quad_segs=2) for outline in outlines_layer])
        return np.setdiff1d(self.clear_of(outlines_layer), far)

    def features(self, groups: Sequence[Array], encoder: Encoder, workers: int | None) -> list[Array]:
        """Return the features at each array of indices. Those of a whole site may not fit in memory."""
        wanted = np.concatenate(groups)
        rows, columns = np.unravel_index(wanted, self.grid.shape)
        picked = None
        with self.open() as raster:
            for window, features in self.encode(raster, encoder, workers):
                if picked is None:
                    picked = np.zeros((len(wanted), features.shape[-1]), features.dtype)
                down, across = rows - window.top, columns - window.left
                here = (down >= 0) & (down < window.shape[0]) & (across >= 0) & (across < window.shape[1])
                picked[here] = features[down[here], across[here]]
        assert picked is not None, "an inspected patch lies in a window that was encoded"
        return np.split(picked, np.cumsum([len(group) for group in groups])[:-1])

    def _in_patches(self, geometry_layer: Geometry) -> Geometry:
        """Return a geometry in columns and rows of patches, with their corners at whole numbers."""
        to_colrow, size = self.on.grid.to_colrow, self.grid.patch_px[::-1]
        return shapely.transform(geometry_layer, lambda xy: (to_colrow(xy) + 0.5) / size)
