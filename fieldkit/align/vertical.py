"""This module estimates the vertical from gimbal angles or image cues, and refines it by plumb edges."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares, minimize
from scipy.spatial.transform import Rotation

from fieldkit.align.alignment import Alignment
from fieldkit.align.vertical_cues import MIN_EDGES, VerticalCues, fibonacci_sphere, find_edge_planes
from fieldkit.core.arrays import Array
from fieldkit.core.camera import Camera
from fieldkit.read.photos import Photo

_GIMBAL_SIGMA = np.radians(1)
_GIMBAL_AGREES = np.cos(np.radians(8))
_GIMBAL_TRIALS = 500
_VOTE_SIGMA = np.radians(4)
_EDGE_SIGMA = np.radians(0.1)  # of all the edges together
_MAX_DIP = np.sin(np.radians(50))
_CANDIDATE_COUNT = 6000


@dataclass(frozen=True)
class VerticalPrior:
    """The prior says that ``rows @ up`` equals ``targets`` with unit variance, for the unit vector ``up``."""

    rows: Array
    targets: Array
    measured: bool = True  # false if it rests only on a vote of weak cues
    edges: Array | None = None  # the planes through straight edges, if they have been looked for

    @property
    def up(self) -> Array:
        start = np.linalg.lstsq(self.rows, self.targets)[0]
        fitted = least_squares(lambda up: self.residuals(up / np.linalg.norm(up)), start).x
        return fitted / np.linalg.norm(fitted)

    def residuals(self, up: Array) -> Array:
        return self.rows @ up - self.targets

    def rotate(self, rotation: Array) -> "VerticalPrior":
        edges = None if self.edges is None else self.edges @ rotation.T
        return replace(self, rows=self.rows @ rotation.T, edges=edges)


def estimate_vertical(
    alignment: Alignment, photos: Mapping[str, Photo], workers: int | None
) -> VerticalPrior:
    """Use the gimbal's angles if most of them agree with each other, and otherwise the image cues."""
    cameras = alignment.cameras
    ups = np.array([np.array(up) @ c.rotation for c in cameras if (up := photos[c.name].gimbal_up)])
    if len(ups):
        agree = ups[:: len(ups) // _GIMBAL_TRIALS + 1] @ ups.T > _GIMBAL_AGREES
        if (majority := agree[agree.sum(1).argmax()]).mean() > 0.6:
            return VerticalPrior(np.eye(3) / _GIMBAL_SIGMA, ups[majority].mean(0) / _GIMBAL_SIGMA)
    cues = VerticalCues.gather(alignment, np.array([photos[c.name].picture_up for c in cameras]), workers)
    return VerticalPrior(np.eye(3) / _VOTE_SIGMA, _best_scoring_up(cues) / _VOTE_SIGMA, False, cues.edges)


def _best_scoring_up(cues: VerticalCues) -> Array:
    def score(ups: Array) -> Array:
        return cues.score(ups / np.linalg.norm(ups, axis=1, keepdims=True))

    vanishing = [sign * direction for direction, _ in cues.vanishing for sign in (1, -1)]
    tried = np.vstack([fibonacci_sphere(_CANDIDATE_COUNT), *vanishing])
    start = tried[np.concatenate([score(part) for part in np.array_split(tried, 12)]).argmax()]
    sideways = np.linalg.svd(start[None])[2][1:]
    options = {"initial_simplex": 0.02 * np.eye(3)[:, :2], "xatol": 1e-4}
    step = minimize(
        lambda by: -score((start + by @ sideways)[None])[0], (0, 0), (), "Nelder-Mead", options=options
    )
    return (up := start + step.x @ sideways) / np.linalg.norm(up)


def refine_with_edges(
    prior: VerticalPrior, cameras: Sequence[Camera], up: Array, search_deg: float, workers: int | None
) -> VerticalPrior:
    """Refine the prior by the edges that vanish within ``search_deg`` of ``up``, if there are enough."""
    sideways = [camera for camera in cameras if abs(camera.rotation[2] @ up) < _MAX_DIP]
    if not sideways:
        return prior
    planes = find_edge_planes(sideways, workers) if prior.edges is None else prior.edges
    if len(planes) < MIN_EDGES:
        return prior
    reach = np.tan(np.radians(search_deg)) * np.linspace(-1, 1, 81)
    _, across, along = np.linalg.svd(up[None])[2]
    candidates = (up + reach[:, None, None] * across + reach[:, None] * along).reshape(-1, 3)
    candidates /= np.linalg.norm(candidates, axis=1, keepdims=True)
    tolerance = max(np.radians(0.5), reach[1] - reach[0])
    votes = np.array([(np.abs(planes @ direction) < tolerance).sum() for direction in candidates])
    if votes.max() < max(MIN_EDGES, 2 * np.median(votes)):
        return prior
    up = candidates[votes.argmax()]
    for _ in range(5):
        upright = planes[np.abs(planes @ up) < tolerance]
        _, spread, axes = np.linalg.svd(upright, full_matrices=False)
        up, tolerance = axes[2], max(0.7 * tolerance, np.radians(0.5))
    rows = axes[:2] * spread[:2, None] / np.sqrt(len(upright)) / _EDGE_SIGMA
    return VerticalPrior(np.vstack([prior.rows, rows]), np.append(prior.targets, (0, 0)))


def levelling_rotation(up: Array, cameras: Sequence[Camera]) -> Array:
    """Return the rotation that stands a block upright, with the first photo looking north.

    If that looks straight down, the photo farthest from it lies to the north. Neither depends on how
    the photos are turned.
    """
    north = cameras[0].rotation[2]
    if abs(north @ up) > 0.95:
        north = max((camera.centre - cameras[0].centre for camera in cameras), key=np.linalg.norm)
    return Rotation.align_vectors([(0, 0, 1), (0, 1, 0)], [up, north], [np.inf, 1])[0].as_matrix()
