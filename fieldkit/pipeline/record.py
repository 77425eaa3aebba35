"""This module makes the record of a run, and keeps it up to date."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fieldkit import __version__
from fieldkit.pipeline.corrections import list_unused
from fieldkit.pipeline.job import Job, Options
from fieldkit.pipeline.late_settings import change_late_settings, inherit_late_settings
from fieldkit.pipeline.profile import Profile
from fieldkit.pipeline.results import RunResult
from fieldkit.read.photos import Photo
from fieldkit.store.paths import Locations, strip_folders
from fieldkit.store.schema import FORMAT_VERSION
from fieldkit.survey.record import (
    PhotoRecord,
    RunRecord,
    RunSettings,
    SurfaceRecord,
)
from fieldkit.survey.survey import Survey


def build_survey(
    result: RunResult, surfaces: list[SurfaceRecord], photos: Sequence[Photo], job: Job, out: Path
) -> Survey:
    """Return the survey that lies in the job's draft, with no defects yet."""
    crs, journal = result.frame.crs, job.journal
    days = [photo.taken.date().isoformat() for photo in photos if photo.taken]
    unused = list_unused(job.corrections, journal.warnings)
    record = RunRecord(
        format_version=FORMAT_VERSION,
        fieldkit=__version__,
        finished=now_utc(),
        flown=min(days, default=None),
        inputs={name: str(path.resolve()) for name, path in journal.inputs.items() if path},
        photos=[PhotoRecord(name=one.name, used=one.used, note=one.note) for one in result.photos],
        settings=_settings(job.options),
        models=job.models.hashes,
        crs=(":".join(crs.to_authority(min_confidence=100) or ()) or crs.name) if crs else None,
        crs_wkt=crs.to_wkt() if crs else None,
        units="metres" if result.frame.scaled else "arbitrary",
        accuracy=result.accuracy,
        control=result.control,
        surfaces=surfaces,
        subject=result.subject,
        corrections={str(one.id): one.description for one in job.corrections if str(one.id) not in unused},
        unused_corrections=unused,
        scaled_by=result.scaled_by,
        picture_ids=result.picture_ids,
        standing_tiles={one.surface.id: one.standing_tiles for one in result.surfaces if one.standing_tiles},
        stage_seconds=journal.seconds,
        warnings=strip_folders(journal.warnings, filter(None, journal.inputs.values())),
    )
    return Survey.from_record(job.draft, record, result.photos, out)


def apply_profile(survey: Survey, profile: Profile) -> Survey:
    """Return the survey with those settings of a profile that apply after the defects have been found."""
    return _with_tables(survey, change_late_settings(survey.record, profile))


def inherit_settings(survey: Survey, before: RunRecord) -> Survey:
    """Return a new survey with its folder's id, added classes and, where it brings none, late settings."""
    record = survey.record.replace(
        id=before.id, added_classes=before.added_classes, carried_from=before.carried_from
    )
    return _with_tables(replace(survey, record=record), inherit_late_settings(before, record))


def stamp_survey(survey: Survey) -> Survey:
    """Return the survey as it is reported now: with an id, and with no folder named in its sentences."""
    record = survey.record
    paths: list[str | Path] = [*record.inputs.values(), survey.out, survey.out.resolve()]
    sentences = strip_folders(record.model_dump(include={"warnings", "photos", "accuracy"}), paths)
    stamps = {"id": record.id or uuid.uuid4().hex, "format_version": FORMAT_VERSION, "reported": now_utc()}
    photos = [photo.replace(note=photo.note and strip_folders(photo.note, paths)) for photo in survey.photos]
    return replace(survey, record=RunRecord(**record.to_json() | sentences | stamps), photos=photos)


def make_paths_portable(survey: Survey) -> Survey:
    """Return the survey with no absolute path in it, and note in the user's cache where the files are."""
    record, locations = survey.record, Locations(survey.out, survey.record.id)

    def shorten(table: dict[str, Any], *keys: str) -> dict[str, Any]:
        return table | {key: locations.shorten(table[key]) for key in keys if isinstance(table.get(key), str)}

    settings = shorten(record.settings.to_json(), "geoid")
    for table, key in (("report", "logo"), ("tiles", "model")):
        if table in settings:
            settings[table] = shorten(settings[table], key)
    previews = {
        name: preview.replace(details=shorten(preview.details, "checkpoint", "lora"))
        for name, preview in record.previews.items()
    }
    inputs = shorten(record.inputs, *record.inputs)
    record = record.replace(inputs=inputs, settings=RunSettings(**settings), previews=previews)
    photos = [p.replace(path=locations.shorten(p.path, p.name)) if p.path else p for p in survey.photos]
    locations.save()
    return replace(survey, record=record, photos=photos)


def now_utc() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _settings(options: Options) -> RunSettings:
    asked = {name: getattr(options, name) for name in RunSettings.model_fields if name != "automatic"}
    asked["automatic"] = [name for name in ("cloud", "mesh") if getattr(options, name) == "auto"]
    if (geoid := options.geoid) is not None:
        asked["geoid"] = str(geoid.resolve() if isinstance(geoid, Path) else geoid)
    return RunSettings(**asked, **options.profile.model_dump(mode="json"))


def _with_tables(survey: Survey, tables: dict[str, Any]) -> Survey:
    record = survey.record.replace(settings=survey.record.settings.replace(**tables))
    return Survey.from_record(survey.folder, record, survey.photos, survey.destination)
