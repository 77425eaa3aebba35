"""This module registers two surveys of one site as a whole. Their coordinates may be metres apart."""

import math
from dataclasses import dataclass

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.errors import MissingExtraError
from fieldkit.core.extras import import_open3d
from fieldkit.core.similarity import IDENTITY, Similarity, fit_similarity
from fieldkit.registration.keypoints import detect_keypoints, match_keypoints, ransac_inliers
from fieldkit.survey.surface import Cover, SurveySurface
from fieldkit.survey.survey import Survey

_MAX_SURFACES, _MAX_SHARED_IDS = 16, 6
_INLIER_THRESHOLDS_PX = (20, 10, 6)
_MAX_TURN_DEG = 30  # between surveys that both know north; more means another, similar wall
_ICP_POINTS = 40_000
_ICP_REACHES_M = (3, 1, 0.3, 0.1)
_MIN_ICP_OVERLAP = 0.4
_MIN_FACING = 0.08  # the share of the fabric that must face along every direction


@dataclass(frozen=True)
class SiteRegistration:
    fit: Similarity  # from the source survey's site coordinates to the target's
    error: float | None  # root mean square, in the target's units; None if nothing confirms the fit in 3D
    method: str


def register_surveys(source: Survey, target: Survey) -> SiteRegistration | None:
    """Register by keypoints. Failing that, start from shared coordinates, and refine by ICP if possible."""
    both_know_north = source.frame.crs and target.frame.crs
    found = register_by_keypoints(source, target, max_turn_deg=_MAX_TURN_DEG if both_know_north else None)
    if found and found.error is not None:
        return found
    if not target.frame.crs or target.frame.crs != source.frame.crs:
        return None
    return _register_by_icp(source, target) or SiteRegistration(IDENTITY, None, "coordinates")


def register_by_keypoints(
    source: Survey, target: Survey, *, min_inliers: int = 12, max_turn_deg: float | None = None
) -> SiteRegistration | None:
    """Register by the orthophotos, which needs neither a photo nor a coordinate system in common."""
    ours, theirs = (detect_keypoints(_largest_surfaces(*two)) for two in ((source, target), (target, source)))
    if not (ours and theirs):
        return None
    i, j = match_keypoints(ours, theirs).T
    xyz_source, xyz_target, pixel = ours.xyz_site[i], theirs.xyz_site[j], theirs.pixel[j]
    xy_source, xy_target = ours.xy_layer[i], theirs.xy_layer[j]

    def residuals(fit: Similarity) -> Array:
        return np.linalg.norm(fit.apply(xyz_source) - xyz_target, axis=1)

    # Each pair of surfaces that match in 2D gives a hypothesis for the whole site.
    min_trace = 1 + 2 * math.cos(math.radians(max_turn_deg)) if max_turn_deg else -math.inf
    surface_pairs, hypotheses = np.column_stack([ours.surface_id[i], theirs.surface_id[j]]), []
    for pair in np.unique(surface_pairs, axis=0):
        rows = np.flatnonzero((surface_pairs == pair).all(axis=1))
        rows = rows[ransac_inliers(xy_source[rows], xy_target[rows], pixel[rows[0]], min_inliers)]
        fit = fit_similarity(xyz_source[rows], xyz_target[rows]) if len(rows) else None
        if fit and np.trace(fit.rotation) > min_trace:
            hypotheses.append(fit)
    if not hypotheses:
        return None

    # The hypothesis that most matches support is refitted to them, with ever tighter thresholds.
    best = max(hypotheses, key=lambda one: (residuals(one) < _INLIER_THRESHOLDS_PX[0] * pixel).sum())
    for threshold_px in _INLIER_THRESHOLDS_PX:
        if (close := residuals(best) < threshold_px * pixel).sum() < min_inliers:
            return SiteRegistration(best, None, "pictures")
        best = fit_similarity(xyz_source[close], xyz_target[close]) or best
    return SiteRegistration(best, float(np.sqrt(np.mean(residuals(best)[close] ** 2))), "pictures")


def sample_own_fabric(surface: SurveySurface, max_points: int) -> Array:
    """Return positions in layer coordinates, spread evenly over the fabric that this surface counts."""
    grid, cover = surface.coverage
    own = cover >= Cover.UNSEEN
    step = max(math.ceil(math.sqrt(own.sum() / max_points)), 1)
    return grid.to_xy(step * np.argwhere(own[step // 2 :: step, step // 2 :: step])[:, ::-1] + step // 2)


def _largest_surfaces(survey: Survey, other: Survey) -> list[SurveySurface]:
    """Return the survey's largest surfaces, and the largest of those whose id the other survey has too."""
    by_size = sorted(survey.surfaces.values(), key=lambda surface: -math.prod(surface.grid.shape))
    shared = [surface for surface in by_size if surface.id in other.surfaces]
    return list(dict.fromkeys([*by_size[:_MAX_SURFACES], *shared[:_MAX_SHARED_IDS]]))


def _register_by_icp(source: Survey, target: Survey) -> SiteRegistration | None:
    """Run point-to-plane ICP on the reliefs, for a site whose look has changed too much to match."""
    try:
        o3d = import_open3d()
    except MissingExtraError:
        return None
    shaped = [[one for one in survey.surfaces.values() if one.relief] for survey in (source, target)]
    if not all(shaped):
        return None
    points = [
        np.vstack([one.to_site(sample_own_fabric(one, _ICP_POINTS // len(some))) for one in some])
        for some in shaped
    ]
    origin, icp = points[1].mean(0), o3d.pipelines.registration
    moving, fixed = (o3d.geometry.PointCloud(o3d.utility.Vector3dVector(xyz - origin)) for xyz in points)
    fixed.estimate_normals()
    matrix, point_to_plane = np.eye(4), icp.TransformationEstimationPointToPlane()
    for reach_m in _ICP_REACHES_M:
        result = icp.registration_icp(moving, fixed, reach_m, matrix, point_to_plane)
        matrix = result.transformation
    if result.fitness < _MIN_ICP_OVERLAP:
        return None
    rotation = matrix[:3, :3]
    fit = Similarity(1, rotation, origin + matrix[:3, 3] - rotation @ origin)
    # One flat wall on flat ground can slide along itself, so the pictures must then confirm the fit.
    normals = np.asarray(fixed.normals)[np.asarray(result.correspondence_set)[:, 1]]
    is_constrained = np.linalg.eigvalsh(normals.T @ normals / len(normals))[0] > _MIN_FACING
    return SiteRegistration(fit, result.inlier_rmse if is_constrained else None, "shape (ICP)")
