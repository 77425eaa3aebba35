"""This module reads the editable layers, and tells from the ledger what a person did to each row."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import shapely
from pyproj import CRS
from shapely import Geometry

from fieldkit.core.classes import Label
from fieldkit.core.crs import portable_wkt
from fieldkit.core.errors import InputError
from fieldkit.review.numbering import number_defects
from fieldkit.store.cells import describe_choices, read_choice, read_key, read_text
from fieldkit.store.entries import (
    Anchor,
    DismissedOutline,
    Entry,
    Review,
    area_or_length,
    as_multipart,
    covered_share,
    make_defect_id,
    make_measurable,
    unused_id,
)
from fieldkit.store.geopackage import Database, Row
from fieldkit.store.ledger import LedgerRow, read_ledger
from fieldkit.store.manifest import read_values
from fieldkit.store.marks import read_marks
from fieldkit.store.ownership import CROP_NAME, is_changed
from fieldkit.store.schema import (
    CHOICES,
    CLEARABLE,
    DOUBTED,
    EDITABLE,
    JUDGED,
    JUDGEMENTS,
    OUTDATED,
    STATUSES,
    STRANDED,
    TYPED,
    WITHDRAWN,
    Layer,
)
from fieldkit.survey.defect import DEFECT_COLUMNS, POINT_DEFECT, UNCLASSIFIED, Defect, layer_shape
from fieldkit.survey.surface import SurveySurface
from fieldkit.survey.survey import Survey

_NEEDED = ("defect_id", "class", "status")
_COMPUTED = [name for name in DEFECT_COLUMNS if name not in (*JUDGED, *TYPED, "defect_id", "by_hand")]
_NEAR_PX = 5
_SAME_PLACE = 1e-7  # in layer units


def read_review(database: Database, survey: Survey) -> Review:
    """Return every row, on its surface and with an id and a number of its own, but not yet measured again."""
    written, dismissed = read_ledger(database)
    used_ids = {*written, *(one.defect_id for one in dismissed)}
    review = interpret_rows(read_editable(database, survey), written, used_ids, survey)
    marks, last_number = read_marks(database, survey), read_values(database)["last_number"]
    review = replace(review, dismissed=dismissed + review.dismissed, marks=marks, last_number=last_number)
    return number_defects(review, survey)


def read_editable(database: Database, survey: Survey) -> list[tuple[str, Row]]:
    """Return every row of the editable layers, with the name of its layer."""
    return [(layer.name, row) for layer in EDITABLE for row in _read_rows(database, layer, survey)]


def ids_by_crop(written: Mapping[str, LedgerRow]) -> dict[Any, str]:
    """A row that was pasted or renamed still names its original's crop."""
    return {
        was.cells["crop"]: name
        for name, was in written.items()
        if was.cells["crop"] and "crop" not in _by_hand(was.cells)
    }


def interpret_rows(
    rows: Iterable[tuple[str, Row]], written: Mapping[str, LedgerRow], used_ids: set[str], survey: Survey
) -> Review:
    """Return what a person did to turn the ``written`` defects into these rows. New ones have no number."""
    by_crop, dismissed = ids_by_crop(written), []
    descendants: dict[str | None, list[Entry]] = defaultdict(list)
    for layer, row in rows:
        name = read_text(row.cells["defect_id"])
        crop, was = row.cells.get("crop"), written.get(name or "")
        source = name if was and was.cells["crop"] == crop else by_crop.get(crop, name)
        descendants[source].append(_read_entry(layer, row, written.get(source or ""), survey))
    pairs = [(entry, written.get(source or "")) for source, group in descendants.items() for entry in group]
    # Splitting and pasting both copy an id. The row that is most like the original keeps it.
    pairs.sort(
        key=lambda pair: (
            not _is_unchanged(*pair),
            -area_or_length(pair[0].outline) if pair[0].outline else 0,
        )
    )
    entries = [replace(e, withdrawn=e.withdrawn and not e.reviewed) for e in _assign_ids(pairs, used_ids)]
    overwritten = [
        entry for entry, (_, was) in zip(entries, pairs, strict=True) if _is_typed_over(entry, was)
    ]
    for name, was in written.items():
        if (why := _dismissal_reason(descendants.get(name, []), was)) and (
            anchor := was.stranded or _anchor(was, survey)
        ):
            dismissed.append(DismissedOutline(name, was.cells["class"], why, anchor))
    entries.sort(key=lambda entry: (entry.row_layer, entry.row and entry.row.fid))
    return Review(entries, dismissed, overwritten)


def _assign_ids(pairs: list[tuple[Entry, LedgerRow | None]], reserved: set[str]) -> list[Entry]:
    taken, given, entries = reserved | {entry.defect.defect_id for entry, _ in pairs}, set(), []
    unclaimed = {was.cells["defect_id"]: was.cells.get("number") for _, was in pairs if was}
    named = {
        was.cells["defect_id"] for e, was in pairs if was and was.cells["defect_id"] == e.defect.defect_id
    }
    for entry, was in pairs:
        defect, name = entry.defect, entry.defect.defect_id
        if not name or name in given:
            name = unused_id(name or make_defect_id(defect.class_name, entry.outline), taken)
            taken.add(name)
        given.add(name)
        source = was.cells["defect_id"] if was else None
        origin = "edited" if was and name != source and defect.origin == "detected" else defect.origin
        # The number goes with the id, or to the likest row if a person has changed the id.
        is_heir = defect.defect_id == source or source not in named
        number = unclaimed.pop(source, None) if is_heir else None
        defect = replace(defect, defect_id=name, number=number, origin=origin)
        entries.append(replace(entry, defect=defect))
    return entries


def surface_under(geometry: Geometry, layer: str, surfaces: Iterable[SurveySurface]) -> SurveySurface | None:
    """Return the surface that holds most of a geometry."""
    left, bottom, right, top = geometry.bounds
    near = [
        surface
        for surface in surfaces
        for box in [surface.grid.bounds]
        if layer.startswith(surface.sheet)
        and left < box[2]
        and box[0] < right
        and bottom < box[3]
        and box[1] < top
    ]
    if len(near) > 1:
        return max(
            near, key=lambda surface: area_or_length(shapely.clip_by_rect(geometry, *surface.grid.bounds))
        )
    return near[0] if near else None


def _read_rows(database: Database, layer: Layer, survey: Survey) -> list[Row]:
    """Taking a missing layer or column for a decision would dismiss, or accept, every defect in it."""
    where, remedy = f"{database.path}: the layer {layer.name}", "Put it back as it was, or choose another -o."
    if not (table := database.table(layer.name)):
        raise InputError(f"{where} was renamed or removed. {remedy}")
    if missing := [name for name in _NEEDED if name not in table.columns]:
        raise InputError(f"{where} has lost its column {missing[0]}. {remedy}")
    wkt, ours = database.crs_wkt(table), portable_wkt(layer.crs_wkt(survey.frame))
    if wkt and wkt != ours and not layer.on_sheet and survey.frame.crs:
        crs = CRS.from_wkt(wkt)
        if not crs.equals(CRS.from_wkt(ours), ignore_axis_order=True):
            raise InputError(f"{where} was changed to {crs.name}, from {survey.frame.crs.name}. {remedy}")
    return table.rows()


def _read_entry(layer: str, row: Row, was: LedgerRow | None, survey: Survey) -> Entry:
    cells, shape, surfaces = row.cells, layer_shape(layer) or "area", survey.surfaces.values()
    before = was.cells if was else {}
    outline = as_multipart(row.geometry, shape)
    geometry = make_measurable(outline)
    usual_class = {"line": Label.CRACK.key, "area": UNCLASSIFIED, "point": POINT_DEFECT}[shape]
    class_name = read_key(cells["class"]) or before.get("class") or usual_class
    status = read_key(cells["status"]) or before.get("status") or "accepted"
    typed, faults = _read_overrides(cells, was)
    crop = read_text(cells.get("crop")) or ""
    if CROP_NAME.fullmatch(crop):  # One of ours is a person's only once they have retouched it.
        typed.pop("crop", None)
        typed |= {"crop": crop} if is_changed(survey.folder, crop, {}) else {}
    if status not in STATUSES:
        status, faults = "proposed", (*faults, describe_choices("status"))
    judgements: dict[str, Any] = {name: read_text(cells.get(name)) for name in JUDGEMENTS}
    for name in (name for name in JUDGEMENTS if name in CHOICES and judgements[name]):
        judgements[name] = read_choice(name, judgements[name])
        faults += (describe_choices(name),) * (judgements[name] is None)
    defect = Defect(
        defect_id=read_text(cells["defect_id"]) or "",
        class_name=class_name,
        layer=layer,
        surface=None,
        geometry_layer=geometry,
        status=status,  # type: ignore[arg-type]
        origin="drawn",
        note=read_text(cells.get("note")),
        by_hand=tuple(typed),
        own={name: cell for name, cell in cells.items() if name not in DEFECT_COLUMNS},
        **judgements,
    )
    entry = Entry(defect, outline, row, layer, needs_width=True, faults=faults)
    if was:
        entry = _apply_ledger(entry, was, surfaces)
        if "photo" in typed and typed["photo"] != before["photo"]:
            entry = replace(entry, defect=entry.defect.without_crop())
    on = surface_under(geometry, layer, surfaces) if geometry and not entry.stranded else None
    return replace(entry, defect=replace(entry.defect, surface=on.id if on else None, **typed))


def _apply_ledger(entry: Entry, was: LedgerRow, surfaces: Iterable[SurveySurface]) -> Entry:
    """Return the entry with all that still holds of what the ledger knows."""
    assert entry.row
    before, flag = was.cells, str(entry.row.cells.get("flag"))
    same_shape, same_class = _is_unchanged(entry, was), entry.defect.class_name == before["class"]
    stays = (same_shape and same_class) or before["origin"] == "drawn"
    kept: dict[str, Any] = {"origin": before["origin"] if stays else "edited"}
    if same_shape:
        kept |= {
            name: before.get(name)
            for name in DEFECT_COLUMNS
            if name not in (*JUDGED, *kept, "defect_id", "by_hand")
        }
    elif entry.outline and was.outline and entry.outline.envelope.intersects(was.outline.envelope):
        kept |= {name: before[name] for name in ("confidence", "views", "photo", "crop")}
    # Clearing a flag says that the defect is right where it is.
    adopted = bool(was.stranded) and STRANDED not in flag
    if not read_text(entry.row.cells.get("crop")) or "crop" in _by_hand(before):
        kept["crop"] = None
    width_holds = same_shape and same_class and not adopted
    return replace(
        entry,
        defect=replace(entry.defect, **kept),
        width=was.width if width_holds or _along_old_line(entry, was, surfaces) else None,
        needs_width=not width_holds,
        stranded=was.stranded if same_shape and STRANDED in flag else None,
        doubted=same_shape and DOUBTED in flag,
        outdated=same_shape and OUTDATED in flag,
        withdrawn=WITHDRAWN in flag,
    )


def _along_old_line(entry: Entry, was: LedgerRow, surfaces: Iterable[SurveySurface]) -> bool:
    """Return whether a crack follows its old line, whose width will do if no new one can be read."""
    on = next((surface for surface in surfaces if surface.id == was.cells["surface"]), None)
    if not (
        on and was.width and entry.outline and was.outline and entry.defect.class_name == Label.CRACK.key
    ):
        return False
    return covered_share(entry.outline, was.outline.buffer(_NEAR_PX * on.grid.pixel)) > 0.5


def _read_overrides(cells: dict[str, Any], was: LedgerRow | None) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Return the values that a person typed, None where they make no sense, and the faults in them."""
    # A pasted row brings the measurements of the one that it was copied from.
    before = was.cells if was else cells if cells.get("origin") else {}
    by_hand = _by_hand(before)
    typed: dict[str, Any] = {}
    faults = []
    for name in TYPED:
        cell = cells.get(name)
        if was and name in CLEARABLE and _is_cleared(name, cells, before):
            typed[name] = None
        if read_text(cell) is None or (name not in by_hand and _equal(cell, before.get(name))):
            continue
        if name in ("repair", "crop", "photo"):
            typed[name] = read_text(cell)
        elif name == "severity":
            typed[name] = read_choice(name, cell)
            faults += [describe_choices(name)] * (typed[name] is None)
        else:
            is_width = name.endswith("width_mm")
            is_size = isinstance(cell, int | float) and 0 <= cell < math.inf and (cell or not is_width)
            typed[name] = float(cell) if is_size and cell is not None else None
            faults += [f"{name} must be a number {'above 0' if is_width else 'from 0 up'}"] * (not is_size)
    return typed, tuple(faults)


def _is_cleared(name: str, cells: dict[str, Any], before: dict[str, Any]) -> bool:
    """Return whether a person emptied a measurement. Emptying a typed value asks for the measured one."""
    if name not in cells or read_text(cells[name]) is not None:
        return False
    if name in _by_hand(before):
        was_empty = before[name] is None and f"{name} must be" not in str(before["flag"])
        return was_empty and name in _by_hand(cells)
    # A tool that rewrites a row without its sizes has passed no judgement on them.
    return before[name] is not None and any(cells.get(size) is not None for size in ("length_m", "area_m2"))


def _by_hand(cells: dict[str, Any]) -> list[str]:
    return str(cells.get("by_hand")).split(", ")


def _is_typed_over(entry: Entry, was: LedgerRow | None) -> bool:
    assert entry.row
    cells = entry.row.cells
    if not was and cells.get("origin"):
        return False  # pasted from elsewhere, with its measurements
    before = was.cells if was else {"surface": entry.defect.surface}
    return any(read_text(cells.get(name)) and not _equal(cells[name], before.get(name)) for name in _COMPUTED)


def _is_unchanged(entry: Entry, was: LedgerRow | None) -> bool:
    if not was or was.layer != entry.row_layer:
        return False
    return was.outline is entry.outline or bool(shapely.equals_exact(was.outline, entry.outline, _SAME_PLACE))


def _dismissal_reason(rows: list[Entry], was: LedgerRow) -> str | None:
    """Return why a written outline must not be proposed again, or None if a row still stands for it."""
    if was.cells["origin"] == "drawn":
        return None  # it was never a proposal
    if not rows:
        return "deleted"
    stands = any(_is_unchanged(row, was) and row.defect.class_name == was.cells["class"] for row in rows)
    return None if stands else "edited"


def _anchor(was: LedgerRow, survey: Survey) -> Anchor | None:
    on = was.outline and surface_under(was.outline, was.layer, survey.surfaces.values())
    return Anchor.on(on, was.outline) if on and was.outline else None


def _equal(cell: Any, other: Any) -> bool:
    if isinstance(cell, int | float) and isinstance(other, int | float):
        return math.isclose(cell, other, rel_tol=1e-6)
    return bool(cell == other)
