"""This module turns loose pictures into a survey. Each is a surface, with its own scale or none."""

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np

from fieldkit.align.alignment import Accuracy
from fieldkit.align.gnss import GnssPositions, gnss_positions
from fieldkit.align.gnss_fit import CONSUMER_SIGMA_M
from fieldkit.core.arrays import Array
from fieldkit.core.boxes import block_grid
from fieldkit.core.cache import cached_files
from fieldkit.core.crs import SiteFrame
from fieldkit.core.errors import InputError
from fieldkit.core.messages import Message, collect_apart, pass_on, warn
from fieldkit.core.raster import Grid, ignore_georeferencing_warnings
from fieldkit.core.shapes import Plane
from fieldkit.core.surface import Surface
from fieldkit.core.tasks import run_tasks, worker_count
from fieldkit.detect.score_map import MAX_BLOCKS_AT_ONCE
from fieldkit.ortho.imported import PlacedPicture
from fieldkit.pipeline.job import Job, Journal
from fieldkit.pipeline.picture import (
    copy_picture,
    describe_picture,
    place_as_corrected,
    scope_of_picture,
    search_picture,
)
from fieldkit.pipeline.results import RunResult, SurfaceResult
from fieldkit.pipeline.time_left import expect_surfaces
from fieldkit.read.close_ups import open_close_up
from fieldkit.read.photos import Photo
from fieldkit.survey.photo import SurveyPhoto
from fieldkit.survey.record import PictureRecord

_UNSCALED_PIXEL = 0.00025  # A picture is then about a unit wide, so its defects lie at its GPS place.
_GAP = 0.25  # between pictures on the sheet


@dataclass(frozen=True)
class _CloseUp:
    photo: Photo
    placed: PlacedPicture
    picture: PictureRecord
    xyz_local: Array | None


def survey_close_ups(photos: Sequence[Photo], job: Job) -> RunResult:
    gnss = gnss_positions(photos, job.crs)
    if job.crs and not gnss.frame:
        raise InputError("The pictures have no GPS position, so --crs cannot place them.")
    ids = _number_pictures([job.journal.digest(photo.path) for photo in photos], job)
    with job.journal.timing("ortho"):
        close_ups, notes = _place_all(photos, gnss, ids, job)
    frame = gnss.frame or SiteFrame(None, np.zeros(3))
    frame = replace(frame, scaled=all(one.placed.frame.scaled for one in close_ups))
    if unscaled := sum(not one.placed.frame.scaled for one in close_ups):
        warn(
            f"{unscaled} of the {len(close_ups)} pictures have no scale, so their defects have no sizes. "
            "Click a taped distance or a rectangle on a picture in 'fieldkit review'."
        )
    scope, drawn, left = job.scope, [], 0.0
    for one in close_ups:
        surface = _lay_on_sheet(one, ids[one.picture.digest], left, frame)
        left = math.ceil(surface.grid.bounds[2] / _GAP + 1) * _GAP
        own = [correction for correction in job.corrections if correction.picture == one.picture.digest]
        scope = scope_of_picture(scope, own, one.picture, surface, frame)
        with job.journal.timing("ortho"), open_close_up(one.photo.path) as image:
            placed, ortho = replace(one.placed, frame=frame, surface=surface), job.raster(surface, "ortho")
            drawn.append((surface, cached_files(copy_picture, [ortho], image.files, placed, workers=1)))
    by_id, unsearched = {ids[one.picture.digest]: one for one in close_ups}, []
    kept = {surface.id: relief for surface, relief in scope.apply(drawn, frame)}
    expect_surfaces([surface for surface, _ in drawn if surface.id in kept], job, is_drawn=True)
    for surface, _ in drawn:
        if relief := kept.get(surface.id):
            one = by_id[surface.id]
            result = SurfaceResult(surface, relief, relief.own, [], title=one.photo.name, picture=one.picture)
            unsearched.append((result, one))
        else:
            job.raster(surface, "ortho").unlink()
    surfaces = list(_search_all(unsearched, job))
    listed = [
        _list_photo(photo, xyz, frame, notes) for photo, xyz in zip(photos, gnss.xyz_local, strict=True)
    ]
    return RunResult(frame, _state_accuracy(gnss, close_ups), surfaces, listed, scope=scope, picture_ids=ids)


def _search_all(pictures: Sequence[tuple[SurfaceResult, _CloseUp]], job: Job) -> Iterator[SurfaceResult]:
    """Search several pictures at once, since a small one has too few blocks to keep the cores busy."""
    if not pictures:
        return
    cores, surfaces = worker_count(job.options.workers), [drawn.surface for drawn, _ in pictures]
    blocks = max(len(block_grid(one.grid.shape, job.options.profile.detect.tile_px)) for one in surfaces)
    at_once = max(min(cores, len(pictures), MAX_BLOCKS_AT_ONCE // blocks), 1)
    options = replace(job.options, workers=cores // at_once)

    def search(picture: tuple[SurfaceResult, _CloseUp]) -> tuple[SurfaceResult, list[Message]]:
        (drawn, one), own = picture, replace(job, options=options, journal=Journal())
        with collect_apart(own.journal.messages):
            return search_picture(drawn, one.placed, one.photo.name, own), own.journal.messages

    ahead = (one.id for one in surfaces)
    with (
        job.journal.timing("detect", next(ahead)) if job.options.reaches("detect") else nullcontext(),
        ignore_georeferencing_warnings(),  # Threads restore the filters out of turn.
    ):
        for result, messages in run_tasks(search, pictures, "Searching the pictures", at_once):
            job.journal.forecast.enter("detect", next(ahead, None))
            pass_on(messages)
            yield result


def _number_pictures(digests: Sequence[str], job: Job) -> dict[str, str]:
    """Return the id of each picture by its digest. One that the folder has ever held keeps its own."""
    ids = dict(job.earlier.picture_ids) if job.earlier else {}
    for digest in digests:
        ids.setdefault(digest, f"photo-{len(ids) + 1:02d}")
    return ids


def _place_all(
    photos: Sequence[Photo], gnss: GnssPositions, ids: dict[str, str], job: Job
) -> tuple[list[_CloseUp], dict[str, str]]:
    """Return the pictures to search, by number, and why each other is left out."""
    close_ups, notes = [], {}
    for photo, xyz_local in zip(photos, gnss.xyz_local, strict=True):
        digest = job.journal.digest(photo.path)
        own = [correction for correction in job.corrections if correction.picture == digest]
        if any(correction.kind == "drop" for correction in own):
            notes[photo.name] = "left out in the review"
            continue
        try:
            with open_close_up(photo.path) as image:
                image.read()
                placed = place_as_corrected(image, photo.name, own, job)
        except InputError as error:
            warn(f"Skipped {photo.name}: {error}")
            notes[photo.name] = "it cannot be used"
            continue
        position = photo.position if np.isfinite(xyz_local[0]) else None
        picture = describe_picture(image, photo.name, digest, placed).replace(
            is_close_up=True,
            taken=photo.taken and photo.taken.isoformat(),
            lonlat=position and (position.x, position.y),
        )
        close_ups.append(_CloseUp(photo, placed, picture, np.nan_to_num(xyz_local) if position else None))
    if not close_ups:
        raise InputError(f"{job.journal.inputs['source']}: no picture is left to inspect.")
    numbers = {digest: number for number, digest in enumerate(ids)}
    return sorted(close_ups, key=lambda one: numbers[one.picture.digest]), notes


def _lay_on_sheet(one: _CloseUp, name: str, left: float, frame: SiteFrame) -> Surface:
    """Return the picture's surface, with its middle at its GPS place, or else at the site's zero."""
    rows, columns = one.placed.surface.grid.shape
    pixel = one.placed.surface.grid.pixel if one.placed.frame.scaled else _UNSCALED_PIXEL
    middle = -frame.origin if one.xyz_local is None else one.xyz_local
    shape = Plane.facing(np.array([0, -1, 0]), middle - pixel / 2 * np.array([columns, 0, rows]))
    return Surface(name, "wall", shape, np.array([left, 0]), Grid(left, rows * pixel, pixel, (rows, columns)))


def _list_photo(photo: Photo, xyz_local: Array, frame: SiteFrame, notes: dict[str, str]) -> SurveyPhoto:
    centre = (np.nan_to_num(xyz_local) + frame.origin).tolist() if np.isfinite(xyz_local[0]) else None
    return SurveyPhoto(
        name=photo.name, used=photo.name not in notes, note=notes.get(photo.name), centre=centre
    )


def _state_accuracy(gnss: GnssPositions, close_ups: Sequence[_CloseUp]) -> Accuracy:
    is_nominal = any(one.placed.is_nominal for one in close_ups)
    scale = "; a scale is as given, and holds only if the picture is square-on" * is_nominal
    if not gnss.frame:
        return Accuracy(f"no position{scale}", "arbitrary")
    placed_by = f"the GPS of each picture, which says where the camera stood{scale}"
    return Accuracy(placed_by, gnss.height_reference, horizontal_m=float(np.max(CONSUMER_SIGMA_M[:2])))
