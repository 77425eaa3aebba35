"""This module crops and undistorts the parts of the photos in which one block of a surface is matched."""

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.camera import Camera
from fieldkit.core.reprojection import NODE_PX, find_source_box, map_ideal_view

_MARGIN_PX = 48
_MAX_NODES = 256
_LOG_BRIGHTNESS = np.log(np.arange(256, dtype=np.float32) / 12 + 1.1)  # of each grey level


def crop_photo(camera: Camera, grey: Array, xyz_local: Array, pitch: float) -> tuple[Array, Array]:
    """Return the log brightness round these points, and the matrix that projects onto it.

    The crop has no distortion, and a pixel to each ``pitch``.
    """
    lens, xyz_camera = camera.lens.resize(*grey.shape[::-1]), camera.to_camera(xyz_local.reshape(-1, 3))
    framed = xyz_camera[lens.margin_px(*lens.project(xyz_camera)) > -0.1 * lens.width]
    if not len(framed):
        return np.full((16, 16), np.nan, np.float32), np.eye(3, 4)
    focal = min(float(np.median(framed[:, 2])) / pitch, lens.fx)
    xy = focal * framed[:, :2] / framed[:, 2:]
    corner = xy.min(0) - _MARGIN_PX
    node_counts = np.ceil((xy.max(0) + _MARGIN_PX - corner) / NODE_PX).astype(int)
    columns, rows = np.minimum(node_counts, _MAX_NODES).tolist()
    at = list(map_ideal_view(lens, np.eye(3), focal, corner, (rows * NODE_PX, columns * NODE_PX)))
    inside = (at[0] >= 0) & (at[0] <= lens.width - 1) & (at[1] >= 0) & (at[1] <= lens.height - 1)
    if (shrink := lens.fx / focal) > 1.3 and inside.any():
        source = find_source_box(at[0], at[1], inside, 4)
        grey = cv2.GaussianBlur(grey[source.slices], (0, 0), 0.4 * np.sqrt(shrink**2 - 1))
        at = [at[0] - source.left, at[1] - source.top]
    picture = cv2.LUT(cv2.remap(grey, at[0], at[1], cv2.INTER_LINEAR), _LOG_BRIGHTNESS)
    picture[~np.pad(inside[NODE_PX:-NODE_PX, NODE_PX:-NODE_PX], NODE_PX)] = np.nan
    inner = np.array([[focal, 0, -corner[0]], [0, focal, -corner[1]], [0, 0, 1]]) @ camera.rotation
    return picture, np.column_stack([inner, -inner @ camera.centre])


def stack_crops(crops: list[tuple[Array, Array]], factor: int) -> tuple[Array, Array]:
    """Return the crops, made smaller by ``factor``, in one array; and their matrices."""
    rows, columns = np.max([picture.shape for picture, _ in crops], axis=0) // factor
    pictures = np.full((len(crops), rows, columns), np.nan, np.float32)
    for layer, (picture, _) in zip(pictures, crops, strict=True):
        small = cv2.resize(picture, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
        layer[: small.shape[0], : small.shape[1]] = small
    shift = 0.5 / factor - 0.5
    shrink = np.array([[1 / factor, 0, shift], [0, 1 / factor, shift], [0, 0, 1]])
    return pictures, np.array([shrink @ matrix for _, matrix in crops], np.float32)


def sample_crops(crops: list[tuple[Array, Array]], chosen: Array, xyz_local: Array) -> Array:
    """Return the log brightness of each place in the crop that is ``chosen`` for it."""
    drawn = np.zeros(chosen.shape, np.float32)
    for index in np.unique(chosen[chosen >= 0]):
        picture, matrix = crops[index]
        projected: Array = cv2.transform(xyz_local, matrix)
        column, row, depth = np.moveaxis(projected, 2, 0)
        seen = cv2.remap(picture, column / depth, row / depth, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        np.copyto(drawn, seen, where=(chosen == index) & np.isfinite(seen))
    return drawn
