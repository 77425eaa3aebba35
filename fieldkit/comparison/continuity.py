"""This module gives each change what the earlier survey says of it: its number, class and judgement."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from fieldkit.comparison.matching import is_reclassified
from fieldkit.store.entries import area_or_length
from fieldkit.store.schema import PROSE, URGENCIES
from fieldkit.survey.defect import Defect, join_texts
from fieldkit.survey.survey import Survey

SEEN_AGAIN = "Marked as repaired at the earlier survey, and seen again."

Records = tuple[Sequence[Defect], Defect | None]  # a change's earlier defects, and its later one


def is_carried(earlier: Survey, later: Survey) -> bool:
    """Return whether the later survey already has the earlier one's numbers and notes."""
    return bool(later.record.carried_from) and later.record.carried_from == earlier.record.id


def continue_records(records: Sequence[Records], earlier: Survey, later: Survey) -> list[Defect]:
    """Return each change's latest record, with a number that is its own in the whole series of surveys.

    A later survey that has been carried forward is taken as it is, since a person may have changed it since.
    """
    carried = is_carried(earlier, later)
    numbers: dict[int, int] = {}
    taken = {new.number for _, new in records if new and carried}
    # Where one defect has become several, the largest keeps its number.
    for index in sorted(range(len(records)), key=lambda index: -_size(records[index][1])):
        olds, new = records[index]
        if new and new.number and carried:
            numbers[index] = new.number
        elif free := [old.number for old in olds if old.number and old.number not in taken]:
            numbers[index] = min(free)
            taken.add(min(free))
    used = [earlier.last_number, later.last_number * carried, *numbers.values()]
    fresh = count(max(used) + 1)
    return [
        replace(
            _inherit(olds, new) if new and olds and not carried else new or olds[0],
            number=numbers.get(index) or next(fresh),
        )
        for index, (olds, new) in enumerate(records)
    ]


def _inherit(olds: Sequence[Defect], new: Defect) -> Defect:
    """What a person has said in the later survey always stands."""
    said: dict[str, Any] = {name: join_texts(getattr(old, name) for old in olds) for name in PROSE}
    said["urgency"] = next((one for one in URGENCIES if any(old.urgency == one for old in olds)), None)
    said["work"] = "instructed" if any(old.work == "instructed" for old in olds) else None
    if new.work != "repaired" and any(old.work == "repaired" for old in olds):
        said["note"] = join_texts([said["note"], SEEN_AGAIN])
    filled = {name: getattr(new, name) or value for name, value in said.items()}
    own = {name: cell for one in (*olds, new) for name, cell in one.own.items() if cell not in (None, "")}
    class_name = next((old.class_name for old in olds if is_reclassified(old, new)), new.class_name)
    return replace(new, class_name=class_name, own=new.own | own, **filled)


def _size(defect: Defect | None) -> float:
    return area_or_length(defect.geometry_layer) if defect else 0
