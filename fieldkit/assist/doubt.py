"""This module ranks defects by how much they need a person's eye."""

from fieldkit.survey.defect import Defect

_UNKNOWN_CONFIDENCE = 0.5
_UNCONFIRMED = 0.25  # the share of its confidence that a proposal loses if only one photo shows it


def doubt(defect: Defect) -> float:
    """Return from 0, for a defect that a person has decided or drawn, to 1, for one that is flagged."""
    if defect.flag and defect.status != "rejected":
        return 1.0
    if defect.status != "proposed" or defect.origin == "drawn":
        return 0.0
    confidence = _UNKNOWN_CONFIDENCE if defect.confidence is None else defect.confidence
    return min(max(1 - confidence * (1 - _UNCONFIRMED * (defect.views == 1)), 0.01), 0.99)
