"""This module keeps the rows of untouched proposals from run to run.

QGIS holds unsaved edits by row number, and reports success if the row has gone. So a proposal that is found
again takes over its old row and number, and one that is not keeps its row while the file is open elsewhere.
"""

from collections.abc import Sequence
from dataclasses import replace

import shapely

from fieldkit.review.proposals import same_damage_reach
from fieldkit.review.transfer import ReviewTransfer
from fieldkit.store.entries import Entry, Review, covered_share, unused_id
from fieldkit.survey.defect import Defect
from fieldkit.survey.survey import Survey

_SAME = 0.5  # the share of each of two outlines that the other must cover


def reuse_rows(
    proposed: Sequence[Entry], untouched: Sequence[Entry], now: Survey, transfer: ReviewTransfer | None = None
) -> tuple[list[Entry], list[Entry]]:
    """Return the new proposals, in their old rows where they had one; and the old ones that have no heir.

    ``transfer`` moves the old ones, if they lie on the surfaces of an earlier run.
    """
    old = {(entry.defect.defect_id, entry.row_layer): entry for entry in untouched}
    entries = []
    for entry in proposed:
        same = old.pop((entry.defect.defect_id, entry.defect.layer), None)
        entries.append(_inherit(entry, same) if same else replace(entry, row_layer=entry.defect.layer))
    tree, heirless = shapely.STRtree([entry.defect.geometry_layer for entry in entries]), []
    for entry in (transfer.move_entry(one, same_layer=True) if transfer else one for one in old.values()):
        defect, shares = entry.defect, {}
        if defect.surface:
            reach = same_damage_reach(now.surfaces[defect.surface], now)
            near = (int(index) for index in tree.query(defect.geometry_layer, "dwithin", reach))
            shares = {i: _overlap(defect, entries[i].defect, reach) for i in near if not entries[i].row}
        if shares and shares[heir := max(shares, key=lambda index: shares[index])] >= _SAME:
            entries[heir] = _inherit(entries[heir], entry)
        else:
            heirless.append(replace(entry, withdrawn=True))
    return entries, heirless


def assign_free_ids(entries: Sequence[Entry], review: Review) -> list[Entry]:
    """Return the entries with ids that differ from each other, and from all in ``review``."""
    taken = {entry.defect.defect_id for entry in review.entries} | {one.defect_id for one in review.dismissed}
    renamed = []
    for entry in entries:
        taken.add(name := unused_id(entry.defect.defect_id, taken))
        renamed.append(replace(entry, defect=replace(entry.defect, defect_id=name)))
    return renamed


def _inherit(new: Entry, old: Entry) -> Entry:
    defect = replace(new.defect, number=old.defect.number)
    return replace(new, defect=defect, row=old.row, row_layer=defect.layer)


def _overlap(old: Defect, new: Defect, reach: float) -> float:
    if (old.layer, old.class_name) != (new.layer, new.class_name):
        return 0
    first, second = old.geometry_layer, new.geometry_layer
    assert first is not None and second is not None
    return min(covered_share(first, second.buffer(reach)), covered_share(second, first.buffer(reach)))
