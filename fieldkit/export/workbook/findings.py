"""These sheets list the defects, the quantities and the surfaces. They hold no formula."""

from collections.abc import Iterable, Sequence
from typing import Any

from fieldkit.export.quantities import FIGURES, build_bills
from fieldkit.export.register import Register, areas_m2, inspected_share, review_state
from fieldkit.export.wording import accuracy_facts, shorten
from fieldkit.export.workbook.sheets import PLAIN, WRAPPED, Book, SheetWriter
from fieldkit.survey.defect import Defect

# These are the headings of the GeoPackage's columns.
_HEADINGS = {
    "defect_id": "Identifier", "class": "Class", "surface": "Surface", "status": "Status",
    "severity": "Severity", "urgency": "Urgency", "element": "Element", "cause": "Cause", "action": "Action",
    "work": "Work", "length_m": "Length (m)", "width_mm": "Width (mm)", "max_width_mm": "Greatest width (mm)",
    "width_uncertainty_mm": "Width uncertainty (mm)", "width_bound_mm": "Width at most (mm)",
    "width_band": "Width band", "area_m2": "Area (m²)", "depth_mm": "Depth (mm)", "volume_m3": "Volume (m³)",
    "repair": "Repair code", "quantity": "Net quantity", "unit": "Unit", "note": "Note", "flag": "To check",
    "origin": "Origin", "confidence": "Confidence", "views": "Confirming photos", "photo": "Photo",
    "ornament_share": "Share on ornament",
}  # fmt: skip
_SURFACE_HEAD = (
    "Surface", "Kind", "Faces", "Pixel\nmm", "Inspected\nm²", "Not inspected\nm²", "Defects",
    "Suggested\nclass", "Basis", "Note", "Title", "Reviewed", "Surveyor's\nclass", "Comment",
)  # fmt: skip
_MAX_WIDTH = 60


def add_defects(book: Book, register: Register) -> None:
    head, rows = _list_defects(register, register.defects)
    numbered = [
        [register.number(defect), register.locate(defect), *row]
        for defect, row in zip(register.defects, rows, strict=True)
    ]
    _add_table(book, "Defects", ["No.", register.locator, *head], numbered)


def add_records(book: Book, register: Register) -> None:
    """Add the bills of quantities, the surfaces, what was not counted, and how the survey was made."""
    for bill in build_bills(register):
        lines = [[*line.names, line.unit, *(n for pair in line.sums for n in pair)] for line in bill.lines]
        _add_table(book, bill.title, [*bill.head, "Unit", *FIGURES], lines)
    _add_table(book, "Surfaces", _SURFACE_HEAD, [*_surface_rows(register)])
    if register.uncounted:
        _add_table(book, "Not counted", *_list_defects(register, register.uncounted))
    settings = register.settings
    about = [("Title", settings.title), ("Client", settings.client), ("Findings", review_state(register))]
    about += [(_HEADINGS["width_bound_mm"], "An upper bound for a crack too fine to measure; not a width.")]
    about += accuracy_facts(register.survey)
    about += [(f"Column {column} of the GeoPackage", heading) for column, heading in _HEADINGS.items()]
    _add_table(book, "About", ("Item", "Value"), about)


def _list_defects(register: Register, defects: Sequence[Defect]) -> tuple[list[str], list[list[Any]]]:
    own = list(dict.fromkeys(name for defect in register.survey.defects for name in defect.own))

    def row(defect: Defect) -> list[Any]:
        xyz = [round(value, 3) for value in defect.point_site.coords[0]] if defect.point_site else [None] * 3
        return [*map(defect.cells().get, _HEADINGS), *xyz, *map(defect.own.get, own)]

    return [*_HEADINGS.values(), "X", "Y", "Z", *own], [row(defect) for defect in defects]


def _surface_rows(register: Register) -> Iterable[list[Any]]:
    for name, surface in register.survey.surfaces.items():
        condition, here = register.conditions[name], register.on[name]
        sizes = [round(1000 * surface.grid.pixel, 2) if register.scaled else None, *areas_m2(surface)]
        suggestion = [None, None] if surface.grade else [condition.label, condition.reason]
        found = [len(here) if here or inspected_share([surface]) else None, *suggestion]
        reviewed = "yes" if surface.reviewed else "no"
        rest = [surface.record.note, shorten(surface.title, 200), reviewed, surface.grade, surface.comment]
        yield [name, surface.surface.kind, surface.facing, *sizes, *found, *rest]


def _add_table(book: Book, title: str, head: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    widths = [
        4 + max(map(len, (*name.split(), *(str(row[index] or "") for row in rows[:200]), "")))
        for index, name in enumerate(head)
    ]
    styles = [WRAPPED if width > _MAX_WIDTH else PLAIN for width in widths]
    sheet = SheetWriter(book, title, [min(width, _MAX_WIDTH) for width in widths])
    sheet.add_header(head, styles, len(rows))
    for row in rows:
        sheet.add_row(row, styles)
