"""This module reads guides from a text file that was typed, or from lines that were drawn in a GIS."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS
from rasterio.transform import rowcol
from shapely.errors import GEOSException

from fieldkit.core.arrays import Array
from fieldkit.core.crs import reproject_xy
from fieldkit.core.errors import InputError
from fieldkit.read.native_image import NativeImage
from fieldkit.read.table_cells import COMMENT, read_lines, split_cells, to_number
from fieldkit.read.vectors import VECTOR_SUFFIXES, VectorLayer, read_vector_layers
from fieldkit.restore.guides import GUIDE_KINDS, PixelGuide

MAX_GUIDES = 200
_WKT = re.compile(r"(MULTI)?LINESTRING[ ZM]*\([-+.,()\de\s]*\)", re.IGNORECASE)
_FORM = f"Write {', '.join(GUIDE_KINDS)}, and then each point's two coordinates, as in: copy 120 340 520 340"


@dataclass(frozen=True, eq=False)
class GuideRow:
    """A row is a guide as its file gives it."""

    where: str
    kind: str
    xy: Array
    words: tuple[str, ...] = ()  # its other cells, one of which may name a surface
    is_typed: bool = False  # its points were bare numbers, and not a line from a GIS
    layer: VectorLayer | None = None


def read_guide_rows(path: Path) -> list[GuideRow]:
    if path.suffix.lower() in VECTOR_SUFFIXES:
        rows = [
            GuideRow(
                f"{path}, line {number}: the guide",
                kind.strip().lower(),
                shapely.get_coordinates(part),
                layer=layer,
            )
            for layer in read_vector_layers(path, "LineString", column="kind")
            for number, (kind, part) in enumerate(zip(layer.labels, layer.parts, strict=True), 1)
        ]
    else:
        lines = [
            (where, text) for where, line in read_lines(path) if (text := COMMENT.split(line)[0].strip('" '))
        ]
        first = set(re.findall(r"\w+", lines[0][1].lower() if lines else ""))
        has_head = "kind" in first and not any(word.isdigit() for word in first)
        if has_head:
            _check_column_order(*lines[0])
        rows = [row for where, line in lines[has_head : MAX_GUIDES + 2] for row in _parse_line(where, line)]
    if len(rows) > MAX_GUIDES:
        raise InputError(f"{path} holds over {MAX_GUIDES} guides, which is the limit.")
    return rows


def _check_column_order(where: str, head: str) -> None:
    """Numbers are read in the order in which they stand, so a heading must not give another."""
    names = re.findall(r"\b([xy])[ _]?(\d+)\b", head.lower())
    if names != sorted(names, key=lambda name: (int(name[1]), name[0])):
        raise InputError(f"{where}: put the columns of coordinates in the order x1, y1, x2, y2.")


def _parse_line(where: str, line: str) -> list[GuideRow]:
    if wkt := _WKT.search(line):
        cells = re.split(r'[\s,;|"]+', line.replace(wkt[0], "").lower())
        try:
            lines = [shapely.get_coordinates(part) for part in shapely.get_parts(shapely.from_wkt(wkt[0]))]
        except GEOSException as error:
            raise InputError(f"{where}: its LINESTRING cannot be read.") from error
    else:
        cells = [cell.strip('"') for cell in split_cells(line.lower())]
        numbers = [to_number(cell) for cell in cells]
        given = [index for index, number in enumerate(numbers) if number is not None]
        if not given or len(given) % 2 or len(given) <= given[-1] - given[0]:
            raise InputError(f"{where}: its coordinates are not pairs of numbers. {_FORM}")
        lines = [np.array([numbers[index] for index in given]).reshape(-1, 2)]
    if not (kind := next((cell for cell in cells if cell in GUIDE_KINDS), None)):
        raise InputError(f"{where}: it names no kind of guide. {_FORM}")
    words = tuple(cell for cell in cells if cell and cell != kind and to_number(cell) is None)
    return [GuideRow(f"{where}: the guide", kind, xy, words, is_typed=not wkt) for xy in lines]


def read_image_guides(path: Path, image: NativeImage) -> list[PixelGuide]:
    """Typed numbers are columns and rows. Lines from a GIS lie where it shows the picture."""
    if not (rows := read_guide_rows(path)):
        raise InputError(f"{path} holds no guide. {_FORM}")
    return [
        PixelGuide(row.kind, tuple(map(tuple, _to_colrow(row, image).tolist())), row.where) for row in rows
    ]


def _to_colrow(row: GuideRow, image: NativeImage) -> Array:
    if row.is_typed:
        return row.xy
    if not image.transform:
        # QGIS hangs a picture that has no place below the x axis.
        return row.xy * (1, -1 if (row.xy[:, 1] <= 0).all() else 1) - 0.5
    xy, drawn_in = row.xy, row.layer.crs if row.layer else None
    if drawn_in and image.crs_wkt:
        shown_in = CRS(image.crs_wkt)
        if not (drawn_in.is_engineering or shown_in.is_engineering):
            xy = reproject_xy(xy, drawn_in, shown_in)
    return np.column_stack(rowcol(image.transform, *xy.T, op=float)[::-1]) - 0.5
