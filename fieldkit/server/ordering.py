"""This module puts the defects in the order in which the surveyor wants to decide them."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

from fieldkit.assist.doubt import doubt
from fieldkit.server.session import Session
from fieldkit.store.schema import SEVERITIES
from fieldkit.survey.defect import Defect

Order: TypeAlias = Literal["severity", "doubt", "number", "newest", "likeness", "like"]


def _worst_first(defect: Defect) -> tuple[float, ...]:
    """Within a severity, wide cracks come first, then large areas, then long lines."""
    severity = SEVERITIES.index(defect.severity) if defect.severity in SEVERITIES else -1
    outline = defect.geometry_layer
    return -severity, -(defect.widest_mm or 0), *((-outline.area, -outline.length) if outline else (0, 0))


_KEYS: dict[Order, Callable[[Defect], Any]] = {
    "severity": _worst_first,
    "doubt": lambda defect: -doubt(defect),
    "number": lambda defect: defect.number or 0,
    "newest": lambda defect: -(defect.number or 0),
}


def order_defects(session: Session, ids: Sequence[str], order: Order, like: str | None) -> list[list[str]]:
    """Return the ids in groups of alike defects, or for any other order in one group."""
    survey, wanted = session.survey_with_defects(), set(ids)
    defects = [defect for defect in survey.defects if defect.defect_id in wanted]
    known = [defect.defect_id for defect in defects]
    if order in _KEYS:
        return [[defect.defect_id for defect in sorted(defects, key=_KEYS[order])]]
    if order == "like" and like and session.editor.defect(like):
        return [[like, *session.likeness().like(survey, like, known)]]
    return session.likeness().groups(survey, known)
