"""This module defines the ``[restore]`` table of a profile."""

from typing import Literal, TypeAlias

from pydantic import Field

from fieldkit.core.classes import DEFECT_CLASSES, Label
from fieldkit.core.settings import Settings

# Where two defects overlap, the later of these treatments is shown.
Treatment: TypeAlias = Literal[
    "cleaning", "repointing", "reconstruction", "tratteggio", "neutral", "matching_render", "render"
]
RENDERS: tuple[Treatment, ...] = ("matching_render", "render")

_USUAL: dict[Label, Treatment] = {
    Label.PEELING: "matching_render",
    Label.STAIN: "cleaning",
    Label.GROWTH: "cleaning",
    Label.OPEN_JOINT: "repointing",
}
_BY_REPAIR = {spec.repair: _USUAL.get(label, "reconstruction") for label, spec in DEFECT_CLASSES.items()}
_BY_CLASS = {label.key: treatment for label, treatment in _USUAL.items()}


class RestoreSettings(Settings):
    """The defaults are for a single picture. The shipped profiles set their own values for a survey."""

    previews: bool = True  # whether inspect makes them
    classes: tuple[str, ...] = ()  # empty means all
    treatment: Treatment | None = None  # of everything that is filled
    treatments: dict[str, Treatment] = Field(default={})  # by repair code or class
    views: int = Field(default=4, ge=1, le=16)
    budget_megapixels: float = Field(default=30, gt=0)  # damaged area times views; caps the views
    multi_scale: bool = True
    grain_from_px: int = Field(default=60, ge=8)  # the diameter of a hole's inscribed circle
    honest_px: int = Field(default=60, ge=16)  # Wider holes are flagged, unless a repeat explains them.

    def choose_treatment(self, class_name: str = "", repair: str | None = None) -> Treatment:
        """Return a defect's treatment. The user's comes before the usual, and a code's before a class's."""
        tables = self.treatments, _BY_REPAIR | _BY_CLASS
        named = (table[key] for table in tables for key in (repair, class_name) if key and key in table)
        return self.treatment or next(named, "reconstruction")
