"""This module runs the stages that turn an orthophoto or one photo into a survey."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fieldkit.align.alignment import Accuracy
from fieldkit.core.cache import cached_files
from fieldkit.core.crs import SiteFrame
from fieldkit.core.errors import InputError
from fieldkit.core.messages import warn
from fieldkit.core.surface import Surface
from fieldkit.ortho.imported import PlacedPicture, place_photo, place_picture, write_placed_picture
from fieldkit.ortho.rectification import Rectangle
from fieldkit.pipeline.corrections import LocatedCorrection, RunFrame, fit_scale, warn_unused, widen_scope
from fieldkit.pipeline.job import Job
from fieldkit.pipeline.results import RunResult, SurfaceResult
from fieldkit.pipeline.search import detect_defects
from fieldkit.pipeline.time_left import expect_surfaces
from fieldkit.read.images import ImageFile
from fieldkit.surfaces.relief import Relief
from fieldkit.surfaces.scope import Scope
from fieldkit.survey.correction import CorrectionRecord
from fieldkit.survey.record import PictureRecord


def survey_picture(path: Path, job: Job) -> RunResult:
    with job.journal.timing("ortho"):
        with ImageFile(path) as image:
            placed, picture, scope = _place(image, job)
        ortho = job.raster(placed.surface, "ortho")
        relief = cached_files(copy_picture, [ortho], image.files, placed, workers=job.options.workers)
    [(surface, relief)] = scope.apply([(placed.surface, relief)], placed.frame)
    expect_surfaces([surface], job, is_drawn=True)
    surveyed = search_picture(
        SurfaceResult(surface, relief, relief.own, [], picture=picture), placed, path.name, job
    )
    return RunResult(placed.frame, _state_accuracy(placed, path.name), [surveyed], scope=scope)


def place_as_corrected(
    image: ImageFile, name: str, corrections: Sequence[CorrectionRecord], job: Job
) -> PlacedPicture:
    """Place a photo by its own corrections, or else by the options. A rectangle says more than a distance."""
    options = job.options
    taped = [LocatedCorrection(one, np.array(one.points)) for one in corrections if one.kind == "distance"]
    if squared := [one for one in corrections if one.kind == "corners"]:
        width, height = squared[-1].metres
        return place_photo(image, name, None, Rectangle(np.array(squared[-1].points), (width, height)))
    if pixel_m := fit_scale(taped):
        return place_photo(image, name, 1000 * pixel_m)
    return place_photo(image, name, options.gsd_mm, options.rectangle)


def describe_picture(image: ImageFile, name: str, digest: str, placed: PlacedPicture) -> PictureRecord:
    to_ortho = placed.rectification.to_ortho.tolist() if placed.rectification else None
    return PictureRecord(name=name, digest=digest, shape=image.shape, to_ortho=to_ortho)


def scope_of_picture(
    scope: Scope,
    corrections: Sequence[CorrectionRecord],
    picture: PictureRecord,
    on: Surface,
    frame: SiteFrame,
) -> Scope:
    """Return the scope without what was left out on this picture."""
    located = []
    for correction in (one for one in corrections if one.kind == "exclude"):
        xy_layer = on.grid.to_xy(picture.in_ortho(np.array(correction.points)))
        if len(xy_layer := xy_layer[np.isfinite(xy_layer).all(axis=1)]) > 2:
            xyz_site = on.to_local(xy_layer, np.zeros(len(xy_layer))) + frame.origin
            located.append(LocatedCorrection(correction, xyz_site))
    return widen_scope(scope, located)


def copy_picture(ortho: Path, files: list[Path], placed: PlacedPicture, *, workers: int | None) -> Relief:
    with ImageFile(files[0]) as image:
        return write_placed_picture(image, placed, ortho, workers)


def search_picture(drawn: SurfaceResult, placed: PlacedPicture, name: str, job: Job) -> SurfaceResult:
    surveyed = detect_defects(drawn, placed.frame.scaled, None, job)
    findings = [replace(finding, views=1, photo=name) for finding in surveyed.findings]
    return replace(surveyed, findings=findings, has_own_scale=placed.frame.scaled)


def _place(image: ImageFile, job: Job) -> tuple[PlacedPicture, PictureRecord | None, Scope]:
    """Place a picture by its coordinates. One that has none is a photo, and corrections hold its pixels."""
    options, name = job.options, image.path.name
    if image.transform and options.corners:
        raise InputError(f"{image.path} has coordinates, so it is square already. Leave out --corners.")
    if placed := place_picture(image, options.gsd_mm, job.crs):
        return placed, None, RunFrame(placed.frame, {}, job.imagery).widen_scope(job.scope, job.corrections)
    own = [one for one in job.corrections if one.picture == job.journal.digest(image.path)]
    for correction in (one for one in job.corrections if one not in own):
        warn_unused(correction, "it was made on other imagery")
    placed = place_as_corrected(image, name, own, job)
    if not (placed.frame.scaled or placed.oblique):
        warn(
            f"{image.path} has no scale, so nothing is given in metres. Run again with --gsd-mm, or with "
            "--corners and --size."
        )
    picture = describe_picture(image, name, job.journal.digest(image.path), placed)
    return placed, picture, scope_of_picture(job.scope, own, picture, placed.surface, placed.frame)


def _state_accuracy(placed: PlacedPicture, name: str) -> Accuracy:
    if placed.frame.crs:
        return Accuracy(f"the georeferencing of {name}, of no stated accuracy", "none: every Z is 0")
    if placed.rectification:
        placed_by = "no position; squared up by a taped rectangle, so sizes hold only in its plane"
    elif placed.oblique:
        placed_by = f"no position and no scale, since {name} is not square-on"
    elif placed.is_nominal:
        placed_by = "no position; the scale is as given, and holds only if square-on"
    else:
        placed_by = "no position" + ("" if placed.frame.scaled else " and no scale")
    return Accuracy(placed_by, "arbitrary")
