"""The content of ``run.json``. docs/output.md describes it."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from fieldkit.deliver.schema import FORMAT_VERSION
from fieldkit.deliver.settings import Catalogue
from fieldkit.deliver.stored import StoredSurface
from fieldkit.deliver.storing import subject_entry
from fieldkit.deliver.survey import Survey
from fieldkit.pipeline.job import Job
from fieldkit.pipeline.profile import Profile
from fieldkit.read.flight import Flight
from fieldkit.tilework.network import TileNetwork


def run_record(
    survey: Survey, surfaces: Sequence[StoredSurface], flight: Flight | None, job: Job
) -> dict[str, Any]:
    frame, options, journal = survey.frame, job.options, job.journal
    asked = {name: getattr(options, name) for name in ("crs", "gsd_mm", "metres_per_unit", "drop", "until")}
    asked["geoid"] = None if options.geoid is None else str(options.geoid)
    tiles = options.profile.tiles
    days = [photo.taken.date().isoformat() for photo in flight.photos if photo.taken] if flight else []
    return {
        "format_version": FORMAT_VERSION,
        "fieldkit": version("fieldkit"),
        "finished": now_utc(),
        "flown": min(days, default=None),
        "inputs": {name: str(path.resolve()) for name, path in journal.inputs.items() if path},
        "photos": [{"name": photo.name, "used": photo.used, "note": photo.note} for photo in survey.photos],
        "settings": asked | options.profile.model_dump(mode="json"),
        "models": job.detector.model_hashes
        | ({"tiles": TileNetwork(tiles.model).sha256} if tiles.enabled else {}),
        "crs": frame.crs and (":".join(frame.crs.to_authority(min_confidence=100) or ()) or frame.crs.name),
        "crs_wkt": frame.crs.to_wkt() if frame.crs else None,
        "units": "metres" if frame.scaled else "arbitrary",
        "accuracy": asdict(survey.accuracy),
        "control": {
            "points": [asdict(residual) for residual in survey.residuals],
            "rejected": [{"point": one.point, "photo": one.photo} for one in survey.rejected],
        },
        "surfaces": [surface.attributes for surface in surfaces],
        "subject": subject_entry(survey),
        "standing_tiles": {
            one.surface.id: one.standing_tiles for one in survey.surfaces if one.standing_tiles
        },
        "stage_seconds": journal.seconds,
        "warnings": journal.warnings,
    }


def restated(record: dict[str, Any], profile: Profile) -> dict[str, Any]:
    """With those of the profile's settings that apply after the defects have been found."""
    late = profile.model_dump(mode="json", include={*Catalogue.model_fields, "report"})
    return record | {"settings": record["settings"] | late}


def now_utc() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
