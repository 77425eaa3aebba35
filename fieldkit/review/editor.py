"""This module edits a survey's review, one durable transaction at a time, in the rows that QGIS edits."""

import operator
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

from shapely import Geometry

from fieldkit.core.errors import InputError
from fieldkit.review.edits import surface_under
from fieldkit.review.inputs import check_cells, check_mark, make_class, save_photo
from fieldkit.review.listing import Listing, RowKey, VersionedDefect, make_version
from fieldkit.review.reshaping import check_outline, drop_typed_totals, merge_defects, split_outline
from fieldkit.review.snapshots import Snapshot
from fieldkit.store.entries import SurfaceMark, shape_of
from fieldkit.store.geopackage import BusyError, Database, Table, open_geopackage
from fieldkit.store.ledger import editable_tables
from fieldkit.store.marks import write_marks
from fieldkit.store.schema import GEOPACKAGE
from fieldkit.store.transaction import require_finished
from fieldkit.survey.defect import DefectShape, layer_name
from fieldkit.survey.surface import SurveySurface
from fieldkit.survey.survey import Survey

__all__ = ["BusyError", "Changes", "ConflictError", "SurveyEditor", "VersionedDefect", "VersionedSurface"]

Versions: TypeAlias = Mapping[str, str | None]  # by id; None says that there is no such defect

_UNDO_STEPS = 500
_POLL_WAIT_S = 0.1
_CLOCK_TICK_S = 3  # A memory card stamps its files only every other second.


@dataclass(frozen=True)
class VersionedSurface:
    surface: SurveySurface
    version: str

    @classmethod
    def of(cls, surface: SurveySurface) -> "VersionedSurface":
        return cls(surface, make_version(surface.title, surface.reviewed, surface.grade, surface.comment))


@dataclass(frozen=True)
class Changes:
    """These are the differences between an earlier revision of the editor and the present one."""

    revision: int
    defects: list[VersionedDefect]  # new or changed, also by a neighbour that overlaps them
    removed: list[str]
    surfaces: list[VersionedSurface]  # all of them, if the survey changed
    survey_changed: bool  # its surfaces, classes, text or record
    created: list[str] = field(default_factory=list)  # by this edit
    busy: bool = False  # Another program is writing, so there may be more.


class ConflictError(InputError):
    """Someone else changed what an edit was meant for. Each is held as it is now, or None if it went."""

    def __init__(
        self, defects: dict[str, VersionedDefect | None], surfaces: dict[str, VersionedSurface | None]
    ) -> None:
        names = [*(f"No. {one.defect.number}" if one else name for name, one in defects.items()), *surfaces]
        which = f"{names[0]} has" if len(names) == 1 else f"{names[0]} and {len(names) - 1:,} more have"
        super().__init__(f"{which} been changed elsewhere meanwhile, so this edit was not saved.")
        self.defects, self.surfaces = defects, surfaces


@dataclass(frozen=True)
class _Step:
    """A step holds how things were before an edit, and the versions that the edit left."""

    label: str
    snapshot: Snapshot
    marks: dict[str, SurfaceMark]
    defect_versions: Versions
    surface_versions: Versions


@dataclass
class _History:
    undo: deque[_Step] = field(default_factory=lambda: deque(maxlen=_UNDO_STEPS))
    redo: deque[_Step] = field(default_factory=deque)


class _Author(threading.local):
    name = ""


@dataclass
class _Edit:
    """This is an open transaction, with what is to be settled before it commits."""

    database: Database
    added: list[RowKey] = field(default_factory=list)
    marks: dict[str, SurfaceMark] = field(default_factory=dict)

    def table(self, layer: str) -> Table:
        return editable_tables(self.database, [layer])[layer]


class SurveyEditor:
    """An editor answers from memory, and opens the file only during a call. Threads may share it.

    An edit names the versions that its author saw. It is refused whole, with a ``ConflictError``, if any of
    them is out of date, and with a ``BusyError`` while another program is writing.
    """

    def __init__(self, out: str | Path) -> None:
        self._out, self._lock = Path(out), threading.RLock()
        with self._open(write=False) as database:
            self._listing = Listing.read(database, self._out)
        self.revision = self._survey_revision = 1
        self._revisions = dict.fromkeys(self._listing.defects, 1)  # in which each defect last changed
        self._stamp: tuple[int, ...] | None = None
        self._author, self._histories = _Author(), defaultdict[str, _History](_History)

    def act_as(self, author: str) -> None:
        """Make this thread's further calls in the name of an author. Each undoes only their own edits."""
        self._author.name = author

    @property
    def survey(self) -> Survey:
        """Return the survey with its marks and classes, and without its defects."""
        return self._listing.survey

    @property
    def undo_label(self) -> str | None:
        with self._lock:
            return steps[-1].label if (steps := self._history.undo) else None

    @property
    def redo_label(self) -> str | None:
        with self._lock:
            return steps[-1].label if (steps := self._history.redo) else None

    def defects(self) -> list[VersionedDefect]:
        """Return every defect, the rejected ones too, by number."""
        with self._lock:
            listed = (one for one in self._listing.defects.values() if not one.is_withdrawn)
            return sorted(listed, key=lambda one: one.defect.number or 0)

    def defect(self, defect_id: str) -> VersionedDefect | None:
        with self._lock:
            one = self._listing.defects.get(defect_id)
            return None if not one or one.is_withdrawn else one

    def surfaces(self) -> list[VersionedSurface]:
        return [VersionedSurface.of(surface) for surface in self.survey.surfaces.values()]

    def changes_since(self, revision: int, *, refresh: bool = True) -> Changes:
        """Return all that changed after a revision. ``refresh`` first looks for other programs' edits."""
        with self._lock:
            try:
                if refresh:
                    self._refresh()
            except BusyError:
                return replace(self._changes(revision), busy=True)
            return self._changes(revision)

    def update(self, seen: Versions, cells: Mapping[str, Any]) -> Changes:
        """Set the same cells of one defect or of many. None clears a cell, as it does in QGIS."""

        def change(edit: _Edit) -> None:
            tables, checked = {}, {}
            for one in (self._listing.defects[name] for name in seen):
                if (layer := (defect := one.defect).layer) not in tables:
                    tables[layer] = edit.table(layer)
                    checked[layer] = check_cells(cells, defect.shape, defect.own, self.survey.catalogue)
                tables[layer].update(one.fid, checked[layer])

        verbs = {"accepted": "Accept", "rejected": "Reject"}
        verb = "Reclassify" if "class" in cells else verbs.get(str(cells.get("status")), "Change")
        return self._edit(verb, seen, change, is_local=True)

    def draw(
        self,
        surface_id: str,
        geometry_layer: Geometry,
        class_name: str | None,
        cells: Mapping[str, Any] | None = None,
    ) -> Changes:
        """Add an accepted line, area or point, whose id is then in ``created``."""

        def change(edit: _Edit) -> None:
            if not (surface := self.survey.surfaces.get(surface_id)):
                raise InputError(f"There is no surface '{surface_id}'.")
            layer = layer_name(surface.sheet, shape := shape_of(geometry_layer) if geometry_layer else "area")
            outline = self._check_place(check_outline(geometry_layer, shape), layer)
            asked = {"status": "accepted", **(cells or {}), "class": class_name}
            checked = check_cells(asked, shape, {}, self.survey.catalogue)
            edit.added.append((layer, edit.table(layer).insert(checked, outline)))

        return self._edit("Draw", {}, change)

    def reshape(self, defect_id: str, version: str, geometry_layer: Geometry) -> Changes:
        def change(edit: _Edit) -> None:
            layer, fid = (one := self._listing.defects[defect_id]).key
            outline = self._check_place(check_outline(geometry_layer, one.defect.shape), layer)
            edit.table(layer).reshape(fid, outline)

        return self._edit("Reshape", {defect_id: version}, change)

    def split(self, defect_id: str, version: str, cut_layer: Geometry) -> Changes:
        """Divide a defect along a line. The larger part keeps the id and the number."""

        def change(edit: _Edit) -> None:
            layer, fid = (one := self._listing.defects[defect_id]).key
            outline = check_outline(one.defect.geometry_layer, one.defect.shape)
            (larger, smaller), table = split_outline(outline, cut_layer), edit.table(layer)
            table.update(fid, drop_typed_totals(one.defect))
            table.reshape(fid, larger)
            edit.added.append((layer, table.insert(table.rows([fid])[0].cells, smaller)))

        return self._edit("Split", {defect_id: version}, change)

    def merge(self, seen: Versions) -> Changes:
        """Make several defects into the one of the lowest number, with all that was said of them."""

        def change(edit: _Edit) -> None:
            parts = sorted((self._listing.defects[name] for name in seen), key=lambda p: p.defect.number or 0)
            outline, cells = merge_defects([part.defect for part in parts])
            table = edit.table(parts[0].defect.layer)
            table.update(parts[0].fid, cells)
            table.reshape(parts[0].fid, outline)
            table.delete_among([part.fid for part in parts[1:]])

        return self._edit("Merge", seen, change)

    def delete(self, seen: Versions) -> Changes:
        """Remove defects. Their numbers are retired, and a deleted proposal is not made again."""

        def change(edit: _Edit) -> None:
            tables = editable_tables(edit.database)
            for layer, fid in (self._listing.defects[name].key for name in seen):
                tables[layer].delete(fid)

        return self._edit("Delete", seen, change)

    def attach_photo(self, defect_id: str, version: str, data: bytes) -> Changes:
        """Show a person's own JPEG or PNG in place of the defect's crop."""

        def change(edit: _Edit) -> None:
            layer, fid = self._listing.defects[defect_id].key
            edit.table(layer).update(fid, {"crop": save_photo(data, self._out)})

        return self._edit("Attach a photo to", {defect_id: version}, change, is_local=True)

    def mark_surface(self, surface_id: str, version: str, cells: Mapping[str, Any]) -> Changes:
        """Set any of a surface's ``title``, ``reviewed``, ``grade`` and ``comment``."""

        def change(edit: _Edit) -> None:
            mark = self._listing.marks.get(surface_id, SurfaceMark())
            edit.marks[surface_id] = replace(mark, **check_mark(cells))

        return self._edit("Change", {}, change, {surface_id: version}, is_local=True)

    def add_class(
        self, title: str, shape: DefectShape = "area", colour: str | None = None, repair: str | None = None
    ) -> str:
        """Add a class to the survey, and return its name. It outlives every later run and profile."""
        with self._lock:
            with self._transaction(None) as database:
                name, kind = make_class(title, shape, colour, repair, self.survey.catalogue)
                if name in self.survey.catalogue.classes:
                    return name
                record = self.survey.record
                record = record.replace(added_classes=record.added_classes | {name: kind})
                catalogue = self.survey.catalogue.with_classes({name: kind})
                survey = replace(self.survey, record=record, catalogue=catalogue)
                # The record holds the marks that were typed in QGIS, so it is stored only with them.
                survey = write_marks(database, survey, self._listing.marks)
                # Someone may have typed this name in QGIS already.
                ids = [key for key, one in self._listing.defects.items() if one.defect.class_name == name]
                settlement = replace(self._listing, survey=survey).settle(database, ids)
            self._listing.survey = survey
            self._listing.apply(settlement)
            self._advance(settlement.defects, survey_changed=True)
            return name

    @contextmanager
    def writing(self) -> Iterator[Database]:
        """Open a transaction on the file's other tables, such as the report's text."""
        with self._lock, self._open(write=True) as database:
            yield database

    def undo(self) -> Changes:
        """Take back the last edit. One whose defects have been changed elsewhere since cannot be undone."""
        return self._revert("undo")

    def redo(self) -> Changes:
        return self._revert("redo")

    @property
    def _history(self) -> _History:
        return self._histories[self._author.name]

    def _edit(
        self,
        verb: str,
        seen: Versions,
        change: Callable[[_Edit], None],
        surfaces: Versions | None = None,
        *,
        is_local: bool = False,
    ) -> Changes:
        """Make an edit that can be undone. A local one neither moves an outline nor takes a number."""
        with self._lock:
            revision = self.revision
            step, created = self._commit(seen, surfaces or {}, change, is_local)
            numbers = [row.cells["number"] for _, row in step.snapshot.rows.values()]
            numbers = numbers or [self._listing.defects[name].defect.number for name in created]
            what = f"No. {numbers[0]}" if len(numbers) == 1 else f"{len(numbers):,} defects"
            label = f"{verb} {', '.join(surfaces) if surfaces else what}"
            self._history.undo.append(replace(step, label=label))
            self._history.redo.clear()
            return replace(self._changes(revision), created=created)

    def _revert(self, verb: Literal["undo", "redo"]) -> Changes:
        with self._lock:
            revision = self.revision
            self._refresh()  # A new run empties the history.
            undo, redo = self._history.undo, self._history.redo
            steps, opposite = (undo, redo) if verb == "undo" else (redo, undo)
            if not steps:
                raise InputError(f"There is nothing to {verb}.")
            step = steps.pop()  # After a conflict it stays out, or it would bar the way to all earlier ones.

            def change(edit: _Edit) -> None:
                edit.added += step.snapshot.restore(edit.database, self._listing, step.defect_versions)
                edit.marks |= step.marks

            try:
                reverse, created = self._commit(step.defect_versions, step.surface_versions, change, False)
            except BusyError:
                steps.append(step)
                raise
            opposite.append(replace(reverse, label=step.label))
            return replace(self._changes(revision), created=created)

    def _commit(
        self, seen: Versions, surfaces: Versions, change: Callable[[_Edit], None], is_local: bool
    ) -> tuple[_Step, list[str]]:
        """Make a change in one transaction. Return the step that undoes it, and the ids of its new rows."""
        with self._transaction(seen if is_local else None) as database:
            self._require_versions(seen, surfaces)
            listing, edit = self._listing, _Edit(database)
            snapshot = Snapshot.take(database, listing, seen)
            change(edit)
            marks = {**listing.marks, **edit.marks}
            survey = write_marks(database, listing.survey, marks) if edit.marks else listing.survey
            settlement = listing.settle(database, seen, edit.added)
        marks_before = {name: listing.marks.get(name, SurfaceMark()) for name in surfaces}
        listing.survey, listing.marks = survey, marks
        listing.apply(settlement)
        self._advance(settlement.defects, survey_changed=bool(edit.marks))
        added = set(edit.added)
        created = [name for name, one in settlement.defects.items() if one and one.key in added]
        versions = {name: one.version if (one := self.defect(name)) else None for name in (*seen, *created)}
        marked = {name: VersionedSurface.of(survey.surfaces[name]).version for name in surfaces}
        return _Step("", snapshot, marks_before, versions, marked), created

    def _require_versions(self, seen: Versions, surfaces: Versions) -> None:
        present = {one.surface.id: one for one in self.surfaces()} if surfaces else {}
        defects = {name: one for name in seen if _version(one := self.defect(name)) != seen[name]}
        marked = {name: on for name in surfaces if _version(on := present.get(name)) != surfaces[name]}
        if defects or marked:
            raise ConflictError(defects, marked)

    def _check_place(self, outline: Geometry, layer: str) -> Geometry:
        if not surface_under(outline, layer, self.survey.surfaces.values()):
            raise InputError("What was drawn lies on no surface.")
        return outline

    @contextmanager
    def _open(self, *, write: bool, wait_s: float | None = None) -> Iterator[Database]:
        require_finished(self._out)
        with open_geopackage(self._out / GEOPACKAGE, write=write, wait_s=wait_s) as database:
            yield database

    @contextmanager
    def _transaction(self, around: Collection[str] | None) -> Iterator[Database]:
        """Lock the file for writing, once the listing is up to date with it and all its rows are settled."""
        while True:
            with self._open(write=True) as database:
                if self._listing.is_settled and self._listing.matches(database, around):
                    yield database
                    return
                listing = Listing.read(database, self._out, self._listing)
            self._adopt(listing)

    def _refresh(self) -> None:
        if (stamp := _stamp_file(self._out / GEOPACKAGE)) and stamp == self._stamp:
            return
        with self._open(write=False, wait_s=_POLL_WAIT_S) as database:
            if not self._listing.matches(database):
                self._adopt(Listing.read(database, self._out, self._listing))
        self._stamp = stamp

    def _adopt(self, listing: Listing) -> None:
        old, self._listing = self._listing, listing
        if len({(one.survey.record.finished, one.survey.record.carried_from) for one in (old, listing)}) > 1:
            self._histories.clear()  # The places, or the numbers, that they hold may no longer be right.
        parts = ((one.survey.record, one.survey.authored, one.survey.catalogue) for one in (old, listing))
        is_same = operator.eq(*parts)
        listing.survey = old.survey if is_same else listing.survey  # whose rasters have been read
        names = {*old.defects, *listing.defects} if old.defects is not listing.defects else ()
        changed = [name for name in names if old.defects.get(name) != listing.defects.get(name)]
        self._advance(changed, survey_changed=not is_same)

    def _advance(self, ids: Iterable[str], *, survey_changed: bool) -> None:
        self.revision += 1
        self._revisions.update(dict.fromkeys(ids, self.revision))
        self._survey_revision = self.revision if survey_changed else self._survey_revision

    def _changes(self, since: int) -> Changes:
        since = since if since <= self.revision else 0  # It was another editor's.
        changed = {name: self.defect(name) for name, at in self._revisions.items() if at > since}
        survey_changed = self._survey_revision > since
        return Changes(
            self.revision,
            sorted(filter(None, changed.values()), key=lambda one: one.defect.number or 0),
            [name for name, one in changed.items() if not one],
            self.surfaces() if survey_changed else [],
            survey_changed,
        )


def _version(one: VersionedDefect | VersionedSurface | None) -> str | None:
    return one.version if one else None


def _stamp_file(path: Path) -> tuple[int, ...] | None:
    """Return what any later change to the file will alter, or None if its date cannot be relied on."""
    try:
        status = path.stat()
    except OSError:
        return None
    is_recent = abs(time.time() - status.st_mtime) < _CLOCK_TICK_S
    if is_recent or path.with_name(f"{path.name}-wal").exists():
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
