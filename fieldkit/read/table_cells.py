"""This module splits the lines of a survey text file into cells and numbers."""

import csv
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

from fieldkit.core.errors import InputError

MAX_BYTES = 5 * 2**20
MAX_LINE_CHARS = 5000
SEPARATORS = ";\t|,"  # the comma comes last, since it may be a decimal mark
COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)")  # but not a spreadsheet's #REF!
_SEPARATOR_HINT = re.compile(r'^"?sep=."?', re.IGNORECASE)  # a first line that is meant for Excel
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"[+-]?\d{1,3}(?:([\s'\u2019.,])\d{3})(?:\1\d{3})*(?!\1)[.,]\d+")  # 2'600'000.25


def read_lines(path: Path) -> list[tuple[str, str]]:
    """Return each line that is not empty, after its file and line number for use in messages."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: over {MAX_BYTES // 2**20} MB, which is too large for a survey file.")
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text. Save it again with the encoding UTF-8.") from error
    if any("\0" in line or len(line) > MAX_LINE_CHARS for line in lines):
        raise InputError(f"{path}: not a list in UTF-8 text. Save it again as CSV with the encoding UTF-8.")
    lines[0] = _SEPARATOR_HINT.sub("", lines[0])
    trimmed = (line.strip(" ").rstrip(SEPARATORS + " ") for line in lines)
    return [(f"{path}, line {n}", line) for n, line in enumerate(trimmed, 1) if line.strip(SEPARATORS + '" ')]


def sniff_separator(
    line: str, candidates: str, cut: Callable[[str, str], list[str]], is_row: Callable[[list[str]], bool]
) -> str | None:
    """Return the first of the candidate characters at which the line is ``cut`` into a row of data."""
    return next((separator for separator in candidates if is_row(cut(line, separator))), None)


def split_cells(line: str) -> list[str]:
    """Return the cells of a row, cut at whichever separator leaves two numbers side by side."""
    present = "".join(separator for separator in SEPARATORS if separator in line)
    by_space = [cell for cell in _cut(re.sub(r"\s", " ", line), " ") if cell]
    if separator := sniff_separator(line, present, _cut, _has_adjacent_numbers):
        cells = _cut(line, separator)
        # Rows typed by hand mix tabs and spaces.
        return by_space if "\t" in line and any(map(_starts_with_number, cells[1:5])) else cells
    return by_space if count_numbers(by_space) >= 2 or not present else _cut(line, present[0])


def _has_adjacent_numbers(cells: list[str]) -> bool:
    return any(count_numbers(pair) == 2 for pair in pairwise(cells))


def to_number(cell: str) -> float | None:
    cell = unicodedata.normalize("NFKC", cell)
    if grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    cell = cell.replace("\u2212", "-")
    if _NUMBER.fullmatch(cell) and math.isfinite(number := float(cell.replace(",", "."))):
        return number
    return None


def _cut(line: str, mark: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=mark, skipinitialspace=True))]


def count_numbers(cells: Sequence[str]) -> int:
    return sum(to_number(cell) is not None for cell in cells)


def _starts_with_number(cell: str) -> bool:
    return " " in cell and to_number(cell) is None and to_number(cell.split()[0]) is not None
