"""This module matches pairs of photos, to measure their overlap and their distance from the subject."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fieldkit.align.features import Features, match_features
from fieldkit.align.gnss import GnssPositions
from fieldkit.align.pairs import MAX_TURN_COS, sort_pairs
from fieldkit.check.quality import QUICK_PX, PhotoQuality, extract_finer_features
from fieldkit.core.arrays import Array
from fieldkit.core.camera import Lens
from fieldkit.core.tasks import run_tasks
from fieldkit.read.photos import Photo

_NEAREST = 6
_MIN_MATCHES = 16
_TOLERANCE_PX = 1.2  # at the size of QUICK_PX
_USUAL_FOCAL = 0.85  # of the longer side, where the header gives none
_FLAT = 0.8  # the share of matches on one plane past which two views cannot be solved in general
_RETRIES = 4
_LOOSE_GROUPS = 5
_LAST_RESORT = 1e6
_MIN_BASELINE_M = 1.5  # a consumer receiver's error changes by less than this between photos
_MIN_BASELINE_SIGMAS = 10
_MAX_DEPTH_RATIO = 25  # of depth to baseline; any further, and the two views hardly differ
_MAX_DISAGREEMENT = 0.25


@dataclass(frozen=True)
class PairOverlap:
    overlap: float  # the share of a frame that the other shows, as the mean of both ways
    depths: tuple[float, float] | None  # of the subject from each camera, in baselines


_Pair = tuple[int, int]  # the indices of two photos
OverlapGraph = Mapping[_Pair, PairOverlap]  # the lower index comes first


def build_overlap_graph(qualities: Sequence[PhotoQuality], xyz_m: Array, workers: int | None) -> OverlapGraph:
    """Match neighbours in time and in place. Groups that stay disconnected are tried in more detail."""
    photos = [quality.photo for quality in qualities]
    apart = _separation(photos, xyz_m)
    pairs = {(i, i + 1) for i in range(len(photos) - 1)}
    for i in range(len(photos)):
        row = apart(i)
        likely = [*np.argsort(row)[:_NEAREST].tolist(), *range(len(photos))[i + 2 : i + 3]]
        pairs |= {(i, j) for j in likely if row[j] < _LAST_RESORT}
    graph = _match_pairs(photos, dict(enumerate(quality.features for quality in qualities)), pairs, workers)
    if loose := _bridging_pairs(connected_groups(graph, len(photos)), apart):
        wanted = sorted({index for pair in loose for index in pair})
        closer = run_tasks(extract_finer_features, [photos[i] for i in wanted], "Looking closer", workers)
        graph |= _match_pairs(photos, dict(zip(wanted, closer, strict=True)), loose, workers)
    return graph


def overlap_between(graph: OverlapGraph, first: int, second: int) -> float:
    edge = graph.get((min(first, second), max(first, second)))
    return edge.overlap if edge else 0.0


def connected_groups(graph: OverlapGraph, count: int) -> list[list[int]]:
    """Return the connected components of the graph, the largest first."""
    ends = np.array(list(graph), int).reshape(-1, 2).T
    total, labels = connected_components(coo_array((np.ones(len(graph)), tuple(ends)), (count, count)), False)
    return sorted((np.flatnonzero(labels == label).tolist() for label in range(total)), key=len, reverse=True)


def subject_distances_m(graph: OverlapGraph, gnss: GnssPositions) -> Array:
    """Triangulate each distance from GNSS baselines, or give NaN. Altitude is only above the take-off."""
    count = len(gnss.xyz_local)
    estimates: list[list[float]] = [[] for _ in range(count)]
    for pair, edge in graph.items():
        baseline_m = float(np.linalg.norm(gnss.xyz_local[pair[0]] - gnss.xyz_local[pair[1]]))
        shortest_m = np.fmin(_MIN_BASELINE_SIGMAS * gnss.sigma_m[list(pair), 0].max(), _MIN_BASELINE_M)
        if edge.depths and max(edge.depths) < _MAX_DEPTH_RATIO and baseline_m >= shortest_m:
            for index, depth in zip(pair, edge.depths, strict=True):
                estimates[index].append(depth * baseline_m)
    # Positions that are mostly noise show as pairs that disagree about the same photo.
    spreads = [np.abs(np.diff(np.log(found))) for found in estimates if len(found) > 1]
    too_few = sum(map(bool, estimates)) < count / 3
    if too_few or (spreads and np.median(np.concatenate(spreads)) > _MAX_DISAGREEMENT):
        return np.full(count, np.nan)
    return np.array([np.median(found) if found else np.nan for found in estimates])


def _separation(photos: Sequence[Photo], xyz_m: Array) -> Callable[[int], Array]:
    """Return what gives a photo's distance to each other, or their difference in order if it is unknown."""
    forward = np.array([photo.gimbal_forward or (np.nan,) * 3 for photo in photos])
    # Without RTK the compass may be wrong, so pairs that look different ways remain as a last resort.
    penalty = np.inf if any(photo.rtk for photo in photos) else _LAST_RESORT

    def apart(index: int) -> Array:
        offsets_m = xyz_m - xyz_m[index]
        row = np.hypot(np.linalg.norm(offsets_m[:, :2], axis=1), np.nan_to_num(offsets_m[:, 2]))
        row = np.where(np.isnan(row), np.abs(np.arange(len(row)) - index), row)
        # The sides of a symmetric building would match each other.
        row[forward @ forward[index] < MAX_TURN_COS] += penalty
        row[index] = np.inf
        return row

    return apart


def _bridging_pairs(groups: Sequence[list[int]], apart: Callable[[int], Array]) -> set[_Pair]:
    """Return for each group but the largest the pairs most likely to connect it to another."""
    pairs = set()
    # Finer matching is slow, and a flight in more pieces than this has failed anyway.
    for group in groups[1 : 1 + max(_LOOSE_GROUPS, sum(map(len, groups)) // 30)]:
        outward = []
        for i in group:
            row = apart(i)
            row[group] = np.inf
            outward += [(row[j], i, j) for j in np.argsort(row, kind="stable")[:_RETRIES].tolist()]
        pairs |= {(i, j) for distance, i, j in sorted(outward)[:_RETRIES] if np.isfinite(distance)}
    return pairs


def _match_pairs(
    photos: Sequence[Photo], features: Mapping[int, Features], pairs: set[_Pair], workers: int | None
) -> dict[_Pair, PairOverlap]:
    ordered = sort_pairs(pairs)
    found = run_tasks(partial(_match_pair, photos, features), ordered, "Finding overlaps", workers)
    return {pair: edge for pair, edge in zip(ordered, found, strict=True) if edge}


def _match_pair(photos: Sequence[Photo], features: Mapping[int, Features], pair: _Pair) -> PairOverlap | None:
    matches = match_features(features[pair[0]], features[pair[1]])
    if len(matches) < _MIN_MATCHES:
        return None
    lenses = [_nominal_lens(photos[index]) for index in pair]
    a, b = (lenses[k].rays(features[pair[k]].pixels[matches[:, k]] - 0.5)[:, :2].copy() for k in (0, 1))
    tolerance = _TOLERANCE_PX * max(lenses[0].width, lenses[0].height) / QUICK_PX / lenses[0].fx
    essential, inliers = cv2.findEssentialMat(a, b, np.eye(3), cv2.USAC_FAST, 0.99, tolerance, 300)
    if essential is None:  # as when the drone hovers, and the two views are the same
        inliers = cv2.findHomography(a, b, cv2.RANSAC, tolerance, maxIters=100)[1]
    if inliers is None or inliers.sum() < _MIN_MATCHES:
        return None
    a, b = a[inliers.ravel() > 0], b[inliers.ravel() > 0]
    overlap = _estimate_overlap(a, b, lenses)
    depths = None if essential is None else _triangulate_depths(a, b, essential[:3], tolerance)
    return PairOverlap(overlap, depths)


def _nominal_lens(photo: Photo) -> Lens:
    focal = photo.focal_px or _USUAL_FOCAL * max(photo.width, photo.height)
    ideal = Lens(photo.width, photo.height, focal, focal, (photo.width - 1) / 2, (photo.height - 1) / 2)
    return photo.factory_lens or ideal


def _estimate_overlap(a: Array, b: Array, lenses: Sequence[Lens]) -> float:
    """An affine fit is rough for an oblique view, but unlike a homography it extrapolates safely."""
    first, second = (shapely.box(-n.cx / n.fx, -n.cy / n.fy, n.cx / n.fx, n.cy / n.fy) for n in lenses)
    affine = cv2.estimateAffine2D(a, b, ransacReprojThreshold=0.05)[0]
    if affine is None:
        return 0.0
    moved = shapely.transform(first, lambda xy: xy @ affine[:, :2].T + affine[:, 2])
    return moved.intersection(second).area * (1 / max(moved.area, 1e-9) + 1 / second.area) / 2


def _triangulate_depths(a: Array, b: Array, essential: Array, tolerance: float) -> tuple[float, float] | None:
    homography, on_plane = cv2.findHomography(a, b, cv2.RANSAC, 1.5 * tolerance, maxIters=100)
    if homography is not None and on_plane.mean() >= _FLAT:
        # A plane has two solutions. In the false one it is seen nearly edge on.
        _, rotations, shifts, normals = cv2.decomposeHomographyMat(homography, np.eye(3))
        best = int(np.argmax([normal.ravel() @ (*a.mean(0), 1) for normal in normals]))
        rotation, shift = rotations[best], shifts[best]
    else:
        _, rotation, shift, _ = cv2.recoverPose(essential, a, b)
    if not (length := np.linalg.norm(shift)) > 1e-6:
        return None
    second = np.hstack([rotation, shift / length])
    xyzw = cv2.triangulatePoints(np.eye(3, 4), second, a.T, b.T)
    with np.errstate(divide="ignore", invalid="ignore"):
        depths = np.array([xyzw[2], second[2] @ xyzw]) / xyzw[3]
    if np.mean((depths > 0).all(0)) < 0.8:
        return None
    return float(np.median(depths[0])), float(np.median(depths[1]))
