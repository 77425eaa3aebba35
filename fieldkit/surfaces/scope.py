"""A scope is the user's choice of what to inspect: an area, exclusions, drawn walls and surfaces to drop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import rasterio.features
import shapely

from fieldkit.core.arrays import Array
from fieldkit.core.crs import SiteFrame
from fieldkit.core.errors import InputError
from fieldkit.core.messages import warn
from fieldkit.core.surface import Surface
from fieldkit.read.vectors import VectorLayer
from fieldkit.surfaces.relief import Relief
from fieldkit.surfaces.sheet import SurfaceAndRelief

_FAR_M = 5000


@dataclass(frozen=True)
class ExcludedPatch:
    """This is an outline on the fabric of one elevation, so it holds wherever that lies on the sheet."""

    surface: str
    xyz_site: Array


@dataclass(frozen=True)
class Scope:
    area: Sequence[VectorLayer] = ()
    exclude: Sequence[VectorLayer] = ()
    walls: Sequence[VectorLayer] = ()
    drop: frozenset[str] = frozenset()
    drop_if_found: frozenset[str] = frozenset()  # These come from a review, so a new run may lack them.
    patches: Sequence[ExcludedPatch] = ()

    def require_near(self, frame: SiteFrame) -> None:
        """Refuse a drawing far from the site. One in the wrong system would otherwise silently do nothing."""
        for drawing in (*self.area, *self.walls, *(one for one in self.exclude if not one.on_sheet)):
            parts = drawing.in_site(frame)
            finite = np.isfinite(shapely.get_coordinates(parts)).all()
            if not finite or shapely.distance(parts, shapely.Point(frame.origin[:2])).min() > _FAR_M:
                raise InputError(
                    f"{drawing.path} lies far from the site. Check its coordinate system; save a drawing on "
                    "the elevation sheet as a GeoPackage, which keeps that system."
                )

    def wall_lines(self, frame: SiteFrame) -> list[tuple[VectorLayer, Array]]:
        """Return the two ends of each straight stretch of the drawn walls, in local coordinates."""
        return [
            (drawing, ends - frame.origin[:2])
            for drawing in self.walls
            for line in drawing.in_site(frame)
            for xy in [shapely.get_coordinates(line)]
            for ends in np.stack([xy[:-1], xy[1:]], axis=1)
            if (ends[0] != ends[1]).any()
        ]

    def apply(self, found: Sequence[SurfaceAndRelief], frame: SiteFrame) -> list[SurfaceAndRelief]:
        """Return the wanted surfaces, each owning only what is in scope. They keep their ids and places."""
        self.require_near(frame)
        names = [surface.id for surface, _ in found]
        if unknown := sorted(self.drop.difference(names)):
            raise InputError(f"--drop: there is no surface {unknown[0]}. This run has {', '.join(names)}.")
        for name in sorted({patch.surface for patch in self.patches}.difference(names)):
            warn(f"An area was left out of {name}, which this run does not have. Leave it out again.")
        kept = [
            (surface, replace(self._remove_excluded(surface, relief, frame), own=own))
            for surface, relief in found
            if surface.id not in self.drop | self.drop_if_found
            if (own := relief.own & self.covers(surface, relief, frame)).any()
        ]
        if found and not kept:
            files = ", ".join(sorted({str(drawing.path) for drawing in (*self.area, *self.exclude)}))
            raise InputError(f"{files or '--drop'}: nothing of the site is left to inspect.")
        return kept

    def covers(self, surface: Surface, relief: Relief, frame: SiteFrame) -> Array:
        """Return which cells of the relief's grid lie within the area and outside the exclusions."""
        covered, grid = np.ones(relief.grid.shape, bool), relief.grid
        on_sheet = [part for drawing in self.exclude if drawing.on_sheet for part in drawing.parts]
        on_sheet += [
            shapely.Polygon(surface.shape.to_uvw(patch.xyz_site - frame.origin)[:, :2] + surface.offset)
            for patch in self.patches
            if patch.surface == surface.id
        ]
        if on_sheet and surface.kind != "plan":
            covered &= rasterio.features.geometry_mask(on_sheet, grid.shape, grid.transform)
        if self.area or self._on_plan:
            covered &= self.includes(surface.to_local(grid.centres(), np.nan_to_num(relief.w)), frame)
        return covered

    def includes(self, xy_local: Array, frame: SiteFrame) -> Array:
        """Return which points lie within the area, and outside what is excluded on the plan."""
        inside = _contain(self.area, xy_local, frame) if self.area else True
        return inside & ~self.excludes(xy_local, frame)

    def excludes(self, xy_local: Array, frame: SiteFrame) -> Array:
        """Return which points are excluded on the plan. No picture and no cloud may show them."""
        return _contain(self._on_plan, xy_local, frame)

    @property
    def _on_plan(self) -> list[VectorLayer]:
        return [drawing for drawing in self.exclude if not drawing.on_sheet]

    def _remove_excluded(self, surface: Surface, relief: Relief, frame: SiteFrame) -> Relief:
        if not self._on_plan:
            return relief
        excluded = self.excludes(surface.to_local(relief.grid.centres(), relief.w), frame)
        return replace(relief, extent=relief.extent & ~excluded)


def _contain(drawings: Sequence[VectorLayer], xy_local: Array, frame: SiteFrame) -> Array:
    union = shapely.union_all([part for drawing in drawings for part in drawing.in_site(frame)])
    return shapely.contains_xy(union, *(xy_local[..., axis] + frame.origin[axis] for axis in (0, 1)))
