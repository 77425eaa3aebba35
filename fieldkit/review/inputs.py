"""This module checks what a person enters on the review page, before any of it is written."""

import hashlib
import io
import os
import re
import unicodedata
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from PIL import Image
from pydantic import ValidationError

from fieldkit.core.errors import InputError
from fieldkit.core.files import replacing
from fieldkit.store.cells import describe_choices, read_choice, read_key, read_text
from fieldkit.store.schema import CLEARABLE, MARKED, PROSE
from fieldkit.survey.catalogue import Catalogue, DefectClass
from fieldkit.survey.defect import POINT_DEFECT, UNCLASSIFIED, DefectShape

ATTACHED = "attached"
MAX_TEXT, MAX_TITLE, MAX_PHOTO_BYTES = 10_000, 200, 50_000_000
# These differ from the shipped classes' colours, and show on brick and on stone.
_COLOURS = ("#00838f", "#c2185b", "#5e35b1", "#ef6c00", "#2e7d32", "#1565c0", "#6d4c41", "#827717")


def check_cells(
    cells: Mapping[str, Any], shape: DefectShape, own: Mapping[str, Any], catalogue: Catalogue
) -> dict[str, Any]:
    """Return the cells as they are stored, for a defect that has this shape and the columns in ``own``."""
    checked: dict[str, Any] = {}
    for name, value in cells.items():
        if name == "class":
            checked[name] = _check_class(value, shape, catalogue)
        elif name in ("status", "severity", "urgency", "work"):
            checked[name] = _check_choice(name, value)
        elif name in (*CLEARABLE, "quantity"):
            checked[name] = _check_size(name, value)
        elif name == "repair":
            if (code := _check_text(name, value)) and code not in catalogue.repairs:
                raise InputError(f"The profile has no repair '{code}'.")
            checked[name] = code
        elif name in own and isinstance(value, int | float) and abs(value) < 2**63:
            checked[name] = value
        elif name in PROSE or name in own or (name in ("flag", "crop") and value is None):
            checked[name] = _check_text(name, value)
        else:
            raise InputError(f"The column '{name}' cannot be set.")
    return checked


def check_mark(cells: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of a surface's mark as they are stored."""
    if unknown := [name for name in cells if name not in MARKED]:
        raise InputError(f"The column '{unknown[0]}' of a surface cannot be set.")
    if not isinstance(cells.get("reviewed", False), bool):
        raise InputError("reviewed must be true or false.")
    checked = {
        "title": _check_title(cells.get("title")),
        "reviewed": cells.get("reviewed"),
        "grade": _check_choice("grade", cells.get("grade")),
        "comment": _check_text("comment", cells.get("comment")),
    }
    return {name: checked[name] for name in cells}


def make_class(
    title: str, shape: DefectShape, colour: str | None, repair: str | None, catalogue: Catalogue
) -> tuple[str, DefectClass]:
    """Return the name and the description of a class that a surveyor makes up, or of the same one."""
    if not (typed := _check_title(title)):
        raise InputError("A class needs a name.")
    plain = unicodedata.normalize("NFKD", typed).encode("ascii", "ignore").decode().lower()
    stem = re.sub("[^a-z0-9]+", "_", plain).lstrip("_0123456789")[:40].rstrip("_") or "class"
    for name, kind in catalogue.classes.items():
        if read_key(typed) in (name, read_key(kind.title)):
            if kind.shape != shape:
                raise InputError(f"There is already a class '{kind.title}', which is drawn as {kind.shape}s.")
            return name, kind
    names = (stem + f"_{n}" * (n > 1) for n in count(1))
    name = next(name for name in names if name not in (*catalogue.classes, UNCLASSIFIED))
    used = [kind.colour for kind in catalogue.classes.values()]
    try:
        kind = DefectClass(
            title=typed, shape=shape, colour=colour or min(_COLOURS, key=used.count), repair=repair
        )
    except ValidationError as error:
        raise InputError(f"The {error.errors()[0]['loc'][0]} of the class '{typed}' is not valid.") from error
    if catalogue.with_classes({name: kind}).classes[name] != kind:
        raise InputError(f"The profile has no repair '{repair}' for {shape}s.")
    return name, kind


def save_photo(data: bytes, out: Path) -> str:
    """Copy a person's own photo into the folder, byte for byte, and return its name there."""
    if len(data) > MAX_PHOTO_BYTES:
        raise InputError(f"A photo may have at most {MAX_PHOTO_BYTES // 10**6} MB.")
    try:
        with Image.open(io.BytesIO(data), formats=("JPEG", "PNG")) as picture:
            suffix = "png" if picture.format == "PNG" else "jpg"
            picture.draft("RGB", (256, 256))
            picture.load()
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError("The photo is damaged, or is not a JPEG or PNG file.") from error
    name = f"{ATTACHED}/{hashlib.sha256(data).hexdigest()[:16]}.{suffix}"
    if not (out / name).exists():
        with replacing(out / name) as draft, draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    return name


def _check_class(value: Any, shape: DefectShape, catalogue: Catalogue) -> str:
    if (name := read_key(value) or (POINT_DEFECT if shape == "point" else UNCLASSIFIED)) == UNCLASSIFIED:
        return name
    if not (kind := catalogue.classes.get(name)):
        raise InputError(f"There is no class '{value}'. Add it first.")
    if kind.shape != shape:
        raise InputError(f"The class '{kind.title}' is drawn as {kind.shape}s, and not as {shape}s.")
    return name


def _check_choice(name: str, value: Any) -> str | None:
    if not (choice := read_choice(name, value)) and (read_text(value) or name == "status"):
        raise InputError(f"{describe_choices(name)}.")
    return choice


def _check_size(name: str, value: Any) -> float | None:
    if value is None:
        return None
    is_width = name.endswith("width_mm")
    if not (isinstance(value, int | float) and 0 <= value < 1e12) or (is_width and not value):
        raise InputError(f"{name} must be a number {'above 0' if is_width else 'from 0 up'}.")
    return float(value)


def _check_text(name: str, value: Any, most: int = MAX_TEXT) -> str | None:
    if not (value is None or (isinstance(value, str) and len(value) <= most)):
        raise InputError(f"{name} must be a text of at most {most:,} characters.")
    # A browser can send half of a character, which has no UTF-8.
    return read_text(value and value.replace("\0", "").encode(errors="replace").decode())


def _check_title(value: Any) -> str | None:
    return " ".join((_check_text("The name", value, MAX_TITLE) or "").split()) or None
