"""The defect register numbers and ranks the defects that count, so that every export agrees on them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from datetime import date
from functools import cached_property
from typing import TypeVar

from fieldkit.export.drawings.layout import DrawingSet, Reference
from fieldkit.export.drawings.symbols import DefectMark
from fieldkit.export.settings import report_settings
from fieldkit.export.wording import format_date, plural, shorten, surface_title
from fieldkit.ground.deformation import Deformation
from fieldkit.measure.condition import Condition, as_unreviewed, suggest_condition
from fieldkit.measure.walls import measure_walls
from fieldkit.survey.defect import Defect
from fieldkit.survey.surface import Cover, SurveySurface
from fieldkit.survey.survey import Survey

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
STATUSES = ("accepted", "proposed")
# A defect with no urgency or severity may be worse than one that was given the lowest.
_URGENCY = {"immediate": 0, "urgent": 1, "necessary": 2, None: 3, "desirable": 4}
_SEVERITY = {"high": 0, "medium": 1, "low": 3}


class Register:
    def __init__(self, survey: Survey, workers: int | None = None) -> None:
        self.survey, self.workers = survey, workers
        self.settings = report_settings(survey)
        searches = [survey.searched_on(one) for one in survey.surfaces.values() if one.record.inspected_m2]
        self.sought = [
            name for name in survey.searched_classes if not searches or any(name in on for on in searches)
        ]
        self.scaled = survey.frame.scaled
        self.close_ups = survey.record.settings.close_ups  # They get a photo schedule, and no drawings.
        self.searched = inspected_share(survey.surfaces.values()) > 0
        found = group_by((defect for defect in survey.defects if defect.counted), lambda d: d.surface)
        self.on = {name: sorted(found.get(name, []), key=_left_edge) for name in survey.surfaces}
        self.defects = [defect for here in self.on.values() for defect in here]
        self.uncounted = [defect for defect in survey.defects if not defect.counted]
        self.inspected_shares = {name: inspected_share([one]) for name, one in survey.surfaces.items()}
        self.issued = format_date(self.settings.issue_date or date.today().isoformat())
        self.unreviewed = [
            name
            for name, surface in survey.surfaces.items()
            if not surface.reviewed and (self.on[name] or self.inspected_shares[name])
        ]
        self.accepted_count = sum(defect.status == "accepted" for defect in self.defects)
        self.on_ornament = [defect for defect in self.defects if defect.on_ornament]
        self._numbers = {id(defect): number for number, defect in enumerate(self.defects, 1)}

    def number(self, defect: Defect) -> int:
        """Return the defect's number, or its place in the schedule if it has never been stored."""
        return defect.number or self._numbers[id(defect)]

    def reference(self, defect: Defect) -> Reference | str:
        """Return the drawing that numbers the defect, and the grid square there. A close-up has none."""
        return "" if self.close_ups else self.drawings.references[self.number(defect)]

    @property
    def locator(self) -> str:
        """Return the heading of a column of what ``locate`` gives."""
        return "Picture" if self.close_ups else "Sheet/grid"

    def locate(self, defect: Defect) -> str:
        """Return where the report shows the defect: on a drawing, or in the photo schedule."""
        return str(defect.surface if self.close_ups else self.reference(defect))

    @cached_property
    def drawings(self) -> DrawingSet:
        marks = {name: self.marks_on(name) for name in self.on}
        return DrawingSet(self.survey, marks, self.settings.drawing_paper)

    @cached_property
    def deformations(self) -> dict[str, Deformation]:
        return measure_walls(self.survey, self.workers)

    def marks_on(self, name: str) -> list[DefectMark]:
        return [*map(self._mark, self.on[name])]

    def _mark(self, defect: Defect) -> DefectMark:
        style = self.class_colour(defect), self.class_title(defect), defect.status != "accepted"
        repaired = defect.work == "repaired"
        return DefectMark(self.number(defect), defect.geometry_layer, *style, defect.class_name, repaired)

    def class_title(self, defect: Defect) -> str:
        return shorten(self.survey.catalogue.describe(defect.class_name).title, 40)

    def class_colour(self, defect: Defect) -> str:
        return self.survey.catalogue.describe(defect.class_name).colour

    def surface_title(self, name: str | None) -> str:
        return surface_title(self.survey.surfaces[str(name)])

    def repair_title(self, code: str | None) -> str:
        repair = self.survey.catalogue.repairs.get(code or "")
        return repair.title if repair else "Not in the profile" if code else "No repair code"

    def rank(self, defect: Defect) -> tuple[float, ...]:
        """Return a sort key that puts the most serious defect first, by the surveyor's urgency above all."""
        assert defect.geometry_layer
        limits = self.survey.catalogue.severity
        size = (defect.widest_mm or 0) / limits.crack_width_mm[1] + (defect.area_m2 or 0) / limits.area_m2[1]
        superficial = defect.class_name in self.settings.condition_superficial
        first = not defect.outstanding, _URGENCY[defect.urgency], _SEVERITY.get(defect.severity or "", 2)
        lesser = defect.status == "proposed", not defect.on_ornament, not defect.note, superficial
        return *first, *lesser, -size, -defect.geometry_layer.envelope.length

    def worst_first(self, defects: Iterable[Defect]) -> list[Defect]:
        return sorted(defects, key=self.rank)

    def outstanding_on(self, name: str) -> list[Defect]:
        """Return the defects of a surface that have not been repaired."""
        return [defect for defect in self.on[name] if defect.outstanding]

    def describe_grade(self, name: str) -> str:
        """Return a sentence with the surveyor's class of a surface, or else the suggested one, if any."""
        if grade := self.survey.surfaces[name].grade:
            return f"Condition class {grade}."
        condition = self.conditions[name]
        return "" if condition.grade is None else f"Suggested class {condition.label}."

    @cached_property
    def conditions(self) -> dict[str, Condition]:
        """Return each surface's condition. It has a class only once a person has marked it as reviewed."""
        return {
            name: suggested if self.survey.surfaces[name].reviewed else as_unreviewed(suggested)
            for name, suggested in self.suggestions.items()
        }

    @cached_property
    def suggestions(self) -> dict[str, Condition]:
        """Return the condition that each surface's findings suggest, whether or not it has been reviewed."""
        return {
            name: suggest_condition(
                self.outstanding_on(name),
                *areas_m2(surface),
                self.settings,
                is_coarse=bool(surface.record.note),
            )
            for name, surface in self.survey.surfaces.items()
        }


def areas_m2(surface: SurveySurface) -> tuple[float | None, float | None]:
    """Return the area that was inspected, and the area that was not."""
    return surface.record.inspected_m2, surface.record.unseen_m2


def inspected_share(surfaces: Iterable[SurveySurface]) -> float:
    """Return the inspected share of the surfaces' area, which an unscaled survey has too."""
    inspected = whole = 0.0
    for surface in surfaces:
        grid, cover = surface.coverage
        inspected += int((cover == Cover.INSPECTED).sum()) * grid.pixel**2
        whole += int((cover >= Cover.UNSEEN).sum()) * grid.pixel**2
    return inspected / whole if whole else 0.0


def group_by(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _left_edge(defect: Defect) -> tuple[float, str]:
    assert defect.geometry_layer
    return defect.geometry_layer.bounds[0], defect.defect_id


def review_state(register: Register) -> str:
    accepted = register.accepted_count
    proposed, waiting = len(register.defects) - accepted, len(register.unreviewed)
    if proposed or waiting:
        surfaces = f"; {plural(waiting, 'surface')} not reviewed" * bool(waiting)
        return f"Provisional: {accepted:,} accepted, {proposed:,} proposed{surfaces}"
    if accepted:
        return f"Reviewed: {accepted:,} accepted"
    return "Reviewed: no defects recorded" if register.searched else "Not searched for defects"
