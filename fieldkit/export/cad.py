"""This module writes figures, hatches and plain text as DXF entities.

ezdxf keeps the drawing's structure. It takes half a millisecond over each entity, and a large survey has
over 100,000, so these few simple kinds are formatted here.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from itertools import groupby
from operator import itemgetter

import numpy as np
import shapely
from ezdxf.entities.line import Line
from ezdxf.layouts.layout import Layout
from ezdxf.lldxf import const
from ezdxf.lldxf.tagwriter import AbstractTagWriter
from ezdxf.tools.text import split_mtext_string

from fieldkit.core.arrays import Array
from fieldkit.export.drawings.figures import CAP_HEIGHT, INK, WHITE, Element, Figure, HatchLines, Lettering
from fieldkit.export.drawings.outlines import Shapes, parts_of

APPLICATION, BOLD_STYLE = "FIELDKIT", "BOLD"
_FLAT = (10, 0), (20, 0), (30, 0), (210, 0), (220, 0), (230, 1)  # a hatch's elevation and normal
_ATTACHMENTS = {
    "top": const.MTEXT_TOP_LEFT, "start": const.MTEXT_MIDDLE_LEFT, "middle": const.MTEXT_MIDDLE_CENTER,
    "end": const.MTEXT_MIDDLE_RIGHT,
}  # fmt: skip


@dataclass(frozen=True)
class Pen:
    """What is not given is the layer's."""

    layer: str
    colour: str | None = None
    width_mm: float | None = None
    linetype: str | None = None
    linetype_scale: float | None = None

    @cached_property
    def tags(self) -> str:
        # Ink takes the colour that CAD programs show as black on white, and as white on black.
        colour = (62, const.BLACK) if self.colour == INK else (420, self.colour and int(self.colour[1:], 16))
        weight = self.width_mm and lineweight(self.width_mm)
        given = (8, self.layer), (6, self.linetype), colour, (370, weight), (48, self.linetype_scale)
        return _tags(*(tag for tag in given if tag[1] is not None))


class _Formatted(Line):
    """This holds a place in a layout for entities that are already text."""

    entities: list[str]

    def export_dxf(self, tagwriter: AbstractTagWriter) -> None:
        for entity in self.entities:
            tagwriter.write_str(entity)


class CadSpace:
    """This adds to model space or to a layout. Later entities lie on top."""

    def __init__(self, layout: Layout) -> None:
        self._drawing, self._decimals = layout.doc, 6 if layout.is_modelspace else 2
        self._owner = _tags(
            (330, layout.layout_key), (100, "AcDbEntity"), *[(67, 1)] * layout.is_any_paperspace
        )
        layout.add_entity(formatted := _Formatted.new())
        self._entities: list[str] = []
        formatted.entities = self._entities

    def add_lines(self, shapes: Shapes, pen: Pen, defect_ids: Sequence[str] = ()) -> None:
        """Add points, lines and outlines. Any ``defect_ids`` are one for each shape."""
        parts, owners = shapely.get_parts(shapes, return_index=True)
        rings, ringed = shapely.get_rings(parts, return_index=True)
        plain = shapely.get_dimensions(parts) < 2
        lines, owners = np.concatenate([parts[plain], rings]), np.concatenate([owners[plain], owners[ringed]])
        # With the first flag, dashes run on round the bends.
        flags = const.LWPOLYLINE_PLINEGEN | const.LWPOLYLINE_CLOSED * shapely.is_closed(lines)
        for points, flag, owner in zip(self._vertices(lines), flags.tolist(), owners.tolist(), strict=True):
            defect_id = defect_ids[owner] if defect_ids else ""
            if len(points) == 1:
                self._add("POINT", pen, f"100\nAcDbPoint\n{points[0]}30\n0\n", defect_id)
            elif points:
                body = f"100\nAcDbPolyline\n90\n{len(points)}\n70\n{flag}\n{''.join(points)}"
                self._add("LWPOLYLINE", pen, body, defect_id)

    def add_hatches(
        self, areas: Shapes, pen: Pen, pattern: Sequence[HatchLines] = (), per_mm: float = 1
    ) -> None:
        """Fill each polygon, with a solid colour if there is no pattern."""
        rings, owners = shapely.get_rings(parts_of(areas), return_index=True)
        name, is_solid = (APPLICATION, 0) if pattern else ("SOLID", 1)
        start = _tags((100, "AcDbHatch"), *_FLAT, (2, name), (70, is_solid), (71, 0))
        end = _tags((75, const.HATCH_STYLE_NESTED), (76, const.HATCH_TYPE_CUSTOM - is_solid))
        if pattern:
            end += _tags((52, 0), (41, 1), (77, 0), (78, len(pattern)))
            end += "".join(_pattern_line(lines, per_mm) for lines in pattern)
        for _, group in groupby(zip(owners.tolist(), self._vertices(rings), strict=True), itemgetter(0)):
            paths = [f"92\n3\n72\n0\n73\n1\n93\n{len(ring)}\n{''.join(ring)}97\n0\n" for _, ring in group]
            self._add("HATCH", pen, f"{start}91\n{len(paths)}\n{''.join(paths)}{end}98\n0\n")

    def add_number(self, digits: str, centre: Array, size: float, pen: Pen) -> None:
        body = "100\nAcDbText\n" + self._point(centre) + _tags((40, f"{CAP_HEIGHT * size:g}"), (1, digits))
        body += f"72\n{const.CENTER}\n{self._point(centre, 11)}100\nAcDbText\n73\n{const.MIDDLE}\n"
        self._add("TEXT", pen, body)

    def add_text(
        self, text: str, at: Array, size: float, pen: Pen, align: str, bold: bool = False, width: float = 0
    ) -> None:
        """Add plain text, wrapped to any ``width`` given."""
        sizes = f"40\n{CAP_HEIGHT * size:g}\n41\n{width:g}\n71\n{_ATTACHMENTS[align]}\n"
        words = sizes + _text_tags(text) + f"7\n{BOLD_STYLE}\n" * bold
        self._add("MTEXT", pen, "100\nAcDbMText\n" + self._point(at) + words)

    def add_elements(
        self, elements: Iterable[Element], to_xy: Callable[[Array], Array], per_mm: float, layer: str
    ) -> None:
        """Add what was drawn in millimetres of a page. Halos and veils are left out."""
        pen_of = cache(lambda colour: Pen(layer, colour))
        for one in elements:
            if isinstance(one, Lettering):
                at, pen = to_xy(np.array([one.x, one.y])), pen_of(one.colour)
                self.add_text(one.text, at, one.size_mm * per_mm, pen, one.align, one.bold)
            elif one.colour != WHITE or one.hatch or (one.fill and one.opacity == 1):
                shapes = shapely.transform(parts_of(one.shapes), to_xy)
                self._add_figure(replace(one, shapes=shapes), per_mm, layer)

    def _add_figure(self, figure: Figure, per_mm: float, layer: str) -> None:
        if figure.fill and figure.opacity == 1:
            self.add_hatches(figure.shapes, Pen(layer, figure.fill))
        pen = Pen(layer, figure.colour, figure.pen_mm)
        if figure.dashes_mm:
            name = "_".join(["DASHES", *(f"{100 * mm:.0f}" for mm in figure.dashes_mm)])
            if name not in self._drawing.linetypes:
                self._drawing.linetypes.add(name, linetype_pattern(figure.dashes_mm))
            pen = replace(pen, linetype=name, linetype_scale=per_mm)
        if figure.hatch:
            self.add_hatches(figure.shapes, pen, [figure.hatch], per_mm)
        elif figure.pen_mm and figure.colour != WHITE:
            self.add_lines(figure.shapes, pen)

    def _add(self, kind: str, pen: Pen, body: str, defect_id: str = "") -> None:
        extended = f"1001\n{APPLICATION}\n1000\n{defect_id}\n" if defect_id else ""
        handle = self._drawing.entitydb.next_handle()
        self._entities.append(f"0\n{kind}\n5\n{handle}\n{self._owner}{pen.tags}{body}{extended}")

    def _point(self, xy: Array, code: int = 10) -> str:
        x, y = (round(value, self._decimals) for value in xy.tolist())
        return f"{code}\n{x}\n{code + 10}\n{y}\n{code + 20}\n0\n"

    def _vertices(self, lines: Array) -> list[list[str]]:
        """Return the tags of each vertex of each line. A closed line does not repeat its first."""
        tags = [
            *map("10\n{}\n20\n{}\n".format, *shapely.get_coordinates(lines).round(self._decimals).T.tolist())
        ]
        counts = shapely.get_num_coordinates(lines)
        ends = counts.cumsum()
        spans = zip((ends - counts).tolist(), (ends - shapely.is_closed(lines)).tolist(), strict=True)
        return [tags[start:end] for start, end in spans]


@lru_cache(1024)
def _text_tags(text: str) -> str:
    """An empty group splits what would be a code."""
    plain = re.sub(r"([\\{}])", r"\\\1", text).replace("^", "^ ").replace("\n", r"\P")
    *first, last = split_mtext_string(re.sub(r"(%(?=%)|\\(?=[UM]\+))", r"\1{}", plain)) or [""]
    return _tags(*((3, part) for part in first), (1, last))


@lru_cache(64)
def lineweight(pen_mm: float) -> int:
    return min(const.VALID_DXF_LINEWEIGHTS, key=lambda weight: abs(weight - 100 * pen_mm))


def linetype_pattern(dashes_mm: Sequence[float]) -> list[float]:
    return [sum(dashes_mm), *_signed(dashes_mm)]


def _pattern_line(lines: HatchLines, per_mm: float) -> str:
    across = per_mm * 1j * np.exp(1j * np.radians(lines.angle_deg))
    base, step = complex(across * lines.offset_mm), complex(across * lines.spacing_mm)
    dashes = [(49, per_mm * mm) for mm in _signed(lines.dashes_mm)]
    places = (43, base.real), (44, base.imag), (45, step.real), (46, step.imag)
    return _tags((53, lines.angle_deg), *places, (79, len(dashes)), *dashes)


def _signed(dashes_mm: Sequence[float]) -> list[float]:
    """DXF writes a gap as a negative length."""
    return [-mm if index % 2 else mm for index, mm in enumerate(dashes_mm)]


def _tags(*pairs: tuple[int, object]) -> str:
    return "".join(f"{code}\n{value}\n" for code, value in pairs)
