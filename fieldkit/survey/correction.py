"""A correction is something that a person said of a survey by clicking on it. Every later run applies it."""

from typing import Literal, TypeAlias

from pydantic import BaseModel

CorrectionKind: TypeAlias = Literal["distance", "up", "wall", "drop", "exclude", "corners"]


class SiteReference(BaseModel, frozen=True):
    """This tells a later run how the coordinates of an earlier one lay on the building."""

    crs_wkt: str | None = None
    cameras: dict[str, tuple[float, float, float]] = {}  # the centres of some, by name
    imagery: list[str] = []  # the digests of some photos, or of the cloud or the orthophoto
    scaled_by: float = 1


class CorrectionRecord(BaseModel, frozen=True):
    """Its points are pixels of the surface's picture if that has one, and otherwise site coordinates."""

    id: int = 0
    kind: CorrectionKind
    description: str
    surface: str
    points: list[tuple[float, ...]] = []
    metres: list[float] = []  # the distance; or the width and the height
    picture: str | None = None  # its digest
    reference: SiteReference = SiteReference()
