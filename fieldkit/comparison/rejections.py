"""This module finds the later survey's proposals that a person has already rejected in the earlier one."""

import shapely

from fieldkit.core.classes import LOSS_KEYS
from fieldkit.registration.surfaces import SurfaceLink
from fieldkit.review.proposals import same_damage_reach
from fieldkit.store.entries import area_or_length, covered_share, is_reviewed
from fieldkit.survey.defect import Defect
from fieldkit.survey.survey import Survey

_COVERED = 0.8  # of a proposal. One that reaches further may hold real damage too.


class Rejections:
    """These are the defects that a person rejected in one survey."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._defects = [one for one in survey.defects if one.status == "rejected" and one.surface]
        self._tree = shapely.STRtree([one.geometry_layer for one in self._defects])

    def find(self, proposal: Defect, link: SurfaceLink) -> Defect | None:
        """Return the rejection that an untouched proposal repeats. ``link`` leads to this survey from it."""
        if is_reviewed(proposal) or not self._defects:
            return None
        trace = link.map_geometry(proposal.geometry_layer)
        reach = max(link.tolerance * link.fit.scale, same_damage_reach(link.there, self._survey))
        near = (self._defects[index] for index in self._tree.query(trace, "dwithin", reach))
        alike = [one for one in near if one.surface == link.there.id and _is_alike(one, proposal)]
        covers = shapely.buffer([one.geometry_layer for one in alike], reach)
        if (
            not (alike and area_or_length(trace))
            or covered_share(trace, shapely.union_all(covers)) < _COVERED
        ):
            return None
        return max(zip(alike, covers, strict=True), key=lambda pair: covered_share(trace, pair[1]))[0]


def _is_alike(rejected: Defect, proposal: Defect) -> bool:
    """A crack through a rejected stain, or peeling within it, has not been judged."""
    names = {rejected.class_name, proposal.class_name}
    return rejected.shape == proposal.shape and (len(names) == 1 or names.issubset(LOSS_KEYS))
