"""This module reads back from the PDF what a Word file needs: the sections' pages, and the drawings."""

import io
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import pypdfium2

from fieldkit.export.report.pictures import encode_jpeg
from fieldkit.export.report.sheet import DrawingSheet

_DOTS_PER_INCH = 170


def section_pages(pdf: Path) -> list[int]:
    with closing(pypdfium2.PdfDocument(pdf.read_bytes())) as file:
        return [one.get_dest().get_index() + 1 for one in file.get_toc() if not one.level]


def sheet_jpegs(sheets: Iterable[DrawingSheet], pdf: Path) -> Iterator[bytes]:
    """Yield each whole page as a JPEG. A sheet's bookmark in the PDF begins with its number."""
    with closing(pypdfium2.PdfDocument(pdf.read_bytes())) as file:
        pages = {one.get_title().partition(" ")[0]: one.get_dest() for one in file.get_toc() if one.level}
        for sheet in sheets:
            with closing(file[pages[sheet.number].get_index()]) as page:
                # The PDF's copy has an sRGB profile, and applying that would double the time for no change.
                pictures = page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])  # An emoji may be one too.
                picture = max(pictures, key=lambda one: one.get_matrix().a)
                picture.load_jpeg(io.BytesIO(sheet.jpeg), inline=True)
                yield encode_jpeg(page.render(_DOTS_PER_INCH / 72, rev_byteorder=True).to_numpy())
