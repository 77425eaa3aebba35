"""This module keeps the surveyor's own folders out of the folder that goes to the client.

A file close to the output folder is stored by its relative path, and any other by its name alone. Where each
really lies is noted in the user's cache, so that the photos are still found after the folder has been moved.
"""

import json
import os
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from fieldkit.core.cache_store import CacheStore, cache_folder

_MOST_LEVELS_UP = 2


def portable_path(path: Path, out: Path) -> str:
    """Return the path relative to ``out``, or only its name if the way there would disclose more."""
    path, out = path.resolve(), out.resolve()
    for shared in (out, *out.parents[:_MOST_LEVELS_UP]):
        if path.is_relative_to(shared) and shared != shared.parent and shared not in Path.home().parents:
            return Path(os.path.relpath(path, out)).as_posix()
    return path.name


def is_absolute(text: str) -> bool:
    """Return whether a path is absolute on any system, since it may have been written on another."""
    return PurePosixPath(text).is_absolute() or PureWindowsPath(text).is_absolute()


def strip_folders(value: Any, paths: Iterable[Path | str]) -> Any:
    """Return JSON whose texts no longer name the folders that hold ``paths``, or the user's own."""
    folders = {str(path).removesuffix(PureWindowsPath(path).name) for path in paths}
    folders |= {f"{folder}{os.sep}" for folder in (Path.home(), tempfile.gettempdir(), cache_folder())}
    longest_first = sorted((folder for folder in folders if len(folder) > 1), key=len, reverse=True)
    pattern = re.compile(rf"(?<![\w./\\-])(?:{'|'.join(map(re.escape, longest_first))})")

    def cleaned(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: cleaned(inner) for key, inner in item.items()}
        if isinstance(item, list | tuple):
            return [cleaned(inner) for inner in item]
        return pattern.sub("", item) if isinstance(item, str) else item

    return cleaned(value)


class Locations:
    """This index says where the files that a survey's record names lie on this computer."""

    def __init__(self, out: Path, survey_id: str | None) -> None:
        self._out, self._store, self._key = out, CacheStore(), str(survey_id)
        self._known: dict[str, str] = {}
        with suppress(OSError, ValueError):  # This is another computer, or the cache has been emptied.
            self._known = json.loads(self._store.path(self._key).read_bytes())

    def candidates(self, stored: str) -> list[Path]:
        """Return the places where a stored path may be found, the likeliest first."""
        return [*map(Path, filter(None, [self._known.get(stored)])), self._out / stored]

    def find(self, stored: str) -> Path | None:
        return next((path for path in self.candidates(stored) if path.is_file()), None)

    def shorten(self, text: str, name: str | None = None) -> str:
        """Return what to store for a path, and note where it is. ``name`` is for one that lies far away."""
        if not is_absolute(text):
            return text
        if not Path(text).exists():  # Format 1 stored the path itself, and the file may have been moved.
            text = self._known.get(text, text)
        own_name = PureWindowsPath(text).name
        stored = portable_path(Path(text), self._out) if Path(text).is_absolute() else own_name
        stored = name if name and stored == own_name else stored
        self._known[stored] = text
        return stored

    def note(self, stored: str, path: Path) -> None:
        """Note where a file has been moved to."""
        self._known[stored] = str(path.resolve())

    def save(self) -> None:
        if not self._store.write_failure():
            with self._store.writing(self._key) as path:
                path.write_text(json.dumps(self._known), encoding="utf-8")
