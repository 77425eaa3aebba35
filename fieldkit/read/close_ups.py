"""This module reads a folder of loose pictures, which need not overlap."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from fieldkit.core.errors import InputError
from fieldkit.read.card import PHOTO_SUFFIXES, list_files, read_photos
from fieldkit.read.images import SUFFIXES, ImageFile
from fieldkit.read.photos import Photo, UnusablePhotoError, decode_photo


def read_close_ups(folder: Path, out: Path) -> list[Photo]:
    """Return the pictures in and below a folder, in the order taken, but none of the results in ``out``."""
    files = [
        path
        for path in list_files(folder)
        if path.suffix.lower() in PHOTO_SUFFIXES and not path.resolve().is_relative_to(out.resolve())
    ]
    if not (photos := read_photos(folder, files, any_size=True)[0] if files else []):
        raise InputError(f"{folder} holds no usable JPEG, HEIC, PNG or TIFF picture.")
    return photos


@contextmanager
def open_close_up(path: Path) -> Iterator[ImageFile]:
    """Open a picture. GDAL reads no HEIC, so that is decoded into a temporary file."""
    with tempfile.TemporaryDirectory() as folder:
        if path.suffix.lower() not in SUFFIXES:
            try:
                pixels = decode_photo(path)
            except UnusablePhotoError as error:
                raise InputError(f"{path} is {error}.") from error
            Image.fromarray(pixels).save(path := Path(folder, "close-up.tif"))
        with ImageFile(path) as image:
            yield image
