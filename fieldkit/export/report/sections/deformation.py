"""This section maps how far each wall departs from its best plane, and from plumb."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise, product

import cv2
import numpy as np
import rasterio.features
import shapely

from fieldkit.core.arrays import Array
from fieldkit.core.raster import Grid
from fieldkit.core.tasks import run_tasks
from fieldkit.export.drawings.annotation import draw_grid
from fieldkit.export.drawings.figures import (
    INK,
    MUTED,
    WHITE,
    Bounds,
    Element,
    Figure,
    HatchLines,
    Lettering,
    text_width,
)
from fieldkit.export.drawings.outlines import Shapes
from fieldkit.export.drawings.paper import Page, View, fit_scale, round_length, sides
from fieldkit.export.drawings.title_block import LegendEntry, SheetHeading, draw_border
from fieldkit.export.register import Register
from fieldkit.export.report.document import Section
from fieldkit.export.report.drafter import finish_sheet, read_orthophoto
from fieldkit.export.report.sheet import DrawingSheet
from fieldkit.export.wording import surface_title
from fieldkit.ground.deformation import Deformation
from fieldkit.measure.walls import is_bulging, is_leaning, noise_floor_mm
from fieldkit.survey.surface import SurveySurface

# These run from inwards to outwards. The inward bands are also hatched, for a print without colour.
_BAND_COLOURS = ("#3f7fbf", "#85b6de", "#cfe3f3", "#f6f3e6", "#fbc98f", "#ec7f45", "#a8231a")
_MIDDLE = len(_BAND_COLOURS) // 2
_INWARD_HATCH = HatchLines(135, 1.3)
_BETWEEN_MAPS_MM = (16, 12)  # side by side, and one above the other
_PX_PER_MM = 5
_PROFILES, _PROFILE_SPACING_MM, _PROFILE_REACH_MM = 5, 28, 10


def deformation_section(register: Register) -> Section | None:
    def draw(name: str) -> DrawingSheet:
        return _draw_wall(register, register.survey.surfaces[name], register.deformations[name])

    sheets = [*run_tasks(draw, [*register.deformations], "Mapping lean and bulge", register.workers)]
    return Section("Lean and bulge", sheets, appendix=True) if sheets else None


def _draw_wall(register: Register, wall: SurveySurface, found: Deformation) -> DrawingSheet:
    has_vertical = register.survey.record.accuracy.surveyed_level
    maps_mm = {"From the wall's best plane": 1000 * found.off_plane_m}
    maps_mm |= {"From plumb": 1000 * found.off_plumb_m} if has_vertical else {}
    greatest_mm = max(np.nanquantile(np.abs(one), 0.995) for one in maps_mm.values())
    step_mm = 5 * math.ceil(max(noise_floor_mm(wall) / 2, greatest_mm / (_MIDDLE + 1)) / 5)
    edges_mm = step_mm * np.array([*range(-_MIDDLE, 0), *range(1, _MIDDLE + 1)])
    # Profiles are never so enlarged that noise looks like a bulge.
    profile_scale = round_length(2.5 * max(greatest_mm, 2 * step_mm) / _PROFILE_REACH_MM)
    legend = _legend(edges_mm, profile_scale)
    page, views = _arrange(wall.grid.bounds, len(maps_mm), register.settings.drawing_paper, len(legend))

    over: list[Element] = []
    for (title, departure_mm), view in zip(maps_mm.items(), views, strict=True):
        over.append(Lettering(f"{title}, mm", view.box_mm[0], view.box_mm[1] - 2.6, 3, bold=True))
        over += _draw_bands(departure_mm, found.grid, edges_mm, view)
        over += _draw_profiles(departure_mm, found.grid, profile_scale, view)
        over += draw_grid(view, scaled=True, squares=False)
    number = f"{register.drawings.sheets_of[wall.id][0].number}L"
    title, notes = f"{surface_title(wall)}, lean and bulge", _describe(wall, found, has_vertical)
    heading = SheetHeading(
        number, title, views[0].scale, notes, "", legend, *register.drawings.key_plan(wall)
    )
    over += draw_border(register, page, heading)
    return finish_sheet(heading, page, _background(wall, views, page.room), page.room, over)


def _describe(wall: SurveySurface, found: Deformation, has_vertical: bool) -> str:
    bulge_mm, floor_mm = round(1000 * found.bulge_m), noise_floor_mm(wall)
    words = (
        f"Bulge {bulge_mm:+d} mm"
        if is_bulging(wall, found)
        else f"No bulge above the noise ({abs(bulge_mm)} mm)"
    )
    words += f"; a sound wall may show {floor_mm} mm at this resolution. "
    if has_vertical:
        lean_mm = found.overhang_mm(found.lean_deg)
        words += f"Lean {round(found.lean_deg, 1) + 0:+.1f}°, or {lean_mm:+d} mm in {found.height_m:.1f} m"
        words += ". " if is_leaning(wall, found) else ", which is within the noise. "
    else:
        words += "Lean is not known, since the vertical was not surveyed. "
    return words + (
        "Positive is outwards. Only the plain face is measured, averaged over 0.5 m, and steps between its "
        "parts are left out. A wall may have been built this way."
    )


def _arrange(bounds: Bounds, count: int, paper: str, legend_entries: int) -> tuple[Page, list[View]]:
    """Return the page and the views, side by side or one above the other, that give the largest scale."""
    choices = []
    for portrait, axis in product((False, True), (1, 0)):
        page = Page(paper, portrait, legend_entries)
        pitch = (sides(page.room)[axis] + _BETWEEN_MAPS_MM[axis]) / count
        rooms = np.tile(page.room, (count, 1))
        rooms[:, axis] += pitch * np.arange(count)
        rooms[:, axis + 2] = rooms[:, axis] + pitch - _BETWEEN_MAPS_MM[axis]
        scale = fit_scale(bounds, tuple(rooms[0]), scaled=True)
        choices.append((page, [View.centred(bounds, scale, tuple(room)) for room in rooms]))
    return min(choices, key=lambda choice: choice[1][0].scale)


def _background(wall: SurveySurface, views: list[View], room: Bounds) -> Array:
    """Return a picture of the ``room`` on the page, with the orthophoto in pale grey under each view."""
    grid = Grid.covering(*wall.grid.bounds, views[0].per_mm / _PX_PER_MM)
    grey = cv2.convertScaleAbs(
        cv2.cvtColor(read_orthophoto(wall, grid), cv2.COLOR_RGB2GRAY), alpha=0.5, beta=127.5
    )
    picture = np.full(np.rint(sides(room)[::-1] * _PX_PER_MM).astype(int), 255, np.uint8)
    for view in views:
        left, top = np.rint(np.subtract(view.corner_mm, room[:2]) * _PX_PER_MM).astype(int)
        part = picture[top : top + grid.shape[0], left : left + grid.shape[1]]
        part[:] = grey[: part.shape[0], : part.shape[1]]
    return cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)


def _draw_bands(departure_mm: Array, grid: Grid, edges_mm: Array, view: View) -> Iterator[Figure]:
    bands = np.digitize(departure_mm, edges_mm).astype(np.uint8)
    patches = [*rasterio.features.shapes(bands, np.isfinite(departure_mm), transform=grid.transform)]
    shapes = np.array([shapely.geometry.shape(outline) for outline, _ in patches])
    shapes = view.shapes_to_mm(shapely.simplify(shapes, grid.pixel))
    for band in range(len(_BAND_COLOURS)):
        yield from _draw_band(band, shapes[[value == band for _, value in patches]])


def _draw_band(band: int, areas_mm: Shapes) -> list[Figure]:
    filled = Figure(shapely.orient_polygons(areas_mm), 0.1, MUTED, fill=_BAND_COLOURS[band], opacity=0.8)
    return [filled, *[Figure(areas_mm, 0.1, INK, hatch=_INWARD_HATCH)] * (band < _MIDDLE)]


def _draw_profiles(departure_mm: Array, grid: Grid, scale: float, view: View) -> Iterator[Element]:
    """In each of a few equal strips, draw the upright section that crosses the most plain face."""
    heights = np.isfinite(departure_mm).sum(axis=0)
    first, last = np.flatnonzero(heights)[[0, -1]]
    count = np.clip((last - first) * grid.pixel / view.per_mm // _PROFILE_SPACING_MM, 1, _PROFILES)
    for strip in np.array_split(np.arange(first, last + 1), count):
        middle = strip[len(strip) // 4 : len(strip) - len(strip) // 4]
        column = middle[(heights[middle] * (1 - 0.1 * np.abs(middle - middle.mean()) / len(middle))).argmax()]
        if heights[column] < heights.max() / 5:
            continue
        rows = np.flatnonzero(np.isfinite(values := departure_mm[:, column]))
        datum = view.to_mm(grid.to_xy(np.column_stack([np.full(len(rows), column), rows])))
        section = datum + np.outer(values[rows] / scale, (1, 0))
        runs = np.split(section, np.flatnonzero(np.diff(rows) > 1) + 1)
        yield from _draw_profile(datum[[0, -1]], [run for run in runs if len(run) > 1])
        worst = np.abs(values[rows]).argmax()
        text, side = f"{round(values[rows][worst]):+d}", math.copysign(1, values[rows][worst])
        half = np.array([1.2 * text_width(text) + 0.5, 1.5])
        x, y = section[worst] + (side * (half[0] + 0.8), 0)
        yield Figure(shapely.box(*np.subtract((x, y), half), *np.add((x, y), half)), 0.1, fill=WHITE)
        yield Lettering(text, x, y, 2.4, "middle", True)


def _draw_profile(datum_mm: Array, runs_mm: list[Array]) -> list[Figure]:
    section = shapely.MultiLineString(runs_mm)
    datum = Figure(shapely.LineString(datum_mm), 0.18, dashes_mm=(1, 0.7))
    return [Figure(section, 0.9, WHITE), datum, Figure(section, 0.4)]


def _legend(edges_mm: Array, profile_scale: float) -> list[LegendEntry]:
    def band_sample(band: int, box: Bounds) -> list[Figure]:
        return _draw_band(band, shapely.box(*box))

    def profile_sample(box: Bounds) -> list[Figure]:
        x, rows = (box[0] + box[2]) / 2, np.linspace(box[1], box[3], 8)
        curve = np.column_stack([x + 1.5 * np.sin(np.linspace(0, np.pi, 8)), rows])
        return _draw_profile(curve[[0, -1]], [curve])

    ranges = [f"{low:+d} to {high:+d} mm" for low, high in pairwise(edges_mm)]
    texts = [f"Beyond {edges_mm[0]:+d} mm", *ranges, f"Beyond {edges_mm[-1]:+d} mm"]
    return [
        *((text, partial(band_sample, band)) for band, text in enumerate(texts)),
        (f"Section at 1:{profile_scale:g} across; outwards is to the right", profile_sample),
        (
            "Bare picture: not plain face, and not measured",
            lambda box: [Figure(shapely.box(*box), 0.1, MUTED, fill="#c4c4c4")],
        ),
    ]
