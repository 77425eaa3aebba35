"""The table ``report_text`` holds the authored text in one row. Only a person ever fills it."""

from collections.abc import Mapping

from pydantic import ValidationError

from fieldkit.core.errors import InputError
from fieldkit.store.derived import set_aside
from fieldkit.store.geopackage import Database, Table
from fieldkit.survey.authored import LABELS, MAX_LINE, PROSE_FIELDS, AuthoredText, as_text

REPORT_TEXT = "report_text"
_COLUMNS = {name: "TEXT" if name in PROSE_FIELDS else f"TEXT({MAX_LINE})" for name in LABELS}


def read_authored(database: Database) -> dict[str, str]:
    """Return the fields that are filled in. If a person has added rows, the last that fills a field wins."""
    table = database.table(REPORT_TEXT)
    return {
        name: text
        for row in (table.rows() if table else [])
        for name in LABELS
        if (cell := row.cells.get(name)) is not None and (text := as_text(str(cell)))
    }


def write_authored(database: Database, changes: Mapping[str, str | None]) -> None:
    """Store the fields that are named, and leave the others. An empty one falls back on the profile's."""
    try:
        checked = AuthoredText.model_validate({name: text or "" for name, text in changes.items()})
    except ValidationError as error:
        faults = (f"{LABELS.get(str(one['loc'][0]), one['loc'][0])}: {one['msg']}" for one in error.errors())
        raise InputError(f"The report's text was not saved. {'; '.join(faults)}.") from error
    table = ensure_authored(database)
    for row in table.rows():
        table.update(row.fid, {name: getattr(checked, name) or None for name in changes})


def ensure_authored(database: Database) -> Table:
    """Return the table, with an empty row if it has none, so that QGIS has a form to fill in."""
    table = database.ensure(REPORT_TEXT, _COLUMNS)
    if not table.rows():
        table.insert({"title": None})
    return table


def set_authored_aside(database: Database) -> bool:
    """Empty the table for another site, and keep a copy of it. Return whether it held any text."""
    if has_text := bool(read_authored(database)):
        table = ensure_authored(database)
        set_aside(database, REPORT_TEXT, table.rows())
        table.clear()
    return has_text
