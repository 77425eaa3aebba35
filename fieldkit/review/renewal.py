"""This module replaces the untouched proposals of some area classes, on surfaces that have not changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from fieldkit.core.classes import Label
from fieldkit.detect.areas import AreaOutline
from fieldkit.measure.sizes import measure_sizes
from fieldkit.review.proposals import propose_areas
from fieldkit.review.rows import assign_free_ids, reuse_rows
from fieldkit.store.entries import Entry, Review
from fieldkit.survey.defect import Defect
from fieldkit.survey.survey import Survey


@dataclass(frozen=True)
class AreaSearch:
    """This is what a new search of one surface found."""

    findings: Mapping[str, Sequence[AreaOutline]]  # for every class that it looked for, by name
    smallest_area: float  # that it can see, in the units of the layer


@dataclass(frozen=True)
class Renewal:
    """These proposals came, were found again in their old rows, and went."""

    added: list[Defect]
    kept: list[Defect]
    removed: list[Defect]


def renew_proposals(
    review: Review, survey: Survey, searches: Mapping[str, AreaSearch]
) -> tuple[Review, Renewal]:
    """Return the review with the findings of ``searches``, by surface id, in place of what they supersede."""
    old: list[Entry] = []
    staying: list[Entry] = []
    for entry in review.entries:
        (old if _is_superseded(entry, survey, searches) else staying).append(entry)
    rest = replace(review, entries=staying)
    found = []
    for surface, search in searches.items():
        for name, findings in search.findings.items():
            # A proposal that stays keeps its place against its own class only, since it may be wrong.
            claims = [e for e in staying if e.reviewed or (e.defect.class_name == name and not e.withdrawn)]
            decided = replace(review, entries=claims)
            proposals = propose_areas(findings, name, survey.surfaces[surface], survey, decided)
            found += [one for one in proposals if one.outline and one.outline.area >= search.smallest_area]
    proposed, withdrawn = reuse_rows(assign_free_ids(found, rest), old, survey)
    proposed = _keep_unchanged(proposed, old)
    standing = {(entry.row_layer, entry.row.fid) for entry in old if entry.row and not entry.withdrawn}
    stood = [bool(entry.row and (entry.row_layer, entry.row.fid) in standing) for entry in proposed]
    withdrawn = [entry for entry in withdrawn if entry.row]
    renewal = Renewal(
        [entry.defect for entry, is_kept in zip(proposed, stood, strict=True) if not is_kept],
        [entry.defect for entry, is_kept in zip(proposed, stood, strict=True) if is_kept],
        [entry.defect for entry in withdrawn if entry.row and (entry.row_layer, entry.row.fid) in standing],
    )
    rest = replace(review, entries=[*staying, *proposed])
    return replace(review, entries=[*rest.entries, *assign_free_ids(withdrawn, rest)]), renewal


def _is_superseded(entry: Entry, survey: Survey, searches: Mapping[str, AreaSearch]) -> bool:
    """A search says nothing of what is too small for it, or of a lost brick that the relief shows."""
    defect, search = entry.defect, searches.get(entry.defect.surface or "")
    if entry.reviewed or defect.shape != "area" or not (search and defect.class_name in search.findings):
        return False
    assert defect.geometry_layer is not None
    on = survey.surfaces[str(defect.surface)]
    is_lost_brick = (
        defect.class_name == Label.BRICK_DAMAGE.key
        and measure_sizes(defect, on, None, survey.frame.scaled).volume_m3
    )
    return entry.withdrawn or not (is_lost_brick or defect.geometry_layer.area < search.smallest_area)


def _keep_unchanged(proposed: Sequence[Entry], old: Sequence[Entry]) -> list[Entry]:
    """A proposal that comes out just as it was keeps its crop, which is slow to make."""
    crops = {(e.defect.defect_id, e.outline): e.defect for e in old if e.defect.crop and not e.withdrawn}
    return [
        replace(entry, defect=replace(entry.defect, crop=was.crop, photo=was.photo))
        if (was := crops.get((entry.defect.defect_id, entry.outline)))
        else entry
        for entry in proposed
    ]
