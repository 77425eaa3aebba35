"""This module rebuilds the derived layers on every run, without losing what a person put in them."""

import hashlib
import json
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, TypeAlias

import shapely
from shapely import Geometry

from fieldkit.core.messages import warn
from fieldkit.store.geopackage import Columns, Database, Row, Table
from fieldkit.store.schema import DERIVED, EDITABLE, MARKED, SURFACE_LAYERS, Layer
from fieldkit.survey.defect import DEFECT_COLUMNS
from fieldkit.survey.footprints import outline_footprint
from fieldkit.survey.survey import Survey

Feature: TypeAlias = tuple[Geometry | None, Mapping[str, Any]]
Digests: TypeAlias = dict[str, list[str]]  # by layer, of each row as it was written

SET_ASIDE = "fieldkit_set_aside"


def write_derived(database: Database, survey: Survey, before: Digests) -> Digests:
    digests, features = {}, _features(survey)
    for layer in DERIVED:
        columns = _written_columns(database, layer)
        table = layer.ensure(database, survey.frame)
        table.add_columns(columns)
        written = set(before.get(layer.name, ()))
        lost, digests[layer.name] = _replace_rows(table, columns, features[layer.name], written)
        if lost:
            set_aside(database, layer.name, lost)
            warn(
                f"The layer {layer.name} is rebuilt on every run, and {len(lost)} of its rows had been "
                f"edited. They are kept in the table {SET_ASIDE}. Edit defects in the layers whose names end "
                "in _cracks, _areas and _points."
            )
        table.finish()
    return digests


@contextmanager
def keeping_digests(database: Database, before: Digests) -> Iterator[Digests]:
    """Yield the digests that hold after columns are renamed, so that no row is taken for an edited one."""
    tables, after = [layer for layer in DERIVED if database.table(layer.name)], dict(before)

    def read(layer: Layer) -> tuple[Table, Columns]:
        table = database.table(layer.name)
        assert table
        return table, _written_columns(database, layer)

    edited = {}
    for table, columns in map(read, tables):
        generated, written = _generated_columns(table, columns), set(before.get(table.name, ()))
        suspect = _edited_rows(table.rows(), generated, written).values()
        # The digests of format 1 cover a surface's title too.
        edited[table.name] = _edited_rows(suspect, {*generated, "title"}, written)
    yield after
    for table, columns in map(read, tables):
        untouched = (row for row in table.rows() if row.fid not in edited[table.name])
        after[table.name] = [_digest(row, _generated_columns(table, columns)) for row in untouched]


def set_aside(database: Database, layer: str, rows: Sequence[Row]) -> None:
    """Keep a copy of rows that are about to be written over."""
    table = database.ensure(SET_ASIDE, {"saved": "TEXT", "layer": "TEXT", "cells": "TEXT", "wkt": "TEXT"})
    saved = datetime.now(UTC).isoformat(timespec="seconds")
    for row in rows:
        cells = json.dumps(row.cells, ensure_ascii=False, default=bytes.hex)
        table.insert(
            {"saved": saved, "layer": layer, "cells": cells, "wkt": row.geometry and row.geometry.wkt}
        )


def _replace_rows(
    table: Table, columns: Columns, features: Sequence[Feature], written: set[str]
) -> tuple[list[Row], list[str]]:
    """Rows that stay keep their other columns.

    Return those in which a person's work was replaced, and the digests of all that the table now holds.
    """
    key, rows, generated = next(iter(columns)), table.rows(), _generated_columns(table, columns)
    digests = {row.fid: _digest(row, generated) for row in rows}
    lost = {row.fid: row for row in rows if digests[row.fid] not in written}
    by_key = {row.cells[key]: row for row in reversed(rows)}
    staying, changed = set(), []
    for geometry, attributes in features:
        cells = {name: attributes.get(name) for name in columns if name in table.columns}
        if not (row := by_key.pop(cells[key], None)):
            changed.append(table.insert(cells, geometry))
            continue
        staying.add(row.fid)
        table.update(row.fid, news := {name: cell for name, cell in cells.items() if row.cells[name] != cell})
        if has_moved := row.geometry != geometry:
            table.reshape(row.fid, geometry)
        changed += [row.fid] * bool(news or has_moved)
    for row in rows:
        if row.fid not in staying:
            table.delete(row.fid)
            del digests[row.fid]
            if any(cell is not None for name, cell in row.cells.items() if name not in columns):
                lost[row.fid] = row
    digests |= {row.fid: _digest(row, generated) for row in table.rows(changed)}
    return list(lost.values()), list(digests.values())


def _edited_rows(rows: Iterable[Row], columns: Container[str], written: set[str]) -> dict[int, Row]:
    return {row.fid: row for row in rows if _digest(row, columns) not in written}


def _written_columns(database: Database, layer: Layer) -> Columns:
    return {**layer.columns, **own_columns(database)} if layer.columns is DEFECT_COLUMNS else layer.columns


def _generated_columns(table: Table, columns: Columns) -> set[str]:
    """Return the columns that a person has no reason to edit."""
    return {name for name in columns if not (table.name in SURFACE_LAYERS and name in MARKED)}


def _digest(row: Row, columns: Container[str]) -> str:
    """Empty cells are left out, so that a new column changes nothing."""
    filled = {name: cell for name, cell in row.cells.items() if name in columns and cell is not None}
    content = json.dumps(filled, default=bytes.hex, sort_keys=True).encode()
    return hashlib.sha256(content + (row.geometry.wkb if row.geometry else b"")).hexdigest()[:12]


def own_columns(database: Database) -> dict[str, str]:
    """Return the columns that people added to the editable layers."""
    tables = filter(None, (database.table(layer.name) for layer in EDITABLE))
    return {
        name: kind for table in tables for name, kind in table.columns.items() if name not in DEFECT_COLUMNS
    }


def _features(survey: Survey) -> dict[str, list[Feature]]:
    features: dict[str, list[Feature]] = {layer.name: [] for layer in DERIVED}
    for defect in survey.defects:
        cells = defect.own | defect.cells()
        features["defects"].append((defect.point_site, cells))
        features["defects_3d"].append((None if defect.shape == "point" else defect.outline_site, cells))
    for one in survey.surfaces.values():
        cells = one.record.to_json()
        footprint = outline_footprint(one, with_relief=True) if one.is_placed else None
        features["surfaces"].append((footprint, cells | {"frame": json.dumps(cells["frame"])}))
        if one.sheet == "elevation":
            features["elevation_surfaces"].append((shapely.box(*one.grid.bounds), cells))
        if one.unseen:
            cells = {"surface": one.id, "area_m2": one.record.unseen_m2}
            features[f"{one.sheet}_unseen"].append((shapely.MultiPolygon(one.unseen), cells))
    features["photos"] = [(one.centre and shapely.Point(one.centre), vars(one)) for one in survey.photos]
    return features
