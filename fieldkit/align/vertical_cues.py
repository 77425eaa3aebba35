"""This module scores candidate up directions, roughly as log likelihoods, when there is no gimbal.

No cue is sure, and each is bounded, so that the others can outvote it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from scipy.spatial import KDTree

from fieldkit.align.alignment import Alignment
from fieldkit.core.arrays import Array
from fieldkit.core.camera import Camera
from fieldkit.core.tasks import run_tasks
from fieldkit.read.photo_cache import load_photo

MIN_EDGES = 40
_PHOTOS = 16
_EDGE_PX = 1000
_MIN_EDGE = 0.03  # of the photo's longer side
_COLOUR_PX = 48
_SAMPLE = 1200  # of edges, of tie points, and of rays to the sky
_NEIGHBOURS = 16
_VANISHING_POINTS = 4


def fibonacci_sphere(count: int) -> Array:
    """Return unit vectors that are spread evenly over the sphere."""
    z, turn = 1 - (2 * np.arange(count) + 1) / count, np.pi * (3 - 5**0.5) * np.arange(count)
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(turn), np.sqrt(1 - z**2) * np.sin(turn), z])


@dataclass(frozen=True)
class VerticalCues:
    """All directions are in the frame of the alignment."""

    rotations: Array  # of the cameras
    tops: Array  # the way that the top of each picture points
    path: Array  # the covariance of the camera positions, with a trace of one
    edges: Array  # the normals of the planes through a straight edge and its camera
    vanishing: list[tuple[Array, float]]  # the directions that many edges share, each with its weight
    normals: Array  # of the site, turned to the cameras
    sky: Array  # rays to what looks like the sky
    sky_share: float
    lawn: Array  # the mean normal of what is green, times the share that is

    @classmethod
    def gather(cls, alignment: Alignment, picture_ups: Array, workers: int | None) -> "VerticalCues":
        cameras, spread = alignment.cameras, np.cov(alignment.centres.T)
        chosen = _sample(np.arange(len(cameras)), _PHOTOS).tolist()
        tree = KDTree(alignment.points_local)
        cues = run_tasks(partial(_extract_cues, alignment, tree), chosen, "Finding the vertical", workers)
        edges, normals, green, sky = map(np.concatenate, zip(*cues, strict=True))
        rotations = np.array([camera.rotation for camera in cameras])
        return cls(
            rotations,
            np.einsum("ij,ijk->ik", picture_ups, rotations),
            spread / max(np.trace(spread), 1e-18),
            edges,
            _find_vanishing_points(_sample(edges, _SAMPLE)),
            _sample(normals, _SAMPLE),
            _sample(sky, _SAMPLE),
            len(sky) / (0.7 * _COLOUR_PX**2 * len(chosen)),
            green @ normals / max(len(normals), 1),
        )

    def score(self, ups: Array) -> Array:
        """Return the summed score of the cues for each of these N x 3 unit directions."""
        across, down, _ = np.abs(np.einsum("nj,cij->inc", ups, self.rotations))
        facing = ups @ self.normals.T
        # However a photo is turned, one of its sides is level.
        roll = 2 * np.log(0.1 + _gaussian(np.minimum(across, down), 3)).mean(1)
        # Most photos are the right way up, and look ahead or down.
        held = 2.5 * ups @ (self.tops - 0.4 * self.rotations[:, 2]).mean(0)
        path = -1.5 * np.einsum("ni,ij,nj->n", ups, self.path, ups)
        # Edges are plumb or level.
        edges = np.zeros(len(ups))
        for direction, weight in self.vanishing:
            plumb = _gaussian(np.linalg.norm(np.cross(ups, direction), axis=1), 3)
            edges += weight * (plumb + 0.7 * _gaussian(ups @ direction, 3))
        # Walls are plumb and the ground is level, but little faces down.
        built = 0.3 + _gaussian(facing, 7) + 1.3 * _gaussian(np.sqrt(1 - np.clip(facing, 0, 1) ** 2), 10)
        faces = (2 * np.log(built) - 5 * np.clip(-2 * facing - 0.6, 0, 1)).sum(1) / max(facing.shape[1], 1)
        sky_weight = 3 * min(self.sky_share / 0.03, 1)
        sky = sky_weight * np.tanh(4 * ups @ self.sky.T).sum(1) / max(len(self.sky), 1)
        lawn = 8 * ups @ self.lawn
        return np.sum([roll, held, path, edges, faces, sky, lawn], axis=0)


def find_edge_planes(cameras: Sequence[Camera], workers: int | None) -> Array:
    """Return the normal of the plane through each long straight edge and its camera, from some photos."""

    def detect(camera: Camera) -> Array:
        return _edge_planes(camera, load_photo(camera, _EDGE_PX))

    sample = [cameras[index] for index in _sample(np.arange(len(cameras)), _PHOTOS)]
    return np.concatenate([np.empty((0, 3)), *run_tasks(detect, sample, "Finding the vertical", workers)])


def _extract_cues(alignment: Alignment, tree: KDTree, index: int) -> tuple[Array, Array, Array, Array]:
    """Return a photo's edge planes, its tie points' normals, which are green, and its rays to the sky."""
    camera, points = alignment.cameras[index], _sample(alignment.points_local[alignment.seen[index]], 300)
    rgb, lens = load_photo(camera, _EDGE_PX), camera.lens.shrink(_COLOUR_PX)
    around = alignment.points_local[tree.query(points, min(_NEIGHBOURS, tree.n))[1]]
    around -= around.mean(1, keepdims=True)
    normals = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][:, :, 0]
    normals *= np.sign(((camera.centre - points) * normals).sum(1, keepdims=True))
    small = cv2.resize(rgb, (lens.width, lens.height), interpolation=cv2.INTER_AREA).astype(np.float32)
    red, green, blue = np.moveaxis(small, 2, 0)
    column, row = np.rint(lens.project(camera.to_camera(points))).astype(int)
    cells = row.clip(0, lens.height - 1), column.clip(0, lens.width - 1)
    tied = np.zeros(red.shape, np.uint8)
    tied[cells] = 1
    even = cv2.morphologyEx(blue, cv2.MORPH_GRADIENT, np.ones((3, 3))) < 12
    bright = (blue >= red - 2) & (blue > max(1.2 * np.median(blue[cells]), 150))
    sky = np.argwhere(even & bright & (cv2.dilate(tied, np.ones((5, 5))) == 0))[:, ::-1]
    rays = lens.rays(sky) @ camera.rotation
    leafy = (green > 1.05 * np.maximum(red, blue))[cells]
    return _edge_planes(camera, rgb), normals, leafy, rays / np.linalg.norm(rays, axis=1, keepdims=True)


def _edge_planes(camera: Camera, rgb: Array) -> Array:
    lens = camera.lens.shrink(_EDGE_PX)
    found = cv2.createLineSegmentDetector().detect(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))[0]
    ends = np.empty((0, 2, 2)) if found is None else found.reshape(-1, 2, 2)
    ends = ends[np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1) > _MIN_EDGE * _EDGE_PX]
    normals = np.cross(lens.rays(ends[:, 0]), lens.rays(ends[:, 1])) @ camera.rotation
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)


def _find_vanishing_points(edges: Array) -> list[tuple[Array, float]]:
    """Return the directions that far more edges share than chance allows, the commonest first."""
    candidates, found, free = fibonacci_sphere(20_000)[:10_000], [], np.ones(len(edges), np.float32)
    along = (np.abs(candidates @ edges.T) < np.radians(1.2)).astype(np.float32)
    for _ in range(_VANISHING_POINTS):
        votes = along @ free
        if votes.max() < max(MIN_EDGES / 2, 3 * np.median(votes)):
            break
        direction = np.linalg.svd(edges[along[votes.argmax()] * free > 0], full_matrices=False)[2][2]
        found.append((direction, 2 * min(float(votes.max()) / len(edges) / 0.15, 1)))
        free *= np.abs(edges @ direction) > np.radians(3)
    return found


def _gaussian(sine: Array, sigma_deg: float) -> Array:
    return np.exp(-0.5 * (sine / np.radians(sigma_deg)) ** 2)


def _sample(values: Array, most: int) -> Array:
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).astype(int)]
