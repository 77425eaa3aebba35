"""This module writes cells. Only a ``Formula`` becomes a formula, so a person's text always stays text."""

import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

from xlsxwriter import Workbook
from xlsxwriter.format import Format
from xlsxwriter.utility import xl_rowcol_to_cell

Style: TypeAlias = frozenset[tuple[str, Any]]  # XlsxWriter's properties, which ``|`` combines

_ACCENT = "#1F4E6B"
_A4, _LINE_PT, _MAX_ROW_PT, _PAGE_CHARACTERS = 9, 15, 409, 190
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def style(**properties: Any) -> Style:
    return frozenset(properties.items())


PLAIN = style()
BOLD = style(bold=True)
WRAPPED = style(text_wrap=True)
RIGHT = style(align="right")
PERCENT = RIGHT | style(num_format="0.0##%")
TITLE = style(bold=True, font_size=12, font_color=_ACCENT)
HEADING = style(bold=True, font_color="#FFFFFF", bg_color=_ACCENT, text_wrap=True)
TOTAL = style(bold=True, top=1)
INPUT = style(bg_color="#FFF8DC", border=1, border_color="#BBBBBB")


def number_style(decimals: int) -> Style:
    return RIGHT | style(num_format=f"#,##0.{'0' * decimals}".rstrip("."))


@dataclass(frozen=True)
class Formula:
    """A formula is stored with its value, for the programs that do not calculate."""

    text: str
    value: Decimal | int | str


@lru_cache(1024)
def _count_lines(text: str, width: float) -> int:
    return sum(len(textwrap.wrap(line, int(width))) or 1 for line in text.splitlines())


class Book(Workbook):
    def __init__(self, path: Path, title: str) -> None:
        super().__init__(path, {"constant_memory": True})
        self.set_properties({"title": _CONTROL_CHARACTERS.sub(" ", title)})
        self._styles: dict[Style, Format] = {}

    def format_of(self, look: Style) -> Format:
        if look not in self._styles:
            self._styles[look] = self.add_format({"valign": "top", **dict(look)})
        return self._styles[look]


class SheetWriter:
    """A sheet is filled from the top, and prints on as few pages across as stay legible."""

    def __init__(self, book: Book, name: str, widths: Sequence[float], *, landscape: bool = True) -> None:
        self._book, self._widths, self.name = book, widths, name
        self.cells = book.add_worksheet(name)
        self.row = 0  # the next to be written, from zero
        for column, width in enumerate(widths):
            self.cells.set_column(column, column, width)
        self.cells.set_paper(_A4)
        self.cells.set_margins(left=0.5, right=0.5)
        self.cells.fit_to_pages(math.ceil(sum(widths) / _PAGE_CHARACTERS), 0)
        self.cells.set_footer("&L&F: &A&RPage &P of &N")
        if landscape:
            self.cells.set_landscape()

    def add_row(self, values: Sequence[Any] = (), styles: Style | Sequence[Style] = PLAIN) -> None:
        styles = [styles] * len(values) if isinstance(styles, frozenset) else styles
        lines = 1
        for column, (value, look) in enumerate(zip(values, styles, strict=True)):
            if value is not None or look:
                self._write(column, value, look)
                if isinstance(value, str) and look >= WRAPPED:
                    lines = max(lines, _count_lines(value, self._widths[column]))
        self._end_row(lines)

    def add_header(self, head: Sequence[str], styles: Sequence[Style], rows: int) -> None:
        """Head a table that fills the sheet. The header stays in view, filters, and prints on every page."""
        self.cells.freeze_panes(self.row + 1, 0)
        self.cells.repeat_rows(self.row)
        self.cells.repeat_columns(0)
        self.cells.autofilter(self.row, 0, self.row + rows, len(head) - 1)
        self.add_row(head, [HEADING | (look & RIGHT) for look in styles])

    def add_paragraph(self, text: str, look: Style = PLAIN) -> None:
        """Write across the whole sheet."""
        self.cells.merge_range(self.row, 0, self.row, len(self._widths) - 1, "")
        self._write(0, text, look | WRAPPED)
        self._end_row(_count_lines(text, sum(self._widths)))

    def address(self, column: int) -> str:
        """Return how any sheet refers to a cell of the next row."""
        return f"'{self.name}'!{xl_rowcol_to_cell(self.row, column, row_abs=True, col_abs=True)}"

    def _end_row(self, lines: int) -> None:
        """Set the row's height, since not every program fits it to wrapped text."""
        if lines > 1:
            self.cells.set_row(self.row, min(_LINE_PT * lines, _MAX_ROW_PT))
        self.row += 1

    def _write(self, column: int, value: Any, look: Style) -> None:
        at, format_of = (self.row, column), self._book.format_of
        if isinstance(value, Formula):
            result = float(value.value) if isinstance(value.value, Decimal) else value.value
            self.cells.write_formula(*at, value.text, format_of(look), result)
        elif isinstance(value, bool):
            self.cells.write_boolean(*at, value, format_of(look))
        elif isinstance(value, int | float | Decimal):
            if math.isfinite(value):
                self.cells.write_number(*at, float(value), format_of(look))
        elif value:
            text = _CONTROL_CHARACTERS.sub(" ", str(value))
            if text.startswith(("=", "+", "-", "@")):
                look |= style(quote_prefix=True)  # so that it stays text when someone edits the cell
            self.cells.write_string(*at, text, format_of(look))
        elif look:
            self.cells.write_blank(*at, None, format_of(look))
