"""A listing holds every defect of a GeoPackage as it now stands, and is kept up to date row by row.

A row is settled when the ledger records it exactly. Its stored sizes then hold, and it is listed as it is.
Any other row is read, measured and written as ``report`` would do it, with the rows that it may overlap.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, TypeAlias

import shapely

from fieldkit.measure.deductions import SAME_LINE_PX
from fieldkit.measure.defects import measure_defects
from fieldkit.review.edits import ids_by_crop, interpret_rows, read_editable
from fieldkit.review.numbering import number_defects
from fieldkit.store.authored import REPORT_TEXT
from fieldkit.store.cells import read_text
from fieldkit.store.crops import drop_stale_crops
from fieldkit.store.entries import Entry, Marks, Review, make_measurable
from fieldkit.store.geopackage import Database, Row
from fieldkit.store.ledger import LedgerRow, editable_tables, read_ledger, read_written, write_entries
from fieldkit.store.manifest import MANIFEST, read_survey, write_values
from fieldkit.store.marks import apply_marks, read_marks
from fieldkit.store.prices import PRICES
from fieldkit.store.schema import EDITABLE, JUDGED, SURFACE_LAYERS, WITHDRAWN
from fieldkit.survey.defect import Defect
from fieldkit.survey.survey import Survey

RowKey: TypeAlias = tuple[str, int]  # a table and a fid
Checksums: TypeAlias = dict[RowKey, int]

SURVEY_TABLES = (MANIFEST, REPORT_TEXT, PRICES, *SURFACE_LAYERS)
_DECISIONS = set(JUDGED) - {"class"}


@dataclass(frozen=True)
class VersionedDefect:
    """The version changes with whatever a person can edit, and with nothing that is only measured."""

    defect: Defect  # without its place in 3D, which ``SurveySurface.lift`` gives
    version: str
    fid: int

    @classmethod
    def of(cls, defect: Defect, fid: int) -> Self:
        judged = [getattr(defect, "class_name" if name == "class" else name) for name in JUDGED]
        typed = {name: getattr(defect, name) for name in defect.by_hand}
        own = {name: cell for name, cell in defect.own.items() if cell is not None}
        outline = shapely.get_coordinates(defect.geometry_layer).tobytes()
        return cls(defect, make_version(defect.layer, judged, typed, own, outline=outline), fid)

    @property
    def key(self) -> RowKey:
        return self.defect.layer, self.fid

    @property
    def is_withdrawn(self) -> bool:
        return WITHDRAWN in (self.defect.flag or "")


def make_version(*content: object, outline: bytes = b"") -> str:
    return hashlib.sha256(ascii(content).encode() + outline).hexdigest()[:16]


@dataclass(frozen=True)
class Settlement:
    """This is what one transaction changed. The listing takes it over once it has been committed."""

    defects: dict[str, VersionedDefect | None]  # by id; None for one that has gone
    checksums: Checksums
    last_number: int


@dataclass
class Listing:
    survey: Survey
    marks: Marks
    last_number: int
    defects: dict[str, VersionedDefect]  # by id; the withdrawn ones too
    used_ids: set[str]
    checksums: Checksums = field(default_factory=dict)  # of the file's rows, as they were last seen
    is_settled: bool = True  # in the file, and not only in a copy of it
    _index: tuple[list[str], shapely.STRtree] | None = None

    @classmethod
    def read(cls, database: Database, out: Path, before: Self | None = None) -> Self:
        """List a file. It is settled too if it is open for writing, and is otherwise left as it is."""
        database.allow_changes()
        checksums = read_checksums(database)
        survey, manifest = read_survey(database, out)
        marks, last_number = read_marks(database, survey), manifest.last_number or 0
        survey = apply_marks(survey, marks)
        if before and before.is_settled and _of_defects(before.checksums) == _of_defects(checksums):
            return replace(before, survey=survey, marks=marks, last_number=last_number, checksums=checksums)
        written, dismissed = read_ledger(database)
        used_ids = {*written, *(one.defect_id for one in dismissed)}
        listing = cls(survey, marks, last_number, {}, used_ids, checksums)
        edited, sources, by_crop = [], set(), ids_by_crop(written)
        rows = read_editable(database, survey)
        names = [read_text(row.cells["defect_id"]) or "" for _, row in rows]
        outlines = [written[name].outline if name in written else None for name in names]
        is_unmoved = shapely.equals_exact(outlines, [row.geometry for _, row in rows]) if rows else []
        for (layer, row), name, unmoved in zip(rows, names, is_unmoved, strict=True):
            if unmoved and name not in listing.defects and _has_cells(layer, row, was := written[name]):
                defect = Defect.from_cells(row.cells, layer, make_measurable(was.outline))
                listing.defects[name] = VersionedDefect.of(defect, row.fid)
            else:
                edited.append((layer, row.fid))
                sources |= {name, by_crop.get(row.cells.get("crop"), name)}
        sources |= written.keys() - listing.defects.keys()
        if sources:
            listing.apply(listing.settle(database, sources, edited))
        is_changed = bool(sources) or database.has_changed
        listing.is_settled = not (is_changed and database.is_copy)
        listing.checksums = read_checksums(database) if is_changed and listing.is_settled else checksums
        return listing

    def matches(self, database: Database, around: Collection[str] | None = None) -> bool:
        """Return whether the file is as it was: all of it, or all that a decision on some defects needs."""
        if around is None:
            return read_checksums(database) == self.checksums
        near = {name for name in around if name in self.defects}
        for _ in range(2):
            near |= self._find_near(self.defects[name].defect for name in near)
        keys = [self.defects[name].key for name in near]
        found = read_checksums(database, keys)
        return all(self.checksums.get(key) == found.get(key) for key in (*keys, *found))

    def settle(self, database: Database, ids: Collection[str], added: Iterable[RowKey] = ()) -> Settlement:
        """Measure and record the defects of these ids as their rows now stand, and the ``added`` rows."""
        review, written = self._interpret(database, ids, added)
        review = drop_stale_crops(number_defects(review, self.survey), self.survey)
        # A defect's counted size depends on those that it overlaps, before the edit and after it.
        now = [entry.defect for entry in review.entries]
        listed = [self.defects[name].defect for name in ids if name in self.defects]
        unlisted = (was for name, was in written.items() if name not in self.defects)
        touched = [*listed, *now, *(Defect.from_cells(was.cells, was.layer, was.outline) for was in unlisted)]
        near = self._find_near(touched).difference(ids)
        beyond = self._find_near(self.defects[name].defect for name in near).difference(ids, near)
        neighbours, others = (self._interpret(database, some)[0].entries for some in (near, beyond))
        changing = [*review.entries, *neighbours]
        entries = measure_defects([*changing, *others], self.survey, ornament=False)[: len(changing)]
        write_entries(database, replace(review, entries=entries), {*ids, *near})
        if review.last_number != self.last_number:
            write_values(database, {"last_number": review.last_number})
        found = {entry.defect.defect_id: _list_entry(entry) for entry in entries}
        checksums = read_checksums(database, [one.key for one in found.values()])
        return Settlement(dict.fromkeys(ids) | found, checksums, review.last_number)

    def apply(self, settlement: Settlement) -> None:
        for name, now in settlement.defects.items():
            if was := self.defects.pop(name, None):
                self.checksums.pop(was.key, None)
            if now:
                self.defects[name] = now
            if not (was and now and was.defect.geometry_layer == now.defect.geometry_layer):
                self._index = None
        self.used_ids.update(settlement.defects)
        self.checksums |= settlement.checksums
        self.last_number = settlement.last_number

    def _interpret(
        self, database: Database, ids: Collection[str], added: Iterable[RowKey] = ()
    ) -> tuple[Review, dict[str, LedgerRow]]:
        if not ids and not added:
            return Review(last_number=self.last_number), {}
        keys = [*added, *(self.defects[name].key for name in ids if name in self.defects)]
        fids, written = _fids_by_table(keys), read_written(database, ids)
        tables = editable_tables(database, fids)
        rows = [(name, row) for name, table in tables.items() for row in table.rows(fids[name])]
        review = interpret_rows(rows, written, self.used_ids, self.survey)
        entries = [_keep_sizes(entry, written.get(entry.defect.defect_id)) for entry in review.entries]
        return replace(review, entries=entries, last_number=self.last_number), written

    def _find_near(self, defects: Iterable[Defect]) -> set[str]:
        """Return the ids of the listed defects that may repeat any of these."""
        if not (placed := [defect for defect in defects if defect.geometry_layer is not None]):
            return set()
        if not self._index:
            outlines = [one.defect.geometry_layer for one in self.defects.values()]
            self._index = list(self.defects), shapely.STRtree(outlines)
        names, tree = self._index
        pixel = max((surface.grid.pixel for surface in self.survey.surfaces.values()), default=0)
        outlines = [defect.geometry_layer for defect in placed]
        pairs = tree.query(outlines, "dwithin", [SAME_LINE_PX * pixel * defect.is_line for defect in placed])
        return {
            names[found]
            for asked, found in pairs.T.tolist()
            if self.defects[names[found]].defect.layer == placed[asked].layer
        }


def read_checksums(database: Database, keys: Iterable[RowKey] | None = None) -> Checksums:
    """Return a checksum of each row that describes the survey, and of the defects' rows, or some of them."""
    wanted: dict[str, list[int] | None] = dict.fromkeys(SURVEY_TABLES)
    wanted |= dict.fromkeys(layer.name for layer in EDITABLE) if keys is None else _fids_by_table(keys)
    return {
        (name, fid): checksum
        for name, fids in wanted.items()
        if (table := database.table(name))
        for fid, checksum in table.checksums(fids).items()
    }


def _of_defects(checksums: Checksums) -> Checksums:
    return {key: checksum for key, checksum in checksums.items() if key[0] not in SURVEY_TABLES}


def _fids_by_table(keys: Iterable[RowKey]) -> Mapping[str, list[int]]:
    fids = defaultdict(list)
    for table, fid in keys:
        fids[table].append(fid)
    return fids


def _has_cells(layer: str, row: Row, was: LedgerRow) -> bool:
    """The ledger of format 1 has no numbers, and its sizes were measured by an earlier release."""
    return was.layer == layer and bool(was.cells.get("number")) and was.cells.items() <= row.cells.items()


def _keep_sizes(entry: Entry, was: LedgerRow | None) -> Entry:
    """A mere decision changes no size. A flagged defect's may be less than the whole, so it is measured."""
    if not was or was.cells["flag"] or entry.needs_width or not entry.defect.number:
        return entry
    changed = {name for name, cell in entry.defect.cells().items() if cell != was.cells.get(name)}
    return replace(entry, is_measured=True) if changed <= _DECISIONS else entry


def _list_entry(entry: Entry) -> VersionedDefect:
    assert entry.row
    return VersionedDefect.of(replace(entry.defect, outline_site=None, point_site=None), entry.row.fid)
