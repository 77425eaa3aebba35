"""This module works out what the surveyor has not yet looked at, and where to look next."""

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import rasterio
import rasterio.features
import shapely
from shapely import Geometry

from fieldkit.assist.pixels import Bounds
from fieldkit.store.geopackage import open_geopackage
from fieldkit.store.looked import add_looked, read_looked
from fieldkit.store.schema import GEOPACKAGE
from fieldkit.survey.surface import SurveySurface, reading_raster
from fieldkit.survey.survey import Survey

_OUTLINE_CELLS = 300  # along the longer side of a surface
_SLIVER_PX = 6  # A narrower strip between two views is not worth a visit.
_OVERLAP = 0.06  # between neighbouring views
_MOST_VIEWS = 300  # along one side


class LookedAt:
    """This holds what the GeoPackage says has been looked at, as of the last run or the last addition."""

    def __init__(self, out: Path) -> None:
        self._path = out / GEOPACKAGE
        self._held: tuple[str | None, dict[str, Geometry]] = None, {}
        self.additions = 0

    def add(self, survey: Survey, on: SurveySurface, view: Bounds) -> None:
        if seen := shapely.box(*view) & shapely.box(*on.grid.bounds):
            with open_geopackage(self._path, write=True) as database:
                add_looked(database, survey, on, seen)
                looked = read_looked(database, survey)
            self._held = survey.record.finished, looked
            self.additions += 1

    def remaining(self, survey: Survey, on: SurveySurface) -> tuple[Geometry, float]:
        """Return what has not been looked at, and the share of the surface that has."""
        if self._held[0] != survey.record.finished:
            with open_geopackage(self._path, write=False) as database:
                self._held = survey.record.finished, read_looked(database, survey)
        path = on.raster("coverage")
        whole = _outline_inspected(path, path.stat().st_mtime_ns) if path else shapely.box(*on.grid.bounds)
        if not (looked := self._held[1].get(on.id)):
            return whole, 0.0
        rest = whole - looked.buffer(_SLIVER_PX / 2 * on.grid.pixel, join_style="mitre")
        return rest, 1 - rest.area / whole.area


def choose_next_view(unlooked: Geometry, bounds: Bounds, size: Sequence[float]) -> tuple[float, float] | None:
    """Return the centre of the first view of this size that shows something new, in a sweep to and fro."""
    left, bottom, right, top = bounds
    columns, rows = (
        min(math.ceil(extent / (side * (1 - _OVERLAP))), _MOST_VIEWS)
        for extent, side in zip((right - left, top - bottom), size, strict=True)
    )
    xs, ys = np.meshgrid(np.linspace(left, right, columns + 1), np.linspace(top, bottom, rows + 1))
    cells = shapely.box(xs[:-1, :-1], ys[1:, 1:], xs[1:, 1:], ys[:-1, :-1])
    cells[1::2] = cells[1::2, ::-1]
    shapely.prepare(unlooked)
    if not len(unseen := cells[shapely.intersects(unlooked, cells)]):
        return None
    # Under a ragged top, the view comes down to show more wall and less sky.
    (x, y), half = unseen[0].centroid.coords[0], size[1] * (1 - _OVERLAP) / 2
    return x, min(y, max((unlooked & unseen[0]).bounds[3] - half, bottom + half))


@lru_cache(256)
def _outline_inspected(path: Path, _modified_ns: int) -> Geometry:
    """Return a rough outline of what was inspected, or of the surface's own part if nothing was."""
    with reading_raster(path), rasterio.open(path, driver="GTiff") as source:
        step = -(-max(source.shape) // _OUTLINE_CELLS)
        rows, columns = (-(-side // step) for side in source.shape)
        cover = source.read(1, out_shape=(rows, columns))
        transform = source.transform @ rasterio.Affine.scale(source.width / columns, source.height / rows)
    shapes = rasterio.features.shapes(cover, cover == cover.max(), transform=transform)
    return shapely.union_all([shapely.geometry.shape(outline) for outline, _ in shapes])
