"""This module draws all of a sheet but the picture and its marks: the grid, the labels and the border."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import shapely

from fieldkit.export.drawings.figures import (
    ACCENT,
    INK,
    MUTED,
    WHITE,
    Bounds,
    Element,
    Figure,
    Lettering,
    text_width,
)
from fieldkit.export.drawings.labels import LABEL_TEXT_MM, Callout
from fieldkit.export.drawings.layout import DrawingSet, Sheet
from fieldkit.export.drawings.outlines import Shapes
from fieldkit.export.drawings.paper import View, overlap, sides
from fieldkit.export.drawings.symbols import AREA, LINE, NOT_INSPECTED, PROPOSED_DASHES_MM, DefectMark, Symbol
from fieldkit.export.drawings.title_block import LegendEntry, SheetHeading, draw_border
from fieldkit.export.register import Register
from fieldkit.export.wording import figure, percent, plural, search_caution, surface_title

UNSEEN_COLOUR = "#3d4650"


def annotate(register: Register, sheet: Sheet, drawings: DrawingSet, heading: SheetHeading) -> list[Element]:
    labels, is_plan = [*sheet.numbered, *sheet.repeated], sheet.surface.sheet == "plan"
    return [
        *draw_grid(sheet.view, register.scaled, squares=bool(sheet.numbered)),
        _draw_footprints(sheet.view.shapes_to_mm([*drawings.footprints.values()] * is_plan)),
        *_bay_outlines(sheet, drawings.sheets_of[sheet.surface.id]),
        *draw_labels([label for mark, label in labels if not mark.dashed]),
        *draw_labels([label for mark, label in labels if mark.dashed], proposed=True),
        strike_through([label for mark, label in labels if mark.repaired]),
        *draw_labels(sheet.names, colour=ACCENT),
        *(_north_arrow(sheet) if faces_north(register, sheet) else ()),
        *draw_border(register, sheet.page, heading),
    ]


def faces_north(register: Register, sheet: Sheet) -> bool:
    return sheet.surface.sheet == "plan" and register.survey.frame.crs is not None


def describe_sheet(register: Register, sheet: Sheet, drawings: DrawingSet, remark: str = "") -> SheetHeading:
    """Word a sheet's title, notes and legend. A ``remark`` opens the notes of a key sheet."""
    surface, share = sheet.surface, register.inspected_shares[sheet.surface.id]
    key, *bays = drawings.sheets_of[surface.id]
    title, picture = surface_title(surface), surface.record.picture
    is_nominal = bool(register.survey.record.settings.gsd_mm or (picture and not picture.to_ortho))
    if sheet.bay:
        title += f", bay {sheet.number.partition('.')[2]} of {len(bays)}"
        notes = [f"{plural(len(sheet.numbered), 'defect')} in this bay. Drawing {key.number} is the key."]
        here, others = _bay_box(sheet), [shapely.box(*key.picture)]
    else:
        title += ", key" * bool(bays)
        notes = [remark, f"{percent(share)} inspected." if share else ""]
        if bays:
            numbers = " to ".join(dict.fromkeys((bays[0].number, bays[-1].number)))
            notes.append(f"The defects are numbered on the enlarged bays: {numbers}.")
        here, others = drawings.key_plan(surface)
    if register.scaled:
        notes.append(
            f"Ground sample distance {figure(1000 * surface.grid.pixel, 0)} mm. Coordinates in metres."
        )
        if is_nominal:
            notes.append("Drawn from one photo: its sizes hold only if that was taken square-on.")
    if surface.surface.kind not in ("plan", "wall"):
        notes.append("Developed flat: up the page is up the slope.")
    legend = mark_legend(sheet.marks, drawings)
    if share and shapely.intersects(surface.unseen, shapely.box(*sheet.picture)).any():
        legend.append(NOT_INSPECTED_ENTRY)
    if surface.sheet == "plan" and drawings.footprints:
        legend.append(("Drawn as an elevation", lambda box: [_draw_footprints(shapely.box(*box))]))
    if bays and not sheet.bay:
        legend.append(("Bay, with its drawing number", lambda box: [*_draw_bays({box: [bays[0].number]})]))
    caution = search_caution(surface, share)
    return SheetHeading(
        sheet.number,
        title,
        sheet.view.scale,
        " ".join(filter(None, notes)),
        caution,
        legend,
        here,
        others,
        is_nominal,
    )


def mark_legend(marks: Sequence[DefectMark], drawings: DrawingSet) -> list[LegendEntry]:
    """Return a sample of each symbol and of each status that the marks have."""
    symbols = [drawings.symbols[kind] for kind in sorted({mark.kind for mark in marks})]
    symbols.sort(key=lambda symbol: symbol.legend)
    entries: list[LegendEntry] = [(symbol.legend, partial(_class_sample, symbol)) for symbol in symbols]
    for proposed in sorted({mark.dashed for mark in marks}):
        text = "Proposed, not confirmed" if proposed else "Accepted"
        entries.append((text, partial(_status_sample, proposed, False)))
    if any(mark.repaired for mark in marks):
        entries.append(("Repaired", partial(_status_sample, False, True)))
    return entries


def draw_unseen(patches_mm: Shapes) -> list[Figure]:
    veil = Figure(shapely.orient_polygons(patches_mm), 0.13, UNSEEN_COLOUR, fill=WHITE, opacity=0.35)
    return [veil, Figure(patches_mm, 0.1, UNSEEN_COLOUR, hatch=NOT_INSPECTED)]


NOT_INSPECTED_ENTRY: LegendEntry = "Not inspected", lambda box: draw_unseen(shapely.box(*box))


def _draw_footprints(footprints_mm: Shapes) -> Figure:
    return Figure(footprints_mm, 0.5, ACCENT)


def draw_grid(view: View, scaled: bool, squares: bool = True) -> Iterator[Element]:
    """Draw the frame of a view, with its coordinates, and with its lettered ``squares``."""
    (left, top, right, bottom), (upright, level) = view.box_mm, view.grid_lines
    lines = [[(x, top if squares else bottom), (x, bottom + 1.2)] for x, _ in upright]
    lines += [[(left if squares else right, y), (right + 1.2, y)] for y, _ in level]
    yield from (Figure(shapely.MultiLineString(lines), 0.1, MUTED), Figure(shapely.box(*view.box_mm), 0.25))
    if scaled:
        yield from (Lettering(text, x, bottom + 2.9, 2.1, "middle", colour=MUTED) for x, text in upright)
        yield from (Lettering(text, right + 1.8, y, 2.1, colour=MUTED) for y, text in level)
    if squares:
        for x in _middles([left, *(x for x, _ in upright), right]):
            yield Lettering(view.square_at(x, top)[0], x, top - 2.5, 3.2, "middle", True)
        for y in _middles([top, *(y for y, _ in level), bottom]):
            yield Lettering(view.square_at(left, y)[1], left - 2.8, y, 3.2, "middle", True)


def draw_labels(labels: Sequence[Callout], proposed: bool = False, colour: str = INK) -> list[Element]:
    """An accepted defect's number is bold, in a solid box. A proposal's is light, in a broken one."""
    if not labels:
        return []
    leaders = shapely.linestrings([(label.anchor_mm, label.end_mm) for label in labels])
    dots = shapely.linestrings([(label.anchor_mm, np.add(label.anchor_mm, 0.03)) for label in labels])
    boxes = shapely.box(*np.transpose([label.box_mm for label in labels]))
    return [
        Figure(leaders, 0.5, WHITE),
        Figure(leaders, 0.16, colour),
        Figure(dots, 0.7, colour),
        Figure(boxes, 0.16 if proposed else 0.3, colour, (0.7, 0.6) * proposed, WHITE),
        *(
            Lettering(one.text, *one.centre_mm, LABEL_TEXT_MM, "middle", not proposed, colour)
            for one in labels
        ),
    ]


def strike_through(labels: Sequence[Callout]) -> Figure:
    corners = np.reshape([label.box_mm for label in labels], (-1, 4))[:, [0, 3, 2, 1]]
    return Figure(shapely.linestrings(corners.reshape(-1, 2, 2)), 0.2)


def _middles(edges: Sequence[float]) -> list[float]:
    return [(low + high) / 2 for low, high in pairwise(edges)]


def _bay_box(sheet: Sheet) -> shapely.Polygon:
    return shapely.box(*overlap(sheet.bay or sheet.picture, sheet.picture))


def _bay_outlines(sheet: Sheet, sheets: Sequence[Sheet]) -> Iterable[Element]:
    """On a bay's own sheet, veil what lies beyond it. On the key, outline every bay."""
    if sheet.bay:
        bay = shapely.box(*sheet.view.bounds_to_mm(sheet.bay))
        beyond = shapely.orient_polygons(shapely.box(*sheet.view.box_mm).difference(bay))
        return [Figure(beyond, 0, fill=WHITE, opacity=0.55), Figure(bay, 0.13, ACCENT)]
    numbers = defaultdict(list)
    for bay in sheets[1:]:
        numbers[sheet.view.bounds_to_mm(_bay_box(bay).bounds)].append(bay.number)
    return _draw_bays(numbers)


def _draw_bays(numbers: Mapping[Bounds, Sequence[str]]) -> Iterator[Element]:
    """Draw boxes, each with the numbers of its sheets in its corner."""
    outlines = [shapely.box(*box) for box in numbers]
    yield from (Figure(outlines, 0.8, WHITE), Figure(outlines, 0.35, ACCENT))
    for box, (first, *more) in numbers.items():
        text = " to ".join([first, *more[-1:]])
        shape = np.array([text_width(text) + 0.5, 1.3])
        size_mm = min(3.0, *(sides(box) / shape))
        corner = np.add(box[:2], size_mm * shape)
        yield Figure(shapely.box(*box[:2], *corner), 0.35, ACCENT, fill=WHITE)
        x, y = ((corner + box[:2]) / 2).tolist()
        yield Lettering(text, x, y, size_mm, "middle", True, ACCENT)


def _north_arrow(sheet: Sheet) -> list[Element]:
    """Put it in the border's corner, where it can cover nothing."""
    x, y = sheet.page.border[2] - 4, sheet.page.border[1] + 5
    arrow = shapely.Polygon([(x, y), (x + 1.6, y + 6), (x, y + 4.4), (x - 1.6, y + 6)])
    return [Figure(arrow, 0, fill=INK), Lettering("Grid N", x - 0.5, y - 2.2, 2.1, "middle", True)]


def _line_across(box: Bounds) -> shapely.LineString:
    middle = (box[1] + box[3]) / 2
    return shapely.LineString([(box[0], middle), (box[2], middle)])


def _class_sample(symbol: Symbol, box: Bounds) -> list[Figure]:
    shapes = {AREA: shapely.box(*box), LINE: _line_across(box)}
    return symbol.figures(shapes.get(symbol.dimensions, shapes[LINE].centroid), proposed=False)


def _status_sample(proposed: bool, repaired: bool, box: Bounds) -> list[Element]:
    left, top, right, bottom = box
    middle, y = right - 5.4, (top + bottom) / 2
    line = Figure(_line_across((left, top, middle, bottom)), 0.4, dashes_mm=PROPOSED_DASHES_MM * proposed)
    label = Callout("No.", (middle, top, right, bottom), (middle, y), (middle, y))
    return [line, *draw_labels([label], proposed), strike_through([label] * repaired)]
