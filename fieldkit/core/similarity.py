"""This module fits a 3D similarity (Helmert) transform, which is a scale, a rotation and a shift."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import scipy

from fieldkit.core.arrays import Array

_TRIALS = 200
_MOST_JUDGED = 5000  # points, each of which takes 12 kB


@dataclass(frozen=True)
class Similarity:
    scale: float
    rotation: Array
    shift: Array

    def inverse(self) -> "Similarity":
        return Similarity(1 / self.scale, self.rotation.T, -self.rotation.T @ self.shift / self.scale)

    def apply(self, xyz: Array) -> Array:
        return self.scale * xyz @ self.rotation.T + self.shift

    def perturb(self, step: Array, pivot: Array) -> "Similarity":
        """Apply a solver's step (log scale, rotation vector, shift) about the source point ``pivot``."""
        scale = self.scale * np.exp(step[0])
        rotation = scipy.spatial.transform.Rotation.from_rotvec(step[1:4]).as_matrix() @ self.rotation
        return Similarity(scale, rotation, self.apply(pivot) + step[4:] - scale * rotation @ pivot)


IDENTITY = Similarity(1.0, np.eye(3), np.zeros(3))


def fit_similarity_ransac(points: Array, targets: Array, up: Array) -> Similarity | None:
    """Fit robustly, by the best of many random three-point samples. Return None if all points coincide."""
    chosen = _draw_samples(len(points))
    source, target = points[chosen], np.nan_to_num(targets[chosen])
    a, b = (xyz - xyz.mean(axis=1, keepdims=True) for xyz in (source, target))
    size_a, size_b = (np.linalg.norm(xyz, axis=(1, 2), keepdims=True) for xyz in (a, b))
    if not (usable := (np.minimum(size_a, size_b) >= 1e-6).ravel()).any():
        return None
    source, target, a, b, size_a, size_b = (one[usable] for one in (source, target, a, b, size_a, size_b))
    # ``up`` has just enough weight to settle the roll about a straight line.
    u, _, vt = np.linalg.svd(b.swapaxes(1, 2) @ a / (size_a * size_b) + 0.05 * np.outer((0, 0, 1), up))
    u[..., 2] *= np.linalg.det(u @ vt)[:, None]  # A mirror image is no rotation.
    rotations, scales = u @ vt, size_b / size_a
    linear = (scales * rotations).swapaxes(1, 2)
    shifts = target.mean(axis=1, keepdims=True) - source.mean(axis=1, keepdims=True) @ linear
    judged = slice(None, None, 1 + len(points) // _MOST_JUDGED)
    errors = np.nansum((points[judged] @ linear + shifts - targets[judged]) ** 2, axis=2)
    best = np.quantile(errors, 0.7, axis=1, method="higher").argmin()
    return Similarity(scales[best].item(), rotations[best], shifts[best, 0])


@lru_cache(64)
def _draw_samples(count: int) -> Array:
    """Return the indices of three of so many points for each trial. They are the same in every run."""
    rng = np.random.default_rng(0)
    return np.array([rng.choice(count, min(3, count), replace=False) for _ in range(_TRIALS)])


def fit_plan_similarity(points: Array, targets: Array, *, shift_only: bool) -> Similarity:
    """Fit a transform that rotates only about the vertical. Target heights that are NaN are ignored."""
    # In plan, a scale and a rotation together are one complex factor.
    a, b = ((xyz[:, :2] - xyz[:, :2].mean(0)) @ (1, 1j) for xyz in (points, targets))
    factor = 1 if shift_only or not np.vdot(a, b) else np.vdot(a, b) / np.vdot(a, a)
    turn = scipy.spatial.transform.Rotation.from_euler("z", np.angle(factor))
    rotated = Similarity(abs(factor), turn.as_matrix(), np.zeros(3))
    shifts = np.ma.masked_invalid(targets - rotated.apply(points))
    return replace(rotated, shift=np.ma.filled(np.ma.median(shifts, axis=0), 0))


def refine_similarity(
    start: Similarity,
    points: Array,
    targets: Array,
    sigma: Array | float,
    priors: Callable[[Similarity], Array],
) -> Similarity:
    """Refine ``start`` by robust least squares. Target coordinates that are NaN are ignored.

    ``priors`` returns further residuals, in standard deviations.
    """
    centroid = points.mean(0)

    def residuals(step: Array) -> Array:
        fit = start.perturb(step, centroid)
        return np.concatenate([np.nan_to_num((fit.apply(points) - targets) / sigma).ravel(), priors(fit)])

    step = scipy.optimize.least_squares(residuals, np.zeros(7), loss="soft_l1", f_scale=2).x
    return start.perturb(step, centroid)


def fit_similarity(points: Array, targets: Array) -> Similarity | None:
    """Fit robustly to points of unknown accuracy, which may be in map coordinates."""
    centroid, target_centroid = points.mean(axis=0), targets.mean(axis=0)
    # The solver's steps would vanish beside a northing.
    points, targets = points - centroid, targets - target_centroid
    if not (fit := fit_similarity_ransac(points, targets, np.array([0, 0, 1]))):
        return None
    sigma = 0.002 * float(np.linalg.norm(targets.std(axis=0)))
    # Points along one line leave the roll open, and then it is least likely to have changed.
    fit = refine_similarity(fit, points, targets, sigma, lambda trial: trial.rotation[:2, 2])
    return Similarity(float(fit.scale), fit.rotation, target_centroid + fit.apply(-centroid))
