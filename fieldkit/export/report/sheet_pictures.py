"""This module turns whole drawing sheets into pictures, for a format that cannot hold their linework."""

import base64
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
import typst

from fieldkit.export.report.pictures import encode_jpeg
from fieldkit.export.report.sheet import DrawingSheet

_DOTS_PER_INCH = 170
_PAGE = """#set page(width: {}mm, height: {}mm, margin: 0mm)
#for layer in ("picture.svg", "sheet.svg") {{ place(image(layer, width: 100%, height: 100%)) }}"""
# Typst takes only text files from memory, so the picture goes inside one.
_PICTURE = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="{0}mm" height="{1}mm" viewBox="0 0 {0} {1}">'
    '<image x="{2}" y="{3}" width="{4}" height="{5}" preserveAspectRatio="none" '
    'href="data:image/jpeg;base64,{6}"/></svg>'
)


def sheet_jpegs(sheets: Iterable[DrawingSheet]) -> Iterator[bytes]:
    """Yield each whole page as a JPEG."""
    compiler = typst.Compiler()
    for sheet in sheets:
        picture = _PICTURE.format(*sheet.page_mm, *sheet.picture_mm, base64.b64encode(sheet.jpeg).decode())
        files = {"picture.svg": picture.encode(), "sheet.svg": sheet.svg.encode(errors="replace")}
        files["main.typ"] = _PAGE.format(*sheet.page_mm).encode()
        png = compiler.compile(files, format="png", ppi=_DOTS_PER_INCH)
        yield encode_jpeg(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR_RGB))
