"""This module runs a survey again from what its record says of its inputs and settings."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from fieldkit.core.errors import InputError
from fieldkit.core.sources import backing_files
from fieldkit.pipeline.job import Options
from fieldkit.pipeline.profile import Profile
from fieldkit.pipeline.run import inspect
from fieldkit.store.geopackage import open_geopackage
from fieldkit.store.manifest import read_survey
from fieldkit.store.paths import Locations
from fieldkit.store.schema import GEOPACKAGE
from fieldkit.store.transaction import require_survey
from fieldkit.survey.record import RunSettings
from fieldkit.survey.survey import Survey

_FILES = ("cloud", "poses", "geo", "gcp", "check_points", "mesh", "area", "exclude", "walls", "model")
_VALUES = {"crs", "gsd_mm", "metres_per_unit", "corners", "size", "close_ups", "drop", "until"}


def redo(out: str | Path, *, workers: int | None = None) -> Survey:
    """Repeat the folder's last ``inspect``, with its corrections as they now stand.

    The cache spares each step that they do not affect.
    """
    require_survey(out := Path(out))
    with open_geopackage(out / GEOPACKAGE, write=False) as database:
        record = read_survey(database, out)[0].record
    settings, locations = record.settings, Locations(out, record.id)

    def find(stored: str) -> Path:
        if not (
            path := next((p for p in locations.candidates(stored) if p.exists() or backing_files(p)), None)
        ):
            raise InputError(
                f"{stored}, from which this survey was made, has been moved or deleted. Say where it is now, "
                "or run 'fieldkit inspect' into the same folder."
            )
        return path.parent if path.name.startswith("*.") else path

    source = find(record.inputs["source"])
    files: dict[str, Any] = dict.fromkeys(settings.automatic, "auto")
    for name in set(_FILES) - files.keys():
        files[name] = find(record.inputs[name]) if name in record.inputs else None
    if "automatic" not in settings.model_fields_set and not _lies_outside(files["cloud"], source):
        files["cloud"] = "auto"  # Format 1 did not record whether the cloud was named or found.
    profile = _recorded_profile(settings)
    if model := profile.tiles.model:
        tiles = profile.tiles.model_copy(update={"model": find(model.as_posix())})
        profile = profile.model_copy(update={"tiles": tiles})
    geoid: Any = settings.geoid
    geoid = geoid if geoid is None or _is_number(geoid) else find(geoid)
    values = settings.model_dump(include=_VALUES)
    return inspect(source, out, Options(profile=profile, geoid=geoid, workers=workers, **files, **values))


def _recorded_profile(settings: RunSettings) -> Profile:
    tables: dict[str, Any] = {}
    for name, field in Profile.model_fields.items():
        if isinstance(field.default, BaseModel):
            tables[name] = settings.load(name, type(field.default))
        elif name in settings.tables:
            tables[name] = settings.tables[name]
    return Profile.model_validate(tables)


def _lies_outside(path: Path | None, folder: Path) -> bool:
    return path is not None and not path.resolve().is_relative_to(folder.resolve())


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
