"""This module suggests a surface's condition class. The final judgement is the surveyor's."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from pydantic import Field, model_validator

from fieldkit.core.classes import SUPERFICIAL_KEYS, Label
from fieldkit.core.settings import Settings
from fieldkit.survey.defect import PRESSING, Defect

MEANINGS = ("no symptoms seen", "minor symptoms", "moderately strong symptoms", "major symptoms")


class ConditionSettings(Settings):
    """Each pair of thresholds gives where condition class 2, and then 3, begins."""

    condition_area_percent: tuple[float, float] = (2, 10)
    condition_crack_m_per_m2: tuple[float, float] = (0.2, 1)
    condition_crack_width_mm: tuple[float, float] = (5, 15)
    condition_superficial: tuple[str, ...] = SUPERFICIAL_KEYS
    condition_min_inspected_percent: float = Field(default=50, ge=0, le=100)

    @model_validator(mode="after")
    def _require_rising(self) -> Self:
        pairs = (self.condition_area_percent, self.condition_crack_m_per_m2, self.condition_crack_width_mm)
        if not all(0 < first < second for first, second in pairs):
            raise ValueError("each pair must be above zero, with the smaller first")
        return self


@dataclass(frozen=True)
class Condition:
    grade: int | None  # None where too little is known
    reason: str
    at_least: bool = False  # too little was inspected to say that it is no worse
    confirmed: bool = True  # the accepted findings alone give this class

    @property
    def label(self) -> str:
        if self.grade is None:
            return "Not assessed"
        name = f"CC{self.grade}{' or worse' * (self.at_least and self.grade < 3)}"
        return name if self.confirmed else f"{name}, if confirmed"


def suggest_condition(
    defects: Sequence[Defect],
    inspected_m2: float | None,
    unseen_m2: float | None,
    settings: ConditionSettings,
    *,
    is_coarse: bool = False,
) -> Condition:
    """Return the worst class that the damaged share, the density of cracks or the widest crack reaches.

    A surface that ``is_coarse`` cannot show cracks, so it may be worse than it looks.
    """
    defects = [defect for defect in defects if defect.work != "repaired"]
    accepted = [defect for defect in defects if defect.status == "accepted"]
    confirmed, possible = (_classify(some, inspected_m2, unseen_m2, settings) for some in (accepted, defects))
    condition = confirmed if confirmed.label == possible.label else replace(possible, confirmed=False)
    if not is_coarse or condition.grade is None:
        return condition
    return (
        replace(condition, at_least=True)
        if condition.grade > 1
        else Condition(None, "not searched for cracks")
    )


def as_unreviewed(suggested: Condition) -> Condition:
    """Return what may be said of a surface that nobody has reviewed, since the detector misses damage."""
    if suggested.grade is None:
        return suggested
    so_far = f"; the findings so far suggest CC{suggested.grade}: {suggested.reason}"
    return Condition(None, "not reviewed" + so_far * (suggested.grade > 1))


def _classify(
    defects: Sequence[Defect],
    inspected_m2: float | None,
    unseen_m2: float | None,
    settings: ConditionSettings,
) -> Condition:
    if inspected_m2 is None or unseen_m2 is None:
        return Condition(None, "no scale")
    whole_m2 = inspected_m2 + unseen_m2
    is_partial = not inspected_m2 or 100 * inspected_m2 < settings.condition_min_inspected_percent * whole_m2
    # Damage in one visible corner says nothing of the rest, so it is then set against the whole.
    over_m2 = max(whole_m2 if is_partial else inspected_m2, 1e-6)
    damage = [defect for defect in defects if defect.class_name not in settings.condition_superficial]
    share = min(100 * sum(defect.area_m2 or 0 for defect in damage) / over_m2, 100)
    density = sum(defect.length_m or 0 for defect in damage if not defect.is_open_joint) / over_m2
    widest_mm = max((defect.widest_mm or 0 for defect in damage), default=0)
    criteria = (
        (widest_mm, settings.condition_crack_width_mm, f"crack {widest_mm:.1f} mm wide"),
        (share, settings.condition_area_percent, f"{share:.1f}% of the area damaged"),
        (density, settings.condition_crack_m_per_m2, f"{density:.2f} m of crack per m²"),
    )
    reached = [(1 + bisect.bisect_right(limits, value), reason) for value, limits, reason in criteria]
    grade, reason = max(reached, key=lambda criterion: criterion[0])
    if grade > 1:
        return Condition(grade, reason, is_partial)
    if any(defect.urgency in PRESSING for defect in defects):  # No size makes such a defect a minor one.
        return Condition(2, "an item needs immediate or urgent action", at_least=True)
    if is_partial:
        return Condition(None, "insufficient coverage" if inspected_m2 else "not searched")
    unmeasured = [one for one in damage if one.class_name == Label.CRACK.key and not one.widest_mm]
    if any((one.width_bound_mm or math.inf) >= settings.condition_crack_width_mm[0] for one in unmeasured):
        return Condition(1, "crack width not measurable", at_least=True)
    return Condition(1, "minor defects only") if defects else Condition(0, "no defects recorded")
