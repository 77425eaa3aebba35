"""This module writes an earlier survey's numbers, notes, classes and rejections into the later one."""

from dataclasses import replace
from typing import Any

from fieldkit.comparison.changes import Change, ChangeKind, Comparison
from fieldkit.comparison.continuity import SEEN_AGAIN
from fieldkit.review.edits import read_review
from fieldkit.review.numbering import number_defects
from fieldkit.store.cells import read_text
from fieldkit.store.entries import Entry, Marks, Review, SurfaceMark, as_multipart, is_reviewed, unused_id
from fieldkit.store.geopackage import Database, Table
from fieldkit.store.ledger import editable_tables
from fieldkit.store.schema import JUDGEMENTS
from fieldkit.survey.defect import Defect, join_texts, layer_name
from fieldkit.survey.survey import Survey

_REJECTED_BEFORE = "Rejected in the earlier survey."
_COLUMN_TYPES = {int: "INTEGER", float: "REAL", bytes: "BLOB"}


def carry_classes(comparison: Comparison, later: Survey) -> Survey:
    """Return the later survey with the classes that only the earlier has, and with their repairs.

    A repair comes without its rate, which is a year old.
    """
    old, new = comparison.earlier.catalogue, later.record.catalogue
    repairs = {code: repair.model_dump(mode="json") for code, repair in new.repairs.items()}
    added = {}
    for name, kind in old.classes.items():
        if name in new.classes:
            continue
        if code := kind.repair:
            described = old.repairs[code].model_dump(mode="json", include={"title", "unit"})
            if not described.items() <= repairs.setdefault(code, described).items():
                kind = kind.model_copy(update={"repair": None})  # The code now means something else.
        added[name] = kind
    record = later.record.replace(
        settings=later.record.settings.replace(**{**later.record.settings.tables, "repairs": repairs}),
        added_classes=later.record.added_classes | added,
        carried_from=comparison.earlier.record.id,
    )
    return replace(later, record=record, catalogue=record.catalogue)


def carry_review(database: Database, comparison: Comparison, later: Survey, review: Review) -> Review:
    """Edit the later survey's rows as a person would, and return its review under the continued numbers."""
    tables, entries = editable_tables(database), {entry.defect.defect_id: entry for entry in review.entries}
    ids = {*entries, *(one.defect_id for one in review.dismissed)}
    numbers: dict[tuple[str | None, int], int | None] = {}  # by row
    added = set()
    for change in comparison.changes:
        if change.later and (entry := entries.get(change.later.defect_id)):
            assert entry.row and entry.row_layer
            _fill_row(tables[entry.row_layer], entry, change)
            numbers[entry.row_layer, entry.row.fid] = change.defect.number
        elif _is_still_open(change) and change.surface in later.surfaces:
            defect = change.defect
            layer = layer_name(later.surfaces[change.surface].sheet, defect.shape)
            ids.add(name := unused_id(defect.defect_id, ids))
            cells = _said_of(defect, tables[layer]) | {"defect_id": name, "class": defect.class_name}
            if defect.work == "repaired":
                cells |= {"work": None, "note": join_texts([defect.note, SEEN_AGAIN])}
            outline = as_multipart(change.geometry_layer, defect.shape)
            added.add(row := (layer, tables[layer].insert(cells | {"status": "proposed"}, outline)))
            numbers[row] = defect.number
    for name, rejection in comparison.rejected.items():
        if (entry := entries.get(name)) and not entry.reviewed:
            assert entry.row and entry.row_layer
            note = rejection.note or ""
            note = note if note.startswith(_REJECTED_BEFORE) else f"{_REJECTED_BEFORE} {note}".strip()
            tables[entry.row_layer].update(entry.row.fid, {"status": "rejected", "note": note})
            if rejection.number not in numbers.values():
                numbers[entry.row_layer, entry.row.fid] = rejection.number

    def renumber(entry: Entry) -> Entry:
        assert entry.row
        row = entry.row_layer, entry.row.fid
        origin = "carried" if row in added else entry.defect.origin
        return replace(entry, defect=replace(entry.defect, number=numbers.get(row), origin=origin))

    review = read_review(database, later)
    highest = max(change.defect.number or 0 for change in comparison.changes) if comparison.changes else 0
    review = replace(
        review,
        entries=[renumber(entry) for entry in review.entries],
        marks=_carry_titles(comparison, review.marks),
        last_number=max(highest, comparison.earlier.last_number),
    )
    return number_defects(review, later)


def _is_still_open(change: Change) -> bool:
    """Return whether a person recorded a defect that the later survey does not list, and it may be there."""
    defect = change.defect
    is_closed = change.kind == ChangeKind.REPAIRED or (
        defect.work == "repaired" and change.kind != ChangeKind.RECURRED
    )
    return not change.later and is_reviewed(defect) and not is_closed


def _fill_row(table: Table, entry: Entry, change: Change) -> None:
    """Only empty cells are filled, and only the class of an untouched proposal is changed."""
    assert entry.row
    said = _said_of(change.defect, table)
    present = {name.casefold() for name, cell in entry.row.cells.items() if read_text(cell)}
    cells = {name: cell for name, cell in said.items() if name.casefold() not in present}
    if not entry.reviewed:
        cells["class"] = change.defect.class_name
    table.update(entry.row.fid, cells)


def _said_of(defect: Defect, table: Table) -> dict[str, Any]:
    """Return what a person wrote of a defect, and give the table any of their columns that it lacks."""
    own = {name: cell for name, cell in defect.own.items() if cell is not None}
    table.add_columns({name: _COLUMN_TYPES.get(type(cell), "TEXT") for name, cell in own.items()})
    return own | {name: text for name in ("note", *JUDGEMENTS) if (text := getattr(defect, name))}


def _carry_titles(comparison: Comparison, marks: Marks) -> Marks:
    """A title goes to the one later surface that is best registered to the earlier."""
    titled = dict(marks)
    used: set[tuple[str, str]] = set()
    for link in sorted(comparison.links, key=lambda link: -link.patches):
        old, mark = link.there, titled.get(link.here.id, SurfaceMark())
        if used.isdisjoint(pair := {("earlier", old.id), ("later", link.here.id)}):
            used |= pair
            if old.title != old.default_title and not mark.title:
                titled[link.here.id] = replace(mark, title=old.title)
    return titled
