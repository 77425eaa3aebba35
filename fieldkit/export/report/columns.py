"""This module gives a table's columns their widths, so that no writer has to measure every cell."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import zip_longest

from fieldkit.export.report.document import ReportTable, Section, Tag

_EM_MM = 8 * 25.4 / 72  # Tables are set in 8 points.
_PADDING_MM = 3.4
_MAX_UNWRAPPED_MM = 38
_MAX_UNBROKEN = 350  # characters
_LINES_IN_BAND = 10
# These are widths in Arial, rounded up. A character that is not listed may be as wide as it is high.
_WIDTHS_EM = {
    letter: width
    for letters, width in (
        (" .,:;!'|/Iijlft", 0.28),
        ('()-*"r²³', 0.39),
        ("abcdeghknopqsuvxyz0123456789±_\N{EN DASH}£$€", 0.56),
        ("ABCDEFGHJKLNOPQRSTUVXYZw", 0.76),
    )
    for letter in letters
}


def text_width_mm(section: Section) -> float:
    """Return the width between the margins of a section's A4 pages."""
    return 261 if section.landscape else 174


def cell_text(cell: str | Tag) -> str:
    return cell if isinstance(cell, str) else cell.text


def is_long(row: Sequence[str | Tag]) -> bool:
    """Return whether a row has so much text that it must be free to run over the end of a page."""
    return sum(len(cell_text(cell)) for cell in row) > _MAX_UNBROKEN


def column_widths_mm(table: ReportTable, total_mm: float) -> list[float]:
    """Give each column what its longest line needs, and share the rest among those that take spare width."""
    least, wanted = [], []
    for index, (name, letter) in enumerate(zip(table.head, table.columns, strict=True)):
        longest = max(map(_cell_mm, {row[index] for row in table.rows}), default=0)
        longest *= 1.08 if table.totals else 1  # for bold type
        heading = max(map(_line_mm, name.split() if letter == "w" else name.split("\n")), default=0)
        limit = _MAX_UNWRAPPED_MM / (2 if letter == "w" else 1)
        least.append(min(max(longest, 1.03 * heading), limit) + _PADDING_MM)
        wanted.append(min(longest, total_mm / 2) + 1 if letter == "w" else int("w" not in table.columns))
    if (spare := total_mm - sum(least)) < 0:
        return [width * total_mm / sum(least) for width in least]
    return [width + spare * share / sum(wanted) for width, share in zip(least, wanted, strict=True)]


def merge_rows(rows: Iterable[Sequence[str | Tag]], widths_mm: Sequence[float]) -> Iterator[list[str]]:
    """Yield bands of several rows, broken into lines here so that each row starts level in every column."""
    band: list[tuple[str, ...]] = []  # its lines, each across all columns
    for row in rows:
        cells = [_wrap(cell_text(cell), width) for cell, width in zip(row, widths_mm, strict=True)]
        band += zip_longest(*cells, fillvalue="")
        if len(band) >= _LINES_IN_BAND:
            yield _join_lines(band)
            band = []
    if band:
        yield _join_lines(band)


def _join_lines(band: Sequence[Sequence[str]]) -> list[str]:
    return ["\n".join(column).rstrip() for column in zip(*band, strict=True)]


@lru_cache(4096)
def _wrap(text: str, width_mm: float) -> list[str]:
    lines = []
    for line in text.split("\n"):
        excess = _line_mm(line) / max(width_mm - _PADDING_MM, 1)
        lines += [line] if excess <= 1.001 else textwrap.wrap(line, max(int(0.95 * len(line) / excess), 1))
    return lines


def _cell_mm(cell: str | Tag) -> float:
    if isinstance(cell, Tag):
        return 1.05 * _line_mm(cell.text) + 2.6
    return max(map(_line_mm, cell.split("\n")))


def _line_mm(line: str) -> float:
    return _EM_MM * sum(_WIDTHS_EM.get(letter, 1) for letter in line)
