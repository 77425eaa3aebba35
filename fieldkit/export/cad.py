"""This module turns figures, hatches and plain text into DXF entities."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import shapely
from ezdxf.entities.hatch import Hatch
from ezdxf.entities.lwpolyline import LWPolyline
from ezdxf.layouts.layout import Layout
from ezdxf.lldxf import const
from PIL import ImageColor

from fieldkit.core.arrays import Array
from fieldkit.export.drawings.figures import CAP_HEIGHT, INK, WHITE, Element, Figure, Lettering
from fieldkit.export.drawings.outlines import Shapes, lines_and_rings, vertices
from fieldkit.export.drawings.symbols import HatchLines

BOLD_STYLE = "BOLD"
_ATTACHMENTS = {
    "start": const.MTEXT_MIDDLE_LEFT,
    "middle": const.MTEXT_MIDDLE_CENTER,
    "end": const.MTEXT_MIDDLE_RIGHT,
}


def add_lines(space: Layout, shapes: Shapes, **attributes: Any) -> list[LWPolyline]:
    added = []
    for points in vertices(lines_and_rings(shapes)):
        is_closed = len(points) > 3 and (points[0] == points[-1]).all()
        flags = const.LWPOLYLINE_PLINEGEN | const.LWPOLYLINE_CLOSED * bool(
            is_closed
        )  # dashes run on round bends
        added.append(space.add_lwpolyline([], dxfattribs=attributes | {"flags": flags}))
        # ezdxf would otherwise copy its whole array for each vertex.
        added[-1].lwpoints.extend(np.pad(points[: -1 if is_closed else None], ((0, 0), (0, 3))))
    return added


def add_hatch(
    space: Layout, areas: Shapes, pattern: Sequence[HatchLines] = (), per_mm: float = 1, **attributes: Any
) -> Hatch:
    """Fill areas that do not overlap, with a solid colour if there is no pattern."""
    hatch = space.add_hatch(attributes.pop("color", const.BYLAYER), attributes)
    for ring in vertices(shapely.get_rings(shapely.get_parts(areas))):
        hatch.paths.add_polyline_path(ring[:-1].tolist())
    if pattern:
        definition = [_pattern_line(lines, per_mm) for lines in pattern]
        hatch.set_pattern_fill("FIELDKIT", const.BYLAYER, style=0, pattern_type=2, definition=definition)
    return hatch


def add_text(space: Layout, text: str, at: Sequence[float], size: float, **attributes: Any) -> None:
    """Add plain text as MTEXT. An empty group splits whatever CAD programs would read as a code."""
    plain = re.sub(r"([\\{}])", r"\\\1", text).replace("^", "^ ").replace("\n", r"\P")
    plain = re.sub(r"(%(?=%)|\\(?=[UM]\+))", r"\1{}", plain)
    space.add_mtext(plain, attributes | {"insert": tuple(at), "char_height": CAP_HEIGHT * size})


def add_elements(
    space: Layout, elements: Iterable[Element], to_xy: Callable[[Array], Array], per_mm: float, layer: str
) -> None:
    """Add what was drawn in millimetres of a page. Halos and veils are left out."""
    for one in elements:
        if isinstance(one, Lettering):
            style = {
                "attachment_point": _ATTACHMENTS[one.align],
                "style": BOLD_STYLE if one.bold else "Standard",
            }
            at = to_xy(np.array([one.x, one.y])).tolist()
            add_text(space, one.text, at, one.size_mm * per_mm, layer=layer, **style, **_colour(one.colour))
        elif len(shapes := shapely.transform(shapely.get_parts(one.shapes), to_xy)):
            _add_figure(space, one, shapes, per_mm, layer)


def lineweight(pen_mm: float) -> int:
    return min(const.VALID_DXF_LINEWEIGHTS, key=lambda weight: abs(weight - 100 * pen_mm))


def linetype_pattern(dashes_mm: Sequence[float]) -> list[float]:
    return [sum(dashes_mm), *_signed(dashes_mm)]


def _add_figure(space: Layout, figure: Figure, shapes: Array, per_mm: float, layer: str) -> None:
    if figure.fill and figure.opacity == 1:
        add_hatch(space, shapes, layer=layer, **_colour(figure.fill))
    if not figure.pen_mm or figure.colour == WHITE:
        return
    attributes: dict[str, Any] = {"layer": layer, "lineweight": lineweight(figure.pen_mm)}
    if figure.dashes_mm:
        name = "_".join(["DASHES", *(f"{100 * mm:.0f}" for mm in figure.dashes_mm)])
        if name not in space.doc.linetypes:
            space.doc.linetypes.add(name, linetype_pattern(figure.dashes_mm))
        attributes |= {"linetype": name, "ltscale": per_mm}
    add_lines(space, shapes, **attributes, **_colour(figure.colour))


def _colour(colour: str) -> dict[str, int]:
    """Ink takes the colour that CAD programs show as black on white, and as white on black."""
    red, green, blue = ImageColor.getrgb(colour)[:3]
    return {"color": const.BLACK} if colour == INK else {"true_color": red << 16 | green << 8 | blue}


def _pattern_line(lines: HatchLines, per_mm: float) -> list[Any]:
    across = per_mm * np.array([-np.sin(np.radians(lines.angle_deg)), np.cos(np.radians(lines.angle_deg))])
    base, step = ((across * mm).tolist() for mm in (lines.offset_mm, lines.spacing_mm))
    return [lines.angle_deg, base, step, [per_mm * mm for mm in _signed(lines.dashes_mm)]]


def _signed(dashes_mm: Sequence[float]) -> list[float]:
    """DXF writes a gap as a negative length."""
    return [-mm if index % 2 else mm for index, mm in enumerate(dashes_mm)]
