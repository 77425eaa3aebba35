"""This module classifies each defect of two surveys as new, grown, unchanged, repaired, and so on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np
import shapely
from shapely import Geometry

from fieldkit.comparison.continuity import continue_records, is_carried
from fieldkit.comparison.matching import DefectMatcher, MatchResult
from fieldkit.comparison.rejections import Rejections
from fieldkit.core.errors import InputError
from fieldkit.core.messages import warn
from fieldkit.core.progress import step, track
from fieldkit.export.register import inspected_share
from fieldkit.export.wording import why_unsearched
from fieldkit.registration.site import SiteRegistration, register_surveys
from fieldkit.registration.surfaces import SurfaceLink, link_surfaces
from fieldkit.store.entries import area_or_length
from fieldkit.survey.defect import Defect
from fieldkit.survey.orthophotos import Orthophotos, open_orthophotos
from fieldkit.survey.survey import Survey

_MOSTLY = 0.7


class ChangeKind(StrEnum):
    NEW = "new"
    GROWN = "grown"
    UNCHANGED = "unchanged"
    REPAIRED = "repaired"
    RECURRED = "seen_again"  # though it had been marked as repaired
    NOT_COMPARABLE = "not_seen_both_times"


@dataclass(frozen=True)
class Change:
    """A change is a later defect with its earlier records, or an earlier defect that has no later one."""

    kind: ChangeKind
    reason: str
    earlier: list[Defect]
    later: Defect | None
    link: SurfaceLink | None  # from the later survey's surface; None where only one survey reaches
    surface: str | None  # of the later survey
    geometry_layer: Geometry | None  # on that surface
    # Each is an increase and its uncertainty, for a defect that both scaled surveys recorded.
    growth: tuple[float, float] | None = None  # in metres for a line, and square metres for an area
    widening_mm: tuple[float, float] | None = None
    continued: Defect | None = None

    @property
    def defect(self) -> Defect:
        """Return its latest record, with the number and the notes that it takes from the earlier survey."""
        return self.continued or self.later or self.earlier[0]

    @property
    def records(self) -> dict[str, list[Defect]]:
        return {"earlier": self.earlier, "later": [self.later] if self.later else []}

    @property
    def status(self) -> str:
        statuses = {defect.status for defect in (*self.earlier, self.defect)}
        return "accepted" if statuses == {"accepted"} else "proposed"


@dataclass(frozen=True, repr=False)
class Comparison:
    earlier: Survey
    later: Survey
    registration: SiteRegistration
    links: list[SurfaceLink]  # from the later survey's surfaces
    changes: list[Change]
    # By their ids, the later proposals that repeat these rejections of the earlier survey. None is a change.
    rejected: dict[str, Defect] = field(default_factory=dict)

    @property
    def is_carried(self) -> bool:
        """Return whether the later survey itself has the numbers that the changes have."""
        return is_carried(self.earlier, self.later)

    def after_carrying(self, later: Survey) -> "Comparison":
        """Return the same changes, with the later survey's records as they are now numbered."""
        now = {defect.defect_id: defect for defect in later.defects}
        changes = [replace(c, later=c.later and now.get(c.later.defect_id, c.later)) for c in self.changes]
        return replace(
            self, later=replace(self.later, defects=later.defects, record=later.record), changes=changes
        )

    @property
    def dates_are_reversed(self) -> bool:
        first, second = self.earlier.record.flown, self.later.record.flown
        return bool(first and second and first > second)


def compare_surveys(earlier: Survey, later: Survey) -> Comparison:
    """Register two surveys, and classify every defect that counts in either. Nothing is written."""
    with step("Matching the surveys"):
        registration = register_surveys(later, earlier)
    with open_orthophotos() as orthos:
        if not registration or not (links := link_surfaces(earlier, later, registration, orthos)):
            raise InputError(
                f"{earlier.folder} and {later.folder} have no surface in common that can be registered. "
                + _why_unregistered(earlier, later)
            )
        # A defect that was only carried into the later survey is no evidence of how things now stand.
        seen = replace(later, defects=[defect for defect in later.defects if not defect.is_presumed])
        earlier_matches = list(_match_defects(earlier, seen, [link.reversed() for link in links], orthos))
        later_matches = list(_match_defects(seen, earlier, links, orthos))
    claimed = {id(old) for _, match in later_matches for old in match.counterparts}
    changes = [
        _classify_earlier(defect, match) for defect, match in earlier_matches if id(defect) not in claimed
    ]
    shrunk = {id(defect) for defect, match in earlier_matches if match.absent > match.uncertainty}
    rejections, rejected = Rejections(earlier), {}
    for defect, match in later_matches:
        change = _classify_later(defect, match, later.frame.scaled)
        if not is_carried(earlier, later) and (rejection := _find_rejection(change, rejections)):
            rejected[defect.defect_id] = rejection
            continue
        if any(id(old) in shrunk for old in change.earlier):
            change = replace(change, reason=f"{change.reason} Part of its earlier extent no longer shows.")
        changes.append(change)
    changes = _sort_changes([_apply_work(change) for change in changes], later)
    continued = continue_records([(change.earlier, change.later) for change in changes], earlier, later)
    changes = [replace(change, continued=one) for change, one in zip(changes, continued, strict=True)]
    comparison = Comparison(earlier, later, registration, links, changes, rejected)
    if comparison.dates_are_reversed:
        warn(f"{earlier.folder} was flown after {later.folder}. Give the earlier survey first.")
    return comparison


def _why_unregistered(*surveys: Survey) -> str:
    for survey in surveys:
        if (surfaces := list(survey.surfaces.values())) and not inspected_share(surfaces):
            return f"Nothing in {survey.folder} was inspected: {why_unsearched(surfaces[0])}."
    return (
        "Check that both are of the same site, and have orthophotos. If the site has been repainted "
        "throughout, the 'mesh' extra can register it by its shape."
    )


def mean_width(cracks: Sequence[Defect]) -> tuple[float, float] | None:
    """Return the width of a crack's pieces, and its uncertainty, if most of their length was resolved."""
    measured = [crack for crack in cracks if crack.width_mm is not None]
    lengths = [crack.length_m or 0 for crack in measured]
    if not sum(lengths) > 0.5 * sum(crack.length_m or 0 for crack in cracks):
        return None
    pairs = [(crack.width_mm or 0, crack.width_uncertainty_mm or 0) for crack in measured]
    width_mm, uncertainty_mm = np.average(pairs, axis=0, weights=lengths).tolist()
    return width_mm, uncertainty_mm


def _match_defects(
    survey: Survey, other: Survey, links: Sequence[SurfaceLink], orthos: Orthophotos
) -> Iterator[tuple[Defect, MatchResult]]:
    matchers = {
        surface: DefectMatcher(other, [link for link in links if link.here.id == surface], orthos)
        for surface in survey.surfaces
    }
    counted = [defect for defect in survey.defects if defect.counted]
    for defect in track(counted, f"Checking {survey.folder.name}", len(counted)):
        yield defect, matchers[str(defect.surface)].match(defect)


def _classify_earlier(defect: Defect, match: MatchResult) -> Change:
    """A point that comes here has no match, or shares it with a nearer point."""
    if match.seen < _MOSTLY or defect.shape == "point":
        kind, reason = ChangeKind.NOT_COMPARABLE, f"The later survey {match.obstacle}."
    elif match.absent >= _MOSTLY * match.seen * area_or_length(defect.geometry_layer):
        kind, reason = ChangeKind.REPAIRED, "The later survey inspected this place, and it no longer shows."
    else:
        kind, reason = ChangeKind.UNCHANGED, "Not in the later list, but the later picture still shows it."
    if not (link := match.link):
        return Change(kind, reason, [defect], None, None, None, None)
    outline = link.map_geometry(defect.geometry_layer)
    return Change(kind, reason, [defect], None, link.reversed(), link.there.id, outline)


def _classify_later(defect: Defect, match: MatchResult, scaled: bool) -> Change:
    earlier, link, outline = match.counterparts, match.link, defect.geometry_layer
    widening = _widening(earlier, defect, link.fit.scale) if link and earlier else None
    ways = ["longer" if defect.is_line else "larger"] * (match.absent > match.uncertainty)
    ways += ["wider"] * bool(widening and widening[0] > widening[1])
    if not earlier and match.seen < _MOSTLY:
        kind, reason = ChangeKind.NOT_COMPARABLE, f"The earlier survey {match.obstacle}."
    elif not earlier and match.absent >= _MOSTLY * match.seen * area_or_length(outline):
        kind, reason = ChangeKind.NEW, "The earlier survey inspected this place, and it did not show."
    elif not earlier:
        # With no earlier outline to measure from, only a plain difference counts.
        grew = ways and match.absent > (1 - _MOSTLY) * area_or_length(outline)
        kind = ChangeKind.GROWN if grew else ChangeKind.UNCHANGED
        reason = f"Not in the earlier list, but the earlier picture shows {'part of ' * bool(grew)}it."
    elif ways:
        kind, reason = ChangeKind.GROWN, f"It is {' and '.join(ways)}, by more than the uncertainty."
    elif match.seen < 0.5:
        kind, reason = ChangeKind.NOT_COMPARABLE, f"For most of it, the earlier survey {match.obstacle}."
    elif defect.shape == "point":
        kind, reason = ChangeKind.UNCHANGED, "Both surveys list it. A point has no size that could grow."
    else:
        kind, reason = ChangeKind.UNCHANGED, "No growth beyond the uncertainty."
    growth = (match.absent, match.uncertainty) if earlier and scaled and defect.shape != "point" else None
    return Change(kind, reason, earlier, defect, link, defect.surface, outline, growth, widening)


def _find_rejection(change: Change, rejections: Rejections) -> Defect | None:
    """A rejection no longer holds where the pictures show that something has appeared or grown since."""
    if change.earlier or change.kind in (ChangeKind.NEW, ChangeKind.GROWN) or not change.link:
        return None
    return rejections.find(change.defect, change.link)


def _apply_work(change: Change) -> Change:
    """Set what the surveys show against the work that a person recorded."""
    works, kind, reason = {old.work for old in change.earlier}, change.kind, change.reason
    if change.later and change.later.work == "repaired":
        return replace(change, kind=ChangeKind.REPAIRED, reason="The later survey marks it as repaired.")
    is_there = bool(change.later) or kind == ChangeKind.UNCHANGED
    if "repaired" in works and is_there:
        where = "lists it" if change.later else "still shows it in its picture"
        kind, reason = ChangeKind.RECURRED, f"It was marked as repaired, but the later survey {where}."
    elif "repaired" in works:
        reason = f"It was marked as repaired. {reason}"
    elif "instructed" in works:
        reason = f"Its repair was instructed{', and it is still there' * is_there}. {reason}"
    return replace(change, kind=kind, reason=reason)


def _widening(earlier: Sequence[Defect], later: Defect, scale: float) -> tuple[float, float] | None:
    """Add the uncertainties, so that a crack is wider only if its two ranges do not overlap."""
    if not (now := mean_width([later])):
        return None
    if not (before := mean_width(earlier)):
        bound_mm = max(crack.width_bound_mm or crack.width_mm or np.inf for crack in earlier)
        if not now[0] > bound_mm / scale:
            return None
        before = bound_mm, 0.0
    return now[0] - before[0] / scale, now[1] + before[1] / scale


def _sort_changes(changes: list[Change], later: Survey) -> list[Change]:
    """Sort by surface and then from left to right. Changes on no surface of the later survey come last."""
    order = [*later.surfaces, None]
    changes = sorted(changes, key=lambda c: shapely.bounds(c.geometry_layer or c.defect.geometry_layer)[0])
    return sorted(changes, key=lambda change: order.index(change.surface))
