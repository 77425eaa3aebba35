"""This module defines what a profile may change about detection."""

from typing import Any, Literal, TypeAlias

from pydantic import Field, model_validator

from fieldkit.core.classes import DEFECT_KEYS, DEFECTS, Label
from fieldkit.core.settings import Settings

Method: TypeAlias = Literal["network", "classic"]

NOT_ON_PLAN = (Label.GROWTH.key, Label.VEGETATION.key)  # From above, they look like lawn and shrubs.
_FINE_CLASSES = (Label.CRACK.key, Label.OPEN_JOINT.key, Label.MISSING_TILE.key)
_CRACK_CONFIDENCE = 0.68
_OLD_CRACK_EVIDENCE_PX = 90


class DetectSettings(Settings):
    """Scores run from 0 to 1, and pass 0.5 where a class is the likeliest."""

    method: Method = "network"
    classes: tuple[Literal[DEFECT_KEYS], ...] = DEFECT_KEYS  # type: ignore[valid-type]

    # A candidate is outlined at a low score. A crack then needs the classifier's confidence, and an area
    # needs evidence: a count of pixels that score over 0.8.
    crack_threshold: float = Field(default=0.1, ge=0.05, lt=1)
    min_crack_confidence: float = Field(default=_CRACK_CONFIDENCE, ge=0, le=1)
    area_threshold: float = Field(default=0.3, ge=0.05, lt=1)
    area_evidence_px: float = Field(default=120, ge=0)

    # Each size in metres has a floor in pixels, which alone applies when the pixel size is unknown.
    min_length_m: float = Field(default=0.03, ge=0)
    min_length_px: float = Field(default=12, ge=2)
    min_area_m2: float = Field(default=0.0004, ge=0)
    min_area_px: float = Field(default=100, ge=1)
    max_gap_px: int = Field(default=32, ge=0, le=200)
    max_gsd_m: float = Field(default=0.025, gt=0)
    max_area_gsd_m: float = Field(default=0.05, gt=0)

    encoder: bool = True
    denoise: bool | Literal["auto"] = "auto"
    flatten: bool = False
    cloth: bool = True
    cut_areas: bool = True
    cut_cracks: bool = False
    minimal_paths: bool = True
    reject_lines: bool = True
    max_views: int = Field(default=3, ge=0)
    tile_px: int = Field(default=1024, ge=128, le=4096, multiple_of=32)

    @model_validator(mode="before")
    @classmethod
    def _convert_crack_evidence(cls, values: Any) -> Any:
        """Read 0.2.0's ``crack_evidence_px``: twice its default asks for twice the default odds."""
        if not isinstance(values, dict) or "crack_evidence_px" not in values:
            return values
        values = dict(values)
        evidence_px = values.pop("crack_evidence_px")
        if not isinstance(evidence_px, int | float) or not evidence_px >= 0:
            raise ValueError("crack_evidence_px must be a number of 0 or more")
        odds = _CRACK_CONFIDENCE / (1 - _CRACK_CONFIDENCE) * evidence_px / _OLD_CRACK_EVIDENCE_PX
        return {"min_crack_confidence": round(odds / (1 + odds), 6), **values}

    @property
    def labels(self) -> tuple[Label, ...]:
        return tuple(label for label in DEFECTS if label.key in self.classes)

    def too_coarse(self, gsd_m: float | None) -> bool:
        """Return whether such pixels are too large to show cracks and tiles."""
        return gsd_m is not None and gsd_m > self.max_gsd_m

    def classes_on(self, gsd_m: float | None, *, is_plan: bool, has_head: bool) -> tuple[str, ...]:
        """Return the classes that such a raster can show. Only the head finds areas in coarse pixels."""
        left_out: tuple[str, ...] = NOT_ON_PLAN if is_plan and has_head else ()
        if gsd_m and self.too_coarse(gsd_m):
            shows_areas = has_head and not is_plan and gsd_m <= self.max_area_gsd_m
            left_out = _FINE_CLASSES if shows_areas else self.classes
        return tuple(name for name in self.classes if name not in left_out)

    def shortest_crack_px(self, gsd_m: float | None) -> float:
        return max(self.min_length_px, self.min_length_m / gsd_m if gsd_m else 0)

    def smallest_area_px(self, gsd_m: float | None) -> float:
        return max(self.min_area_px, self.min_area_m2 / gsd_m**2 if gsd_m else 0)
