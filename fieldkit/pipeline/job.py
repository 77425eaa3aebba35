"""These types hold what the user asked for, and what the stages of one run share."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args, get_type_hints

import numpy as np
from pydantic import Field, NonNegativeInt, TypeAdapter, ValidationError
from pyproj import CRS

from fieldkit.core.digests import Digests
from fieldkit.core.errors import InputError
from fieldkit.core.forecast import Forecast
from fieldkit.core.messages import Message
from fieldkit.core.stages import Stage
from fieldkit.core.surface import Surface
from fieldkit.ortho.rectification import Rectangle
from fieldkit.pipeline.advice import FOR_PHOTOS, Advice
from fieldkit.pipeline.profile import Profile, load_profile
from fieldkit.read.flight import Companion
from fieldkit.review.history import RunHistory
from fieldkit.surfaces.scope import Scope
from fieldkit.survey.correction import CorrectionRecord
from fieldkit.survey.record import RunRecord

if TYPE_CHECKING:
    from fieldkit.detect.stages import DetectionModels


@dataclass(frozen=True)
class Options:
    """These are the options of ``fieldkit inspect``. A path or a profile may also be given as text."""

    profile: Profile = field(default_factory=load_profile)
    cloud: Companion = "auto"
    poses: Companion = "auto"
    geo: Companion = "auto"
    gcp: Companion = "auto"
    check_points: Path | None = None
    mesh: Companion = None  # "auto" meshes the cloud
    crs: str | int | None = None
    geoid: Annotated[float | Path | None, Field(union_mode="left_to_right")] = None
    gsd_mm: float | None = None
    metres_per_unit: float | None = None
    corners: Annotated[tuple[float, ...], Field(min_length=8, max_length=8)] | None = None  # x and y of four
    size: tuple[float, float] | None = None  # the width and the height between them, in metres
    close_ups: bool = False
    area: Path | None = None
    exclude: Path | None = None
    walls: Path | None = None
    drop: tuple[str, ...] = ()
    model: Path | None = None
    until: Stage = "deliver"
    workers: NonNegativeInt | None = None
    scheduler: str | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.profile, str | Path):
            object.__setattr__(self, "profile", load_profile(self.profile))
        for name, kind in get_type_hints(Options, include_extras=True).items():
            value = getattr(self, name)
            value = None if isinstance(value, str) and value.lower() == "none" else value
            try:
                object.__setattr__(self, name, TypeAdapter(kind).validate_python(value))
            except ValidationError as error:
                fault = ". ".join(one["msg"] for one in error.errors())
                raise InputError(f"The option {name} cannot be {value!r}. {fault}.") from error

    @property
    def rectangle(self) -> Rectangle | None:
        if (self.corners is None) != (self.size is None):
            raise InputError("--corners and --size go together: a rectangle's corners, and its taped size.")
        return Rectangle(np.reshape(self.corners, (4, 2)), self.size) if self.corners and self.size else None

    def reaches(self, stage: Stage) -> bool:
        return get_args(Stage).index(stage) <= get_args(Stage).index(self.until)


class Journal:
    """A journal collects a run's inputs with their digests, its warnings, and the time of each stage."""

    def __init__(self) -> None:
        self.inputs: dict[str, Path | None] = {}
        self.digests = Digests()
        self.messages: list[Message] = []
        self.seconds: dict[str, float] = {}
        self.forecast = Forecast()

    @property
    def warnings(self) -> list[str]:
        return [message.text for message in self.messages if message.is_warning]

    def digest(self, path: Path) -> str:
        """Return the short digest by which a later run knows a file."""
        return self.digests.of_file(path)[:16]

    @contextmanager
    def timing(self, stage: Stage, surface_id: str | None = None) -> Iterator[None]:
        self.forecast.enter(stage, surface_id)
        started = time.monotonic()
        yield
        self.seconds[stage] = round(self.seconds.get(stage, 0) + time.monotonic() - started, 2)


@dataclass(frozen=True)
class Job:
    options: Options
    crs: CRS | None
    scope: Scope
    models: "DetectionModels"
    journal: Journal
    draft: Path  # where the results are written until they are whole
    history: RunHistory = field(default_factory=RunHistory)  # of earlier runs into the same folder
    imagery: Sequence[str] = ()  # the digests of the photos, the picture or the cloud
    earlier: RunRecord | None = None
    corrections: Sequence[CorrectionRecord] = ()
    advice: Advice = FOR_PHOTOS

    def raster(self, surface: Surface, name: str) -> Path:
        return self.draft / "surfaces" / surface.id / f"{name}.tif"
