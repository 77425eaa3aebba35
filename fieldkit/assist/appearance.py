"""This module describes how defects look, by vectors that lie close together for defects that are alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import shapely
from shapely import Geometry

from fieldkit.assist.pixels import OrthoVersion
from fieldkit.core.arrays import Array
from fieldkit.core.raster import Grid
from fieldkit.features.encoder import Encoder
from fieldkit.features.grid import PatchGrid
from fieldkit.pipeline.patches import PatchedSurface
from fieldkit.survey.orthophotos import overview_grid
from fieldkit.survey.surface import SurveySurface

_OVERVIEW_PX = 4e6
_SAMPLES_A_SIDE = 5
_KEPT_FEATURES = 192
# These are the differences that count as 1: in 8-bit CIELAB, in natural logarithms, and in features.
_COLOUR, _CONTRAST = np.array([45, 9, 9]), np.array([45, 12, 12])
_SIZE, _ELONGATION, _DIRECTION, _FEATURES = 3.0, 2.5, 2.0, 0.75


@dataclass(frozen=True)
class SurfaceColours:
    grid: Grid
    lab: Array

    @classmethod
    def read(cls, ortho: OrthoVersion) -> "SurfaceColours":
        grid = overview_grid(ortho.grid.bounds, ortho.grid.pixel, _OVERVIEW_PX)
        return cls(grid, cv2.cvtColor(ortho.read(grid)[0], cv2.COLOR_RGB2LAB))

    def describe(self, shapes: Sequence[Geometry], xy_samples: Array) -> Array:
        """Return each shape's colour, its contrast with the wall beside it, and its form."""
        breadth = 2 * shapely.area(shapes) / np.maximum(shapely.length(shapes), 1e-9)
        turns = np.linspace(0, 2 * math.pi, xy_samples.shape[1], endpoint=False)
        reach = (2 * breadth + 6 * self.grid.pixel)[:, None, None]
        own = self._at(xy_samples).mean(axis=1)
        beside = self._at(xy_samples + reach * np.column_stack([np.cos(turns), np.sin(turns)]))
        contrast = own - np.median(beside, axis=1)
        return np.hstack([own / _COLOUR, contrast / _CONTRAST, _describe_form(xy_samples, self.grid.pixel)])

    def _at(self, xy_layer: Array) -> Array:
        column, row = np.moveaxis(self.grid.to_colrow(xy_layer).round().astype(int), -1, 0)
        rows, columns = self.grid.shape
        return self.lab[row.clip(0, rows - 1), column.clip(0, columns - 1)].astype(np.float32)


@dataclass(frozen=True)
class SurfaceFeatures:
    """These are the encoder's features of a whole surface, projected at random on to fewer dimensions."""

    ortho_grid: Grid
    grid: PatchGrid
    features: Array

    @classmethod
    def encode(cls, on: SurveySurface, encoder: Encoder) -> "SurfaceFeatures":
        """Within ``caching``, this reuses the features that ``inspect`` computed."""
        patched = PatchedSurface(on, on.record.pixel_size_m)
        features = np.zeros((*patched.grid.shape, _KEPT_FEATURES), np.float16)
        with patched.open() as raster:
            for window, found in patched.encode(raster, encoder, 1):
                projected = found.astype(np.float32) @ _projection(found.shape[2])
                features[window.slices] = projected / np.linalg.norm(projected, axis=2, keepdims=True)
        return cls(on.grid, patched.grid, features)

    def describe(self, xy_samples: Array) -> Array:
        colrow = self.ortho_grid.to_colrow(xy_samples).swapaxes(0, 1)
        total = sum(self.grid.sample(self.features, some).astype(np.float32) for some in colrow)
        return total / (np.linalg.norm(total, axis=1, keepdims=True) + 1e-6) / _FEATURES


def sample_shapes(shapes: Sequence[Geometry]) -> Array:
    """Return shapes x samples x 2 positions, spread over each area or along each line."""
    geometries, count = np.array(shapes, object), _SAMPLES_A_SIDE**2
    xy_samples = shapely.get_coordinates(shapely.point_on_surface(geometries))[:, None].repeat(count, axis=1)
    dimensions, along = shapely.get_dimensions(geometries), (np.arange(count) + 0.5) / count
    on_lines = shapely.line_interpolate_point(geometries[dimensions == 1, None], along, normalized=True)
    xy_samples[dimensions == 1] = shapely.get_coordinates(on_lines).reshape(-1, count, 2)
    areas, side = geometries[dimensions == 2], 2 * _SAMPLES_A_SIDE
    low, high = shapely.bounds(areas).reshape(-1, 2, 1, 2).swapaxes(0, 1)
    lattice = np.random.default_rng(0).permutation((np.indices((side, side)).reshape(2, -1).T + 0.5) / side)
    tried = low + lattice * (high - low)
    for index, area, xy in zip(np.flatnonzero(dimensions == 2), areas, tried, strict=True):
        if len(inside := xy[shapely.contains_xy(area, xy)]):
            xy_samples[index] = np.resize(inside, (count, 2))
    return xy_samples


def _describe_form(xy_samples: Array, pixel: float) -> Array:
    """Return the size, the elongation and the direction that the samples' second moments give."""
    x, y = np.moveaxis(xy_samples - xy_samples.mean(axis=1, keepdims=True), 2, 0)
    spread = (x * x + y * y).mean(axis=1) + pixel**2
    skew = np.column_stack([(x * x - y * y).mean(axis=1), (2 * x * y).mean(axis=1)]) / spread[:, None]
    elongation = np.arctanh(np.minimum(np.linalg.norm(skew, axis=1), 0.99))
    return np.column_stack([np.log(spread) / 2 / _SIZE, elongation / _ELONGATION, skew / _DIRECTION])


@cache
def _projection(features: int) -> Array:
    return np.linalg.qr(np.random.default_rng(0).normal(size=(features, _KEPT_FEATURES)))[0].astype(
        np.float32
    )
