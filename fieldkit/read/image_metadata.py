"""This module reads a picture's print resolution, copyright and artist."""

import warnings
from dataclasses import dataclass
from pathlib import Path

from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin
from rasterio.io import DatasetReader

from fieldkit.read.headers import HEADER_ERRORS

_UNITS_PER_INCH = {"2": 1, "3": 2.54}  # by TIFF's code: inches, and centimetres


@dataclass(frozen=True)
class ImageMetadata:
    dpi: tuple[float, ...]  # across and down the stored rows, or empty
    copyright: str
    artist: str


def read_image_metadata(path: Path, source: DatasetReader) -> ImageMetadata:
    """Return the metadata, which is empty if the tags are damaged."""
    try:
        dpi, credit = _tiff_tags(source) if source.driver == "GTiff" else _header_tags(path, source)
    except HEADER_ERRORS:
        return ImageMetadata((), "", "")
    is_scale = all(0 < value < 1e7 for value in dpi)
    return ImageMetadata(tuple(dpi) if is_scale else (), *(str(words or "").strip("\0 ") for words in credit))


def _tiff_tags(source: DatasetReader) -> tuple[list[float], list[object]]:
    tags = source.tags()
    unit = _UNITS_PER_INCH.get(tags.get("TIFFTAG_RESOLUTIONUNIT", "2")[:1], 0)
    dpi = [unit * float(tags.get(f"TIFFTAG_{axis}RESOLUTION", 0)) for axis in "XY"]
    return dpi, [tags.get("TIFFTAG_COPYRIGHT"), tags.get("TIFFTAG_ARTIST")]


def _header_tags(path: Path, source: DatasetReader) -> tuple[list[float], list[object]]:
    """Read the tags with Pillow. GDAL reads neither the density of a JPEG or PNG, nor a PNG's EXIF."""
    header = JpegImagePlugin.JpegImageFile if source.driver == "JPEG" else PngImagePlugin.PngImageFile
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        info, exif = header(file).info, Image.Exif()
        exif.load(info.get("exif", b""))
        # Pillow makes up 72 dpi for a JPEG whose EXIF gives none.
        is_given = source.driver == "PNG" or info.get("jfif_unit") or ExifTags.Base.XResolution in exif
        dpi = [float(value) for value in info.get("dpi", (0, 0))] if is_given else [0.0, 0.0]
        return dpi, [
            source.tags().get(f"EXIF_{name}") or info.get(keyword) or exif.get(ExifTags.Base[name])
            for name, keyword in (("Copyright", "Copyright"), ("Artist", "Author"))
        ]
