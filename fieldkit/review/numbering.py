"""A defect is given its number once. The number is never changed, and never given to another."""

from dataclasses import replace

from fieldkit.store.entries import Review
from fieldkit.survey.defect import Defect
from fieldkit.survey.survey import Survey


def number_defects(review: Review, survey: Survey) -> Review:
    """Return the review with the next free numbers on the defects that have none.

    They run surface by surface and from left to right, and those that do not count come last.
    """
    entries, surfaces = list(review.entries), {name: place for place, name in enumerate(survey.surfaces)}

    def place(defect: Defect) -> tuple[bool, int, float, str]:
        left = defect.geometry_layer.bounds[0] if defect.geometry_layer else 0
        return not defect.counted, surfaces.get(defect.surface or "", len(surfaces)), left, defect.defect_id

    waiting = [i for i, entry in enumerate(entries) if entry.defect.number is None and not entry.withdrawn]
    waiting.sort(key=lambda index: place(entries[index].defect))
    for number, index in enumerate(waiting, review.last_number + 1):
        entries[index] = replace(entries[index], defect=replace(entries[index].defect, number=number))
    return replace(review, entries=entries, last_number=review.last_number + len(waiting))
