"""This module georeferences by ground control points, and measures the accuracy at check points."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from pyproj import CRS

from fieldkit.align import control_validation as validation
from fieldkit.align.alignment import PLUMB_DEG, Accuracy, Alignment, Rejection, Residual
from fieldkit.align.block import Block
from fieldkit.align.control_fit import REDUNDANT_POINTS, SUSPECT_TILT_DEG, ControlFit, ControlFitter
from fieldkit.align.gnss_fit import CONSUMER_SIGMA_M, MIN_SIGMA_M, scale_and_tilt_errors
from fieldkit.align.targets import Target, control_frame, triangulate_targets
from fieldkit.core.arrays import Array
from fieldkit.core.crs import SiteFrame, datum_shift
from fieldkit.core.errors import InputError
from fieldkit.core.messages import warn
from fieldkit.read.control import Control

_MAX_DEFORMATION = 0.03  # of the points' spread; a larger residual means that the points are rough
_MAX_SCALE_ERROR = 0.25
_ADJUSTED_PX, _ADJUSTED_M = 3, 0.05  # a block that was out of shape comes this close to good points


def apply_ground_control(
    alignment: Alignment, control: Control, block: Block | None, crs: CRS | None
) -> Alignment:
    """Fit the cameras to the control. A ``block`` without precise GNSS is also bundle-adjusted to it."""
    same_crs = alignment.frame.crs is not None and control.crs is not None
    frame = alignment.frame if same_crs else control_frame(control, crs)
    targets, rejected = _triangulate_enough(control, alignment, frame, 1 if same_crs else 2)
    fitter = ControlFitter(alignment, same_crs).distrust_equal_heights(targets)
    # Mirrored points would otherwise be thrown out one by one, until the rest lay in a plane and fitted.
    validation.require_east_first(control, fitter, targets, fitter.fit(targets))
    while outlier := fitter.find_outlier(targets):
        target, off_m = outlier
        targets = [other for other in targets if other is not target]
        reason = f"its coordinates are {off_m:.2f} m from where the others put it"
        rejected.append(Rejection(target.name, None, reason))
    fit = fitter.fit(targets)
    validation.require_east_first(control, fitter, targets, fit)
    spread_m = float(np.linalg.norm(np.nan_to_num([t.xyz_surveyed for t in targets]).std(0)))
    is_rough = not fit.is_precise and fit.rms_m > _MAX_DEFORMATION * spread_m
    kept = replace(control, points=[p for p in control.points if p.name in {t.name for t in targets}])

    # Precise points correct the block's shape. Rough ones only place it, or only check it.
    placed = None
    if block and fitter.uses_heights and not is_rough and not alignment.accuracy.rigid:
        placed = _adjust_block(_apply_fit(fitter, fit, targets, frame), block, fit, targets, kept)
    if placed is None and not fit.is_precise and (is_rough or fit.tilt_deg < SUSPECT_TILT_DEG):
        fit = fitter.fit_rough(targets)
    validation.require_plausible_fit(control, alignment, targets, fit, is_rough)
    control_error_m = float(np.linalg.norm(fit.residuals_m[:, :2], axis=1).mean()) / len(targets)
    if same_crs and is_rough and (alignment.accuracy.horizontal_m or np.inf) < control_error_m:
        warn(f"{control.path} is far rougher than the photos' positions, and only checks them.")
        return replace(alignment, residuals=_residuals(targets, "check"), rejected=_warn_of(rejected))
    if fit.tilt_deg > SUSPECT_TILT_DEG and len(targets) < REDUNDANT_POINTS:
        warn(f"{control.path} tips the site by {fit.tilt_deg:.0f} degrees. Check its heights.")
    placed = placed or _apply_fit(fitter, fit, targets, frame)
    after, _ = triangulate_targets(kept, placed.cameras, frame)
    placed = replace(placed, residuals=_residuals(after, "control"))
    accuracy = _estimate_accuracy(placed, fitter, targets, control)
    return replace(placed, accuracy=accuracy, rejected=_warn_of(rejected))


def evaluate_check_points(alignment: Alignment) -> Alignment:
    """Add the residuals at the check points. Three or more of them set the stated accuracy."""
    if not (points := alignment.check_points):
        return alignment
    if not alignment.frame.scaled or (alignment.frame.crs is None) != (points.crs is None):
        raise InputError(f"{points.path}: the survey is not in the coordinate system of these points.")
    targets, rejected = _triangulate_enough(points, alignment, alignment.frame, 1)
    residuals, accuracy = _residuals(targets, "check"), alignment.accuracy
    if len(residuals) >= 3:
        horizontal_m, vertical_m = _rms_m(residuals)
        transformation, shift_m = _describe_datum_shift(points, alignment.frame)
        accuracy = replace(
            accuracy,
            horizontal_m=float(np.hypot(horizontal_m, shift_m)),
            vertical_m=accuracy.vertical_m if vertical_m is None else vertical_m,
            transformation=transformation or accuracy.transformation,
        )
    residuals, rejected = alignment.residuals + residuals, alignment.rejected + _warn_of(rejected)
    return replace(alignment, accuracy=accuracy, residuals=residuals, rejected=rejected)


def _triangulate_enough(
    control: Control, alignment: Alignment, frame: SiteFrame, least: int
) -> tuple[list[Target], list[Rejection]]:
    validation.require_marked_at_this_size(control, alignment)
    targets, rejected = triangulate_targets(control, alignment.cameras, frame)
    if len(targets) < least:
        raise InputError(
            f"{control.path}: only {len(targets)} of its points are marked, consistently, in two "
            "solved photos. Mark more with 'fieldkit mark', or leave the file out."
        )
    return targets, rejected


def _apply_fit(
    fitter: ControlFitter, fit: ControlFit, targets: Sequence[Target], frame: SiteFrame
) -> Alignment:
    similarity = fit.similarity
    if not fitter.uses_heights and not fitter.same_crs:  # heights typed all alike still set the level
        rise_m = np.mean([t.xyz_surveyed[2] - similarity.apply(t.xyz_triangulated)[2] for t in targets])
        similarity = replace(similarity, shift=similarity.shift + np.array([0, 0, rise_m]))
    moved = fitter.alignment.transform(similarity)
    return replace(moved, frame=frame, gnss_local=moved.gnss_local if fitter.same_crs else {})


def _adjust_block(
    placed: Alignment, block: Block, fit: ControlFit, targets: Sequence[Target], control: Control
) -> Alignment | None:
    """Bundle-adjust the block to the points. Return None if it cannot reach them, as then they are wrong."""
    with_heights = [target for target in targets if np.isfinite(target.xyz_surveyed[2])]
    if len(with_heights) < REDUNDANT_POINTS:
        return None
    block.adjust_to_control(placed, with_heights)
    adjusted = block.alignment()
    placed = replace(placed, cameras=adjusted.cameras, points_local=adjusted.points_local, seen=adjusted.seen)
    after, _ = triangulate_targets(control, placed.cameras, placed.frame)
    if len(after) < len(targets):
        return None
    rms_m = replace(fit, residuals_m=np.array([t.xyz_triangulated - t.xyz_surveyed for t in after])).rms_m
    return placed if rms_m <= max(_ADJUSTED_PX * placed.median_gsd, _ADJUSTED_M, fit.rms_m / 4) else None


def _estimate_accuracy(
    placed: Alignment, fitter: ControlFitter, targets: Sequence[Target], control: Control
) -> Accuracy:
    before, name = placed.accuracy, control.path.name
    horizontal_m, rms_up_m = _rms_m(placed.residuals)
    has_heights = fitter.uses_heights and rms_up_m is not None
    # The fit takes up some of the error, so the residuals understate it.
    least_m = max(placed.median_gsd, MIN_SIGMA_M)
    horizontal_m, vertical_m = (max(1.5 * rms, least_m) for rms in (horizontal_m, rms_up_m or 0))
    # So few points cannot show that they came from a hand-held receiver.
    if not has_heights and control.crs and len(targets) < REDUNDANT_POINTS:
        horizontal_m = max(horizontal_m, CONSUMER_SIGMA_M[0])
    xyz: Array = np.nan_to_num([target.xyz_surveyed for target in targets])
    sigma_m = np.tile([horizontal_m, horizontal_m, vertical_m if has_heights else 1e6], (len(targets), 1))
    scale_error, tilt_deg = scale_and_tilt_errors(xyz, sigma_m**-2.0)
    scale_error = min(scale_error, (before.scale_percent or np.inf) / 100)
    if scale_error > _MAX_SCALE_ERROR:
        raise InputError(
            f"{control.path}: its points are too close together, for their accuracy of {horizontal_m:.2f} m, "
            "to give the survey a scale. Give --gcp none, and a taped distance with --scale."
        )
    reach_m = scale_error * float(np.linalg.norm(placed.points_local.std(0)))
    transformation, shift_m = _describe_datum_shift(control, placed.frame)
    accuracy = replace(
        before,
        placed_by=f"{len(targets)} control point(s) of {name}",
        horizontal_m=float(np.linalg.norm([horizontal_m, reach_m, shift_m])),
        scale_percent=100 * scale_error,
        transformation=transformation,
        surveyed_level=tilt_deg <= PLUMB_DEG or before.surveyed_level,
    )
    vertical_m = float(np.hypot(vertical_m, reach_m))
    if has_heights:
        return replace(accuracy, height_reference=f"as given in {name}", vertical_m=vertical_m)
    warn(f"{control.path} gives no measured heights, so the site is levelled by the photos.")
    if fitter.same_crs:
        return accuracy
    relative_m = None if rms_up_m is None else vertical_m
    return replace(accuracy, height_reference="arbitrary", vertical_m=relative_m)


def _describe_datum_shift(points: Control, frame: SiteFrame) -> tuple[str | None, float]:
    """Return the transformation of the points to the site's datum, and its accuracy in metres."""
    first = np.array([points.points[0].x, points.points[0].y])
    step = datum_shift(points.crs, frame.crs, first) if points.crs and frame.crs else None
    return (f"{step[0]}, good to {step[1]:g} m", step[1]) if step else (None, 0)


def _residuals(targets: Sequence[Target], role: Literal["control", "check"]) -> list[Residual]:
    residuals = []
    for target in targets:
        east_m, north_m, up_m = np.round(target.xyz_triangulated - target.xyz_surveyed, 4).tolist()
        up_m = None if np.isnan(up_m) else up_m
        residuals.append(Residual(target.name, role, len(target.marks), east_m, north_m, up_m))
    return residuals


def _rms_m(residuals: Sequence[Residual]) -> tuple[float, float | None]:
    across = np.mean([r.east_m**2 + r.north_m**2 for r in residuals])
    up = [r.up_m**2 for r in residuals if r.up_m is not None]
    return float(np.sqrt(across)), float(np.sqrt(np.mean(up))) if up else None


def _warn_of(rejected: list[Rejection]) -> list[Rejection]:
    for one in rejected:
        warn(f"Left out point {one.point}{f' in {one.photo}' if one.photo else ''}: {one.reason}.")
    return rejected
