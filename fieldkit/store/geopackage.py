"""This module changes a GeoPackage in place, inside one SQLite transaction.

Replacing the file would corrupt it for a program that holds it open, and pyogrio can
only replace whole layers. This touches single rows, and leaves alone whatever else the file holds.
"""

import json
import sqlite3
import struct
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import shapely
from pyproj import CRS
from shapely import Geometry

from fieldkit.core.crs import portable_wkt
from fieldkit.core.errors import InputError

Columns: TypeAlias = Mapping[str, str]  # GeoPackage types, by name

_WAIT_S = 5
_FIRST_OWN_SRS = 100_000
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)
_NOW = "strftime('%Y-%m-%dT%H:%M:%fZ','now')"
_EMPTY_FILE = (
    "PRAGMA application_id = 1196444487",
    "PRAGMA user_version = 10300",  # with 1.4, QGIS 3.22 and GDAL 3.6 warn
    """CREATE TABLE gpkg_spatial_ref_sys (srs_name TEXT NOT NULL, srs_id INTEGER NOT NULL PRIMARY KEY,
    organization TEXT NOT NULL, organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL,
    description TEXT)""",
    f"""CREATE TABLE gpkg_contents (table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL,
    identifier TEXT UNIQUE, description TEXT DEFAULT '', last_change DATETIME NOT NULL DEFAULT ({_NOW}),
    min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE, srs_id INTEGER,
    FOREIGN KEY (srs_id) REFERENCES gpkg_spatial_ref_sys(srs_id))""",
    """CREATE TABLE gpkg_geometry_columns (table_name TEXT NOT NULL UNIQUE, column_name TEXT NOT NULL,
    geometry_type_name TEXT NOT NULL, srs_id INTEGER NOT NULL, z TINYINT NOT NULL, m TINYINT NOT NULL,
    PRIMARY KEY (table_name, column_name), FOREIGN KEY (table_name) REFERENCES gpkg_contents(table_name),
    FOREIGN KEY (srs_id) REFERENCES gpkg_spatial_ref_sys (srs_id))""",
    """INSERT INTO gpkg_spatial_ref_sys VALUES ('Undefined Cartesian SRS', -1, 'NONE', -1, 'undefined', NULL),
    ('Undefined geographic SRS', 0, 'NONE', 0, 'undefined', NULL)""",
)
_NAMED_IN = (
    ("gpkg_contents", "table_name"), ("gpkg_contents", "identifier"), ("gpkg_geometry_columns", "table_name"),
    ("gpkg_data_columns", "table_name"), ("gpkg_metadata_reference", "table_name"),
    ("layer_styles", "f_table_name"),
)  # fmt: skip
_SRS_COLUMNS = ("srs_name", "srs_id", "organization", "organization_coordsys_id", "definition")
_WKT2 = ("PROJCRS", "BOUNDCRS", "COMPOUNDCRS", "DERIVEDPROJCRS")
_WKT2_EXTENSION = (  # The standard's place for a system that has no WKT1.
    "ALTER TABLE gpkg_spatial_ref_sys ADD COLUMN definition_12_063 TEXT NOT NULL",
    """CREATE TABLE IF NOT EXISTS gpkg_extensions (table_name TEXT, column_name TEXT,
    extension_name TEXT NOT NULL, definition TEXT NOT NULL, scope TEXT NOT NULL,
    CONSTRAINT ge_tce UNIQUE (table_name, column_name, extension_name))""",
    """INSERT INTO gpkg_extensions VALUES ('gpkg_spatial_ref_sys', 'definition_12_063', 'gpkg_crs_wkt',
    'http://www.geopackage.org/spec120/#extension_crs_wkt', 'read-write')""",
)


class BusyError(InputError):
    """Another program is writing. The same call may well succeed later."""


@dataclass(frozen=True)
class Row:
    fid: int
    geometry: Geometry | None  # also None if it cannot be read
    cells: dict[str, Any]


class Table:
    """Names of the key and geometry columns are looked up, since another program may have remade it."""

    def __init__(self, connection: sqlite3.Connection, name: str) -> None:
        self.name, self._sql, self._quoted = name, connection, _quote(name)
        query = "SELECT column_name, srs_id FROM gpkg_geometry_columns WHERE table_name = ?"
        registered: tuple[str, int] = connection.execute(query, (name,)).fetchone() or ("", 0)
        self._geometry, self.srs_id = registered
        self.columns: dict[str, str] = {
            column: kind
            for _, column, kind, _, _, is_key in connection.execute(f"PRAGMA table_info({self._quoted})")
            if not is_key and column != self._geometry
        }

    def rows(self, among: Collection[Any] | None = None, column: str | None = None) -> list[Row]:
        """Return all rows, or those whose fid is ``among`` some; or whose ``column`` is, if one is named."""
        found = self._select(among, column).fetchall()
        geometries = _decode_all([row[1] for row in found]) if self._geometry else [None] * len(found)
        return [
            Row(row[0], geometry, dict(zip(self.columns, row[2:], strict=True)))
            for row, geometry in zip(found, geometries, strict=True)
        ]

    def checksums(self, fids: Collection[int] | None = None) -> dict[int, int]:
        """Return a number that changes with each row's content, by fid. It holds within one process."""
        return {row[0]: hash(row) for row in self._select(fids, None)}

    def add_index(self, column: str) -> None:
        index = _quote(f"{self.name}_{column}")
        self._sql.execute(f"CREATE INDEX IF NOT EXISTS {index} ON {self._quoted} ({_quote(column)})")

    def add_columns(self, columns: Columns) -> None:
        for name in _new_names(columns, self.columns):
            self._sql.execute(f"ALTER TABLE {self._quoted} ADD COLUMN {_quote(name)} {columns[name]}")
            self.columns[name] = columns[name]

    def rename_column(self, name: str, new_name: str) -> None:
        self._sql.execute(f"ALTER TABLE {self._quoted} RENAME COLUMN {_quote(name)} TO {_quote(new_name)}")
        self.columns = {new_name if have == name else have: kind for have, kind in self.columns.items()}

    def insert(self, cells: Mapping[str, Any], geometry: Geometry | None = None) -> int:
        """Add a row, and return its fid."""
        values = self._with(cells, geometry) if self._geometry else cells
        names, marks = ", ".join(map(_quote, values)), ", ".join("?" * len(values))
        statement = f"INSERT INTO {self._quoted} ({names}) VALUES ({marks})"
        return self._sql.execute(statement, list(values.values())).lastrowid or 0

    def update(self, fid: int, cells: Mapping[str, Any]) -> None:
        if cells:
            changes = ", ".join(f"{_quote(name)} = ?" for name in cells)
            self._sql.execute(f"UPDATE {self._quoted} SET {changes} WHERE rowid = ?", [*cells.values(), fid])

    def reshape(self, fid: int, geometry: Geometry | None) -> None:
        self.update(fid, self._with({}, geometry))

    def delete(self, fid: int) -> None:
        self._sql.execute(f"DELETE FROM {self._quoted} WHERE rowid = ?", (fid,))

    def delete_among(self, among: Collection[Any], column: str | None = None) -> None:
        self._sql.execute(f"DELETE FROM {self._quoted} {_is_among(column)}", (json.dumps(list(among)),))

    def clear(self) -> None:
        self._sql.execute(f"DELETE FROM {self._quoted}")

    def relabel(self, srs_id: int) -> None:
        """Declare another coordinate system, without moving anything."""
        if srs_id == self.srs_id:
            return
        self.srs_id = srs_id
        for register in ("gpkg_contents", "gpkg_geometry_columns"):
            self._sql.execute(f"UPDATE {register} SET srs_id = ? WHERE table_name = ?", (srs_id, self.name))
        for fid, blob in self._sql.execute(
            f"SELECT rowid, {_quote(self._geometry)} FROM {self._quoted}"
        ).fetchall():
            if blob:
                label = struct.pack("<i" if blob[3] & 1 else ">i", srs_id)
                self.update(fid, {self._geometry: blob[:4] + label + blob[8:]})

    def finish(self) -> None:
        """Record the extent, which viewers zoom to."""
        column = _quote(self._geometry)
        ends = ", ".join(f"{end}(ST_{end}{axis}({column}))" for end in ("Min", "Max") for axis in "XY")
        self._sql.execute(
            f"UPDATE gpkg_contents SET last_change = {_NOW}, (min_x, min_y, max_x, max_y) = "
            f"(SELECT {ends} FROM {self._quoted}) WHERE table_name = ?",
            (self.name,),
        )

    def widen(self, bounds: Collection[float]) -> None:
        """Make the recorded extent hold these bounds too, without reading every row."""
        self._sql.execute(
            f"UPDATE gpkg_contents SET last_change = {_NOW}, min_x = min(min_x, ?), min_y = min(min_y, ?), "
            "max_x = max(max_x, ?), max_y = max(max_y, ?) WHERE table_name = ?",
            (*bounds, self.name),
        )

    def _select(self, among: Collection[Any] | None, column: str | None) -> sqlite3.Cursor:
        names = ", ".join([_quote(self._geometry) if self._geometry else "NULL", *map(_quote, self.columns)])
        where, values = ("", ()) if among is None else (_is_among(column), (json.dumps(list(among)),))
        return self._sql.execute(f"SELECT rowid, {names} FROM {self._quoted} {where} ORDER BY 1", values)

    def _with(self, cells: Mapping[str, Any], geometry: Geometry | None) -> dict[str, Any]:
        return {**cells, self._geometry: _encode(geometry, self.srs_id)}


class Database:
    def __init__(self, connection: sqlite3.Connection, path: Path, stack: ExitStack, write: bool) -> None:
        self._sql, self.path, self._stack, self._write = connection, path, stack, write
        self._tables: dict[str, Table] = {}
        self.is_copy = False

    @property
    def has_changed(self) -> bool:
        return self._sql.total_changes > 0

    def allow_changes(self) -> None:
        """Go on with a copy in memory, if the file was opened only to be read. Its lock is let go."""
        if not (self._write or self.is_copy):
            copy = self._stack.enter_context(closing(_connect(":memory:")))
            self._sql.execute(
                "SELECT count(*) FROM sqlite_master"
            )  # A backup would wait for ever for a lock.
            self._sql.backup(copy)
            self._sql.execute("COMMIT")
            copy.execute("BEGIN")
            self._sql, self._tables, self.is_copy = copy, {}, True

    def table(self, name: str) -> Table | None:
        query = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?"
        if name not in self._tables and self._sql.execute(query, (name,)).fetchone():
            self._tables[name] = Table(self._sql, name)
        return self._tables.get(name)

    def layer_names(self) -> list[str]:
        return [name for (name,) in self._sql.execute("SELECT table_name FROM gpkg_geometry_columns")]

    def ensure(self, name: str, columns: Columns, geometry_type: str = "", crs_wkt: str = "") -> Table:
        """Return the table, made or widened to have these columns. ``geometry_type`` is like ``POINT Z``."""
        srs_id = self._srs_id(crs_wkt) if geometry_type else None
        if not self.table(name):
            kind, _, z = geometry_type.partition(" ")
            parts = ["fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL", *[f"geom {kind}"] * bool(kind)]
            # SQLite parses the whole schema again after each column that is added later.
            parts += [f"{_quote(column)} {columns[column]}" for column in _new_names(columns, ())]
            self._sql.execute(f"CREATE TABLE {_quote(name)} ({', '.join(parts)})")
            self._sql.execute(
                "REPLACE INTO gpkg_contents (table_name, identifier, data_type, srs_id) VALUES (?, ?, ?, ?)",
                (name, name, "features" if kind else "attributes", srs_id),
            )
            if kind:
                register = "REPLACE INTO gpkg_geometry_columns VALUES (?, 'geom', ?, ?, ?, 0)"
                self._sql.execute(register, (name, kind, srs_id, bool(z)))
        table = self.table(name)
        assert table
        table.add_columns(columns)
        if srs_id:
            table.relabel(srs_id)
        return table

    def rename_layer(self, name: str, new_name: str) -> None:
        """Rename a table wherever it is registered. It loses GDAL's index and count, which can be rebuilt."""
        query = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?"
        for (trigger,) in self._sql.execute(query, (name,)).fetchall():
            if trigger.startswith(("rtree_", "trigger_insert_feature_count", "trigger_delete_feature_count")):
                self._sql.execute(f"DROP TRIGGER {_quote(trigger)}")
        query = "SELECT column_name FROM gpkg_geometry_columns WHERE table_name = ?"
        for (column,) in self._sql.execute(query, (name,)).fetchall():
            self._sql.execute(f"DROP TABLE IF EXISTS {_quote(f'rtree_{name}_{column}')}")
        self._sql.execute(f"ALTER TABLE {_quote(name)} RENAME TO {_quote(new_name)}")
        self._tables.pop(name, None)
        for table in filter(None, map(self.table, ("gpkg_extensions", "gpkg_ogr_contents"))):
            table.delete_among([name], "table_name")
        for register, column in _NAMED_IN:
            if self.table(register):
                self._sql.execute(f"UPDATE {register} SET {column} = ? WHERE {column} = ?", (new_name, name))

    def crs_wkt(self, table: Table) -> str | None:
        wkt = self._definitions().get(table.srs_id)
        return None if wkt == "undefined" else wkt

    def start(self) -> None:
        """Make an empty file into an empty GeoPackage."""
        for statement in _EMPTY_FILE:
            self._sql.execute(statement)
        self._srs_id(CRS.from_epsg(4326).to_wkt())

    def _srs_id(self, wkt: str) -> int:
        crs, definition = CRS.from_wkt(wkt), portable_wkt(wkt)
        known, is_wkt2 = self._definitions(), definition.startswith(_WKT2)
        code = None if crs.is_engineering else crs.to_epsg(100)
        same = (srs_id for srs_id, text in known.items() if text == definition)
        srs_id = code or next(same, max(*known, _FIRST_OWN_SRS - 1) + 1)
        if srs_id not in known:
            if is_wkt2 and not self._has_wkt2():
                self._add_wkt2_column()
            wkt1 = "undefined" if is_wkt2 else definition
            self._insert_srs(crs.name, srs_id, "EPSG" if code else "NONE", srs_id, wkt1, wkt=wkt)
        return srs_id

    def _insert_srs(self, *cells: Any, wkt: str) -> None:
        """``cells`` are those of ``_SRS_COLUMNS``. ``wkt`` fills the column for WKT2, if there is one."""
        row = dict(zip(_SRS_COLUMNS, cells, strict=True))
        if self._has_wkt2():
            row["definition_12_063"] = wkt if wkt == "undefined" else CRS.from_wkt(wkt).to_wkt("WKT2_2015")
        insert = f"INSERT INTO gpkg_spatial_ref_sys ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        self._sql.execute(insert, list(row.values()))

    def _add_wkt2_column(self) -> None:
        """The standard's column has no default, so SQLite adds it only to an empty table."""
        rows = self._sql.execute(f"SELECT {', '.join(_SRS_COLUMNS)} FROM gpkg_spatial_ref_sys").fetchall()
        for statement in ("DELETE FROM gpkg_spatial_ref_sys", *_WKT2_EXTENSION):
            self._sql.execute(statement)
        for row in rows:
            self._insert_srs(*row, wkt=row[-1])

    def _definitions(self) -> dict[int, str]:
        """Return each system's WKT1, or else its WKT2, by ``srs_id``."""
        wkt2 = "definition_12_063" if self._has_wkt2() else "definition"
        wkt = f"coalesce(nullif(definition, 'undefined'), {wkt2})"
        return dict(self._sql.execute(f"SELECT srs_id, {wkt} FROM gpkg_spatial_ref_sys"))

    def _has_wkt2(self) -> bool:
        query = "SELECT 1 FROM pragma_table_info('gpkg_spatial_ref_sys') WHERE name = 'definition_12_063'"
        return bool(self._sql.execute(query).fetchone())


@contextmanager
def open_geopackage(path: Path, *, write: bool, wait_s: float | None = None) -> Iterator[Database]:
    """Open a transaction, whose changes are all made or none. While it writes, no other program can."""
    try:
        with closing(_connect(path, wait_s)) as connection, ExitStack() as stack:
            connection.execute("PRAGMA secure_delete = ON")  # The file goes to the client.
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield Database(connection, path, stack, write)
            connection.commit()
    except sqlite3.Error as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise BusyError(
                f"{path} is locked by another program. Let it finish, or save your edits there or close it, "
                "and try again. Nothing was changed."
            ) from error
        if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            remedy = f"is damaged, or is not a GeoPackage ({error}). Restore a copy, or choose another -o."
        else:
            remedy = f"cannot be {'updated' if write else 'read'} ({error})."
        raise InputError(f"{path} {remedy} Nothing was changed.") from error


def _connect(path: Path | str, wait_s: float | None = None) -> sqlite3.Connection:
    connection = sqlite3.connect(path, wait_s or _WAIT_S, isolation_level=None)
    # The triggers of a spatial index call these, and anyone may have added one.
    connection.create_function("ST_IsEmpty", 1, lambda blob: _bounds(blob)[0] is None)
    for place, name in enumerate(("MinX", "MinY", "MaxX", "MaxY")):
        connection.create_function(f"ST_{name}", 1, lambda blob, place=place: _bounds(blob)[place])
    return connection


def is_open_elsewhere(path: Path) -> bool:
    """Return whether a program such as QGIS may hold unsaved edits. Ask before opening the file."""
    try:
        path.replace(path)  # Windows will not move an open file, even onto itself.
    except PermissionError:
        return True
    except OSError:
        return False
    return path.with_name(f"{path.name}-wal").exists()


def compact(path: Path) -> None:
    """Drop the unused pages, which may still hold deleted rows, unless another program is in the way."""
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path, 0)) as connection:
        connection.execute("VACUUM")


def _new_names(names: Collection[str], present: Collection[str]) -> Iterator[str]:
    """Yield the names that a table with the ``present`` columns has room for. SQLite ignores their case."""
    taken = {name.casefold() for name in (*present, "fid", "geom")}
    for name in names:
        if name.casefold() not in taken:
            taken.add(name.casefold())
            yield name


@cache
def _quote(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _is_among(column: str | None) -> str:
    """Return a condition whose one parameter is a JSON list, since SQLite limits the number of parameters."""
    return f"WHERE {_quote(column) if column else 'rowid'} IN (SELECT value FROM json_each(?))"


def _encode(geometry: Geometry | None, srs_id: int) -> bytes | None:
    if geometry is None or geometry.is_empty:
        return None
    left, bottom, right, top = geometry.bounds
    header = struct.pack("<2sBBi4d", b"GP", 0, 0b11, srs_id, left, right, bottom, top)
    return header + shapely.to_wkb(geometry, byte_order=1, flavor="iso")


def _decode_all(blobs: list[Any]) -> list[Geometry | None]:
    """Decode in one call, which is far quicker. If any cannot be read, each is tried alone."""
    try:
        wkbs = [blob and blob[8 + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :] for blob in blobs]
        return list(shapely.from_wkb(wkbs, on_invalid="fix"))
    except (TypeError, IndexError, NotImplementedError, shapely.errors.ShapelyError):
        return [_decode_all([blob])[0] for blob in blobs] if len(blobs) > 1 else [None]


def _bounds(blob: Any) -> tuple[float | None, ...]:
    if blob and blob[3] & 0b1110 and not blob[3] & 0b10000:  # it has an envelope, and is not empty
        left, right, bottom, top = struct.unpack_from("<4d" if blob[3] & 1 else ">4d", blob, 8)
        return left, bottom, right, top
    [geometry] = _decode_all([blob])
    return (None,) * 4 if geometry is None or geometry.is_empty else geometry.bounds
