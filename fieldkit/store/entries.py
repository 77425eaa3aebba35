"""An entry is a defect under review, with what must be remembered about it between runs."""

import hashlib
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, TypeAlias

import numpy as np
import shapely
from shapely import Geometry

from fieldkit.core.arrays import Array
from fieldkit.core.findings import Width
from fieldkit.core.similarity import Similarity
from fieldkit.store.geopackage import Row
from fieldkit.store.schema import JUDGEMENTS
from fieldkit.survey.defect import Defect, DefectShape
from fieldkit.survey.record import Grade
from fieldkit.survey.surface import SurveySurface

_SHAPES: tuple[DefectShape, ...] = ("point", "line", "area")  # by their dimension
_MULTIPART = {"point": shapely.MultiPoint, "line": shapely.MultiLineString, "area": shapely.MultiPolygon}


@dataclass(frozen=True)
class Anchor:
    """An anchor fixes an outline to the building in 3D, whichever surface shows it."""

    geometry_site: Geometry
    outward: Array
    surface: str | None  # the one that it was last seen on, if the folder still has it

    @classmethod
    def on(cls, surface: SurveySurface, geometry_layer: Geometry) -> "Anchor":
        middle = shapely.get_coordinates(geometry_layer).mean(axis=0, keepdims=True)
        return cls(surface.lift(geometry_layer), surface.outward(middle)[0], surface.id)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Anchor":
        return cls(shapely.from_wkb(stored["wkb"]), np.array(stored["outward"]), stored["surface"])

    @property
    def shape(self) -> DefectShape:
        return shape_of(self.geometry_site)

    def to_json(self) -> dict[str, Any]:
        return {"wkb": self.geometry_site.wkb_hex, "outward": self.outward.tolist(), "surface": self.surface}

    def moved(self, by: Similarity) -> "Anchor":
        geometry = shapely.transform(self.geometry_site, by.apply, include_z=True)
        return replace(self, geometry_site=geometry, outward=by.rotation @ self.outward)

    def flat_on(self, surface: SurveySurface) -> Geometry:
        """Return the outline in the layer coordinates of any surface."""

        def flatten(xyz_site: Array) -> Array:
            return surface.surface.shape.to_uvw(xyz_site) + np.append(surface.surface.offset, 0)

        return shapely.force_2d(shapely.transform(self.geometry_site, flatten, include_z=True))


@dataclass(frozen=True)
class Entry:
    defect: Defect
    outline: Geometry | None  # vertex for vertex as it was drawn, valid or not
    row: Row | None = None  # None until it is first written
    row_layer: str | None = None
    width: Width | None = None  # in pixels of its orthophoto, or in metres while it is stranded
    needs_width: bool = False
    is_measured: bool = False  # Its stored sizes still hold, though it has no place in 3D.
    moved: bool = False  # by this run, so its row must be given the new outline
    stranded: Anchor | None = None  # where it is on the building, if no surface shows that place
    doubted: bool = False
    outdated: bool = False
    withdrawn: bool = False  # an untouched proposal that only keeps its row open, and is no defect
    faults: tuple[str, ...] = ()  # in what was typed

    @property
    def reviewed(self) -> bool:
        """Return whether a person has judged, edited or drawn the defect."""
        return bool(self.faults) or is_reviewed(self.defect)


@dataclass(frozen=True)
class DismissedOutline:
    """A person deleted or changed this outline, so it is not proposed again."""

    defect_id: str
    class_name: str
    why: str  # deleted or edited
    anchor: Anchor


@dataclass(frozen=True)
class SurfaceMark:
    title: str | None = None  # in place of fieldkit's
    reviewed: bool = False
    grade: Grade | None = None
    comment: str | None = None


Marks: TypeAlias = Mapping[str, SurfaceMark]  # by surface id; a surface that a run lacks keeps its mark


@dataclass(frozen=True)
class Review:
    entries: list[Entry] = field(default_factory=list)
    dismissed: list[DismissedOutline] = field(default_factory=list)
    overwritten: list[Entry] = field(default_factory=list)  # someone typed in their measured columns
    marks: Marks = field(default_factory=dict)
    last_number: int = 0  # the highest that any defect has ever had

    @property
    def begun(self) -> bool:
        return bool(self.dismissed or self.marks) or any(entry.reviewed for entry in self.entries)

    def without_withdrawn(self) -> "Review":
        return replace(self, entries=[entry for entry in self.entries if not entry.withdrawn])


def is_reviewed(defect: Defect) -> bool:
    if defect.origin != "detected" or defect.status != "proposed" or defect.note or defect.by_hand:
        return True
    cells = (*(getattr(defect, name) for name in JUDGEMENTS), *defect.own.values())
    return any(cell not in (None, "") for cell in cells)


def shape_of(geometry: Geometry) -> DefectShape:
    return _SHAPES[shapely.get_dimensions(geometry)]


def as_multipart(geometry: Geometry | None, shape: DefectShape) -> Geometry | None:
    """Return the points, the lines or the polygons of a geometry in 2D; or None if it has none."""
    if geometry is None or not np.isfinite(geometry.bounds).all():
        return None
    kind = _MULTIPART[shape]
    if not isinstance(geometry, kind):
        parts = shapely.get_parts(shapely.get_parts(geometry))
        geometry = kind(list(parts[shapely.get_dimensions(parts) == _SHAPES.index(shape)]))
    return shapely.force_2d(geometry) if (geometry if shape == "point" else geometry.length) else None


def make_measurable(outline: Geometry | None) -> Geometry | None:
    """Return the outline with any loops and overlaps of a polygon resolved."""
    if not isinstance(outline, shapely.Polygon | shapely.MultiPolygon) or outline.is_valid:
        return outline
    return as_multipart(shapely.make_valid(outline, method="structure"), "area")


def area_or_length(geometry: Geometry) -> float:
    """Return the size of a geometry in its own dimension. That of points is their number."""
    if shapely.get_dimensions(geometry) == 0:
        return float(shapely.get_num_coordinates(geometry))
    return float(geometry.area or geometry.length)


def covered_share(geometry: Geometry, cover: Geometry) -> float:
    """Return the covered share of a geometry's area, or else of its length or of its points."""
    shared = geometry & cover
    if shape_of(geometry) == "point":
        return area_or_length(shared) / area_or_length(geometry)
    return float(shared.area / geometry.area if geometry.area else shared.length / geometry.length)


def make_defect_id(class_name: str, where: object) -> str:
    """Return an id made of the class and the place, so that one more defect renames no other."""
    letter = class_name[0].upper() if class_name[0].isascii() and class_name[0].isalpha() else "D"
    return f"{letter}-{hashlib.sha256(f'{class_name} {where}'.encode()).hexdigest()[:8]}"


def unused_id(name: str, taken: Container[str]) -> str:
    return name if name not in taken else next(new for n in count(2) if (new := f"{name}.{n}") not in taken)
