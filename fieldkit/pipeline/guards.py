"""These checks refuse a run that would harm what its output folder holds."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from fieldkit.core.crs import reproject_xy
from fieldkit.core.errors import InputError
from fieldkit.core.messages import inform
from fieldkit.export.deliverables import DOCUMENTS
from fieldkit.export.qgis.projects import ELEVATIONS, SITE
from fieldkit.pipeline.inputs import RunInputs
from fieldkit.pipeline.job import Job, Options
from fieldkit.read.cloud import CLOUD_SUFFIXES
from fieldkit.read.flight import Flight
from fieldkit.read.images import SUFFIXES
from fieldkit.restore.previews import preview_names
from fieldkit.review.edits import read_review
from fieldkit.review.history import RunHistory, SurfaceFootprint
from fieldkit.store.geopackage import open_geopackage
from fieldkit.store.manifest import read_survey
from fieldkit.store.migrations import complete_digests
from fieldkit.store.schema import GEOPACKAGE, RUN_FILE
from fieldkit.store.transaction import Draft, is_survey_data, listed_files
from fieldkit.survey.record import RunRecord, SurfaceRecord

_TOP_LEVEL = (RUN_FILE, SITE, ELEVATIONS, "cloud.laz", "dtm.tif", "dsm.tif", *DOCUMENTS)
_FAR_M = 1000  # Photos this far from all of the last flight's show another site.
_LEAST_KEPT = 0.5  # of the extent of a survey, by one that takes its place unasked
_INPUTS = ("one picture", "loose pictures", "a point cloud", "a flight")  # from the one that gives least


def check_output_folder(draft: Draft, inputs: Iterable[Path]) -> tuple[RunHistory, RunRecord | None]:
    """Refuse, before the long work, a folder that could not take the results. Return what it holds."""
    out, history, record, earlier = draft.out, RunHistory(), None, listed_files(draft.out)
    if (out / GEOPACKAGE).exists():
        history, record = _read_history(out)
        earlier = record.files
    else:  # SQLite would play the log of a deleted file into the new one
        replace(draft, overwrite=False).require_free([f"{GEOPACKAGE}-wal", f"{GEOPACKAGE}-journal"], {})
    replaced = {(out / name).resolve() for name in (*earlier, *_TOP_LEVEL)} | {out.resolve()}
    pictures = [*out.glob("surfaces/*/ortho.tif"), *out.glob("surfaces/*/restored.tif")]
    replaced = (replaced | {path.resolve() for path in pictures}) - {(out / GEOPACKAGE).resolve()}
    if clash := next((path for path in inputs if path.resolve() in replaced), None):
        raise InputError(f"{clash} is an input, and the results would be written over it. Choose another -o.")
    draft.require_free([*_TOP_LEVEL, *(path.relative_to(out).as_posix() for path in pictures)], earlier)
    previews = {name for folder in out.glob("surfaces/*") for name in preview_names(folder.name)}
    surveyed = [name for name in earlier if is_survey_data(name) and name not in previews]
    draft.require_unchanged(surveyed, complete_digests(out, earlier), "inspect")
    draft.require_closed(name for name in earlier if name.endswith((".tif", ".pdf", ".docx", ".xlsx")))
    return history, record


def keep_later_stages(options: Options, history: RunHistory, out: Path) -> Options:
    """Return the options, with a last stage that leaves the folder no less complete than it is."""
    if history.reviewed and not options.reaches("ortho"):
        raise InputError(
            f"{out} holds a review, which --until {options.until} would leave with no orthophotos. "
            "Choose another -o."
        )
    if options.overwrite or not history.until or options.reaches(history.until):
        return options
    if not options.reaches("detect"):
        raise InputError(
            f"{out} holds results of later stages, which --until {options.until} would remove. "
            "Choose another -o, or give --overwrite."
        )
    inform(f"{out} holds a report, so this run goes on to bring that up to date.")
    return replace(options, until="deliver")


def refuse_distant_flight(
    flight: Flight, imagery: Collection[str], history: RunHistory, draft: Draft
) -> None:
    """Refuse at once a flight that its GPS puts far from the folder's. The rest are told apart once drawn."""
    old = [photo.centre[:2] for photo in history.photos if photo.centre]
    crs, is_known = history.frame and history.frame.crs, not set(imagery).isdisjoint(history.imagery)
    fixes = [photo.position for photo in flight.photos if photo.position]
    if draft.overwrite or is_known or not (history.imagery and old and crs and fixes):
        return
    xy = np.array([(fix.x, fix.y) for fix in fixes if fix.crs == fixes[0].crs])
    middle = np.median(reproject_xy(xy, fixes[0].crs, crs), axis=0)
    if not np.linalg.norm(old - middle, axis=1).min() < _FAR_M:
        raise another_site_error(flight.folder, draft.out)


def refuse_lesser_input(source: Path, inputs: RunInputs, earlier: RunRecord | None, draft: Draft) -> None:
    """Refuse at once an input that gives less than the folder's did, such as a cloud after a flight."""
    if not earlier or draft.overwrite:
        return
    now = _input_rank(source, bool(inputs.flight), inputs.options.close_ups)
    before = _input_rank(Path(earlier.inputs["source"]), bool(earlier.photos), earlier.settings.close_ups)
    if now < before:
        raise _loss_error(
            draft.out, f"it was made from {_INPUTS[before]}, and {source} is only {_INPUTS[now]}"
        )


def refuse_smaller_survey(before: RunRecord, now: RunRecord, job: Job, draft: Draft) -> None:
    """Refuse a run that would lose most of the stored survey, given the records of both.

    A run may be asked for less. One that has all of the last run's imagery loses nothing for good.
    """
    scope, asked = job.scope, before.settings.tables.get("surfaces", {})
    is_asked = any(asked.get(key, value) != value for key, value in now.settings.tables["surfaces"].items())
    if draft.overwrite or is_asked or scope.area or scope.exclude or scope.drop or scope.drop_if_found:
        return
    old, new = set(job.history.imagery), set(job.imagery)
    if not old:  # Format 1 recorded no digests.
        old, new = ({photo.name for photo in record.photos} for record in (before, now))
    if old and old <= new:
        return
    # A plan may be far larger than the walls, and is the lesser part of a survey that has any.
    has_walls = any(surface.kind != "plan" for surface in before.surfaces)
    scaled = before.units == now.units == "metres"
    had, has = (
        sum(_extent(one, scaled) for one in record.surfaces if one.kind != "plan" or not has_walls)
        for record in (before, now)
    )
    if has < _LEAST_KEPT * had:
        source = job.journal.inputs["source"]
        raise _loss_error(draft.out, f"{source} gives only {has / had:.0%} as much surface")


def _input_rank(source: Path, has_photos: bool, is_close_ups: bool) -> int:
    """Return the index of an input in ``_INPUTS``."""
    if is_close_ups:
        return 1
    if has_photos and source.suffix.lower() not in CLOUD_SUFFIXES:
        return 3
    return 0 if source.suffix.lower() in SUFFIXES else 2


def _extent(surface: SurfaceRecord, scaled: bool) -> float:
    """Return the area of a surface in square metres, or else in pixels."""
    if scaled:
        return (surface.inspected_m2 or 0) + (surface.unseen_m2 or 0)
    return surface.frame.rows * surface.frame.columns


def _loss_error(out: Path, why: str) -> InputError:
    return InputError(
        f"Most of the survey in {out} would be lost: {why}. Choose another -o, or give --overwrite to "
        "replace that survey. Nothing was changed."
    )


def another_site_error(source: Path | str, out: Path) -> InputError:
    return InputError(
        f"{out} holds the survey of another site: nothing in it matches {source}. Choose another -o, or "
        "give --overwrite to replace that survey and its review. Nothing was changed."
    )


def _read_history(out: Path) -> tuple[RunHistory, RunRecord]:
    with open_geopackage(out / GEOPACKAGE, write=True):
        pass  # A locked file is refused now. It is then only read, so that a refused run upgrades nothing.
    with open_geopackage(out / GEOPACKAGE, write=False) as database:
        survey, manifest = read_survey(database, out)
        surfaces = {name: surface.without_relief() for name, surface in survey.surfaces.items()}
        reviewed = read_review(database, replace(survey, surfaces=surfaces)).begun
    record, places = survey.record, list(map(SurfaceFootprint.from_json, manifest.places))
    until = "deliver" if "report.pdf" in record.files else record.settings.until
    run = manifest.imagery, record.flown, until, record.inputs["source"]
    return RunHistory(survey.frame, survey.photos, places, reviewed, *run), record
