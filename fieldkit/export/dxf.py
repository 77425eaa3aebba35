"""This module writes DXF drawings: full size in model space, and each of the report's sheets as a layout."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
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
from fieldkit.export import cad
from fieldkit.export.drawings.annotation import NOT_INSPECTED_ENTRY, annotate, class_legend, describe_sheet
from fieldkit.export.drawings.figures import CAP_HEIGHT, fit_text, wrap
from fieldkit.export.drawings.labels import LABEL_TEXT_MM
from fieldkit.export.drawings.layout import Sheet
from fieldkit.export.drawings.paper import sides
from fieldkit.export.drawings.symbols import AREA, NOT_INSPECTED, POINT, PROPOSED_DASHES_MM, Symbol
from fieldkit.export.drawings.title_block import draw_legend
from fieldkit.export.register import Register
from fieldkit.export.wording import shorten, surface_title, why_unsearched
from fieldkit.survey.defect import Defect
from fieldkit.survey.surface import SurveySurface

_APPLICATION = "FIELDKIT"
_LAYERS = {"ORTHOPHOTO": 8, "SURFACE": 7, "NOT_INSPECTED": 8, "NUMBER": 7, "NOTE": 7, "LEGEND": 7, "SHEET": 7}
_MODEL_ONLY = ("SURFACE", "NUMBER", "NOTE", "LEGEND")  # A layout has its own labels, sized for its scale.
_FADE_PERCENT = 35
# These are sizes on a surface's key sheet, of what stands beneath the surface in model space.
_TITLE_TOP_MM, _TITLE_MM, _ROW_MM, _COLUMN_MM, _NOTE_MM = 16, 8, 5, 55, 2.2
_MTEXT_LINE = 5 / 3 * CAP_HEIGHT  # in type sizes


def write_dxf(register: Register, surfaces: Sequence[SurveySurface], path: Path) -> None:
    drawing = _new_drawing(register.scaled)
    for surface in surfaces:
        sheets = register.drawings.sheets_of[surface.id]
        defects = {register.number(defect): defect for defect in register.on[surface.id]}
        _add_surface(drawing, sheets[0])
        for sheet in sheets:
            _add_defects(drawing, register, sheet, defects)
            _add_numbers(drawing, sheet)
            _add_layout(drawing, register, sheet)
        _add_caption(drawing, register, sheets[0], defects)
    drawing.layouts.delete("Layout1")
    corners = shapely.total_bounds([shapely.box(*surface.grid.bounds) for surface in surfaces])
    ezdxf.zoom.window(drawing.modelspace(), corners[:2].tolist(), corners[2:].tolist())
    drawing.saveas(path)


def _new_drawing(scaled: bool) -> Drawing:
    drawing = ezdxf.filemanagement.new("R2010", units=ezdxf.units.M if scaled else 0)
    drawing.appids.add(_APPLICATION)
    drawing.styles.get("Standard").dxf.font = "arial.ttf"  # unlike a stroke font, it falls back to others
    drawing.styles.add(cad.BOLD_STYLE, font="arialbd.ttf")
    drawing.linetypes.add("PROPOSED", cad.linetype_pattern(PROPOSED_DASHES_MM))
    drawing.header["$PSLTSCALE"] = 0  # Each entity's dashes are already scaled for its sheet.
    for name, colour in _LAYERS.items():
        drawing.layers.add(name, color=colour)
    drawing.layers.add("VIEWPORT", plot=False)
    return drawing


def _add_surface(drawing: Drawing, key: Sheet) -> None:
    space, surface = drawing.modelspace(), key.surface
    if surface.raster("ortho"):
        file = drawing.add_image_def(
            f"./surfaces/{surface.id}/ortho.tif", surface.grid.shape[::-1], surface.id
        )
        attributes = {"layer": "ORTHOPHOTO", "fade": _FADE_PERCENT}
        space.add_image(
            file, surface.grid.bounds[:2], sides(surface.grid.bounds).tolist(), dxfattribs=attributes
        )
    cad.add_lines(space, shapely.box(*surface.grid.bounds), layer="SURFACE")
    for patch in shapely.simplify(surface.unseen, surface.coverage[0].pixel):
        cad.add_hatch(space, patch, [NOT_INSPECTED], key.view.per_mm, layer="NOT_INSPECTED")


def _add_defects(drawing: Drawing, register: Register, sheet: Sheet, defects: dict[int, Defect]) -> None:
    """Add the defects that a sheet numbers, with hatches and symbols of the right size for its scale."""
    space, per_mm, groups = drawing.modelspace(), sheet.view.per_mm, defaultdict(list)
    for mark, _ in sheet.numbered:
        groups[mark.kind, defects[mark.number].status].append(defects[mark.number])
    for (kind, status), group in groups.items():
        symbol, shapes = register.drawings.symbols[kind], [defect.geometry_layer for defect in group]
        layer = re.sub(r"\W", "_", group[0].class_name)[:60].upper() + f"-{status.upper()}"
        linetype = "PROPOSED" if status == "proposed" else "Continuous"
        _add_layer(drawing, layer, symbol, 0.35, linetype)
        # Ornament has layers of its own, so that a take-off from a class's layer measures each defect once.
        ornament = _add_layer(
            drawing, layer + ("-HATCH" if symbol.dimensions == AREA else "-SYMBOL"), symbol, 0.18
        )
        for defect, shape in zip(group, shapes, strict=True):
            entities = [*cad.add_lines(space, shape, layer=layer, ltscale=per_mm)]
            if symbol.dimensions == POINT:
                entities = [
                    space.add_point(xy, {"layer": layer}) for xy in shapely.get_coordinates(shape).tolist()
                ]
            for entity in entities:
                entity.set_xdata(_APPLICATION, [(1000, shorten(defect.defect_id, 60))])
            if symbol.hatch:
                cad.add_hatch(space, shape, symbol.hatch, per_mm, layer=ornament)
        if symbol.dimensions == POINT:
            rings = symbol.rings(shapes, per_mm)
            cad.add_lines(space, rings, layer=ornament, linetype=linetype, ltscale=per_mm)
        cad.add_lines(space, glyphs := symbol.glyphs(shapes, per_mm), layer=ornament)
        if len(glyphs) and symbol.glyph and symbol.glyph.style == "solid":
            cad.add_hatch(space, glyphs, layer=ornament)


def _add_layer(
    drawing: Drawing, name: str, symbol: Symbol, pen_mm: float, linetype: str = "Continuous"
) -> str:
    if name not in drawing.layers:
        layer = drawing.layers.add(name, linetype=linetype, lineweight=cad.lineweight(pen_mm))
        layer.rgb = ImageColor.getrgb(symbol.pen_colour)[:3]
    return name


def _add_numbers(drawing: Drawing, sheet: Sheet) -> None:
    space, view = drawing.modelspace(), sheet.view
    style = {"layer": "NUMBER", "height": CAP_HEIGHT * LABEL_TEXT_MM * view.per_mm, "halign": const.CENTER}
    for _, label in sheet.numbered:
        centre, anchor, end = view.to_layer(
            np.array([label.centre_mm, label.anchor_mm, label.end_mm])
        ).tolist()
        space.add_text(
            label.text, dxfattribs=style | {"valign": const.MIDDLE, "insert": centre, "align_point": centre}
        )
        space.add_line(anchor, end, {"layer": "NUMBER"})


def _add_caption(drawing: Drawing, register: Register, key: Sheet, defects: dict[int, Defect]) -> None:
    """Set a surface's title, legend and notes beneath it, in its own width."""
    space, surface, view = drawing.modelspace(), key.surface, key.view
    left, _, right, bottom = view.bounds_to_mm(key.picture)
    right, top = max(right, left + _COLUMN_MM / 2), bottom + _TITLE_TOP_MM
    title = surface_title(surface) + ", not to scale" * (not register.scaled)
    title += "" if register.inspected_shares[surface.id] else f". Not searched: {why_unsearched(surface)}"
    lettering = fit_text(title, (left, top, right, top + _TITLE_MM), 5, bold=True)
    cad.add_elements(space, lettering, view.to_layer, view.per_mm, "SURFACE")

    entries = class_legend([register.drawings.symbols[kind] for kind in {mark.kind for mark in key.marks}])
    entries += [NOT_INSPECTED_ENTRY] * bool(surface.unseen)
    columns, top = max(int((right - left) // _COLUMN_MM), 1), top + _TITLE_MM
    rows = math.ceil(len(entries) / columns) or 1
    legend = draw_legend(entries, (left, top, right, top + rows * _ROW_MM), columns, rows)
    cad.add_elements(space, legend, view.to_layer, view.per_mm, "LEGEND")

    width, tops = (right - left) / columns, np.full(columns, top + (rows + 1) * _ROW_MM)
    style = {"layer": "NOTE", "width": 0.94 * width * view.per_mm}
    for number, defect in sorted(defects.items()):
        if lines := [line for one in (defect.note or "").splitlines() if (line := shorten(one, len(one)))]:
            lines[0], column = f"No. {number}: {lines[0]}", int(tops.argmin())
            at = view.to_layer(np.array([left + column * width, tops[column]])).tolist()
            cad.add_text(space, "\n".join(lines), at, _NOTE_MM * view.per_mm, **style)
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
    cad.add_elements(layout, annotate(register, sheet, register.drawings, heading), to_paper, 1, "SHEET")
