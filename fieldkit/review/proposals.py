"""This module turns a run's findings into proposals, less all that a person has already decided on."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from shapely import Geometry

from fieldkit.core.findings import Finding, Width
from fieldkit.detect.areas import AreaOutline
from fieldkit.measure.sizes import measure_sizes
from fieldkit.review.transfer import shown_share
from fieldkit.store.entries import (
    Anchor,
    Entry,
    Review,
    as_multipart,
    covered_share,
    make_defect_id,
    make_measurable,
    shape_of,
)
from fieldkit.survey.defect import Defect, DefectShape, layer_name
from fieldkit.survey.surface import SurveySurface
from fieldkit.survey.survey import Survey

_REACH_M, _REACH_PX = 0.015, 5  # the larger is how far apart two outlines of the same damage may lie
_SAME = 0.5  # the share of a finding that decisions must cover, for it to be nothing new
_SAME_SIZE = 0.3  # of an area of another class, that a finding must be to be the same damage


@dataclass(frozen=True)
class _Decision:
    """A person has decided on this place on one surface."""

    geometry: Geometry
    class_name: str
    outdated: bool = False  # decided on earlier imagery, so the damage may have grown past it


@dataclass(frozen=True)
class _Candidate:
    """This is a finding whose class goes by its name, since a profile's own classes have no label."""

    class_name: str
    shape: DefectShape
    geometry_px: Geometry
    confidence: float
    width: Width | None = None
    views: int = 0
    photo: str | None = None


def propose_defects(
    findings: Sequence[Finding], on: SurveySurface, survey: Survey, decided: Review, standing: Container[str]
) -> Iterator[Entry]:
    """Yield proposals, whose ids may not yet be unique. Those ``standing`` beside a decision stay."""
    candidates = (
        _Candidate(
            f.label.key, shape_of(f.geometry_px), f.geometry_px, f.confidence, f.width, f.views, f.photo
        )
        for f in findings
        if survey.catalogue.has_shipped_shape(f.label)
    )
    return _propose(candidates, on, survey, decided, standing)


def propose_areas(
    outlines: Sequence[AreaOutline], class_name: str, on: SurveySurface, survey: Survey, decided: Review
) -> Iterator[Entry]:
    """Yield proposals of any area class of the profile, whose ids may not yet be unique."""
    candidates = (_Candidate(class_name, "area", one.outline, one.confidence) for one in outlines)
    return _propose(candidates, on, survey, decided, ())


def _propose(
    candidates: Iterable[_Candidate],
    on: SurveySurface,
    survey: Survey,
    decided: Review,
    standing: Container[str],
) -> Iterator[Entry]:
    decisions = list(_decisions_on(decided, on, survey))
    tree = shapely.STRtree([decision.geometry for decision in decisions])
    reach = same_damage_reach(on, survey)
    for finding in candidates:
        shape, class_name = finding.shape, finding.class_name
        whole = make_measurable(as_multipart(shapely.transform(finding.geometry_px, on.grid.to_xy), shape))
        if not whole:
            continue
        is_new = _stable_id(class_name, whole, on) not in standing
        near = [decisions[index] for index in tree.query(whole, "dwithin", reach) if is_new]
        near = [decision for decision in near if _applies_to(decision, whole, class_name)]
        geometry, is_mostly_decided = _subtract_decided(
            whole, [decision.geometry for decision in near], reach
        )
        if not geometry:
            continue
        # On the same imagery, a little more than was decided on is only another outline of the same damage.
        may_have_grown = (
            any(decision.outdated for decision in near) or _stable_id(class_name, geometry, on) in standing
        )
        if is_mostly_decided and not may_have_grown:
            continue
        defect = Defect(
            defect_id=_stable_id(class_name, geometry, on),
            class_name=class_name,
            layer=layer_name(on.sheet, shape),
            surface=on.id,
            geometry_layer=geometry,
            confidence=round(float(finding.confidence), 3),
            views=int(finding.views),
            photo=finding.photo,
        )
        if on.hollows and shape == "area" and measure_sizes(defect, on, None, scaled=True).volume_m3:
            # The cloud shows a hollow there, which halves the doubt.
            defect = replace(defect, confidence=round((1 + float(finding.confidence)) / 2, 3))
        yield Entry(defect, geometry, width=finding.width, needs_width=geometry is not whole, moved=True)


def same_damage_reach(on: SurveySurface, survey: Survey) -> float:
    """Return how far apart two outlines of the same damage may lie."""
    return max(_REACH_M * survey.frame.scaled, _REACH_PX * on.grid.pixel)


def _stable_id(class_name: str, geometry: Geometry, on: SurveySurface) -> str:
    """Return an id made from pixels, which depend on neither the surface's id nor its place."""
    colrow = on.grid.to_colrow(np.reshape([*geometry.bounds, *geometry.centroid.coords[0]], (3, 2)))
    # Outlines lie on the edges of pixels, where plain rounding would go either way.
    return make_defect_id(
        class_name, [*map(int, on.grid.shape), *np.floor(colrow.ravel() + 0.123).astype(int).tolist()]
    )


def _decisions_on(decided: Review, on: SurveySurface, survey: Survey) -> Iterator[_Decision]:
    """Yield the decisions on a surface, also those made on others, since a wall may now be cut in two."""
    anchors = [(one.anchor, one.class_name) for one in decided.dismissed]
    for entry in decided.entries:
        defect, class_name = entry.defect, entry.defect.class_name
        if defect.surface == on.id:
            yield _Decision(defect.geometry_layer, class_name, entry.outdated)
        elif defect.surface:
            anchors.append((Anchor.on(survey.surfaces[defect.surface], defect.geometry_layer), class_name))
    for anchor, class_name in anchors:
        shown = anchor.surface == on.id or shown_share(anchor, on, survey.frame.scaled)
        if shown and (geometry := make_measurable(anchor.flat_on(on))):
            yield _Decision(geometry, class_name)


def _applies_to(decision: _Decision, finding: Geometry, class_name: str) -> bool:
    """A crack through a rejected stain is new, and so is a little peeling in a large one."""
    if decision.geometry.geom_type != finding.geom_type:
        return False
    return decision.class_name == class_name or finding.area >= _SAME_SIZE * decision.geometry.area


def _subtract_decided(
    finding: Geometry, decisions: list[Geometry], reach: float
) -> tuple[Geometry | None, bool]:
    """Return what is left of a finding, and whether that is its lesser part.

    Merely touching or crossing a claim takes nothing from it.
    """
    if not decisions:
        return finding, False
    is_line, claimed = not finding.area, shapely.union_all(decisions)
    cover = claimed.buffer(reach) if is_line else claimed
    share = covered_share(finding, cover)
    is_lesser = share >= _SAME or (share > 0.1 and covered_share(finding, claimed.buffer(reach)) > 0.8)
    if not is_lesser and (share * finding.length < 4 * reach if is_line else share < 0.02):
        return finding, False
    rest = shapely.get_parts(finding - cover)
    solid = shapely.length(rest) > reach if is_line else ~shapely.is_empty(shapely.buffer(rest, -reach / 2))
    return as_multipart(shapely.geometrycollections(rest[solid]), shape_of(finding)), is_lesser
