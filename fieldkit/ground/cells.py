"""This module bins points into the cells of a grid, and samples a grid at points."""

import math

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.kernels import kernel
from fieldkit.core.raster import Grid


def grid_over(bounds: tuple[float, float, float, float], pixel: float) -> Grid:
    """Return a grid over ``bounds`` with cell edges at multiples of ``pixel``, so that blocks share them."""
    left, bottom, right, top = (value / pixel for value in bounds)
    first, last = math.floor(left + 1e-9), math.ceil(top - 1e-9)
    shape = max(last - math.floor(bottom + 1e-9), 1), max(math.ceil(right - 1e-9) - first, 1)
    return Grid(first * pixel, last * pixel, pixel, shape)


def cell_of(grid: Grid, xyz: Array) -> Array:
    """Return each point's cell as an index into the flattened grid. Points outside get the nearest cell."""
    result, xyz = np.empty(len(xyz), np.int64), np.ascontiguousarray(xyz, float)
    _locate(*grid.shape, float(grid.left), float(grid.top), float(grid.pixel), xyz, result)
    return result


def lowest_per_cell(cell: Array, value: Array, size: int, skip: int = 0) -> Array:
    """Return for each of ``size`` cells the index of its point of least ``value``, or -1 if it is empty.

    A crowded cell passes over one point in twenty, at most ``skip``, as likely noise.
    """
    ranked = np.full((size, skip + 1), -1, np.int32)
    _rank(cell, np.ascontiguousarray(value), ranked)
    if not skip:
        return ranked[:, 0]
    return ranked[np.arange(size), np.minimum(np.bincount(cell, minlength=size) // 20, skip)]


def nearest_known(known: Array) -> tuple[Array, Array]:
    """Return for each cell the distance in cells to the nearest ``known`` one, and its rank among them."""
    distance, label = cv2.distanceTransformWithLabels(
        (~known).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return distance, label - 1


def fill_nearest(values: Array, default: float = 0.0) -> Array:
    known = np.isfinite(values)
    return values[known][nearest_known(known)[1]] if known.any() else np.full(values.shape, default)


def sample(grid: Grid, values: Array, xyz: Array) -> Array:
    """Interpolate ``values`` at the points. The outermost half cell continues the slope inside it."""
    result = np.empty(len(xyz))
    values, xyz = np.ascontiguousarray(values, float), np.ascontiguousarray(xyz)
    _bilinear(values, float(grid.left), float(grid.top), float(grid.pixel), xyz, result)
    return result


def resample(grid: Grid, values: Array, target: Grid) -> Array:
    """Interpolate ``values`` at the cell centres of ``target``."""
    rows, columns = target.shape
    xy = np.empty((rows, columns, 2))
    xy[..., 0] = target.left + (np.arange(columns) + 0.5) * target.pixel
    xy[..., 1] = target.top - (np.arange(rows)[:, None] + 0.5) * target.pixel
    return sample(grid, values, xy.reshape(-1, 2)).reshape(target.shape)


def slope(values: Array, pixel: float) -> Array:
    """Return the rise over run at each cell."""
    along, across = (
        cv2.Sobel(values, cv2.CV_64F, *order, ksize=1, borderType=cv2.BORDER_REPLICATE)
        for order in ((1, 0), (0, 1))
    )
    return np.sqrt(along**2 + across**2) / (2 * pixel)


@kernel("i8, i8, f8, f8, f8, f8[:,::1], i8[::1]")
def _locate(rows: int, columns: int, left: float, top: float, pixel: float, xy: Array, result: Array) -> None:
    for point in range(len(xy)):
        row, column = int((top - xy[point, 1]) / pixel), int((xy[point, 0] - left) / pixel)
        result[point] = max(min(row, rows - 1), 0) * columns + max(min(column, columns - 1), 0)


@kernel("i8[::1], f8[::1], i4[:,::1]")
def _rank(cell: Array, value: Array, ranked: Array) -> None:
    for point in range(len(cell)):
        carried = point
        for place in range(ranked.shape[1]):
            held = ranked[cell[point], place]
            if held < 0 or value[carried] < value[held]:
                ranked[cell[point], place] = carried
                carried = held
                if held < 0:
                    break


@kernel("f8[:,::1], f8, f8, f8, f8[:,::1], f8[::1]")
def _bilinear(values: Array, left: float, top: float, pixel: float, xy: Array, result: Array) -> None:
    rows, columns = values.shape
    for point in range(len(xy)):
        y, x = (top - xy[point, 1]) / pixel - 0.5, (xy[point, 0] - left) / pixel - 0.5
        row, column = max(min(int(y), rows - 2), 0), max(min(int(x), columns - 2), 0)
        down, right = row + (rows > 1), column + (columns > 1)
        upper = values[row, column] + (x - column) * (values[row, right] - values[row, column])
        lower = values[down, column] + (x - column) * (values[down, right] - values[down, column])
        result[point] = upper + (y - row) * (lower - upper)
