"""This module writes a sheet's figures and lettering as SVG. Text is escaped, so it is never markup."""

from collections.abc import Iterable
from dataclasses import replace
from xml.sax.saxutils import escape

import numpy as np
import shapely

from fieldkit.core.arrays import Array
from fieldkit.export.drawings.figures import CAP_HEIGHT, Bounds, Figure, Lettering
from fieldkit.export.drawings.outlines import hatch_lines, lines_and_rings

_PER_MM = 50  # units, so that whole numbers are fine enough
_FONTS = "Arial, 'Liberation Sans', Helvetica, 'DejaVu Sans', 'Libertinus Serif', sans-serif"


def linework_svg(
    name: str,
    page_mm: tuple[float, float],
    window: Bounds,
    inside: Iterable[Figure],
    over: Iterable[Figure],
) -> str:
    """Draw a page's figures. Those ``inside`` are cut off at the ``window``. ``name`` must be unique."""
    width, height = page_mm
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}mm" height="{height:g}mm" '
        f'viewBox="0 0 {_units(width)} {_units(height)}" fill="none" stroke-linejoin="round" '
        f'stroke-linecap="round" font-family="{_FONTS}">'
        f'<clipPath id="window-{name}"><path d="{_outline(Figure(shapely.box(*window)))}"/></clipPath>'
        f'<g clip-path="url(#window-{name})">{_draw(inside)}</g>{_draw(over)}</svg>'
    )


def add_lettering(svg: str, lettering: Iterable[Lettering]) -> str:
    return f"{svg.removesuffix('</svg>')}{''.join(map(_text, lettering))}</svg>"


def _draw(figures: Iterable[Figure]) -> str:
    return "".join(map(_path, figures))


def _path(figure: Figure) -> str:
    if hatch := figure.hatch:
        ends = hatch_lines(figure.shapes, -hatch.angle_deg, hatch.spacing_mm, hatch.offset_mm)
        outline = _steps(ends.reshape(-1, 2), np.arange(len(ends)).repeat(2))
        figure = replace(figure, dashes_mm=hatch.dashes_mm)
    else:
        outline = _outline(figure)
    if not outline:
        return ""
    style = f' stroke="{figure.colour}" stroke-width="{_units(figure.pen_mm)}"' * (figure.pen_mm > 0)
    if figure.dashes_mm:
        style += f' stroke-dasharray="{" ".join(str(max(_units(mm), 1)) for mm in figure.dashes_mm)}"'
    if figure.fill:
        style += f' fill="{figure.fill}"' + f' fill-opacity="{figure.opacity}"' * (figure.opacity < 1)
    return f'<path{style} d="{outline}"/>'


def _outline(figure: Figure) -> str:
    return _steps(*shapely.get_coordinates(lines_and_rings(figure.shapes), return_index=True))


def _steps(xy: Array, line: Array) -> str:
    """Write each vertex as a step from the last, which takes the fewest digits."""
    steps = np.diff(np.rint(xy * _PER_MM).astype(int), axis=0, prepend=0)
    starts = np.where(np.diff(line, prepend=-1), "m", " ")
    return "".join(map("{}{} {}".format, starts.tolist(), *steps.T.tolist()))


def _text(it: Lettering) -> str:
    style = f' text-anchor="{it.align}"' * (it.align != "start") + ' font-weight="bold"' * it.bold
    return (
        f'<text x="{_units(it.x)}" y="{_units(it.y + CAP_HEIGHT * it.size_mm / 2)}" fill="{it.colour}" '
        f'font-size="{_units(it.size_mm)}"{style}>{escape(it.text)}</text>'
    )


def _units(mm: float) -> int:
    return round(mm * _PER_MM)
