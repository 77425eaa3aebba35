"""This module shows a defect on each photo that sees it, at the photo's full resolution."""

import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from pathlib import Path

import cv2
import numpy as np
import shapely

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.camera import Camera, Lens
from fieldkit.core.errors import InputError
from fieldkit.store.crops import decode_view, photo_file, rank_cameras, upright_turns
from fieldkit.store.paths import Locations
from fieldkit.survey.defect import Defect
from fieldkit.survey.photo import SurveyPhoto
from fieldkit.survey.surface import Cover, SurveySurface
from fieldkit.survey.survey import Survey

_LEAST_SHAPE_PX = (360, 480)
_CONTEXT = 1.8  # the size of a view, to that of its defect
_MAX_ANGLE_DEG = 80
_OUTLINE_STEP_PX = 40  # An outline follows the relief, so it needs vertices along its straight parts.
_PROBES, _RAY_STEPS, _CLEAR_PX = 5, 40, 25
_FRAMED = 64  # points of an outline, of which a photo must frame one
_PHOTOS_KEPT, _VIEWS_KEPT = 4, 96


@dataclass(frozen=True)
class PhotoView:
    """A view is the part of one photo round a defect, turned upright."""

    photo: str
    width: int
    height: int
    outline: list[list[list[float]]]  # lines of x and y, in pixels from the view's top left corner
    pixel_mm: float | None  # the size of a pixel at the defect
    angle_deg: float  # by which the photo is off square


class _Poses:
    """The poses of a flight are stacked by lens, so that all its photos are tried at once."""

    def __init__(self, photos: Sequence[SurveyPhoto]) -> None:
        self.photos = photos
        by_lens: dict[Lens, list[SurveyPhoto]] = defaultdict(list)
        for photo in photos:
            if photo.lens:
                by_lens[photo.lens].append(photo)
        self._stacks = [
            (lens, some, np.array([one.centre for one in some]), np.array([one.rotation for one in some]))
            for lens, some in by_lens.items()
        ]

    def framing(self, xyz_site: Array) -> list[SurveyPhoto]:
        """Return the photos that have any of these points in their frame."""
        found: list[SurveyPhoto] = []
        for lens, photos, centres, rotations in self._stacks:
            xyz_camera = (xyz_site - centres[:, None]) @ rotations.swapaxes(1, 2)
            found += compress(photos, lens.margin_px(*lens.project(xyz_camera)).max(axis=1) > 0)
        return found


class PhotoViews:
    """Threads may share this. It keeps the last few photos decoded, and many more views as JPEGs."""

    def __init__(self) -> None:
        self._cameras: dict[tuple[str, Path, str], Camera] = {}
        self._photo_lock = threading.Lock()
        self._photo = lru_cache(_PHOTOS_KEPT)(decode_view)
        self._jpeg = lru_cache(_VIEWS_KEPT)(self._cut)
        self._poses = _Poses(())

    def views(self, survey: Survey, defect: Defect) -> list[PhotoView]:
        """Return the views of the photos that are at hand, the closest and squarest first."""
        if not (on := survey.surfaces.get(defect.surface or "")):
            return []
        outline_site = _lift_outline(defect, on)
        return [_describe(one, outline_site, defect, on) for one in self._seeing(survey, defect)]

    def jpeg(self, survey: Survey, defect: Defect, photo: str) -> bytes:
        """Return the pixels of one view. Nothing is drawn on them."""
        on = survey.surfaces.get(defect.surface or "")
        cameras = self._at_hand(survey, [one for one in survey.photos if one.name == photo])
        if not (on and cameras and (box := _frame(cameras[0], _lift_outline(defect, on)))):
            raise InputError(f"{photo} is not at hand, or does not show {defect.defect_id}.")
        return self._jpeg(cameras[0], box)

    def _at_hand(self, survey: Survey, photos: Sequence[SurveyPhoto]) -> list[Camera]:
        """Return the cameras whose photos are there. Each stays the same object, since it keys the caches."""
        locations, run = Locations(survey.out, survey.record.id), survey.record.finished
        return [
            self._cameras.get(key := (photo.name, path, run))
            or self._cameras.setdefault(key, photo.camera(path))
            for photo in photos
            if photo.lens and (path := photo_file(photo, locations))
        ]

    def _seeing(self, survey: Survey, defect: Defect) -> list[Camera]:
        if not (on := survey.surfaces.get(defect.surface or "")):
            return []
        if self._poses.photos is not survey.photos:
            self._poses = _Poses(survey.photos)
        xyz_site = np.vstack(outline_site := _lift_outline(defect, on))
        cameras = self._at_hand(survey, self._poses.framing(xyz_site[:: len(xyz_site) // _FRAMED + 1]))
        cameras = [
            camera
            for camera in rank_cameras(defect, on, cameras, len(cameras))
            if _frame(camera, outline_site) and _sight_line(camera, defect, on)[1] < _MAX_ANGLE_DEG
        ]
        hidden = _find_hidden(xyz_site[:: len(xyz_site) // _PROBES + 1], cameras, survey, on)
        return [
            one for one, gone in zip(cameras, hidden, strict=True) if not gone or one.name == defect.photo
        ]

    def _cut(self, camera: Camera, box: Box) -> bytes:
        with self._photo_lock:  # Two threads would otherwise decode the same photo.
            rgb = self._photo(camera)
        if rgb is None:
            raise InputError(f"{camera.path} is damaged, or has been resized since the survey.")
        bgr = cv2.cvtColor(np.rot90(rgb[box.slices], upright_turns(camera)), cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, 92))[1].tobytes()


def _lift_outline(defect: Defect, on: SurveySurface) -> list[Array]:
    """Return each line, ring or point of a defect in site coordinates."""
    assert defect.geometry_layer is not None
    parts = shapely.get_parts(defect.geometry_layer.segmentize(_OUTLINE_STEP_PX * on.grid.pixel))
    lines = shapely.get_rings(parts) if defect.geometry_layer.area else parts
    return [on.to_site(shapely.get_coordinates(line)) for line in lines]


def _frame(camera: Camera, outline_site: list[Array]) -> Box | None:
    """Return the part of the photo to show, or None if no part of the defect is in it."""
    column, row = camera.project(np.vstack(outline_site))
    rowcol = np.column_stack([row, column])[camera.lens.margin_px(column, row) > 0]
    if not len(rowcol):
        return None
    whole = np.array([camera.lens.height, camera.lens.width])
    least = _LEAST_SHAPE_PX[:: -1 if upright_turns(camera) % 2 else 1]
    shape = np.clip(_CONTEXT * np.ptp(rowcol, axis=0), least, whole).astype(int)
    corner = ((rowcol.min(axis=0) + rowcol.max(axis=0) - shape) / 2).astype(int).clip(0, whole - shape)
    return Box(*corner.tolist(), *(corner + shape).tolist())


def _sight_line(camera: Camera, defect: Defect, on: SurveySurface) -> tuple[float, float]:
    """Return the distance from a defect to the camera, and the angle to the surface's normal in degrees."""
    xy_layer = shapely.get_coordinates(shapely.centroid(defect.geometry_layer))
    distance = float(np.linalg.norm(away := camera.centre - on.to_site(xy_layer)[0]))
    return distance, math.degrees(math.acos(np.clip(away @ on.outward(xy_layer)[0] / distance, -1, 1)))


def _describe(camera: Camera, outline_site: list[Array], defect: Defect, on: SurveySurface) -> PhotoView:
    box = _frame(camera, outline_site)
    assert box
    projected = (np.column_stack(camera.project(line)) for line in outline_site)
    lines = [xy[camera.lens.margin_px(*xy.T) > -1e4] + 0.5 - (box.left, box.top) for xy in projected]
    height, width = box.shape
    for _ in range(upright_turns(camera)):
        lines = [np.column_stack([xy[:, 1], width - xy[:, 0]]) for xy in lines]
        height, width = width, height
    distance, angle_deg = _sight_line(camera, defect, on)
    pixel_mm = round(1000 * distance / camera.lens.fx, 2) if on.record.pixel_size_m else None
    outline = [xy.round(1).tolist() for xy in lines if len(xy)]
    return PhotoView(camera.name, width, height, outline, pixel_mm, round(angle_deg, 1))


def _find_hidden(xyz_site: Array, cameras: Sequence[Camera], survey: Survey, on: SurveySurface) -> Array:
    """Return whether the survey's own surfaces hide all of these points from each camera."""
    away = np.reshape([camera.centre for camera in cameras], (-1, 1, 3)) - xyz_site
    lengths = np.linalg.norm(away, axis=2)
    shares = np.geomspace(np.minimum(_CLEAR_PX * on.grid.pixel / lengths, 1), 1, _RAY_STEPS, axis=-1)
    samples = xyz_site[:, None] + shares[..., None] * away[:, :, None]
    blocked = np.zeros(lengths.shape, bool)
    # The plan's relief runs over the eaves, and would hide every wall beneath them.
    blocking = [one for one in survey.surfaces.values() if one.sheet != "plan" or on.sheet == "plan"]
    for surface in blocking if cameras else ():
        xy_layer, off = surface.to_layer(samples.reshape(-1, 3))
        covered = (surface.cover_at(xy_layer) != Cover.OUTSIDE).reshape(shares.shape)
        behind = (off < 0).reshape(shares.shape)
        # On its way to the camera, a ray that is blocked comes out through the face of what blocks it.
        blocked |= (behind[..., :-1] & ~behind[..., 1:] & covered[..., :-1] & covered[..., 1:]).any(axis=2)
    return np.asarray(blocked.all(axis=1))
