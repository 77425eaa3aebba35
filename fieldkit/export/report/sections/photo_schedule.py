"""This section shows each picture of a survey made from close-ups, with its defects numbered and listed."""

import numpy as np
import shapely

from fieldkit.core.raster import Grid
from fieldkit.export.register import Register
from fieldkit.export.report.document import Card, Facts, ReportBlock, ScreenPicture, Section, Text
from fieldkit.export.report.drafter import read_orthophoto, screen_legend
from fieldkit.export.report.pictures import draw_numbers, draw_outline, encode_jpeg, picture
from fieldkit.export.report.prose import parse_prose
from fieldkit.export.report.sections.condition import grade_tag
from fieldkit.export.report.sections.schedule import explain_severity, narrow_schedule
from fieldkit.export.report.sheet import ScreenDrawing
from fieldkit.export.wording import figure, format_date, plural, shorten, why_unsearched
from fieldkit.survey.orthophotos import overview_grid
from fieldkit.survey.surface import SurveySurface

_TOTAL_PX, _MAX_PX, _MIN_PX = 60e6, 1.5e6, 0.4e6
_MAX_ASPECT = 0.75  # times its width, so that two pictures fit a page


def photo_schedule_section(register: Register) -> Section | None:
    if not (surfaces := register.survey.surfaces):
        return None
    lead = "A defect keeps its number in every issue. Sizes are given only for a picture that has a scale."
    blocks: list[ReportBlock] = [Text(lead + explain_severity(register.defects), "lead")]
    for name, surface in surfaces.items():
        blocks += [_card(register, surface), *parse_prose(surface.comment)]
        blocks += narrow_schedule(register, register.on[name]).under(
            f"Defects in {register.surface_title(name)}"
        )
    return Section("Photo schedule", blocks)


def screen_pictures(register: Register) -> list[ScreenPicture]:
    """Return the pictures without their outlines, which the HTML page draws and filters itself."""
    pictures = []
    for name, surface in register.survey.surfaces.items():
        grid, marks = _grid(register, surface), register.marks_on(name)
        unseen = shapely.MultiPolygon(surface.unseen)
        screen = ScreenDrawing(grid, _is_scaled(surface), marks, unseen, screen_legend(marks), north=False)
        jpeg = encode_jpeg(read_orthophoto(surface, grid))
        pictures.append(ScreenPicture(register.surface_title(name), "", jpeg, screen))
    return pictures


def _card(register: Register, surface: SurveySurface) -> Card:
    grid, marks = _grid(register, surface), register.marks_on(surface.id)
    rgb = read_orthophoto(surface, grid)
    for mark in marks:
        rgb = draw_outline(rgb, grid, mark.geometry, mark.colour)
    marked = picture(draw_numbers(rgb, grid, marks), grid, "", _is_scaled(surface))
    tags = [grade_tag(surface.grade)] if surface.grade else []
    return Card(register.surface_title(surface.id), tags, [marked], _facts(register, surface))


def _facts(register: Register, surface: SurveySurface) -> Facts:
    photo, count = surface.record.picture, len(register.on[surface.id])
    assert photo
    searched = register.inspected_shares[surface.id] > 0
    position = ""
    if photo.lonlat:
        east, north = photo.lonlat
        position = f"{abs(north):.5f}° {'NS'[north < 0]}, {abs(east):.5f}° {'EW'[east < 0]}"
    facts = {
        "File": shorten(photo.name, 160) * (photo.name != surface.title),
        "Taken": format_date(photo.taken or ""),
        "Camera at": position,
        "Scale": f"{figure(1000 * surface.grid.pixel)} mm a pixel" if _is_scaled(surface) else "None",
        "Findings": plural(count, "defect") if count else "None recorded" * searched,
        "Not searched": "" if searched else why_unsearched(surface),
        "Review": "" if surface.reviewed else "Not yet reviewed",
    }
    return [(name, value) for name, value in facts.items() if value]


def _is_scaled(surface: SurveySurface) -> bool:
    return surface.record.pixel_size_m is not None


def _grid(register: Register, surface: SurveySurface) -> Grid:
    """Return the picture at its share of the pixels. A small one is enlarged, so that numbers are sharp."""
    left, bottom, right, top = surface.grid.bounds
    spare = max((top - bottom) / _MAX_ASPECT - (right - left), 0)
    max_px = float(np.clip(_TOTAL_PX / len(register.survey.surfaces), _MIN_PX, _MAX_PX))
    pixel = min(surface.grid.pixel, (right - left) / 800)
    return overview_grid((left, bottom, right + spare, top), pixel, max_px)
