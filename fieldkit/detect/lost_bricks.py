"""This module finds lost bricks. They look like dark ones, so the relief proposes and the image confirms."""

from collections.abc import Sequence
from pathlib import Path

from shapely import MultiPolygon, Polygon

from fieldkit.core.boxes import Box
from fieldkit.core.classes import LOSSES, Label
from fieldkit.core.findings import Finding
from fieldkit.detect.detector import Detector
from fieldkit.read.images import ImageFile

_CONTEXT_PX = 128
_MIN_JOINT_SHARE = 0.15  # brickwork has this much mortar; ashlar, render and concrete have less
_CONFIDENCE = 0.5  # a putlog hole or a vent has the same shape
_MAX_OUTSIDE_SHARE = 0.5


def add_lost_bricks(
    image: Path, hollows_px: Sequence[Polygon], found: Sequence[Finding], detector: Detector
) -> list[Finding]:
    """Return ``found`` and the hollows in brickwork that are no part of another loss.

    The relief outlines lost bricks better than the picture, so a loss that lies mostly in a hollow gives way.
    """
    findings = list(found)
    if not hollows_px or Label.BRICK_DAMAGE not in detector.settings.labels:
        return findings
    with ImageFile(image) as file:
        for hollow in hollows_px:
            losses = [one for one in findings if one.label in LOSSES and one.geometry_px.intersects(hollow)]
            if not all(_lies_in(loss, hollow) for loss in losses):
                continue
            column, row = map(round, hollow.centroid.coords[0])
            rgb, _ = file.read(Box(row, column, row, column).expand(_CONTEXT_PX, file.shape))
            if detector.joint_share(rgb) >= _MIN_JOINT_SHARE:
                findings = [one for one in findings if one not in losses]
                findings.append(Finding(Label.BRICK_DAMAGE, MultiPolygon([hollow]), _CONFIDENCE))
    return findings


def _lies_in(loss: Finding, hollow: Polygon) -> bool:
    return loss.geometry_px.difference(hollow).area <= _MAX_OUTSIDE_SHARE * loss.geometry_px.area
