"""These types carry what the stages of a run found, until it is stored."""

from dataclasses import dataclass, field

from fieldkit.align.alignment import Accuracy
from fieldkit.core.arrays import Array
from fieldkit.core.crs import SiteFrame
from fieldkit.core.findings import Finding
from fieldkit.core.surface import Surface
from fieldkit.review.history import RunHistory
from fieldkit.surfaces.form import WallForm
from fieldkit.surfaces.relief import Relief
from fieldkit.surfaces.scope import Scope
from fieldkit.survey.photo import SurveyPhoto
from fieldkit.survey.record import ControlRecord, PictureRecord, SubjectRecord


@dataclass(frozen=True)
class SurfaceResult:
    surface: Surface
    relief: Relief
    inspected: Array  # boolean, on the relief's grid
    findings: list[Finding]
    form: WallForm | None = None
    note: str | None = None  # why it was not searched, or not for cracks
    standing_tiles: int = 0
    title: str | None = None  # such as "North elevation"; without one, its kind and bearing give it
    disagreement_px: float | None = None  # the 95th percentile between two photos, in orthophoto pixels
    picture: PictureRecord | None = None
    has_own_scale: bool = False  # as a close-up may have, among others that have none


@dataclass(frozen=True)
class RunResult:
    frame: SiteFrame
    accuracy: Accuracy
    surfaces: list[SurfaceResult] = field(default_factory=list)  # in order of importance
    photos: list[SurveyPhoto] = field(default_factory=list)
    control: ControlRecord = field(default_factory=lambda: ControlRecord(points=[], rejected=[]))
    subject: SubjectRecord | None = None
    scope: Scope | None = None  # the job's, with the folder's corrections
    history: RunHistory | None = None  # the job's, at this run's scale
    scaled_by: float | None = None
    picture_ids: dict[str, str] = field(default_factory=dict)
