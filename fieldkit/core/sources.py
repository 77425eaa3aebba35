"""This module handles the paths of inputs that are a part of one file, or a set of several.

A frame of a video is ``DJI_0001.MP4/0012345ms``. The tiles of a cloud are ``tiles/*.laz``.
"""

import re
from fnmatch import fnmatchcase
from pathlib import Path

_ANY_TILE = "*.la[sz]"
_FRAME = re.compile(r"(\d+)ms")


def frame_path(video: Path, time_ms: int) -> Path:
    return video / f"{time_ms:07d}ms"


def frame_time_ms(path: Path) -> int | None:
    """Return the time of the frame that the path names, or None if it names no frame."""
    return int(found[1]) if (found := _FRAME.fullmatch(path.name)) else None


def backing_files(path: Path) -> list[Path]:
    """Return the existing files that hold an input. A folder has none."""
    if path.name.startswith("*.") and path.parent.is_dir():
        found = (file for file in path.parent.glob("[!.]*") if fnmatchcase(file.name.lower(), path.name))
        return sorted(file for file in found if file.is_file())
    files = [path] if frame_time_ms(path) is None else [path, path.parent]
    return [file for file in files if file.is_file()]


def find_tiles(folder: Path) -> Path | None:
    """Return the path that stands for a folder's LAS and LAZ files, if it has any."""
    if not (files := backing_files(folder / _ANY_TILE)):
        return None
    suffixes = {file.suffix.lower() for file in files}
    pattern = f"*{suffixes.pop()}" if len(suffixes) == 1 else _ANY_TILE
    return files[0] if len(files) == 1 else folder / pattern
