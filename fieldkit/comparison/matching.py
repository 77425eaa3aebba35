"""This module matches a defect of one survey against the other survey, in either direction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely
import shapely.ops
from shapely import Geometry

from fieldkit.comparison.appearance import Appearance, check_in_view
from fieldkit.core.arrays import Array
from fieldkit.core.classes import DEFECT_KEYS, LOSS_KEYS, Label
from fieldkit.measure.sizes import sample_points
from fieldkit.registration.surfaces import SurfaceLink
from fieldkit.store.entries import area_or_length, is_reviewed
from fieldkit.survey.defect import Defect
from fieldkit.survey.orthophotos import Orthophotos
from fieldkit.survey.surface import Cover
from fieldkit.survey.survey import Survey

# One loss may be put down to the plaster on one day and to the brick on another.
_MIN_OVERLAP = 0.3  # of the smaller of two traces: more than two cracks share by crossing
_STRETCH_PX = 24
_TIP_PX = 5  # how far a crack fades out beyond where it can be traced
_MIN_AREA_PX = 100
_POINT_PX = 15  # how far apart two people click on one thing
_COARSER = 1.25
_FINEST_CRACK_PX = 0.5
_NOT_SOUGHT = "did not look for this class"
_LOOKS_DIFFERENT = f"{_NOT_SOUGHT}, and its picture of the place is different"
_TOO_COARSE = "has pixels too coarse to show it"
_TOO_FAINT = "cannot be checked for it, since it does not show in its own survey's picture either"
_OBSTACLES = {
    Appearance.TOO_FAINT: _TOO_FAINT,
    Appearance.ILLEGIBLE: "is too dark, bright or blurred at this place",
}
_LIGHTING_ERROR = 0.15  # the share of what is looked for in the other picture that a change of light may hide


@dataclass(frozen=True)
class MatchResult:
    """Sizes are lengths or areas, in the units of the defect's own survey."""

    link: SurfaceLink | None  # to the surface that holds most of it
    counterparts: list[Defect]
    seen: float  # the share of it that the other survey could have found
    absent: float  # how much of it the other survey saw, and saw no sign of
    uncertainty: float  # of that
    obstacle: str  # why it may not have been seen


class DefectMatcher:
    """A matcher holds the other survey's defects on one surface of this one, from which ``links`` lead."""

    def __init__(self, other: Survey, links: Sequence[SurfaceLink], orthos: Orthophotos) -> None:
        self._links, self._pictures = links, orthos
        counted = [defect for defect in other.defects if defect.counted]
        searched = {name for link in links for name in other.searched_on(link.there)}
        self._sought = searched | {defect.class_name for defect in counted}
        self._defects: list[Defect] = []
        traces = []
        for back in (link.reversed() for link in links):
            for defect in counted:
                if (
                    defect.surface == back.here.id
                    and back.cover_at(sample_points(defect.geometry_layer)).any()
                ):
                    self._defects.append(defect)
                    traces.append(back.map_geometry(defect.geometry_layer))
        self._traces = shapely.STRtree(traces)

    def match(self, defect: Defect) -> MatchResult:
        geometry: Geometry = defect.geometry_layer
        samples = sample_points(geometry)
        covers = [link.cover_at(samples) for link in self._links]
        if not any(cover.any() for cover in covers):
            return MatchResult(
                None, [], 0, 0, 0, "does not reach this place, or could not be registered on it"
            )
        link = self._links[int(np.argmax([cover.sum() for cover in covers]))]

        if defect.shape == "point":
            return self._match_point(defect, link)

        # Find the other survey's records of this defect, and the defects that would hide it.
        near = self._traces.query(geometry, "dwithin", link.tolerance)
        same = [i for i in near if _is_same(defect, self._defects[i], self._traces.geometries[i], link)]
        over = [i for i in near if i not in same and _hides(self._defects[i], defect)]
        known, hidden = (shapely.union_all(self._traces.geometries[which]) for which in (same, over))
        reach = known.buffer(link.tolerance)

        is_sought = same or defect.class_name in self._sought
        # Of a class that only people draw, a picture can show that it is there, but not that it is absent.
        is_drawn_only = not is_sought and defect.class_name not in DEFECT_KEYS
        blind = "" if is_sought or is_drawn_only else _NOT_SOUGHT
        blind = blind or _TOO_COARSE * _is_too_fine(defect, link)

        def inspected(xy: Array) -> Array:
            searched = np.any([one.cover_at(xy) == Cover.INSPECTED for one in self._links], axis=0)
            return searched & ~shapely.intersects_xy(hidden, xy) & (not blind)

        # Look in the other orthophoto for the parts that those records leave out.
        pieces = _split(geometry.difference(reach), link.pixel)
        pieces = [piece for piece in pieces if inspected(sample_points(piece)).mean() > 0.5]
        checks = check_in_view(link, pieces, (defect.width_mm or 0) / 1000, self._pictures) if pieces else []
        obstacles = _OBSTACLES | ({Appearance.ABSENT: _LOOKS_DIFFERENT} if is_drawn_only else {})
        checked = list(zip(pieces, checks, strict=True))
        absent = [piece for piece, check in checked if check == Appearance.ABSENT and not is_drawn_only]
        unclear = [(piece, check) for piece, check in checked if check in obstacles]
        if defect.is_line:
            size = sum(piece.length for piece in absent)
            uncertainty = 2 * (link.tolerance + _TIP_PX * link.pixel)
        else:
            # The rim within the tolerance belongs to the growth, once there is growth beyond it.
            with_rim = shapely.union_all(absent).buffer(link.tolerance)
            size = with_rim.intersection(geometry).difference(known).area
            uncertainty = min(geometry.length, known.length or math.inf) * (link.pixel + link.error)
        uncertainty += _LIGHTING_ERROR * sum(map(area_or_length, pieces))

        # Work out how much of it the other survey could have seen, and what was in the way.
        seen = float(np.mean(inspected(samples) | shapely.intersects_xy(reach, samples)))
        local_obstacle = "has plants or lost fabric at this place" if over else "did not inspect this place"
        obstacle = blind or local_obstacle
        if unclear:
            seen = max(
                seen - sum(area_or_length(piece) for piece, _ in unclear) / area_or_length(geometry), 0
            )
            obstacle = obstacles[max(unclear, key=lambda pair: area_or_length(pair[0]))[1]]
        elif not (pieces or same) and seen > 0.5:  # it is too small to be looked for
            seen, obstacle = 0, _TOO_COARSE
        counterparts = list({id(self._defects[i]): self._defects[i] for i in sorted(same)}.values())
        return MatchResult(link, counterparts, seen, size, uncertainty, obstacle)

    def _match_point(self, defect: Defect, link: SurfaceLink) -> MatchResult:
        """A point has no outline to look for in a picture, so its match is the nearest of its class."""
        near = self._traces.query(defect.geometry_layer, "dwithin", link.tolerance + _POINT_PX * link.pixel)
        alike = [
            i
            for i in near
            if (self._defects[i].shape, self._defects[i].class_name) == ("point", defect.class_name)
        ]
        alike.sort(key=lambda index: self._traces.geometries[index].distance(defect.geometry_layer))
        same = [self._defects[index] for index in alike[:1]]
        return MatchResult(
            link, same, len(same), 0, 0, "does not list it, and no picture can be searched for a point"
        )


def is_reclassified(judged: Defect, proposal: Defect) -> bool:
    """Return whether one has a person's own class, and the other only the detector's guess at it."""
    return (
        judged.class_name not in DEFECT_KEYS
        and proposal.class_name in DEFECT_KEYS
        and not is_reviewed(proposal)
    )


def _is_same(defect: Defect, other: Defect, trace: Geometry, link: SurfaceLink) -> bool:
    names = {defect.class_name, other.class_name}
    is_alike = len(names) == 1 or names.issubset(LOSS_KEYS)
    if defect.shape != other.shape or not (
        is_alike or is_reclassified(defect, other) or is_reclassified(other, defect)
    ):
        return False
    outlines: list[Geometry] = [defect.geometry_layer, trace]
    smaller, larger = sorted(outlines, key=area_or_length)
    shared = smaller.intersection(larger.buffer(link.tolerance, quad_segs=2))
    # A small stain within a large area of another class is a defect of its own.
    least = _MIN_OVERLAP * area_or_length(smaller if is_alike else larger)
    return bool((shared.length if defect.is_line else shared.area) >= least)


def _hides(other: Defect, defect: Defect) -> bool:
    """Return whether ``other`` hides the defect. A crack that is overgrown or fell away is not repaired."""
    if other.class_name == Label.VEGETATION.key:
        return True
    if other.class_name == Label.GROWTH.key:
        return defect.is_line and not other.is_line
    is_coating = defect.class_name in (Label.STAIN.key, Label.GROWTH.key)
    return other.class_name in LOSS_KEYS and (defect.is_line or is_coating)


def _is_too_fine(defect: Defect, link: SurfaceLink) -> bool:
    """Return whether only a gauge, or the defect's own and finer pixels, could be trusted to show it."""
    if defect.is_line and defect.width_mm and defect.width_mm / 1000 < _FINEST_CRACK_PX * link.pixel:
        return True
    if link.pixel < _COARSER * link.here.grid.pixel:
        return False
    if defect.is_line:
        return (defect.width_mm or 0) / 1000 < link.pixel
    return bool(defect.geometry_layer and defect.geometry_layer.area < _MIN_AREA_PX * link.pixel**2)


def _split(geometry: Geometry, pixel: float) -> list[Geometry]:
    """Split a geometry into patches, or stretches of line, that are each large enough to check."""
    pieces = []
    for part in shapely.get_parts(shapely.line_merge(geometry) if not geometry.area else geometry):
        if part.area > 0.25 * _MIN_AREA_PX * pixel**2:
            pieces.append(part)
        elif not part.area and part.length > _TIP_PX * pixel:
            cuts = np.linspace(0, part.length, max(round(part.length / (_STRETCH_PX * pixel)), 1) + 1)
            pieces += [shapely.ops.substring(part, *ends) for ends in pairwise(cuts)]
    return pieces
