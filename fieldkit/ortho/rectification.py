"""This module squares up an oblique photo of a flat wall, by a rectangle of known size that it shows."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.errors import InputError
from fieldkit.core.messages import warn
from fieldkit.core.raster import Grid
from fieldkit.core.raster_reader import bounding_box
from fieldkit.read.images import ImageFile

_SIDE_M = (0.005, 200)
_LEAST_SIDE_PX = 20
_COARSEST = 2.5  # The photo is cut off where its pixels are this many times as large as the result's.
_MOST_GROWTH = 16  # of the number of pixels
_FOCAL_LENGTHS = np.geomspace(0.35, 6, 40)  # in longer sides of the photo
_ASPECT_TOLERANCE = 1.25


@dataclass(frozen=True)
class Rectangle:
    corners_colrow: Array  # 4 x 2, clockwise from the top left
    size_m: tuple[float, float]  # its width and height

    def __post_init__(self) -> None:
        if not all(_SIDE_M[0] <= side <= _SIDE_M[1] for side in self.size_m):
            raise InputError(
                f"The size {self._size} is impossible. Give the rectangle's width and height in metres, each "
                f"from {_SIDE_M[0]} to {_SIDE_M[1]}."
            )
        sides = np.roll(self.corners_colrow, -1, axis=0) - self.corners_colrow
        following = np.roll(sides, -1, axis=0)
        turns = sides[:, 0] * following[:, 1] - sides[:, 1] * following[:, 0]
        lengths = np.linalg.norm(sides, axis=1)
        if not (np.isfinite(lengths).all() and lengths.min() >= _LEAST_SIDE_PX):
            raise self._error(f"must be at least {_LEAST_SIDE_PX} px apart")
        if (turns < 0).all():
            raise self._error("run anticlockwise")
        if not shapely.Polygon(self.corners_colrow).is_valid:
            raise self._error("are crossed")
        if (turns < 0.05 * lengths * np.roll(lengths, -1)).any():
            raise self._error("cannot be those of a rectangle, since one is flat or points inwards")

    def require_within(self, shape: tuple[int, int], name: str) -> None:
        if not ((self.corners_colrow >= -1) & (self.corners_colrow <= shape[::-1])).all():
            raise self._error(f"do not all lie in {name}, which is {shape[1]} x {shape[0]} px when upright")

    def homography(self) -> Array:
        """Return the mapping from the photo's pixels to metres, right and up from the bottom left corner."""
        width, height = self.size_m
        xy_wall = np.array([(0, height), (width, height), (width, 0), (0, 0)], np.float32)
        matrix = cv2.getPerspectiveTransform(self.corners_colrow.astype(np.float32), xy_wall)
        return matrix / (matrix[2] @ (*self.corners_colrow.mean(axis=0), 1))

    def warn_if_misshapen(self, shape: tuple[int, int], name: str) -> None:
        """Warn if no ordinary lens would show a rectangle of these proportions in this way."""
        x, y, z = np.linalg.inv(self.homography())[:, :2]  # how a metre right and a metre up are seen
        off_axis = np.hypot(x - z * shape[1] / 2, y - z * shape[0] / 2)
        right, up = np.hypot(off_axis, np.outer(_FOCAL_LENGTHS * max(shape), z)).T
        if (right / up).min() > _ASPECT_TOLERANCE or (up / right).min() > _ASPECT_TOLERANCE:
            warn(
                f"The rectangle in {name} does not look as if it were {self._size} m. Check that its width "
                "comes first, and that the first corner is the top left one."
            )

    @property
    def _size(self) -> str:
        return "{:g}x{:g}".format(*self.size_m)

    def _error(self, fault: str) -> InputError:
        corners = " ".join(f"({column:.0f}, {row:.0f})" for column, row in self.corners_colrow)
        return InputError(
            f"The corners {corners} {fault}. Give the top left, top right, bottom right and bottom left."
        )


@dataclass(frozen=True)
class Rectification:
    grid: Grid  # in metres, with its bottom left corner at zero
    to_ortho: Array  # the homography from the photo's pixels to the grid's
    least_depth: float  # the least third coordinate under ``to_ortho`` of a pixel that is kept

    @classmethod
    def fit(cls, rectangle: Rectangle, shape: tuple[int, int], name: str) -> "Rectification":
        """Cover the photo, but for the far part of the wall, where it has too little detail."""
        rectangle.require_within(shape, name)
        to_wall, (rows, columns) = rectangle.homography(), shape
        # Where the third coordinate is w, a pixel covers det / w^3 square metres. It is 1 in the rectangle.
        nearest = max(1, to_wall[2] @ (columns / 2, rows / 2, 1))
        pixel = float(f"{math.sqrt(abs(np.linalg.det(to_wall)) / nearest**3):.3g}")
        at_corners = rectangle.corners_colrow @ to_wall[2, :2] + to_wall[2, 2]
        least_depth = float(min(nearest / _COARSEST ** (2 / 3), at_corners.min()))
        rim = shapely.get_coordinates(shapely.box(-0.5, -0.5, columns - 0.5, rows - 0.5).segmentize(8))
        kept = np.vstack([rim[rim @ to_wall[2, :2] + to_wall[2, 2] >= least_depth], rectangle.corners_colrow])
        xy_wall = apply_homography(to_wall, kept)
        (left, bottom), (right, top) = xy_wall.min(axis=0).tolist(), xy_wall.max(axis=0).tolist()
        grid = Grid.covering(left, bottom, right, top, pixel)
        if math.prod(grid.shape) > _MOST_GROWTH * rows * columns:
            raise InputError(
                f"The corners and the size show {name} to be too oblique to measure on. Check them, or "
                "photograph the wall more squarely."
            )
        to_grid = np.array(
            [(1 / pixel, 0, -left / pixel - 0.5), (0, -1 / pixel, top / pixel - 0.5), (0, 0, 1)]
        )
        return cls(Grid(0.0, grid.shape[0] * pixel, pixel, grid.shape), to_grid @ to_wall, least_depth)

    def draw(self, image: ImageFile, box: Box) -> Array:
        """Return a block of the squared-up picture as RGBA."""
        to_photo = np.linalg.inv(self.to_ortho)
        rows, columns = np.mgrid[box.slices]
        places = np.dstack([columns, rows, np.ones(box.shape)]) @ to_photo.T
        kept = (places[..., 2] > 0) & (places[..., 2] * self.least_depth <= 1)
        colrow = places[..., :2] / np.where(kept, places[..., 2], 1)[..., None]
        kept &= ((colrow > -0.5) & (colrow < np.subtract(image.shape[::-1], 0.5))).all(axis=2)
        if not kept.any():
            return np.zeros((*box.shape, 4), np.uint8)
        source = bounding_box(colrow[kept], 4).expand(0, image.shape)
        rgb, valid = image.read(source)
        where = (colrow - (source.left, source.top)).astype(np.float32)
        kept &= cv2.remap(valid.view(np.uint8), where, None, cv2.INTER_NEAREST).view(bool)
        rgb = cv2.remap(rgb, where, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        return np.dstack([rgb, np.full(box.shape, 255, np.uint8)]) * kept[..., None]


def apply_homography(matrix: Array, xy: Array) -> Array:
    """Map N x 2 points. One beyond the horizon becomes NaN."""
    mapped = xy @ matrix[:, :2].T + matrix[:, 2]
    return mapped[:, :2] / np.where(mapped[:, 2:] > 0, mapped[:, 2:], np.nan)
