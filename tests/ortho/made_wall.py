"""A flat, textured wall and exact photos of it, which the tests of the ortho stage share."""

import cv2
import numpy as np
from PIL import Image

from fieldkit.core.camera import Camera, Lens
from fieldkit.core.raster import Grid
from fieldkit.core.shapes import Plane
from fieldkit.core.surface import Surface
from fieldkit.dense.cloud import Cloud
from fieldkit.dense.surfels import fit_surfels
from fieldkit.ortho.exposure import solve_exposures
from fieldkit.ortho.settings import OrthoSettings
from fieldkit.surfaces.visibility import DiscOccluder, Visibility

PIXEL = 0.01
SHEET = Plane.facing(np.array([0.0, -1, 0]), np.zeros(3))
WALL = Surface("wall-01", "wall", SHEET, np.zeros(2), Grid(-1.8, 1.2, PIXEL, (240, 360)))
LENS = Lens(440, 330, 400, 400, 219.5, 164.5)
AS_SHOT = OrthoSettings(white_balance="as-shot", lift_shade=False)

_COLROW = np.dstack(np.meshgrid(range(LENS.width), range(LENS.height)))
_RAYS = LENS.rays(_COLROW).reshape(LENS.height, LENS.width, 3)
_RADIUS2 = ((_COLROW - (LENS.cx, LENS.cy)) ** 2).sum(-1) / (LENS.cx**2 + LENS.cy**2)  # 1 in the corners
_STONES = (
    np.random.default_rng(0).uniform(100, 140, (200, 200)).astype(np.float32).repeat(10, 0).repeat(10, 1)
)


def photograph(folder, east, distance=5.0, *, aim=0.0, gain=1.0, falloff=0.0, blur_px=0.5, van=None):
    """Return a camera that stands at ``east`` and looks at the wall at ``aim``, and write its photo.

    ``falloff`` is the log of the light lost in the corners. ``van`` is the span of ``u`` that something
    dark covers in this photo alone.
    """
    centre = np.array([east, -distance, 0.0])
    rotation = Plane.facing(centre - (aim, 0, 0), centre).axes * [[1], [-1], [-1]]
    rays = _RAYS @ rotation
    u, _, v = np.moveaxis(centre + rays * (distance / np.maximum(rays[..., 1:2], 1e-3)), 2, 0)
    at = np.float32([u / PIXEL + 1000, v / PIXEL + 1000]).clip(0, 1999)
    grey = cv2.remap(_STONES, *at, cv2.INTER_LINEAR)
    if van:
        grey[(u > van[0]) & (u < van[1]) & (np.abs(v) < 0.4)] = 30
    grey = cv2.GaussianBlur(grey, (0, 0), blur_px) * np.exp(-falloff * _RADIUS2)
    path = folder / f"{len(list(folder.iterdir()))}.png"
    rgb = np.rint(grey[..., None] * np.broadcast_to(gain, 3)).clip(0, 255).astype(np.uint8)
    Image.fromarray(rgb).save(path, compress_level=0)
    return Camera(path.name, path, LENS, rotation, centre)


def panel(left, right, distance):
    """Return the points of an upright panel as high as the wall, and ``distance`` in front of it."""
    u, v = np.mgrid[left:right:0.03, -1.2:1.2:0.03].reshape(2, -1)
    return np.column_stack([u, np.full_like(u, -distance), v]).astype(np.float32)


def compensate(cameras, *obstacles):
    """Return the visibility of the wall behind these obstacles, and the correction of each photo."""
    surfels = fit_surfels(Cloud(np.concatenate([panel(-1.8, 1.8, 0), *obstacles]), None), 6 * PIXEL)
    visibility = Visibility(cameras, DiscOccluder(surfels))
    return visibility, solve_exposures(visibility, surfels, AS_SHOT, 1)
