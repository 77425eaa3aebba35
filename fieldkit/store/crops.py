"""A crop is a small JPEG of one defect, so that the folder shows its evidence without the flight."""

import hashlib
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
import shapely

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.camera import Camera
from fieldkit.core.sources import backing_files
from fieldkit.core.tasks import raise_if_cancelled, run_tasks
from fieldkit.read.photos import UnusablePhotoError, decode_photo
from fieldkit.store.entries import Review
from fieldkit.store.ownership import CROPS, is_our_crop
from fieldkit.store.paths import Locations
from fieldkit.survey.defect import Defect
from fieldkit.survey.orthophotos import Orthophotos, grid_around, high_pass, open_orthophotos
from fieldkit.survey.photo import SurveyPhoto
from fieldkit.survey.surface import SurveySurface
from fieldkit.survey.survey import Survey

_LEAST_PX, _MOST_PX = 320, 900
_PHOTOS_TRIED = 3
_WORKERS, _BATCH = (
    2,
    100,
)  # Each worker needs its own photos in memory, and opens the orthophotos for a batch.
_MIN_LIKENESS = 0.25  # with less, something stands between the camera and the wall


def write_crops(defects: Sequence[Defect], survey: Survey) -> list[Defect]:
    """Write the crops that are missing: from the best photo that is at hand, or else the orthophoto."""
    surfaces, locations, done = survey.surfaces, Locations(survey.out, survey.record.id), list(defects)
    cameras = [photo.camera(path) for photo in survey.photos if (path := photo_file(photo, locations))]
    wanted = [
        i for i, d in enumerate(done) if d.surface and "crop" not in d.by_hand and not survey.crop_file(d)
    ]
    choices = {i: rank_cameras(done[i], surfaces[str(done[i].surface)], cameras) for i in wanted}
    # In this order, each photo and each block of an orthophoto is decoded about once.
    wanted.sort(key=lambda i: ([c.name for c in choices[i][:2]], done[i].surface, _block(done[i], surfaces)))
    pixels = lru_cache(_WORKERS * _PHOTOS_TRIED)(decode_view)

    def crop_batch(batch: list[int]) -> list[Defect]:
        with open_orthophotos() as orthos:
            cropper = _Cropper(survey, orthos, pixels)
            return [cropper.crop(defects[index], choices[index]) for index in batch]

    batches = [wanted[start : start + _BATCH] for start in range(0, len(wanted), _BATCH)]
    cropped = chain.from_iterable(run_tasks(crop_batch, batches, "Cutting out each defect", _WORKERS))
    for index, defect in zip(wanted, cropped, strict=True):
        done[index] = defect
    return done


def drop_stale_crops(review: Review, survey: Survey) -> Review:
    """A reshaped defect is cropped again, unless that would trade its photo for the orthophoto."""
    if not (used := {entry.defect.photo for entry in review.entries if entry.needs_width}):
        return review
    locations = Locations(survey.out, survey.record.id)
    away = {
        photo.name
        for photo in survey.photos
        if photo.name in used and photo.path and not photo_file(photo, locations)
    }
    entries = [
        replace(e, defect=e.defect.without_crop()) if e.needs_width and e.defect.photo not in away else e
        for e in review.entries
    ]
    return replace(review, entries=entries)


def photo_file(photo: SurveyPhoto, locations: Locations) -> Path | None:
    """Return where an aligned photo now lies, if it is at hand."""
    return next(filter(backing_files, locations.candidates(photo.path) if photo.path else ()), None)


def rank_cameras(
    defect: Defect, on: SurveySurface, cameras: Sequence[Camera], most: int = _PHOTOS_TRIED
) -> list[Camera]:
    """Return the cameras that frame a defect: the one that it names, then the closest and squarest."""
    if not cameras:
        return []
    xy_layer = shapely.get_coordinates(defect.geometry_layer)
    xyz_site = on.to_site(xy_layer[:: len(xy_layer) // 8 + 1])
    away = np.array([camera.centre for camera in cameras]) - xyz_site.mean(axis=0)
    worth = (
        [camera.lens.fx for camera in cameras] * (away @ on.outward(xy_layer[:1])[0]) / (away**2).sum(axis=1)
    )
    facing = [cameras[index] for index in np.argsort(-worth) if worth[index] > 0]
    whole, partly = [], []
    for camera in sorted(facing, key=lambda camera: camera.name != defect.photo):
        framed = camera.lens.margin_px(*camera.project(xyz_site)) > 0
        if framed.all() or (framed.any() and camera.name == defect.photo):
            whole.append(camera)
        elif framed.any():
            partly.append(camera)
        if len(whole) == most:
            break
    return (whole + partly)[:most]


class _Cropper:
    def __init__(self, survey: Survey, orthos: Orthophotos, pixels: Callable[[Camera], Array | None]) -> None:
        self._survey, self._orthos, self._pixels = survey, orthos, pixels

    def crop(self, defect: Defect, cameras: Sequence[Camera]) -> Defect:
        """Write the defect's crop, and return the defect with the names of that and of its photo."""
        raise_if_cancelled()
        photo, rgb = self._cut(defect, self._survey.surfaces[str(defect.surface)], cameras)
        crop = None if rgb is None else _save(rgb, defect.defect_id, self._survey)
        photo = defect.photo if "photo" in defect.by_hand or not photo else photo
        return replace(defect, photo=photo, crop=crop)

    def _cut(
        self, defect: Defect, on: SurveySurface, cameras: Sequence[Camera]
    ) -> tuple[str | None, Array | None]:
        geometry = defect.geometry_layer
        assert geometry is not None
        if camera := next((camera for camera in cameras if self._shows(camera, defect, on)), None):
            colrow = np.column_stack(
                camera.project(shapely.get_coordinates(defect.outline_site, include_z=True))
            )
            photo = self._pixels(camera)
            assert photo is not None
            crop = _from_photo(photo, colrow[camera.lens.margin_px(*colrow.T) > -1e4])
            return camera.name, np.ascontiguousarray(np.rot90(crop, upright_turns(camera)))
        if not (path := on.raster("ortho")):
            return None, None
        grid = grid_around(geometry.bounds, on.grid.pixel, _LEAST_PX, _MOST_PX)
        rgba = self._orthos.read(path, grid)
        box = Box.around(rgba[..., 3] == 255) if (rgba[..., 3] == 255).any() else Box(0, 0, *grid.shape)
        rgb = cv2.cvtColor(rgba[box.slices], cv2.COLOR_RGBA2RGB)
        return None, _draw_brackets(rgb, grid.part(box).to_colrow(np.reshape(geometry.bounds, (2, 2))))

    def _shows(self, camera: Camera, defect: Defect, on: SurveySurface) -> bool:
        assert defect.geometry_layer is not None
        if (photo := self._pixels(camera)) is None:
            return False
        if camera.name == defect.photo:
            return True
        xy_layer = grid_around(defect.geometry_layer.bounds, 3 * on.grid.pixel, 48, 96).centres()
        places = camera.project(on.to_site(xy_layer.reshape(-1, 2)).reshape(*xy_layer.shape[:2], 3))
        column, row = (axis.astype(np.float32) for axis in places)
        seen = np.dstack(
            [
                cv2.remap(photo, column, row, cv2.INTER_LINEAR),
                (camera.lens.margin_px(column, row) > 0) * np.uint8(255),
            ]
        )
        likeness = cv2.matchTemplate(
            high_pass(seen), high_pass(self._orthos.at(on, xy_layer)), cv2.TM_CCORR_NORMED
        )
        return bool(likeness[0, 0] >= _MIN_LIKENESS)


def decode_view(camera: Camera) -> Array | None:
    """Return the photo of a camera, unless it is damaged or has been resized."""
    try:
        rgb = decode_photo(camera.path)
    except UnusablePhotoError:
        return None
    return rgb if rgb.shape[:2] == (camera.lens.height, camera.lens.width) else None


def _block(defect: Defect, surfaces: Mapping[str, SurveySurface]) -> tuple[float, ...]:
    assert defect.geometry_layer is not None
    left, bottom = defect.geometry_layer.bounds[:2]
    return bottom // (1024 * surfaces[str(defect.surface)].grid.pixel), left


def _from_photo(photo: Array, colrow: Array) -> Array:
    low, high = (
        end.clip(0, np.subtract(photo.shape[1::-1], 1)) for end in (colrow.min(axis=0), colrow.max(axis=0))
    )
    grid = grid_around((low[0], -high[1], high[0], -low[1]), 1, _LEAST_PX, max(photo.shape) * 2)
    top, left = round(-grid.top), round(grid.left)
    box = Box(top, left, top + grid.shape[0], left + grid.shape[1]).expand(
        0, (photo.shape[0], photo.shape[1])
    )
    scale = min(_MOST_PX / max(box.shape), 1)
    rgb = cv2.resize(photo[box.slices], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return _draw_brackets(rgb, (np.array([low, high]) - (box.left, box.top)) * scale)


def upright_turns(camera: Camera) -> int:
    """Return the anticlockwise quarter turns that stand a photo upright. A view straight down has no top."""
    right, down, _ = camera.rotation[:, 2]
    return round(math.atan2(right, -down) / (math.pi / 2)) % 4 if math.hypot(right, down) > 0.5 else 0


def _draw_brackets(rgb: Array, corners: Array) -> Array:
    """Draw brackets just clear of the defect, so that none of it is painted over."""
    (left, top), (right, bottom) = (
        (corners.min(axis=0) - 10).astype(int),
        (corners.max(axis=0) + 10).astype(int),
    )
    arm = min(14, (right - left) // 3, (bottom - top) // 3)
    brackets = [
        np.array([(x + dx, y), (x, y), (x, y + dy)], np.int32)
        for x, dx in ((left, arm), (right, -arm))
        for y, dy in ((top, arm), (bottom, -arm))
    ]
    for colour, thickness in (((30, 30, 30), 3), ((255, 255, 255), 1)):
        cv2.polylines(rgb, brackets, False, colour, thickness)
    return rgb


def _save(rgb: Array, defect_id: str, survey: Survey) -> str:
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), (cv2.IMWRITE_JPEG_QUALITY, 88))[
        1
    ].tobytes()
    stem, digest = re.sub("[^A-Za-z0-9-]", "_", defect_id)[:40], hashlib.sha256(jpeg).hexdigest()
    # A person may have retouched the crop that has the usual name.
    names = (f"{CROPS}/{stem}_{digest[:length]}.jpg" for length in range(8, len(digest)))
    name = next(name for name in names if not (path := survey.out / name).exists() or is_our_crop(path))
    (survey.folder / CROPS).mkdir(exist_ok=True)
    (survey.folder / name).write_bytes(jpeg)
    return name
