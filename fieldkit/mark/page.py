"""This module writes the page: one HTML file that holds its script and its data, and links the photos."""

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
from fieldkit.core.overwrite import OutputGuard
from fieldkit.core.sources import backing_files
from fieldkit.mark.scene import describe_cameras, targets_local
from fieldkit.read.control import Control, read_control
from fieldkit.read.flight import Companion, Flight, read_flight
from fieldkit.read.photos import Photo, UnusablePhotoError, decode_photo
from fieldkit.read.systems import height_unit_m
from fieldkit.read.tags import exif_values, number
from fieldkit.viewer import read_viewer_script

_QUICK = AlignSettings(image_px=1200, features=3000, neighbours=6)  # a prediction need only be near


def mark_flight(
    folder: Path,
    points: Path,
    output: Path,
    crs: CRS | None = None,
    geo: Companion = "auto",
    workers: int | None = None,
    *,
    overwrite: bool = False,
) -> Control:
    """Align the photos, write the page for the targets in ``points``, and return those as read."""
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: the page needs a file name that ends in .html.")
    guard = OutputGuard("mark", [output], inputs=[points], overwrite=overwrite)
    flight = read_flight(folder, geo=geo, cloud=None)
    control = read_control(points, flight.photos, crs)
    alignment = align_flight(flight, _QUICK, workers=workers)
    with guard.drafts() as drafts:
        write_page(flight, control, alignment, output, drafts[output])
    return control


def write_page(
    flight: Flight, control: Control, alignment: Alignment, output: Path, draft: Path | None = None
) -> None:
    """Write the page that will lie at ``output``, to ``draft`` if one is given."""
    xyz, is_placed = targets_local(control, alignment)
    cameras, unit_m = describe_cameras(alignment), height_unit_m(control.crs)
    photos = [_describe_photo(photo, output) | {"camera": cameras.get(photo.name)} for photo in flight.photos]
    targets = [
        {
            "name": gcp.name,
            "cells": [gcp.x, gcp.y, "NaN" if gcp.height_m is None else round(gcp.height_m / unit_m, 6)],
            "xyz": at,
            "marks": list(gcp.marks.items()),
        }
        for gcp, at in zip(control.points, xyz, strict=True)
    ]
    heights_m = {gcp.height_m for gcp in control.points}
    system = " ".join(control.crs.to_string().split()) if control.crs else "# Local coordinates, in metres"
    data = {
        "list": control.path.name,
        "system": system,
        "placed": is_placed,
        "hasHeights": None not in heights_m and len(heights_m) > 1,
        "photos": photos,
        "targets": targets,
    }
    # With no "<" in it, no name can end the script element that holds the data.
    parts = {"data": json.dumps(data).replace("<", "\\u003c"), "viewer": read_viewer_script()}

    def part(found: re.Match[str]) -> str:
        return parts.get(found[1]) or _read_resource(found[1])

    page = re.sub(r"/\*\[([\w.]+)\]\*/", part, _read_resource("page.html"))
    (draft or output).write_text(page, encoding="utf-8")


def _read_resource(name: str) -> str:
    return files("fieldkit.mark").joinpath(name).read_text(encoding="utf-8")


def _describe_photo(photo: Photo, output: Path) -> dict[str, Any]:
    is_jpeg = photo.path.suffix.lower() in (".jpg", ".jpeg")
    orientation = number(exif_values(photo.path).get("Orientation")) if is_jpeg else 1
    return {
        "name": photo.name,
        "url": _url(photo.path if is_jpeg else _write_jpeg_copy(photo, output), output),
        # The size tells one flight's photo from another's of the same name.
        "bytes": sum(file.stat().st_size for file in backing_files(photo.path)),
        "width": photo.width,
        "height": photo.height,
        "orientation": orientation if orientation in range(1, 9) else 1,
    }


def _write_jpeg_copy(photo: Photo, output: Path) -> Path:
    """Browsers show only a JPEG reliably. The folder is hidden, so no flight takes the copies for photos."""
    copy = output.with_name(f".{output.stem}-photos") / f"{photo.name}.jpg"
    try:
        pixels = decode_photo(photo.path)
    except UnusablePhotoError:
        return photo.path  # the alignment has named it, and the page says that it cannot be shown
    with replacing(copy) as draft:
        Image.fromarray(pixels).save(draft, quality=92)
    return copy


def _url(path: Path, output: Path) -> str:
    """Return a relative URL where possible, so that the page and the photos may move together."""
    try:
        relative = os.path.relpath(path.parent.resolve() / path.name, output.parent.resolve())
    except ValueError:  # another drive
        return path.resolve().as_uri()
    return quote(os.fsencode(Path(relative).as_posix()))
