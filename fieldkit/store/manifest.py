"""The table ``fieldkit_info`` holds what fieldkit keeps in the GeoPackage for itself, as JSON by key."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field
from pyproj.exceptions import CRSError

from fieldkit.core.errors import InputError
from fieldkit.store.authored import read_authored
from fieldkit.store.derived import keeping_digests
from fieldkit.store.entries import SurfaceMark
from fieldkit.store.geopackage import Database
from fieldkit.store.migrations import upgrade_photo, upgrade_record
from fieldkit.store.new_columns import add_new_columns
from fieldkit.store.prices import apply_prices
from fieldkit.store.schema import FORMAT_VERSION
from fieldkit.survey.photo import SurveyPhoto
from fieldkit.survey.record import Record, RunRecord
from fieldkit.survey.survey import Survey

MANIFEST = "fieldkit_info"


class Manifest(Record):
    format_version: int = FORMAT_VERSION
    record: RunRecord
    photos: list[SurveyPhoto] = Field(default=[])
    imagery: list[str] = Field(default=[])  # digests of the photos, picture or cloud; none in format 1
    places: list[dict[str, Any]] = Field(default=[])  # footprints of the surfaces of all runs so far
    marks: dict[str, SurfaceMark] = Field(default={})
    last_number: int | None = None  # the highest that any defect has had; None until the layers are upgraded
    digests: dict[str, list[str]] = Field(default={})  # of the derived layers' rows, as written
    draft: str | None = None  # the name of the draft that was committed with it


def read_survey(database: Database, out: Path) -> tuple[Survey, Manifest]:
    """Return the survey that the GeoPackage of a folder records, with no defects yet, and its manifest.

    Layers of format 1 are upgraded on the way: in the file if it is being written, and otherwise in memory.
    """
    values = read_values(database)
    try:
        values["photos"] = [upgrade_photo(photo, out) for photo in values["photos"]]
        values["record"] = upgrade_record(values["record"])
        manifest = Manifest.model_validate(values)
        survey = Survey.from_record(out, manifest.record, manifest.photos)
        survey = replace(survey, authored=read_authored(database))
    except (ArithmeticError, AttributeError, CRSError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{database.path}: its record of the run is damaged. Restore a copy, or choose another -o."
        ) from error
    survey = apply_prices(database, survey)
    if manifest.last_number is None:
        database.allow_changes()
        with keeping_digests(database, manifest.digests) as digests:
            add_new_columns(database, survey.frame)
        # An earlier release would take the new columns for a person's own, and lose the numbers.
        upgraded = {"format_version": FORMAT_VERSION, "last_number": 0, "digests": digests}
        manifest = manifest.replace(**upgraded)
        write_values(database, upgraded)
    return survey, manifest


def read_values(database: Database) -> dict[str, Any]:
    """Return the table as it stands. A file that this release cannot safely change is refused."""
    table, path = database.table(MANIFEST), database.path
    try:
        values = {row.cells["key"]: json.loads(row.cells["value"]) for row in table.rows()} if table else {}
        if values["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer fieldkit. Upgrade fieldkit to open it.")
        values["record"]["surfaces"]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} was not written by fieldkit, or its table {MANIFEST} was changed. Choose another folder."
        ) from error
    return values


def write_manifest(database: Database, manifest: Manifest) -> None:
    write_values(database, manifest.replace(format_version=FORMAT_VERSION).to_json())


def write_values(database: Database, values: dict[str, Any]) -> None:
    """Write some keys of the manifest, and leave the others."""
    table = database.ensure(MANIFEST, {"key": "TEXT", "value": "TEXT"})
    fids = {row.cells["key"]: row.fid for row in table.rows()}
    for key, value in values.items():
        cells = {"key": key, "value": json.dumps(value, allow_nan=False)}
        if key in fids:
            table.update(fids[key], cells)
        else:
            table.insert(cells)
