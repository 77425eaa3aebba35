"""These types are the schema of ``run.json``, and of the copy of it that the GeoPackage holds."""

from collections.abc import Mapping
from typing import Any, Literal, Self, TypeAlias, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from fieldkit.align.alignment import Accuracy, Residual
from fieldkit.core.arrays import Array
from fieldkit.core.stages import Stage
from fieldkit.core.surface import Kind
from fieldkit.ortho.rectification import apply_homography
from fieldkit.survey.catalogue import Catalogue, ClassName, DefectClass, upgrade_tables

M = TypeVar("M", bound=BaseModel)
Grade: TypeAlias = Literal["CC0", "CC1", "CC2", "CC3"]  # the condition classes of EN 16096


class Record(BaseModel):
    """A record is written back with the keys that it was read or made with, known to this release or not."""

    model_config = ConfigDict(frozen=True, extra="allow")

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)


class SurfaceFrame(Record):
    """A frame maps a surface to the site, and places its orthophoto on the sheet."""

    offset: tuple[float, float]
    shape: Literal["plane", "round", "prism"]
    origin: tuple[float, float, float]
    axes: list[tuple[float, float, float]]
    radius: float | None = None
    taper_deg: float | None = None
    convex: bool | None = None
    corners: list[tuple[float, float]] | None = None
    left: float
    top: float
    pixel: float
    rows: int
    columns: int


class PictureRecord(Record):
    """This describes the one photo that a surface shows. Its pixels are counted as it is seen, upright."""

    name: str
    digest: str
    shape: tuple[int, int]
    to_ortho: list[tuple[float, float, float]] | None = None  # the homography that squared it up
    is_close_up: bool = False
    taken: str | None = None
    lonlat: tuple[float, float] | None = None

    def in_ortho(self, colrow_photo: Array) -> Array:
        return apply_homography(np.array(self.to_ortho or np.eye(3)), colrow_photo)

    def in_photo(self, colrow_ortho: Array) -> Array:
        return apply_homography(np.linalg.inv(self.to_ortho or np.eye(3)), colrow_ortho)


class SurfaceRecord(Record):
    """This is a row of the layer ``surfaces``. A survey with no scale has none of the sizes."""

    id: str
    kind: Kind
    frame: SurfaceFrame
    note: str | None = None  # why it was not searched, or not for cracks
    default_title: str | None = None
    disagreement_px: float | None = None
    ortho: str | None = None  # relative to the folder
    relief: str | None = None
    sheet_left: float | None = None
    sheet_bottom: float | None = None
    sheet_right: float | None = None
    sheet_top: float | None = None
    bearing_deg: float | None = None
    pixel_size_m: float | None = None
    inspected_m2: float | None = None
    unseen_m2: float | None = None
    bulge_mm: int | None = None
    lean_deg: float | None = None
    partly_in_scope: bool = False
    picture: PictureRecord | None = None
    title: str | None = None
    reviewed: bool = False
    grade: Grade | None = None  # the surveyor's, and never a suggestion
    comment: str | None = None


class PhotoRecord(Record):
    name: str
    used: bool
    note: str | None = None


class RejectedControl(Record):
    point: str
    photo: str | None  # None if the whole point is left out


class ControlRecord(Record):
    points: list[Residual] = []
    rejected: list[RejectedControl] = []


class UnplacedPart(Record):
    """The photos show this part of the subject, but it lies on no surface."""

    description: str
    centre: tuple[float, float, float]
    area_m2: float | None


class SubjectRecord(Record):
    share_on_surfaces: float
    unplaced: list[UnplacedPart]  # the largest first


class PreviewRecord(Record):
    """This says how the restoration preview of one surface was made."""

    method: str
    model: str
    candidate: int
    invented_px: int
    too_large: list[dict[str, int]]
    scores: list[dict[str, Any]]
    no_data_px: int = 0
    tiles: int = 0
    synthetic: bool = True
    details: dict[str, Any] = {}
    classes: list[str] = []  # those that were filled; all, if it is empty
    defects: str  # the digest of their outlines
    repairs: str | None = None  # and of their classes and repair codes, which decide the treatments
    guides: str | None = None  # the digest of the surface's guides, if it has any
    chosen: bool = False  # a person asked for it
    stale: bool = False


class LearningRecord(Record):
    """This says which proposals come from an area head that was fitted to the review."""

    finished: str
    model: str  # its SHA-256
    classes: list[str]
    surfaces: list[str]
    examples: dict[str, int]  # areas, by class
    counterexamples: dict[str, int]


class RunSettings(Record):
    """Beside these options stand the tables of the profile, as the release that made the run wrote them."""

    crs: str | int | None = None
    gsd_mm: float | None = None
    metres_per_unit: float | None = None
    corners: tuple[float, ...] | None = None
    size: tuple[float, float] | None = None
    close_ups: bool = False
    automatic: list[str] = []  # which of ``cloud`` and ``mesh`` were "auto"
    drop: list[str] = []
    until: Stage = "deliver"
    geoid: str | None = None

    @property
    def tables(self) -> Mapping[str, dict[str, Any]]:
        return upgrade_tables(self.model_extra or {})

    def load(self, table: str, model: type[M]) -> M:
        """Return a stored table as settings, without the keys that only an earlier release had."""
        stored = self.tables.get(table, {})
        return model.model_validate(
            {key: value for key, value in stored.items() if key in model.model_fields}
        )


class RunRecord(Record):
    format_version: int
    fieldkit: str
    finished: str
    flown: str | None = None
    inputs: dict[str, str]
    photos: list[PhotoRecord] = []
    settings: RunSettings
    models: dict[str, str] = {}  # the SHA-256 of each
    crs: str | None = None
    crs_wkt: str | None
    units: Literal["metres", "arbitrary"]
    accuracy: Accuracy
    control: ControlRecord = ControlRecord()
    surfaces: list[SurfaceRecord]
    subject: SubjectRecord | None = None
    corrections: dict[str, str] = {}  # the description of each that the run applied, by id
    unused_corrections: list[str] = []
    scaled_by: float | None = None  # the metres per unit that --scale or taped distances came to
    picture_ids: dict[str, str] = {}  # of every close-up that the folder has held, by digest
    standing_tiles: dict[str, int] = {}
    stage_seconds: dict[str, float] = {}
    warnings: list[str] = []
    id: str | None = None  # under which the user's cache notes where the inputs are
    reported: str | None = None
    added_classes: dict[ClassName, DefectClass] = {}  # made up during the review, so no profile replaces them
    carried_from: str | None = None  # the earlier survey whose numbers this one continues
    learned: LearningRecord | None = None
    stale_documents: bool = False  # The proposals have changed since they were written.
    previews: dict[str, PreviewRecord] = {}
    files: dict[str, str | None] = {}  # the SHA-256 of each file that fieldkit wrote
    report_seconds: float | None = None

    @property
    def given_corrections(self) -> set[str]:
        return {*self.corrections, *self.unused_corrections}

    @property
    def rescaling(self) -> float:
        """Return the factor that was applied to the input's own units. Format 1 has only the option."""
        return self.scaled_by or self.settings.metres_per_unit or 1

    @property
    def catalogue(self) -> Catalogue:
        """Return the profile's catalogue with the added classes, but without the prices typed in review."""
        tables = {name: one for name, one in self.settings.tables.items() if name in Catalogue.model_fields}
        return Catalogue.model_validate(tables).with_classes(self.added_classes)
