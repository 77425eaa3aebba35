"""This module writes DXF drawings: full size in model space, and each of the report's sheets as a layout."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import ezdxf.filemanagement
import ezdxf.units
import ezdxf.zoom
import numpy as np
import shapely
from ezdxf.document import Drawing
from ezdxf.lldxf import const
from PIL import ImageColor

from fieldkit.core.arrays import Array
from fieldkit.export.cad import APPLICATION, BOLD_STYLE, CadSpace, Pen, linetype_pattern, lineweight
from fieldkit.export.drawings.annotation import (
    NOT_INSPECTED_ENTRY,
    annotate,
    describe_sheet,
    mark_legend,
    strike_through,
)
from fieldkit.export.drawings.figures import CAP_HEIGHT, fit_text, wrap
from fieldkit.export.drawings.labels import LABEL_TEXT_MM
from fieldkit.export.drawings.layout import Sheet
from fieldkit.export.drawings.paper import sides
from fieldkit.export.drawings.symbols import NOT_INSPECTED, POINT, PROPOSED_DASHES_MM, Symbol
from fieldkit.export.drawings.title_block import draw_legend
from fieldkit.export.register import Register
from fieldkit.export.wording import search_caution, shorten, surface_title
from fieldkit.survey.defect import Defect
from fieldkit.survey.surface import SurveySurface

_LAYERS = {"ORTHOPHOTO": 8, "SURFACE": 7, "NOT_INSPECTED": 8, "NUMBER": 7, "NOTE": 7, "LEGEND": 7, "SHEET": 7}
_MODEL_ONLY = ("SURFACE", "NUMBER", "NOTE", "LEGEND")  # A layout has its own labels, sized for its scale.
_FADE_PERCENT = 35
# These are sizes on a surface's key sheet, of what stands beneath the surface in model space.
_TITLE_TOP_MM, _TITLE_MM, _ROW_MM, _COLUMN_MM, _NOTE_MM = 16, 8, 5, 55, 2.2
_MTEXT_LINE = 5 / 3 * CAP_HEIGHT  # in type sizes


def write_dxf(register: Register, surfaces: Sequence[SurveySurface], path: Path) -> None:
    drawing = _new_drawing(register.scaled)
    for surface in surfaces:
        _add_orthophoto(drawing, surface)
    model = CadSpace(drawing.modelspace())
    for surface in surfaces:
        sheets = register.drawings.sheets_of[surface.id]
        defects = {register.number(defect): defect for defect in register.on[surface.id]}
        model.add_lines(shapely.box(*surface.grid.bounds), Pen("SURFACE"))
        unseen = shapely.simplify(surface.unseen, surface.coverage[0].pixel)
        model.add_hatches(unseen, Pen("NOT_INSPECTED"), [NOT_INSPECTED], sheets[0].view.per_mm)
        for sheet in sheets:
            # Hatches, symbols and dashes are sized for the scale of the sheet that numbers the defect.
            for (kind, _), group in _group(sheet, defects).items():
                _add_defects(drawing, model, group, register.drawings.symbols[kind], sheet.view.per_mm)
            _add_numbers(model, sheet)
            _add_layout(drawing, register, sheet)
        _add_caption(model, register, sheets[0], defects)
    drawing.layouts.delete("Layout1")
    corners = shapely.total_bounds([shapely.box(*surface.grid.bounds) for surface in surfaces])
    ezdxf.zoom.window(drawing.modelspace(), corners[:2].tolist(), corners[2:].tolist())
    drawing.saveas(path)


def _new_drawing(scaled: bool) -> Drawing:
    drawing = ezdxf.filemanagement.new("R2010", units=ezdxf.units.M if scaled else 0)
    drawing.appids.add(APPLICATION)
    drawing.styles.get("Standard").dxf.font = "arial.ttf"  # unlike a stroke font, it falls back to others
    drawing.styles.add(BOLD_STYLE, font="arialbd.ttf")
    drawing.linetypes.add("PROPOSED", linetype_pattern(PROPOSED_DASHES_MM))
    drawing.header["$PSLTSCALE"] = 0  # Each entity's dashes are already scaled for its sheet.
    for name, colour in _LAYERS.items():
        drawing.layers.add(name, color=colour)
    drawing.layers.add("VIEWPORT", plot=False)
    return drawing


def _add_orthophoto(drawing: Drawing, surface: SurveySurface) -> None:
    if surface.raster("ortho"):
        grid, attributes = surface.grid, {"layer": "ORTHOPHOTO", "fade": _FADE_PERCENT}
        file = drawing.add_image_def(f"./surfaces/{surface.id}/ortho.tif", grid.shape[::-1], surface.id)
        drawing.modelspace().add_image(file, grid.bounds[:2], sides(grid.bounds).tolist(), 0, attributes)


def _group(sheet: Sheet, defects: dict[int, Defect]) -> dict[tuple[tuple[str, int], bool], list[Defect]]:
    groups = defaultdict(list)
    for mark, _ in sheet.numbered:
        groups[mark.kind, mark.dashed].append(defects[mark.number])
    return groups


def _add_defects(
    drawing: Drawing, model: CadSpace, group: list[Defect], symbol: Symbol, per_mm: float
) -> None:
    """Add defects of one class and status."""
    status, shapes = group[0].status, [defect.geometry_layer for defect in group]
    layer = re.sub(r"\W", "_", group[0].class_name)[:60].upper() + f"-{status.upper()}"
    linetype = "PROPOSED" if status == "proposed" else "Continuous"
    outline = Pen(_add_layer(drawing, layer, symbol, 0.35, linetype), linetype_scale=per_mm)
    model.add_lines(shapes, outline, [shorten(defect.defect_id, 60) for defect in group])
    # These have layers of their own, so that a take-off from a class's layer measures each defect once.
    if symbol.hatch:
        pen = Pen(_add_layer(drawing, f"{layer}-HATCH", symbol, 0.15))
        model.add_hatches(shapes, pen, symbol.hatch, per_mm)
    elif symbol.glyph:
        pen = Pen(_add_layer(drawing, f"{layer}-SYMBOL", symbol, 0.2))
        model.add_lines(glyphs := symbol.glyphs(shapes, per_mm), pen)
        if symbol.glyph.style == "solid":
            model.add_hatches(glyphs, pen)
        if symbol.dimensions == POINT:
            model.add_lines(
                symbol.rings(shapes, per_mm), replace(pen, linetype=linetype, linetype_scale=per_mm)
            )


def _add_layer(
    drawing: Drawing, name: str, symbol: Symbol, pen_mm: float, linetype: str = "Continuous"
) -> str:
    if name not in drawing.layers:
        layer = drawing.layers.add(name, linetype=linetype, lineweight=lineweight(pen_mm))
        layer.rgb = ImageColor.getrgb(symbol.pen_colour)[:3]
    return name


def _add_numbers(model: CadSpace, sheet: Sheet) -> None:
    view, pen, labels = sheet.view, Pen("NUMBER"), [label for _, label in sheet.numbered]
    leaders_mm = np.reshape([(label.anchor_mm, label.end_mm) for label in labels], (-1, 2, 2))
    model.add_lines(shapely.linestrings(view.to_layer(leaders_mm)), pen)
    struck = strike_through([label for mark, label in sheet.numbered if mark.repaired])
    model.add_elements([struck], view.to_layer, view.per_mm, pen.layer)
    for label in labels:
        model.add_number(
            label.text, view.to_layer(np.array(label.centre_mm)), LABEL_TEXT_MM * view.per_mm, pen
        )


def _add_caption(model: CadSpace, register: Register, key: Sheet, defects: dict[int, Defect]) -> None:
    """Set a surface's title, legend and notes beneath it, in its own width."""
    surface, view = key.surface, key.view
    left, _, right, bottom = view.bounds_to_mm(key.picture)
    right, top = max(right, left + _COLUMN_MM / 2), bottom + _TITLE_TOP_MM
    title = surface_title(surface) + ", not to scale" * (not register.scaled)
    title = ". ".join(filter(None, [title, search_caution(surface, register.inspected_shares[surface.id])]))
    lettering = fit_text(title, (left, top, right, top + _TITLE_MM), 5, bold=True)
    model.add_elements(lettering, view.to_layer, view.per_mm, "SURFACE")

    entries = mark_legend(key.marks, register.drawings)
    entries += [NOT_INSPECTED_ENTRY] * bool(surface.unseen)
    columns, top = max(int((right - left) // _COLUMN_MM), 1), top + _TITLE_MM
    rows = math.ceil(len(entries) / columns) or 1
    legend = draw_legend(entries, (left, top, right, top + rows * _ROW_MM), columns, rows)
    model.add_elements(legend, view.to_layer, view.per_mm, "LEGEND")

    width, tops = (right - left) / columns, np.full(columns, top + (rows + 1) * _ROW_MM)
    size, measure = _NOTE_MM * view.per_mm, 0.94 * width * view.per_mm
    for number, defect in sorted(defects.items()):
        if lines := [line for one in (defect.note or "").splitlines() if (line := shorten(one, len(one)))]:
            lines[0], column = f"No. {number}: {lines[0]}", int(tops.argmin())
            at = view.to_layer(np.array([left + column * width, tops[column]]))
            model.add_text("\n".join(lines), at, size, Pen("NOTE"), "top", width=measure)
            wrapped = sum(len(wrap(line, 0.9 * width / _NOTE_MM)) for line in lines)
            tops[column] += (wrapped + 0.5) * _MTEXT_LINE * _NOTE_MM


def _add_layout(drawing: Drawing, register: Register, sheet: Sheet) -> None:
    layout = drawing.layouts.new(f"{sheet.number} {sheet.surface.id}")
    layout.page_setup(sheet.page.size_mm, margins=(0, 0, 0, 0), name=f"ISO_full_bleed_{sheet.page.paper}")
    layout.dxf.layout_flags = 0  # as $PSLTSCALE

    def to_paper(xy_mm: Array) -> Array:
        return xy_mm * (1, -1) + (0, sheet.page.size_mm[1])

    centre, size = np.reshape(sheet.picture, (2, 2)).mean(axis=0), sides(sheet.picture)
    viewport = layout.add_viewport(
        to_paper(sheet.view.to_mm(centre)).tolist(),
        (size / sheet.view.per_mm).tolist(),
        centre.tolist(),
        float(size[1]),
        dxfattribs={"layer": "VIEWPORT", "flags": const.VSF_LOCK_ZOOM},
    )
    viewport.frozen_layers = [*_MODEL_ONLY]
    heading = describe_sheet(register, sheet, register.drawings)
    CadSpace(layout).add_elements(annotate(register, sheet, register.drawings, heading), to_paper, 1, "SHEET")
