"""The table ``fieldkit_corrections`` lists a survey's corrections. A person may delete its rows in a GIS."""

import json
from collections.abc import Collection
from pathlib import Path

from fieldkit.core.errors import InputError
from fieldkit.store.geopackage import Database, open_geopackage
from fieldkit.store.schema import GEOPACKAGE
from fieldkit.survey.correction import CorrectionRecord

_TABLE = "fieldkit_corrections"
_COLUMNS = {"kind": "TEXT", "description": "TEXT", "details": "TEXT"}


def read_corrections(database: Database) -> list[CorrectionRecord]:
    """Return the corrections, the oldest first. An id is a row's fid, which SQLite never gives twice."""
    corrections, table = [], database.table(_TABLE)
    for row in table.rows() if table else ():
        try:
            named = {"id": row.fid, "kind": row.cells["kind"], "description": row.cells["description"] or ""}
            corrections.append(CorrectionRecord(**json.loads(row.cells["details"]) | named))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{database.path}: row {row.fid} of {_TABLE} is damaged. Delete it.") from error
    return corrections


def stored_corrections(out: Path) -> list[CorrectionRecord]:
    """Return the corrections of an output folder, which need not hold a survey yet."""
    if not (out / GEOPACKAGE).is_file():
        return []
    with open_geopackage(out / GEOPACKAGE, write=False) as database:
        return read_corrections(database)


def insert_correction(database: Database, correction: CorrectionRecord) -> CorrectionRecord:
    """Store a correction, and return it with its id."""
    details = correction.model_dump_json(exclude={"id", *_COLUMNS}, exclude_defaults=True)
    cells = {"kind": correction.kind, "description": correction.description, "details": details}
    database.ensure(_TABLE, _COLUMNS).insert(cells)
    return read_corrections(database)[-1]


def delete_corrections(database: Database, ids: Collection[int]) -> None:
    if table := database.table(_TABLE):
        for fid in ids:
            table.delete(fid)
