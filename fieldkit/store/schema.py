"""These are the layers and columns of ``inspection.gpkg``."""

from dataclasses import dataclass
from typing import get_args

from fieldkit.core.crs import SiteFrame
from fieldkit.store.geopackage import Columns, Database, Table
from fieldkit.survey.defect import DEFECT_COLUMNS, DefectShape, Urgency, Work, layer_name, layer_shape
from fieldkit.survey.record import Grade

FORMAT_VERSION = 2
GEOPACKAGE = "inspection.gpkg"
RUN_FILE = "run.json"

PROSE = ("note", "element", "cause", "action")  # free text
JUDGEMENTS = ("urgency", "element", "cause", "action", "work")
# A person owns the judged columns. In the typed ones, what they type takes the place of what was measured.
JUDGED = ("class", "status", "note", *JUDGEMENTS)
CLEARABLE = ("width_mm", "max_width_mm", "depth_mm", "volume_m3")  # Clearing one says that it is wrong.
TYPED = ("severity", "repair", *CLEARABLE, "quantity", "crop", "photo")
STATUSES = ("proposed", "accepted", "rejected")
SEVERITIES = ("low", "medium", "high")
URGENCIES: tuple[Urgency, ...] = get_args(Urgency)  # the most pressing first
CHOICES: dict[str, tuple[str, ...]] = {
    "status": STATUSES, "severity": SEVERITIES, "urgency": URGENCIES, "work": get_args(Work),
    "grade": get_args(Grade),
}  # fmt: skip
GEOMETRY_TYPES: dict[DefectShape, str] = {
    "line": "MULTILINESTRING",
    "area": "MULTIPOLYGON",
    "point": "MULTIPOINT",
}
# These flags stay from run to run, until a person clears them.
STRANDED = "its surface is not in this run"
DOUBTED = "the wall looks different here: check its place"
OUTDATED = "it was reviewed on earlier imagery: check its size"
WITHDRAWN = "the last run did not find it again: accept it to keep it"

MARKED: Columns = {"title": "TEXT", "reviewed": "BOOLEAN", "grade": "TEXT", "comment": "TEXT"}
_SURFACE_COLUMNS: Columns = {
    "id": "TEXT", "kind": "TEXT", "bearing_deg": "REAL", "frame": "TEXT",
    "sheet_left": "REAL", "sheet_bottom": "REAL", "sheet_right": "REAL", "sheet_top": "REAL",
    "pixel_size_m": "REAL", "inspected_m2": "REAL", "unseen_m2": "REAL", "lean_deg": "REAL",
    "bulge_mm": "REAL", "ortho": "TEXT", "relief": "TEXT", "note": "TEXT",
    **MARKED, "disagreement_px": "REAL",
}  # fmt: skip
# These layers are rebuilt on every run, but for the columns in which a person marks a surface.
SURFACE_LAYERS = ("surfaces", "elevation_surfaces")
_UNSEEN_COLUMNS: Columns = {"surface": "TEXT", "area_m2": "REAL"}


@dataclass(frozen=True)
class Layer:
    name: str
    geometry_type: str
    columns: Columns

    @property
    def on_sheet(self) -> bool:
        return self.name.startswith("elevation_")

    @property
    def shape(self) -> DefectShape | None:
        """Return the shape of the defects that are edited in it, if any are."""
        return layer_shape(self.name)

    def crs_wkt(self, frame: SiteFrame) -> str:
        return frame.sheet_wkt if self.on_sheet else frame.wkt

    def ensure(self, database: Database, frame: SiteFrame) -> Table:
        return database.ensure(self.name, self.columns, self.geometry_type, self.crs_wkt(frame))


EDITABLE = tuple(
    Layer(layer_name(sheet, shape), geometry_type, DEFECT_COLUMNS)
    for sheet in ("plan", "elevation")
    for shape, geometry_type in GEOMETRY_TYPES.items()
)
# The first column of each of these names its rows.
DERIVED = (
    Layer("defects", "POINT Z", DEFECT_COLUMNS),
    Layer("defects_3d", "MULTILINESTRING Z", DEFECT_COLUMNS),
    Layer("surfaces", "POLYGON", _SURFACE_COLUMNS),
    Layer("elevation_surfaces", "POLYGON", {"id": "TEXT", **MARKED}),
    Layer("plan_unseen", "MULTIPOLYGON", _UNSEEN_COLUMNS),
    Layer("elevation_unseen", "MULTIPOLYGON", _UNSEEN_COLUMNS),
    Layer("photos", "POINT Z", {"name": "TEXT", "used": "BOOLEAN", "note": "TEXT"}),
)
LAYERS = {layer.name: layer for layer in (*EDITABLE, *DERIVED)}
