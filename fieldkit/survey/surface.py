"""A survey's surface has rasters in the output folder, and a mapping to and from the site."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from pathlib import Path

import numpy as np
import rasterio
import rasterio.features
import scipy
import shapely
from rasterio.errors import RasterioError
from shapely import Geometry

from fieldkit.core.arrays import Array
from fieldkit.core.errors import InputError
from fieldkit.core.masks import fill_gaps, small_components
from fieldkit.core.raster import Grid
from fieldkit.core.shapes import parse_shape
from fieldkit.core.surface import Surface
from fieldkit.read.systems import MAX_COORDINATE
from fieldkit.survey.record import Grade, SurfaceRecord

_SMALLEST_UNSEEN_CELLS = 25  # smaller patches count in the totals, but are not worth an outline
_COMPASS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")
_KINDS = {
    "plan": "site plan", "wall": "elevation", "roof": "roof pitch", "tower": "tower, unrolled",
    "vault": "vault, unrolled",
}  # fmt: skip


@contextmanager
def reading_raster(path: Path) -> Iterator[None]:
    try:
        yield
    except (RasterioError, ValueError) as error:
        raise InputError(
            f"{path} is damaged or cut off. Restore a copy, or delete it and run inspect again."
        ) from error


class Cover(IntEnum):
    """These are the values of ``coverage.tif``."""

    OUTSIDE = 0
    OTHERS = 1  # drawn here, but another surface's to count, an opening, or out of scope
    UNSEEN = 2
    INSPECTED = 3


@dataclass(frozen=True, eq=False)
class SurveySurface:
    """Rasters are read when first needed. Site coordinates are too large for float32."""

    folder: Path  # OUT/surfaces/<id>
    surface: Surface  # its "local" coordinates are the site's own
    record: SurfaceRecord
    elsewhere: Mapping[str, Path | None] = field(default_factory=dict)  # rasters in a draft, or of no use

    @classmethod
    def from_record(cls, out: Path, record: SurfaceRecord) -> "SurveySurface":
        frame, shape = record.frame, parse_shape(record.frame.to_json())
        grid = Grid(frame.left, frame.top, frame.pixel, (frame.rows, frame.columns))
        numbers = np.array([*shape.origin_local, *shape.axes.flat, *frame.offset, *grid.bounds], float)
        is_finite = len(numbers) == 18 and (np.abs(numbers) < MAX_COORDINATE).all()
        if not (is_finite and min(grid.pixel, *grid.shape) > 0):
            raise ValueError(f"the frame of {record.id} is impossible")
        surface = Surface(record.id, record.kind, shape, np.array(frame.offset), grid)
        return cls(out / "surfaces" / surface.id, surface, record)

    @property
    def id(self) -> str:
        return self.surface.id

    @property
    def grid(self) -> Grid:
        """Return the grid of the orthophoto."""
        return self.surface.grid

    @property
    def sheet(self) -> str:
        """Return ``plan`` or ``elevation``, with which the names of its layers begin."""
        return "plan" if self.surface.kind == "plan" else "elevation"

    @property
    def is_close_up(self) -> bool:
        return bool(self.record.picture and self.record.picture.is_close_up)

    @property
    def is_placed(self) -> bool:
        """Return false for a close-up with no GPS position, whose site coordinates mean nothing."""
        return not (self.is_close_up and self.record.picture and self.record.picture.lonlat is None)

    @property
    def facing(self) -> str:
        """Return the point of the compass that the surface faces, or nothing where that is not known."""
        bearing_deg = self.record.bearing_deg
        return "" if bearing_deg is None else _COMPASS[round(bearing_deg / 45) % 8]

    @property
    def default_title(self) -> str:
        derived = f"{self.facing} {_KINDS[self.surface.kind]}".strip().capitalize()
        return self.record.default_title or derived

    @property
    def title(self) -> str:
        """Return the title that a person gave, or else one such as "North elevation"."""
        return self.record.title or self.default_title

    @property
    def reviewed(self) -> bool:
        """Return whether a person has marked the whole surface as reviewed."""
        return self.record.reviewed

    @property
    def grade(self) -> Grade | None:
        """Return the condition class that a person gave."""
        return self.record.grade

    @property
    def comment(self) -> str | None:
        return self.record.comment

    def without_relief(self) -> "SurveySurface":
        """Return a copy that is taken as flat if its relief has been deleted."""
        return replace(self, record=self.record.replace(relief=None))

    def raster(self, name: str) -> Path | None:
        """Return the file of ``ortho``, ``relief``, ``coverage`` or another raster, if it is there."""
        path = self.elsewhere.get(name, self.folder / f"{name}.tif")
        return path if path and path.is_file() else None

    def missing(self, name: str) -> InputError:
        """Return the error for a raster that the run wrote, and that has gone."""
        return InputError(f"{self.folder / f'{name}.tif'} is missing. Put it back, or run inspect again.")

    @cached_property
    def coverage(self) -> tuple[Grid, Array]:
        if not (coverage := self._read("coverage")):
            raise self.missing("coverage")
        return coverage

    @cached_property
    def relief(self) -> tuple[Grid, Array] | None:
        """Return how far the fabric stands out, with no gaps. A picture that came with no depth has none."""
        if self.record.relief and not self.raster("relief"):
            raise self.missing("relief")
        relief = self._read("relief")
        return relief and (relief[0], fill_gaps(relief[1], np.isfinite(relief[1])))

    @cached_property
    def hollows(self) -> tuple[Grid, Array] | None:
        """Return the depth of lost material, in metres."""
        return self._read("hollows")

    @cached_property
    def inspected(self) -> Geometry:
        """Return what was searched for defects, in layer coordinates."""
        return shapely.MultiPolygon(self._outlines(self.coverage[1] == Cover.INSPECTED))

    @cached_property
    def unseen(self) -> list[Geometry]:
        """Return the patches of this surface that were not searched, in layer coordinates."""
        unseen = self.coverage[1] == Cover.UNSEEN
        return self._outlines(unseen & ~small_components(unseen, _SMALLEST_UNSEEN_CELLS))

    @cached_property
    def others(self) -> list[Geometry]:
        """Return the patches that show here, but are another surface's to count or are out of scope."""
        others = self.coverage[1] == Cover.OTHERS
        return self._outlines(others & ~small_components(others, _SMALLEST_UNSEEN_CELLS))

    @cached_property
    def out_of_scope(self) -> Geometry | None:
        """Return what ``--area`` and ``--exclude`` left out, in layer coordinates."""
        if not self.record.partly_in_scope:
            return None
        if not (scope := self._read("scope")):
            raise self.missing("scope")
        return shapely.union_all(self._outlines(scope[1] == 0))

    def cover_at(self, xy_layer: Array) -> Array:
        """Return the ``Cover`` of N x 2 positions."""
        grid, values = self.coverage
        cells, inside = grid.cells(xy_layer)
        cover = np.zeros(len(xy_layer), np.uint8)
        cover[inside] = values.ravel()[cells]
        return cover

    def w_at(self, xy_layer: Array) -> Array:
        if not self.relief:
            return np.zeros(len(xy_layer))
        grid, w = self.relief
        rows_and_columns = grid.to_colrow(xy_layer).T[::-1]
        return scipy.ndimage.map_coordinates(w, rows_and_columns, float, order=1, mode="nearest")

    def to_site(self, xy_layer: Array) -> Array:
        """Return N x 2 positions as N x 3 points on the fabric."""
        return self.surface.to_local(xy_layer, self.w_at(xy_layer))

    def to_layer(self, xyz_site: Array) -> tuple[Array, Array]:
        """Return where N x 3 points fall on this surface, and how far in front of its fabric they stand."""
        uvw = self.surface.shape.to_uvw(xyz_site)
        xy_layer = uvw[:, :2] + self.surface.offset
        return xy_layer, uvw[:, 2] - self.w_at(xy_layer)

    def outward(self, xy_layer: Array) -> Array:
        """Return the outward normals at N x 2 positions."""
        w = np.zeros(len(xy_layer))
        return self.surface.to_local(xy_layer, w + 1) - self.surface.to_local(xy_layer, w)

    def lift(self, geometry_layer: Geometry | Array) -> Geometry | Array:
        """Return the same vertices in 3D site coordinates, of one geometry or of many."""
        return shapely.transform(
            shapely.force_3d(geometry_layer), lambda xyz: self.to_site(xyz[:, :2]), include_z=True
        )

    def _read(self, name: str) -> tuple[Grid, Array] | None:
        if not (path := self.raster(name)):
            return None
        with reading_raster(path), rasterio.open(path) as source:
            grid = Grid(source.transform.c, source.transform.f, source.transform.a, source.shape)
            reach = max(self.grid.shape) * self.grid.pixel + 4 * grid.pixel
            if not source.transform.e < 0 < grid.pixel or not np.allclose(
                grid.bounds, self.grid.bounds, 0, reach
            ):
                raise ValueError("it does not lie on its surface")
            return grid, source.read(1)

    def _outlines(self, mask: Array) -> list[Geometry]:
        shapes = rasterio.features.shapes(mask.view(np.uint8), mask, transform=self.coverage[0].transform)
        return [shapely.geometry.shape(outline) for outline, _ in shapes]
