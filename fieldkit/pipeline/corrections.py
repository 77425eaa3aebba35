"""This module turns a folder's corrections into the scale, the vertical and the scope of a new run.

A correction is never rewritten. Each run finds its points again: by the cameras that it shares with the run
that was clicked on, by the pixels of the same picture, or by the coordinates of the same cloud.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import shapely
from pyproj import CRS

from fieldkit.align.alignment import Accuracy
from fieldkit.core.arrays import Array
from fieldkit.core.crs import SiteFrame, reproject_xy
from fieldkit.core.errors import InputError
from fieldkit.core.messages import inform, warn
from fieldkit.pipeline.job import Options
from fieldkit.read.vectors import VectorLayer
from fieldkit.registration.reruns import register_by_cameras
from fieldkit.surfaces.scope import ExcludedPatch, Scope
from fieldkit.survey.correction import CorrectionKind, CorrectionRecord, SiteReference
from fieldkit.survey.record import RunRecord, RunSettings

DOUBTFUL_PERCENT = 2  # the error of scale above which a taped distance is worth having
_MOST_PHOTOS = 100
_SAME_SITE_M = 1000
_NOT_APPLIED = "Correction {} is not applied"


@dataclass(frozen=True)
class LocatedCorrection:
    record: CorrectionRecord
    points: Array  # in the coordinates of this run


@dataclass(frozen=True)
class RunFrame:
    """This is what one run's site coordinates rest on."""

    frame: SiteFrame
    centres_site: Mapping[str, Array] = field(default_factory=dict)
    imagery: Sequence[str] = ()
    scaled_by: float = 1

    def reference(self) -> SiteReference:
        some = list(self.centres_site.items())[:: len(self.centres_site) // _MOST_PHOTOS + 1]
        return SiteReference(
            crs_wkt=self.frame.wkt if self.frame.crs else None,
            cameras={name: centre.tolist() for name, centre in some},
            imagery=list(self.imagery[:: len(self.imagery) // _MOST_PHOTOS + 1]),
            scaled_by=self.scaled_by,
        )

    def locate(self, correction: CorrectionRecord) -> Array | None:
        """Return a correction's points in this run's site coordinates, or None if they cannot be told."""
        if correction.picture is not None:
            return None
        then, xyz_site = correction.reference, np.array(correction.points)
        cameras = {name: np.array(centre) for name, centre in then.cameras.items()}
        # A mission that is flown again gives photos of the same names, from nearly the same places.
        is_other_flight = then.imagery and set(then.imagery).isdisjoint(self.imagery)
        if not is_other_flight and (motion := register_by_cameras(cameras, self.centres_site)):
            return motion.apply(xyz_site)
        is_same_file = not (cameras or self.centres_site) and set(then.imagery) <= set(self.imagery)
        if not (then.crs_wkt and self.frame.crs):
            return xyz_site * self.scaled_by / then.scaled_by if is_same_file else None
        # Another flight's GPS puts a place near enough, but says nothing of this one's scale or tilt.
        xy_site = reproject_xy(xyz_site[:, :2], CRS.from_wkt(then.crs_wkt), self.frame.crs)
        is_near = np.linalg.norm(xy_site[0] - self.frame.origin[:2]) < _SAME_SITE_M
        holds = is_same_file or (is_near and correction.kind not in ("distance", "up"))
        return np.column_stack([xy_site, xyz_site[:, 2]]) if holds else None

    def select(
        self, corrections: Sequence[CorrectionRecord], *kinds: CorrectionKind
    ) -> list[LocatedCorrection]:
        """Return the corrections of these kinds, and warn of each that cannot be found in this run."""
        located = []
        for correction in (one for one in corrections if one.kind in kinds):
            if (xyz_site := self.locate(correction)) is None:
                warn_unused(correction, "it was made on other imagery")
            else:
                located.append(LocatedCorrection(correction, xyz_site))
        return located

    def widen_scope(self, scope: Scope, corrections: Sequence[CorrectionRecord]) -> Scope:
        return widen_scope(scope, self.select(corrections, "wall", "drop", "exclude"))


def widen_scope(scope: Scope, corrections: Sequence[LocatedCorrection]) -> Scope:
    """Return the scope with the walls, the dropped surfaces and the exclusions that were clicked."""
    for one in corrections:
        name, surface, xy_site = f"Correction {one.record.id}", one.record.surface, one.points[:, :2]
        if one.record.kind == "wall":
            scope = replace(
                scope, walls=[*scope.walls, VectorLayer(name, None, [shapely.LineString(xy_site)])]
            )
        elif one.record.kind == "drop":
            scope = replace(scope, drop_if_found=scope.drop_if_found | {surface})
        elif one.record.kind == "exclude" and surface == "plan":
            area = VectorLayer(name, None, [shapely.make_valid(shapely.Polygon(xy_site), method="structure")])
            scope = replace(scope, exclude=[*scope.exclude, area])
        elif one.record.kind == "exclude":
            scope = replace(scope, patches=[*scope.patches, ExcludedPatch(surface, one.points)])
    return scope


def fit_scale(distances: Sequence[LocatedCorrection]) -> float | None:
    """Return the metres per unit that best fit the taped distances, if there are any."""
    if not distances:
        return None
    units = np.array([np.linalg.norm(one.points[1] - one.points[0]) for one in distances])
    metres = np.array([one.record.metres[0] for one in distances])
    scale = float(metres @ units / (units @ units))
    if (spread := 100 * np.ptp(metres / units) / scale) > DOUBTFUL_PERCENT:
        warn(f"The taped distances disagree by {spread:.0f}%, and lengths may be off by as much. Check them.")
    return scale


def fit_vertical(plumb_lines: Sequence[LocatedCorrection]) -> Array | None:
    """Return the direction that is up, if any line shows it. A longer line counts for more."""
    if not plumb_lines:
        return None
    up = np.sum([one.points[1] - one.points[0] for one in plumb_lines], axis=0)
    return up / np.linalg.norm(up)


def has_precise_scale(accuracy: Accuracy, companions: Collection[str], frame: SiteFrame) -> bool:
    """Return whether RTK, control or poses give a flight a scale that a tape could not better."""
    has_precise_control = "gcp" in companions and (accuracy.scale_percent or 0) < DOUBTFUL_PERCENT
    return accuracy.rigid or has_precise_control or ("poses" in companions and frame.crs is not None)


def has_surveyed_level(accuracy: Accuracy, companions: Collection[str], frame: SiteFrame) -> bool:
    """Return whether a flight's vertical was measured, or is tied to that of a cloud or of poses on a map."""
    return (
        accuracy.surveyed_level or "cloud" in companions or ("poses" in companions and frame.crs is not None)
    )


def warn_unused(correction: CorrectionRecord, cause: str) -> None:
    warn(f"{_NOT_APPLIED.format(correction.id)}, since {cause}: {correction.description}")


def list_unused(corrections: Sequence[CorrectionRecord], warnings: Sequence[str]) -> list[str]:
    """Return the ids of the corrections of which a run warned that it does not apply them."""
    openings = {warning.partition(",")[0] for warning in warnings}
    return [str(one.id) for one in corrections if _NOT_APPLIED.format(one.id) in openings]


def announce(corrections: Sequence[CorrectionRecord], options: Options, earlier: RunRecord | None) -> None:
    """Say which corrections a run applies. Refuse a new option that one of them would silently overrule."""
    for correction in corrections:
        for flag in _overruled_flags(correction, options, earlier.settings if earlier else None):
            raise InputError(
                f"{flag} cannot apply, since this survey has correction {correction.id}: "
                f"{correction.description} Leave out {flag}, or remove the correction in 'fieldkit review'."
            )
    for correction in corrections:
        inform(f"Correction {correction.id}: {correction.description}")
    new = {one.kind for one in corrections if not earlier or str(one.id) not in earlier.given_corrections}
    drawings = [path.name for path in (options.area, options.exclude, options.walls) if path]
    if drawings and not new.isdisjoint(("distance", "up", "corners")):
        warn(f"A correction moves the surfaces, but not what is drawn in {', '.join(drawings)}. Check that.")


def _overruled_flags(one: CorrectionRecord, options: Options, before: RunSettings | None) -> Iterator[str]:
    """One close-up's own scale may stand beside a ``--gsd-mm`` for the rest."""
    if one.kind in ("distance", "corners") and not options.close_ups:
        flags = {"metres_per_unit": "--scale", "gsd_mm": "--gsd-mm", "corners": "--corners", "size": "--size"}
        for name, flag in flags.items():
            if getattr(options, name) not in (None, getattr(before, name, None)):
                yield flag
