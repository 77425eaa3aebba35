"""The ledger records exactly what was written to the editable layers, so that edits show against it."""

import json
from collections.abc import Collection, Container, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import shapely
from shapely import Geometry

from fieldkit.core.crs import SiteFrame
from fieldkit.core.errors import InputError
from fieldkit.core.findings import Width
from fieldkit.core.messages import warn
from fieldkit.store.derived import SET_ASIDE, set_aside
from fieldkit.store.entries import Anchor, DismissedOutline, Entry, Review
from fieldkit.store.geopackage import Database, Table
from fieldkit.store.schema import EDITABLE, JUDGED, LAYERS
from fieldkit.survey.defect import DEFECT_COLUMNS

_LEDGER = "fieldkit_ledger"
_DISMISSED = "fieldkit_dismissed"


@dataclass(frozen=True)
class LedgerRow:
    layer: str
    outline: Geometry | None
    cells: dict[str, Any]
    width: Width | None
    stranded: Anchor | None


def read_ledger(database: Database) -> tuple[dict[str, LedgerRow], list[DismissedOutline]]:
    """Return the rows as they were written, by ``defect_id``, and the outlines dismissed before that."""
    with _refusing_damage(database):
        return read_written(database), [
            _parse_dismissed(row.cells) for row in ledger_tables(database)[1].rows()
        ]


def read_written(database: Database, ids: Collection[str] | None = None) -> dict[str, LedgerRow]:
    """Return the rows of some defects, or of all, as they were written."""
    with _refusing_damage(database):
        rows = ledger_tables(database)[0].rows(ids, "defect_id")
        outlines = shapely.from_wkb([row.cells["wkb"] for row in rows])
        return {
            row.cells["defect_id"]: _parse_row(row.cells, one)
            for row, one in zip(rows, outlines, strict=True)
        }


def ledger_tables(database: Database) -> tuple[Table, Table]:
    """Return the table of what was written, and that of the dismissed outlines."""
    with _refusing_damage(database):
        if not ((ledger := database.table(_LEDGER)) and (dismissed := database.table(_DISMISSED))):
            raise KeyError(_LEDGER)
    return ledger, dismissed


def editable_tables(database: Database, names: Container[str] = LAYERS) -> dict[str, Table]:
    """Return the editable layers, or some of them, with any column that a person has removed put back."""
    tables = {
        one.name: table for one in EDITABLE if one.name in names and (table := database.table(one.name))
    }
    for table in tables.values():
        table.add_columns(DEFECT_COLUMNS)
    return tables


@contextmanager
def _refusing_damage(database: Database) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, shapely.errors.ShapelyError) as error:
        raise InputError(
            f"{database.path}: the table {_LEDGER} or {_DISMISSED} was changed or removed, so edits cannot "
            "be told from proposals. Restore a copy of the file."
        ) from error


def write_review(database: Database, review: Review, frame: SiteFrame) -> None:
    """Write the editable layers and the ledger. Rows that the review no longer holds are deleted."""
    tables = {layer.name: layer.ensure(database, frame) for layer in EDITABLE}
    staying = {(e.row_layer, e.row.fid) for e in review.entries if e.row and e.row_layer == e.defect.layer}
    for name, table in tables.items():
        for row in table.rows():
            if (name, row.fid) not in staying:
                table.delete(row.fid)
    database.ensure(_LEDGER, {"defect_id": "TEXT", "layer": "TEXT", "wkb": "BLOB", "state": "TEXT"}).clear()
    database.ensure(_DISMISSED, dict.fromkeys(("defect_id", "class", "why", "anchor"), "TEXT")).clear()
    _write_entries(database, review, tables)
    for table in tables.values():
        table.finish()


def write_entries(database: Database, review: Review, in_place_of: Collection[str]) -> None:
    """Write part of a review, in place of the ledger's rows of some ids. All other rows stay as they are."""
    ledger_tables(database)[0].delete_among(in_place_of, "defect_id")
    tables = editable_tables(database, {entry.defect.layer for entry in review.entries})
    _write_entries(database, review, tables)
    for name, table in tables.items():
        if outlines := [e.outline for e in review.entries if e.outline and e.defect.layer == name]:
            table.widen(shapely.total_bounds(outlines).tolist())


def _write_entries(database: Database, review: Review, tables: dict[str, Table]) -> None:
    for entry in review.entries:
        _write_row(entry, tables)
    _write_ledger(database, review)
    for entry in review.overwritten:
        assert entry.row and entry.row_layer
        set_aside(database, entry.row_layer, [entry.row])
    if review.overwritten:
        warn(
            f"Values were typed into measured columns of {len(review.overwritten)} defects, such as "
            f"{review.overwritten[0].defect.defect_id}. They were measured again, and what was typed is kept "
            f"in the table {SET_ASIDE}. Put your own figures in a column of your own."
        )


def _write_row(entry: Entry, tables: dict[str, Table]) -> None:
    defect, row = entry.defect, entry.row
    table, cells = tables[defect.layer], defect.cells()
    if row is None:
        table.insert(cells, entry.outline)
        return
    theirs = [name for name in (*JUDGED, *defect.by_hand) if row.cells.get(name) not in (None, "")]
    changes = {
        name: cell for name, cell in cells.items() if name not in theirs and row.cells.get(name) != cell
    }
    if entry.row_layer != defect.layer:
        table.add_columns(tables[str(entry.row_layer)].columns)
        table.insert(row.cells | changes, entry.outline)
        return
    if entry.moved:
        table.reshape(row.fid, entry.outline)
    table.update(row.fid, changes)


def _write_ledger(database: Database, review: Review) -> None:
    ledger, dismissed = ledger_tables(database)
    ledger.add_index("defect_id")
    for entry in review.entries:
        state = {
            "cells": entry.defect.cells(),
            "width": entry.width and {name: float(value) for name, value in asdict(entry.width).items()},
            "stranded": entry.stranded and entry.stranded.to_json(),
        }
        where = {"layer": entry.defect.layer, "wkb": shapely.to_wkb(entry.outline)}
        ledger.insert({"defect_id": entry.defect.defect_id, "state": json.dumps(state)} | where)
    for one in review.dismissed:
        anchor = json.dumps(one.anchor.to_json())
        dismissed.insert(
            {"defect_id": one.defect_id, "class": one.class_name, "why": one.why, "anchor": anchor}
        )


def _parse_row(cells: dict[str, Any], outline: Geometry | None) -> LedgerRow:
    state = json.loads(cells["state"])
    width = state["width"] and Width(**state["width"] | {"resolved": bool(state["width"]["resolved"])})
    stranded = state["stranded"] and Anchor.from_json(state["stranded"])
    return LedgerRow(cells["layer"], outline, state["cells"], width, stranded)


def _parse_dismissed(cells: dict[str, Any]) -> DismissedOutline:
    return DismissedOutline(
        cells["defect_id"], cells["class"], cells["why"], Anchor.from_json(json.loads(cells["anchor"]))
    )
