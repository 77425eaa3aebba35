"""A mark is what a person says of a whole surface: its title, grade, comment, and that it is reviewed."""

from dataclasses import asdict, replace
from typing import Any

from fieldkit.core.messages import warn
from fieldkit.store.cells import describe_choices, read_choice, read_text
from fieldkit.store.entries import Marks, SurfaceMark
from fieldkit.store.geopackage import Database
from fieldkit.store.manifest import read_values, write_values
from fieldkit.store.schema import MARKED, SURFACE_LAYERS
from fieldkit.survey.surface import SurveySurface
from fieldkit.survey.survey import Survey

_YES = ("1", "1.0", "true", "t", "yes", "y")


def read_marks(database: Database, survey: Survey) -> dict[str, SurfaceMark]:
    """Return the stored marks, with the edits that were saved in either layer of surfaces since."""
    marks = {name: SurfaceMark(**mark) for name, mark in read_values(database).get("marks", {}).items()}
    for table in filter(None, map(database.table, SURFACE_LAYERS)):
        for row in table.rows():
            if not (surface := survey.surfaces.get(row.cells.get("id", ""))):
                continue
            edits = {
                name: value
                for name, value in _read_cells(row.cells, surface).items()
                if name in row.cells and value != getattr(surface, name)
            }
            marks[surface.id] = replace(marks.get(surface.id, SurfaceMark()), **edits)
    return {name: mark for name, mark in marks.items() if mark != SurfaceMark()}


def apply_marks(survey: Survey, marks: Marks) -> Survey:
    """Return the survey with each surface marked as the person marked it, in its record too."""
    surfaces = {}
    for name, surface in survey.surfaces.items():
        mark, default = marks.get(name, SurfaceMark()), surface.default_title
        marked = asdict(mark) | {"title": mark.title or default, "default_title": default}
        now = surface.record.replace(**marked)
        is_same = now.to_json() == surface.record.to_json()
        surfaces[name] = surface if is_same else replace(surface, record=now)  # which keeps its rasters read
    record = survey.record.replace(surfaces=[surface.record for surface in surfaces.values()])
    return replace(survey, surfaces=surfaces, record=record)


def write_marks(database: Database, survey: Survey, marks: Marks) -> Survey:
    """Store the marks wherever ``report`` would, and return the survey with them."""
    survey = apply_marks(survey, marks)
    for table in filter(None, map(database.table, SURFACE_LAYERS)):
        table.add_columns(MARKED)
        for row in table.rows(survey.surfaces, "id"):
            table.update(row.fid, {name: getattr(survey.surfaces[row.cells["id"]], name) for name in MARKED})
    stored = {name: asdict(mark) for name, mark in marks.items()}
    write_values(database, {"record": survey.record.to_json(), "marks": stored})
    return survey


def _read_cells(cells: dict[str, Any], surface: SurveySurface) -> dict[str, Any]:
    typed = read_text(cells.get("grade"))
    grade = read_choice("grade", typed) or read_choice("grade", f"CC{typed}")
    if typed and not grade:
        warn(f"{surface.id}: '{typed}' is left out, since {describe_choices('grade')}.")
    # The titles of format 1 were only labels, and the record does not hold them.
    title = " ".join((read_text(cells.get("title")) or "").split()) if surface.record.title else surface.title
    return {
        "title": title or None,
        "reviewed": str(cells.get("reviewed")).strip().casefold() in _YES,
        "grade": grade or (surface.grade if typed else None),
        "comment": read_text(cells.get("comment")),
    }
