"""This module draws a set of sheets for the report: each one's orthophoto, with its marks over it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np
import shapely

from fieldkit.core.arrays import Array
from fieldkit.core.raster import Grid, resample
from fieldkit.core.tasks import run_tasks
from fieldkit.export.drawings.annotation import (
    UNSEEN_COLOUR,
    annotate,
    describe_sheet,
    draw_unseen,
    faces_north,
)
from fieldkit.export.drawings.figures import INK, MUTED, WHITE, Bounds, Element, Figure, Lettering
from fieldkit.export.drawings.layout import DrawingSet, Sheet
from fieldkit.export.drawings.paper import Page, sides
from fieldkit.export.drawings.symbols import DefectMark
from fieldkit.export.drawings.title_block import SheetHeading
from fieldkit.export.register import Register
from fieldkit.export.report.pictures import encode_jpeg, on_white
from fieldkit.export.report.sheet import DrawingSheet, LegendItem, ScreenDrawing
from fieldkit.export.report.svg import linework_svg
from fieldkit.survey.orthophotos import open_orthophotos, overview_grid, read_rgba
from fieldkit.survey.surface import Cover, SurveySurface

# The key sheets share a budget of pixels, and so do the bays, which keeps a report small enough to send.
_TOTAL_PX, _MAX_PX, _MIN_PX, _MAX_BAY_PX = 40e6, 9e6, 1e6, 2e6
_VEIL = 0.45  # of white over the picture, so that dark lines show on dark stone
_FADED, _FADED_COLOUR = "Faded: on another drawing, or out of scope", "#e4e8eb"
_STATUSES = (LegendItem("Accepted", INK, "line"), LegendItem("Proposed, not confirmed", INK, "dashes"))


def draw_sheets(register: Register, drawings: DrawingSet, remarks: Mapping[str, str]) -> list[DrawingSheet]:
    """Draw every sheet. Each surface's remark opens the notes of its key sheet."""

    def draw(sheet: Sheet) -> DrawingSheet:
        return _draw_sheet(register, drawings, sheet, remarks[sheet.surface.id])

    with open_orthophotos():
        return [*run_tasks(draw, drawings.sheets, "Drawing the sheets", register.workers)]


def finish_sheet(
    heading: SheetHeading,
    page: Page,
    rgb: Array,
    box: Bounds,
    over: Sequence[Element],
    inside: Iterable[Figure] = (),
    window: Bounds | None = None,
) -> DrawingSheet:
    """Put a picture in a ``box`` on the page, with figures ``inside`` a ``window``, and more ``over`` all."""
    width, height = sides(box).tolist()
    figures = [one for one in over if isinstance(one, Figure)]
    return DrawingSheet(
        heading.number,
        heading.title,
        heading.notes,
        heading.caution,
        page.size_mm,
        (box[0], box[1], width, height),
        encode_jpeg(rgb),
        linework_svg(heading.number, page.size_mm, window or box, inside, figures),
        [one for one in over if isinstance(one, Lettering)],
    )


def read_orthophoto(surface: SurveySurface, grid: Grid, name: str = "ortho") -> Array:
    """Return the picture as RGB on white. It is blank if the run stopped before there was one."""
    path = surface.raster(name)
    return on_white(read_rgba(path, grid)) if path else np.full((*grid.shape, 3), 255, np.uint8)


def _draw_sheet(register: Register, drawings: DrawingSet, sheet: Sheet, remark: str) -> DrawingSheet:
    surface, view = sheet.surface, sheet.view
    searched = register.inspected_shares[surface.id] > 0
    grid = _picture_grid(sheet, drawings)
    rgb = read_orthophoto(surface, grid)
    rgb, faded = _fade_others(rgb, surface, grid) if searched else (rgb, False)
    heading = describe_sheet(register, sheet, drawings, remark)
    if faded:
        entry = _FADED, lambda box: [Figure(shapely.box(*box), 0.1, MUTED, fill=_FADED_COLOUR)]
        heading = replace(heading, legend=[*heading.legend, entry])
    unseen = surface.unseen if searched else []
    inside = [
        Figure(shapely.box(*view.box_mm), 0, fill=WHITE, opacity=_VEIL * bool(sheet.marks)),
        *draw_unseen(view.shapes_to_mm(shapely.simplify(unseen, surface.coverage[0].pixel))),
        *_draw_marks(sheet, drawings),
    ]
    over = annotate(register, sheet, drawings, heading)
    finished = finish_sheet(
        heading, sheet.page, rgb, view.bounds_to_mm(grid.bounds), over, inside, view.box_mm
    )
    if sheet.bay:
        return replace(finished, is_bay=True)
    legend = screen_legend(sheet.marks)
    legend += [LegendItem("Not inspected", UNSEEN_COLOUR, "hatch")] * bool(unseen)
    legend += [LegendItem(_FADED, _FADED_COLOUR, "area")] * faded
    north = faces_north(register, sheet)
    screen = ScreenDrawing(grid, register.scaled, sheet.marks, shapely.MultiPolygon(unseen), legend, north)
    return replace(finished, screen=screen)


def _picture_grid(sheet: Sheet, drawings: DrawingSet) -> Grid:
    pixel = sheet.surface.grid.pixel
    if sheet.bay:
        max_px = np.clip(_TOTAL_PX / len(drawings.sheets), _MIN_PX / 4, _MAX_BAY_PX)
        # Pixels of over half a millimetre would print as blocks, so the picture is enlarged smoothly.
        return overview_grid(sheet.picture, min(pixel, sheet.view.per_mm / 2), max_px)
    max_px = np.clip(_TOTAL_PX / len(drawings.sheets_of), _MIN_PX, _MAX_PX)
    return overview_grid(sheet.picture, pixel, max_px / (1 if sheet.marks else 3))


def _draw_marks(sheet: Sheet, drawings: DrawingSet) -> Iterator[Figure]:
    """Draw areas, then lines, then points, so that the smallest lie on top."""
    groups = defaultdict(list)
    for mark in sheet.marks:
        groups[mark.kind, mark.dashed].append(mark.geometry)
    for kind, proposed in sorted(groups, key=lambda group: (-group[0][1], not group[1], group[0])):
        yield from drawings.symbols[kind].figures(sheet.view.shapes_to_mm(groups[kind, proposed]), proposed)


def screen_legend(marks: Iterable[DefectMark]) -> list[LegendItem]:
    kinds = sorted({(mark.legend, mark.colour, mark.kind[1]) for mark in marks})
    items = [LegendItem(text, colour, ("point", "line", "area")[size]) for text, colour, size in kinds]
    return [*items, *_STATUSES] if items else []


def _fade_others(rgb: Array, surface: SurveySurface, grid: Grid) -> tuple[Array, bool]:
    """Fade the fabric that shows here but was not searched here, which would otherwise look sound."""
    cover_grid, cover = surface.coverage
    others = resample(cover == Cover.OTHERS, cover_grid, grid)
    pale = cv2.convertScaleAbs(rgb, alpha=0.5, beta=127.5)
    return cv2.copyTo(pale, others.view(np.uint8), rgb), bool(others.any())
