"""A sheet is a list of figures and lettering, in millimetres from the page's top left corner.

The PDF, the HTML page and the DXF layouts all draw these, so they cannot differ.
"""

import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeAlias

from fieldkit.export.drawings.outlines import Shapes

Bounds: TypeAlias = tuple[float, float, float, float]  # least x, least y, greatest x, greatest y

INK, MUTED, ACCENT, WHITE = "#1d2630", "#5d6873", "#1f4e6b", "#ffffff"
CAP_HEIGHT = 0.72  # of Arial, as a share of the type size
LINE_HEIGHT = 1.15


@dataclass(frozen=True)
class HatchLines:
    """These are parallel lines. The angle is anticlockwise from the horizontal."""

    angle_deg: float
    spacing_mm: float = 1.1
    dashes_mm: tuple[float, ...] = ()
    offset_mm: float = 0


@dataclass(frozen=True)
class Figure:
    shapes: Shapes
    pen_mm: float = 0.18  # 0 for no outline
    colour: str = INK
    dashes_mm: tuple[float, ...] = ()  # drawn, then skipped. A dash of no length is a dot.
    fill: str | None = None
    opacity: float = 1  # of the fill
    hatch: HatchLines | None = None  # which the pen then draws, in place of the outline


@dataclass(frozen=True)
class Lettering:
    """This is one line of plain text. ``y`` is half way up its capitals."""

    text: str
    x: float
    y: float
    size_mm: float
    align: Literal["start", "middle", "end"] = "start"
    bold: bool = False
    colour: str = INK


Element: TypeAlias = Figure | Lettering


def text_width(text: str) -> float:
    """Estimate the width of text in Arial, in type sizes. It errs on the wide side, so bold fits too."""
    return sum(map(_letter_width, text))


def wrap(text: str, width: float) -> list[str]:
    """Break text into lines of at most ``width`` type sizes, between words where that is possible."""
    lines, used = [""], 0.0
    for word in text.split():
        for index, piece in enumerate([word] if text_width(word) <= width else word):
            joined = " " * (index == 0 and bool(lines[-1])) + piece
            if lines[-1] and used + text_width(joined) > width:
                lines.append("")
                joined, used = piece, 0
            lines[-1] += joined
            used += text_width(joined)
    return lines


def fit_text(
    text: str, box: Bounds, size_mm: float, bold: bool = False, colour: str = INK
) -> list[Lettering]:
    """Set all of the text in a box, wrapped, and as much smaller than ``size_mm`` as it must be."""
    left, top, right, bottom = box
    while len(lines := wrap(text, (right - left) / size_mm)) * LINE_HEIGHT * size_mm > bottom - top:
        size_mm *= 0.93
    first = (top + bottom - (len(lines) - 1) * LINE_HEIGHT * size_mm) / 2
    return [
        Lettering(line, left, first + index * LINE_HEIGHT * size_mm, size_mm, "start", bold, colour)
        for index, line in enumerate(lines)
        if line
    ]


@cache
def _letter_width(letter: str) -> float:
    if letter in "mwMW@%…—" or unicodedata.east_asian_width(letter) in "WF":
        return 1.0
    if letter in " ijlftrI.,:;'!|()/-":
        return 0.33
    return 0.76 if letter.isupper() or letter > "\u024f" else 0.58
