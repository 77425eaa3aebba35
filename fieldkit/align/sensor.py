"""This module turns photos to their sensor's landscape orientation, and gives each an initial lens.

Software turns a photo's pixels and leaves no tag to say so. Turned back, it shares the lens of the others.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pycolmap

from fieldkit.core.arrays import Array
from fieldkit.core.camera import Camera
from fieldkit.read.photos import Photo

_GUESSED_FOCAL = 1.0  # times the longer side, for photos that state none
_FINENESS = 0.75  # the blur that features are found at, over the usual one that tolerances are set for
_QUARTER_TURN = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])


def initial_turns(photo: Photo) -> int:
    """Return the clockwise quarter turns from the stored pixels to the sensor's, give or take a half turn."""
    return int(photo.height > photo.width)


def to_sensor(pixels: Array, photo: Photo, turns: int) -> Array:
    """Turn N x 2 pixels of the stored photo clockwise. Their centres lie at 0.5, as COLMAP has them."""
    width, height = photo.width, photo.height
    for _ in range(turns):
        pixels, width, height = np.column_stack([height - pixels[:, 1], pixels[:, 0]]), height, width
    return pixels


def to_stored(camera: Camera, turns: int) -> Camera:
    """Return the camera of the stored pixels, given that of the sensor, which is ``turns`` further on."""
    lens, rotation = camera.lens, camera.rotation
    for _ in range(-turns % 4):
        k1, k2, p1, p2, k3 = lens.distortion
        lens = replace(
            lens, width=lens.height, height=lens.width, fx=lens.fy, fy=lens.fx,
            cx=lens.height - 1 - lens.cy, cy=lens.cx, distortion=(k1, k2, p2, -p1, k3),
        )  # fmt: skip
        rotation = _QUARTER_TURN @ rotation
    return replace(camera, lens=lens, rotation=rotation)


def downscale_factor(photos: Sequence[Photo], matched_px: int) -> float:
    """Return the full-size pixels to a pixel of tolerance, which is a little less than a matched one."""
    return max(1.0, *(_FINENESS * max(photo.width, photo.height) / matched_px for photo in photos))


def is_factory_calibrated(photos: Sequence[Photo]) -> bool:
    return all(photo.factory_lens for photo in photos)


def initial_lenses(photos: Sequence[Photo]) -> list[pycolmap.Camera]:
    """Return each photo's lens to start from. Photos alike in model, size and zoom share one.

    So does a photo that was saved again without its tags, if only one lens gives photos of its size.
    """
    tagged: dict[tuple[int, int], dict[object, Photo]] = {}
    for photo in photos:
        if photo.model or photo.focal_px:
            tagged.setdefault(_sensor_size(photo), {})[_lens_key(photo)] = photo
    lenses: dict[object, pycolmap.Camera] = {}
    of_photo, keep_factory = [], is_factory_calibrated(photos)
    for photo in photos:
        [like] = alike.values() if len(alike := tagged.get(_sensor_size(photo), {})) == 1 else [photo]
        if _lens_key(like) not in lenses:
            lenses[_lens_key(like)] = _colmap_camera(len(lenses) + 1, like, keep_factory)
        of_photo.append(lenses[_lens_key(like)])
    return of_photo


def describe_lens(lens: pycolmap.Camera) -> dict[str, Any]:
    """Return the arguments that make the lens again, which can be hashed and sent to a cluster."""
    plain = {name: getattr(lens, name) for name in ("camera_id", "width", "height", "has_prior_focal_length")}
    return plain | {"model": lens.model.name, "params": lens.params.tolist()}


def _sensor_size(photo: Photo) -> tuple[int, int]:
    return max(photo.width, photo.height), min(photo.width, photo.height)


def _lens_key(photo: Photo) -> object:
    return photo.model, _sensor_size(photo), photo.focal_px, photo.factory_lens


def _colmap_camera(camera_id: int, photo: Photo, keep_factory: bool) -> pycolmap.Camera:
    lens, (width, height) = photo.factory_lens, _sensor_size(photo)
    if lens is None:
        model, params = "RADIAL", [photo.focal_px or _GUESSED_FOCAL * width, width / 2, height / 2, 0, 0]
    elif keep_factory:
        model = "FULL_OPENCV"
        params = [lens.fx, lens.fy, lens.cx + 0.5, lens.cy + 0.5, *lens.distortion[:5], 0, 0, 0]
    else:
        model, params = "RADIAL", [lens.fx, lens.cx + 0.5, lens.cy + 0.5, *lens.distortion[:2]]
    return pycolmap.Camera(
        camera_id=camera_id,
        model=model,
        params=params,
        width=width,
        height=height,
        has_prior_focal_length=bool(photo.focal_px),
    )
