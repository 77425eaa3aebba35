"""A defect is one line, area or point of damage, with its sizes and what a person decided about it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from shapely import Geometry

from fieldkit.core.classes import Label

Status: TypeAlias = Literal["proposed", "accepted", "rejected"]
Origin: TypeAlias = Literal["detected", "edited", "drawn", "carried"]
DefectShape: TypeAlias = Literal["line", "area", "point"]
Urgency: TypeAlias = Literal["immediate", "urgent", "necessary", "desirable"]
Work: TypeAlias = Literal["instructed", "repaired"]

PRESSING = ("immediate", "urgent")  # the urgencies that cannot wait
UNCLASSIFIED = "unclassified"
POINT_DEFECT = "point_defect"  # the class of a point that is given no other
ON_ORNAMENT_FROM = 0.25
LAYER_ENDINGS: dict[DefectShape, str] = {"line": "cracks", "area": "areas", "point": "points"}
_SHAPES = {ending: shape for shape, ending in LAYER_ENDINGS.items()}
# These are the columns of every layer of defects, with their GeoPackage types.
DEFECT_COLUMNS = {
    "defect_id": "TEXT", "number": "MEDIUMINT", "class": "TEXT", "status": "TEXT", "urgency": "TEXT",
    "element": "TEXT", "cause": "TEXT", "action": "TEXT", "note": "TEXT", "work": "TEXT", "flag": "TEXT",
    "crop": "TEXT", "photo": "TEXT",
    "surface": "TEXT", "severity": "TEXT", "length_m": "REAL", "width_mm": "REAL", "max_width_mm": "REAL",
    "width_uncertainty_mm": "REAL", "width_bound_mm": "REAL", "width_band": "TEXT", "area_m2": "REAL",
    "depth_mm": "REAL", "volume_m3": "REAL", "repair": "TEXT", "quantity": "REAL", "unit": "TEXT",
    "confidence": "REAL", "views": "MEDIUMINT", "origin": "TEXT", "by_hand": "TEXT",
    "ornament_share": "REAL",
}  # fmt: skip


def layer_name(sheet: str, shape: DefectShape) -> str:
    """Return the editable layer that holds a shape on the ``plan`` or on the ``elevation`` sheet."""
    return f"{sheet}_{LAYER_ENDINGS[shape]}"


def layer_shape(layer: str) -> DefectShape | None:
    """Return the shape that an editable layer holds, or None for any other layer."""
    return _SHAPES.get(layer.rpartition("_")[2])


def join_texts(texts: Iterable[str | None]) -> str | None:
    """Return what was said of several defects as one text, with nothing twice."""
    return "; ".join(dict.fromkeys(filter(None, texts))) or None


@dataclass(frozen=True)
class Defect:
    """A size is None where it does not apply, or where the survey has no scale."""

    defect_id: str
    class_name: str
    layer: str  # plan_ or elevation_, and then cracks, areas or points
    surface: str | None  # None if it lies on none, which its flag then says
    geometry_layer: Geometry | None  # multi-part and valid; None only if ``surface`` is too
    status: Status = "proposed"
    origin: Origin = "detected"
    confidence: float | None = None
    note: str | None = None
    flag: str | None = None  # what a person should check
    views: int | None = None
    photo: str | None = None
    crop: str | None = None  # a JPEG of it, relative to the folder
    length_m: float | None = None
    width_mm: float | None = None
    max_width_mm: float | None = None
    width_uncertainty_mm: float | None = None
    width_bound_mm: float | None = None  # in place of the three above, where the pixels are too coarse
    width_band: str | None = None
    area_m2: float | None = None
    depth_mm: float | None = None  # of lost material, where the cloud shows a hollow
    volume_m3: float | None = None
    ornament_share: float | None = None  # how much of it lies on ornament, where richness was mapped
    severity: str | None = None
    repair: str | None = None
    quantity: float | None = None  # of the repair, in ``unit``
    unit: str | None = None
    by_hand: tuple[str, ...] = ()  # the columns whose value a person typed or cleared
    own: dict[str, Any] = field(default_factory=dict)  # the columns that a person added
    outline_site: Geometry | None = None  # 3D lines, or the 3D points of a point defect
    point_site: Geometry | None = None  # a 3D point on the defect
    number: int | None = None  # given once and never reused; None only until it is first stored
    element: str | None = None  # the part of the building, such as "parapet coping"
    cause: str | None = None
    action: str | None = None
    urgency: Urgency | None = None
    work: Work | None = None

    @classmethod
    def from_cells(cls, cells: Mapping[str, Any], layer: str, geometry_layer: Geometry | None) -> "Defect":
        """Return the defect that ``cells`` gave. Any other cells are a person's own."""
        own = dict(cells)
        named = {column: own.pop(column, None) for column in DEFECT_COLUMNS}
        by_hand = tuple(filter(None, (named.pop("by_hand") or "").split(", ")))
        named["class_name"] = named.pop("class")
        return cls(**named, layer=layer, geometry_layer=geometry_layer, by_hand=by_hand, own=own)

    @property
    def shape(self) -> DefectShape:
        return layer_shape(self.layer) or "area"

    @property
    def is_line(self) -> bool:
        return self.shape == "line"

    @property
    def is_open_joint(self) -> bool:
        return self.is_line and self.class_name == Label.OPEN_JOINT.key

    @property
    def is_crack(self) -> bool:
        """Return whether it counts among the cracks, as every line does that is not an open joint."""
        return self.is_line and not self.is_open_joint

    @property
    def widest_mm(self) -> float | None:
        """Return the greatest opening that is known, by which a crack is graded. A joint's is no symptom."""
        if self.is_open_joint:
            return None
        return max(self.width_mm or 0, self.max_width_mm or 0) or None

    @property
    def on_ornament(self) -> bool:
        return (self.ornament_share or 0) >= ON_ORNAMENT_FROM

    @property
    def counted(self) -> bool:
        """Return whether the defect belongs in the schedule and on the drawings."""
        return self.status != "rejected" and self.surface is not None

    @property
    def outstanding(self) -> bool:
        """Return whether the defect belongs in the quantities to price, which a repaired one has left."""
        return self.counted and self.work != "repaired"

    @property
    def is_presumed(self) -> bool:
        """Return whether only an earlier survey saw the defect, and nobody has confirmed it since."""
        return self.origin == "carried" and self.status == "proposed"

    def cells(self) -> dict[str, Any]:
        """Return the defect's value for each of ``DEFECT_COLUMNS``."""
        named = vars(self) | {"class": self.class_name, "by_hand": ", ".join(self.by_hand) or None}
        return {column: named[column] for column in DEFECT_COLUMNS}

    def without_crop(self) -> "Defect":
        """Return the defect ready to be cropped again, unless its crop is a person's own photo."""
        return self if "crop" in self.by_hand else replace(self, crop=None)
