"""Write the page: one HTML file that holds its script and its data, and points at the photos."""

import json
import os
import re
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

from PIL import Image
from pyproj import CRS

from fieldkit.align.alignment import Alignment
from fieldkit.align.settings import AlignSettings
from fieldkit.align.stage import align_flight
from fieldkit.core.errors import InputError
from fieldkit.core.files import replacing
from fieldkit.mark.scene import describe_cameras, targets_local
from fieldkit.read.control import Control, read_control
from fieldkit.read.flight import Companion, Flight, read_flight
from fieldkit.read.photos import Photo, UnusablePhotoError, decode_photo
from fieldkit.read.systems import height_unit_m
from fieldkit.read.tags import exif_values, number

_QUICK = AlignSettings(image_px=1200, features=3000, neighbours=6)  # a prediction need only be near


def mark_flight(
    folder: Path,
    points: Path,
    output: Path,
    crs: CRS | None = None,
    geo: Companion = "auto",
    workers: int | None = None,
) -> Control:
    """Align the photos, and write the page for the targets in ``points``. Returns those as read."""
    if output.suffix.lower() not in (".html", ".htm") or output.is_dir():
        raise InputError(f"{output}: the page needs a file name that ends in .html.")
    if output.exists() and points.exists() and output.samefile(points):
        raise InputError(f"{output}: the page would overwrite the list of points.")
    flight = read_flight(folder, geo=geo, cloud=None)
    control = read_control(points, flight.photos, crs)
    alignment = align_flight(flight, _QUICK, workers=workers)
    write_page(flight, control, alignment, output)
    return control


def write_page(flight: Flight, control: Control, alignment: Alignment, output: Path) -> None:
    xyz, is_placed = targets_local(control, alignment)
    cameras, unit_m = describe_cameras(alignment), height_unit_m(control.crs)
    photos = [_describe(photo, output) | {"camera": cameras.get(photo.name)} for photo in flight.photos]
    targets = [
        {
            "name": point.name,
            "cells": [
                point.x,
                point.y,
                "NaN" if point.height_m is None else round(point.height_m / unit_m, 6),
            ],
            "xyz": at,
            "marks": list(point.marks.items()),
        }
        for point, at in zip(control.points, xyz, strict=True)
    ]
    system = " ".join(control.crs.to_string().split()) if control.crs else "# Local coordinates, in metres"
    data = {
        "list": control.path.name,
        "system": system,
        "placed": is_placed,
        "photos": photos,
        "targets": targets,
    }

    def part(found: re.Match[str]) -> str:
        # With no "<" in it, no name can end the script element that holds the data.
        return json.dumps(data).replace("<", "\\u003c") if found[1] == "data" else _resource(found[1])

    with replacing(output) as draft:
        draft.write_text(re.sub(r"/\*\[([\w.]+)\]\*/", part, _resource("page.html")), encoding="utf-8")


def _resource(name: str) -> str:
    return files("fieldkit.mark").joinpath(name).read_text(encoding="utf-8")


def _describe(photo: Photo, output: Path) -> dict[str, Any]:
    is_tiff = photo.path.suffix.lower() in (".tif", ".tiff")
    orientation = 1 if is_tiff else number(exif_values(photo.path).get("Orientation"))
    return {
        "name": photo.name,
        "url": _url(_jpeg_copy(photo, output) if is_tiff else photo.path, output),
        "bytes": photo.path.stat().st_size,  # tells this flight's DJI_0001.JPG from another's
        "width": photo.width,
        "height": photo.height,
        "orientation": orientation if orientation in range(1, 9) else 1,
    }


def _jpeg_copy(photo: Photo, output: Path) -> Path:
    """Browsers show no TIFF. The folder is hidden, so that no flight takes the copies for photos."""
    copy = output.with_name(f".{output.stem}-photos") / f"{photo.name}.jpg"
    try:
        pixels = decode_photo(photo.path)
    except UnusablePhotoError:
        return photo.path  # the alignment has named it, and the page says that it cannot be shown
    with replacing(copy) as draft:
        Image.fromarray(pixels).save(draft, quality=92)
    return copy


def _url(path: Path, output: Path) -> str:
    """Relative where it can be, so that the page and the photos may move together."""
    try:
        relative = os.path.relpath(path.parent.resolve() / path.name, output.parent.resolve())
    except ValueError:  # another drive
        return path.resolve().as_uri()
    return quote(os.fsencode(Path(relative).as_posix()))
