"""Survey text files as people save them: a coordinate system, perhaps headings, and rows of cells."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pyproj import CRS

from fieldkit.core.errors import InputError
from fieldkit.read.photos import MAX_HEIGHT_M
from fieldkit.read.systems import MAX_COORDINATE, height_unit_m
from fieldkit.read.table_cells import count_numbers, read_lines, split, to_number
from fieldkit.read.table_head import Head, parse_crs, read_head

log = logging.getLogger(__name__)

_MAX_TITLE_LINES = 100
_PHOTO = re.compile(r"\.(jpe?g|tiff?|png|dng)$", re.IGNORECASE)
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)")  # but not a spreadsheet's #REF!


@dataclass(frozen=True)
class Row:
    where: str  # the file and the line, to start a message with
    cells: list[str]

    def text(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    def number(self, column: int | None) -> float | None:
        """None for an empty or absent cell."""
        cell = self.text(column)
        if cell and (number := to_number(cell)) is None:
            raise InputError(f"{self.where}: '{cell}' is not a plain number.")
        return number if cell else None

    def place(self, columns: Mapping[str, int], crs: CRS | None) -> tuple[float, float, float | None]:
        """x and y in the units of ``crs``, and the height in metres."""
        x, y = self.number(columns["x"]), self.number(columns["y"])
        # OpenDroneMap writes NaN for a height that was not measured.
        z = None if self.text(columns.get("z")).lower() == "nan" else self.number(columns.get("z"))
        if x is None or y is None:
            raise InputError(f"{self.where}: the east or the north coordinate is missing.")
        if abs(largest := max(x, y, key=abs)) > MAX_COORDINATE:
            raise InputError(f"{self.where}: {largest:g} cannot be a coordinate. Check its decimal mark.")
        if crs and crs.is_geographic and (abs(x) > 180 or abs(y) > 90):
            raise InputError(f"{self.where}: {x}, {y} is not a longitude and a latitude, in that order.")
        height_m = None if z is None else z * height_unit_m(crs)
        if height_m and abs(height_m) > MAX_HEIGHT_M:
            raise InputError(
                f"{self.where}: {self.text(columns['z'])} cannot be a height. Check the order of the "
                "columns, and that the comma is not both the separator and the decimal mark."
            )
        return x, y, height_m


@dataclass(frozen=True)
class Table:
    crs: CRS | None
    columns: dict[str, int]  # by role, from the headings; empty where there are none
    rows: list[Row]


def read_table(path: Path, default_crs: CRS | None = None) -> Table:
    """Read rows of coordinates. ``default_crs`` serves where the file names no system."""
    lines = read_lines(path)
    rows = [Row(where, split(line)) for where, line in lines]
    filled = [i for i, row in enumerate(rows) if not _COMMENT.match(lines[i][1]) and _has_data(row.cells)]
    # A title may hold a date, so a first line of whole numbers does not yet end the head of the file.
    ends = filled[:1] if filled and _count_decimals(rows[filled[0]].cells) >= 2 else filled[1:2]
    head = read_head(lines[: min([*ends, _MAX_TITLE_LINES])], default_crs)
    start = next((index for index in filled if index >= head.length), len(rows))
    body = zip(rows[start:], lines[start:], strict=True)
    return Table(head.crs, head.columns, [row for row, (_, line) in body if _is_data(row, line, head)])


def is_photo_name(cell: str) -> bool:
    return bool(_PHOTO.search(cell))


def rejoin_photo_name(row: Row, column: int) -> Row:
    """Mend a photo's name that was cut at its spaces."""
    end = next((i + 1 for i in range(column, len(row.cells)) if is_photo_name(row.cells[i])), None)
    if end is None:
        return row
    return Row(row.where, [*row.cells[:column], " ".join(row.cells[column:end]), *row.cells[end:]])


def _has_data(cells: Sequence[str]) -> bool:
    """Generous, so that a first row with a slip in it is refused and not taken for a title."""
    names_photo = len(cells) > 2 and any(map(is_photo_name, cells))
    return names_photo or count_numbers(cells) >= 2 or _count_decimals(cells) >= 2


def _count_decimals(cells: Sequence[str]) -> int:
    return sum(bool(re.match(r"[+-]?\d[\d']*[.,\u00b0]\d+(?![\d.])", cell)) for cell in cells)


def _is_data(row: Row, line: str, head: Head) -> bool:
    if _COMMENT.match(line) or line == head.heading:
        return False
    if _has_data(row.cells) and row.cells[0].casefold() not in ("total", "sum"):
        return True
    if named := parse_crs(line, row.where):
        if named != head.crs:
            raise InputError(f"{row.where}: a coordinate system among the rows. Name one only, at the top.")
    else:
        log.warning("%s: '%s' is not a point, and was ignored.", row.where, line)
    return False
