"""This module reads the EXIF orientation and other tags. It needs no GDAL, which training may lack."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.read.headers import HEADER_ERRORS


@dataclass(frozen=True)
class Orientation:
    """Stored pixels become upright by an optional swap of rows and columns, then a step along each."""

    swap: bool
    down: int
    across: int

    def upright(self, pixels: Array) -> Array:
        return (pixels.swapaxes(0, 1) if self.swap else pixels)[:: self.down, :: self.across]

    def stored_box(self, box: Box, shape: tuple[int, int]) -> Box:
        """Return where ``box`` of an upright picture of ``shape`` lies among the stored pixels."""
        rows, columns = shape
        top, bottom = (box.top, box.bottom) if self.down > 0 else (rows - box.bottom, rows - box.top)
        left, right = (box.left, box.right) if self.across > 0 else (columns - box.right, columns - box.left)
        return Box(left, top, right, bottom) if self.swap else Box(top, left, bottom, right)


_ORIENTATIONS = {
    2: Orientation(False, 1, -1), 3: Orientation(False, -1, -1), 4: Orientation(False, -1, 1),
    5: Orientation(True, 1, 1), 6: Orientation(True, 1, -1),
    7: Orientation(True, -1, -1), 8: Orientation(True, -1, 1),
}  # fmt: skip


def read_orientation(path: Path) -> Orientation | None:
    """Return None for a picture that is stored upright."""
    return _ORIENTATIONS.get(read_tag(path, ExifTags.Base.Orientation))


def read_tag(path: Path, tag: int) -> Any:
    """Return a TIFF or EXIF tag, or None. Viewers show a picture whose tags are damaged, and so do we."""
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        head = file.read(16)
        file.seek(0)
        try:
            tags: Mapping[int, Any]
            if head[:2] in (b"II", b"MM"):
                tags = TiffImagePlugin.ImageFileDirectory_v2(head if head[2:3] == b"+" else head[:8])
                file.seek(tags.next)
                tags.load(file)
            else:  # Image.open would refuse a large picture
                header = JpegImagePlugin.JpegImageFile if head[:1] == b"\xff" else PngImagePlugin.PngImageFile
                tags = Image.Exif()
                tags.load(header(file).info.get("exif", b""))
            return tags.get(tag)
        except HEADER_ERRORS:
            return None
