"""This module finds the photos of a flight among a folder's files, and sorts them in the order taken."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path

from fieldkit.core.errors import InputError
from fieldkit.core.messages import warn
from fieldkit.core.overwrite import file_sha256
from fieldkit.core.progress import track
from fieldkit.read.frames import read_frames
from fieldkit.read.names import format_names
from fieldkit.read.photos import Photo, UnusablePhotoError, read_photo, require_whole
from fieldkit.read.video import VIDEO_SUFFIXES

MIN_PHOTOS, MAX_PHOTOS = 3, 5000
_MAX_FILES_PER_SHOT = 6  # with thermal and multispectral ones
_SAMPLE_BYTES = 4096
_PREFERRED_SUFFIXES = (".jpg", ".jpeg", ".tif", ".tiff")
PHOTO_SUFFIXES = (*_PREFERRED_SUFFIXES, ".png", ".heic", ".heif", ".hif")
_UNSUPPORTED_SUFFIXES = (".avi", ".mts", ".mkv", ".dng", ".arw", ".cr2", ".cr3", ".nef", ".iiq")
_THUMBNAIL_FOLDERS = {"thm", "thmbnl", "thumbs", "thumbnails"}
_SYSTEM_FOLDERS = (".", "$", "@eaDir", "__MACOSX", "System Volume Information", "lost+found")


def list_files(folder: Path) -> list[Path]:
    """Return every file in and below the folder, except hidden ones and the results of earlier runs."""

    def unreadable(error: OSError) -> None:
        warn(f"Skipped the folder {error.filename}: it cannot be read ({error.strerror}).")

    found: list[Path] = []
    walked: set[Path] = set()
    root = folder.resolve()
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        # A link may lead back up, or to a folder that is here under its own name too.
        real = Path(parent).resolve()
        is_nested = real.is_relative_to(root) or root.is_relative_to(real)
        if real in walked or (Path(parent).is_symlink() and walked and is_nested):
            folders.clear()
            continue
        walked.add(real)
        if "inspection.gpkg" in names or ("run.json" in names and "surfaces" in folders):
            folders[:] = [name for name in folders if name not in ("surfaces", "crops", "attached")]
            names = [name for name in names if name not in ("cloud.laz", "dtm.tif", "dsm.tif")]
        folders[:] = sorted(name for name in folders if not name.startswith(_SYSTEM_FOLDERS))
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found, key=lambda path: path.as_posix())


def read_photos(
    folder: Path, files: Sequence[Path], *, any_size: bool = False
) -> tuple[list[Photo], dict[str, str]]:
    """Return the photos among ``files``, or else their videos' frames, and why each other was skipped."""
    # A name that is not Unicode, as from an old zip file, could not be stored.
    names = {p: p.relative_to(folder).as_posix().encode(errors="backslashreplace").decode() for p in files}

    def ending_in(suffixes: Sequence[str]) -> dict[str, Path]:
        return {name: path for path, name in names.items() if path.suffix.lower() in suffixes}

    if others := ending_in(_UNSUPPORTED_SUFFIXES):
        warn(
            f"Skipped {format_names(list(others))}: raw files, and videos other than MP4 and MOV, are "
            "not used."
        )
    paths, videos = ending_in(PHOTO_SUFFIXES), ending_in(VIDEO_SUFFIXES)
    if not (paths or videos):
        raise InputError(
            f"{folder}: no JPEG or TIFF photos here. Give the folder that you copied the card to. "
            "PNG and HEIC photos, and MP4 and MOV videos, serve too."
        )
    shots = {path.with_suffix(""): name for name, path in ending_in(_PREFERRED_SUFFIXES).items()}
    sidecars = {name: why for name, path in paths.items() if (why := _describe_sidecar(path, name, shots))}
    candidates = {name: path for name, path in paths.items() if name not in sidecars}
    too_many = _limit_error(folder, f"{len(candidates):,} photo files")
    if _is_surely_over_limit(candidates, any_size):
        raise too_many
    photos: list[Photo] = []
    skipped: dict[str, str] = {}
    originals = _Originals()
    for name in track(_sort_originals_first(list(paths)), "Reading headers", len(paths)):
        try:
            if name in sidecars:
                raise UnusablePhotoError(sidecars[name])
            photos.append(_read_unique_photo(paths[name], name, originals, any_size))
        except UnusablePhotoError as reason:
            record_skipped(skipped, name, reason)
        if len(photos) > MAX_PHOTOS:
            raise too_many
    photos = _sort_by_capture(photos)
    if videos and len(photos) >= MIN_PHOTOS:
        warn(
            f"Skipped {format_names(list(videos))}, since there are photos. To use a video, give it as INPUT."
        )
        videos = {}
    for name, path in videos.items():
        try:
            photos += read_frames(path, name)
        except UnusablePhotoError as reason:
            record_skipped(skipped, name, reason)
        if len(photos) > MAX_PHOTOS:
            raise _limit_error(folder, f"at least {len(photos):,} chosen frames")
    return photos, dict(sorted(skipped.items()))


def record_skipped(skipped: dict[str, str], name: str, reason: object) -> None:
    warn(f"Skipped {name}: {reason}.")
    skipped[name] = str(reason)


def _limit_error(folder: Path, found: str) -> InputError:
    return InputError(
        f"{folder} has {found}, and the limit for one run is {MAX_PHOTOS:,}. Split the survey: put each "
        "side or part of the site in its own folder, and inspect each folder with its own -o."
    )


def _describe_sidecar(path: Path, name: str, shots: Mapping[Path, str]) -> str | None:
    """Say what a file is, if its name alone shows that it is not one of the flight's photos."""
    if (twin := shots.get(path.with_suffix(""))) and path.suffix.lower() not in _PREFERRED_SUFFIXES:
        return f"the same shot as {twin}"
    if _THUMBNAIL_FOLDERS.intersection(name.casefold().split("/")):
        return "a thumbnail"
    return "a mask" if path.stem.casefold().endswith(("_mask", ".mask")) else None


def _is_surely_over_limit(paths: Mapping[str, Path], any_size: bool) -> bool:
    """Count the usable photos from a small part of each file. Those that may be copies count once."""
    if not MAX_PHOTOS < len(paths) <= _MAX_FILES_PER_SHOT * MAX_PHOTOS:
        return len(paths) > MAX_PHOTOS
    distinct: set[bytes] = set()
    for name, path in track(paths.items(), "Counting photos", len(paths)):
        with suppress(UnusablePhotoError, OSError):
            read_photo(path, name, any_size=any_size, quickly=True)
            require_whole(path)
            distinct.add(_fingerprint(path))
        if len(distinct) > MAX_PHOTOS:
            return True
    return False


def _fingerprint(path: Path) -> bytes:
    """Hash a file's size, start, middle and end. Copies have the same fingerprint, and few other files do."""
    size = path.stat().st_size
    total = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for start in (0, size // 2, max(size - _SAMPLE_BYTES, 0)):
            file.seek(start)
            total.update(file.read(_SAMPLE_BYTES))
    return total.digest()


class _Originals:
    """This index finds copies. It reads a file whole only if another has its fingerprint, and only once."""

    def __init__(self) -> None:
        self._by_fingerprint: dict[bytes, Photo] = {}
        self._by_digest: dict[str, Photo] = {}
        self._digest = cache(file_sha256)

    def add(self, photo: Photo) -> Photo:
        """Return the first photo that was added with the same content, which may be this one."""
        if (first := self._by_fingerprint.setdefault(_fingerprint(photo.path), photo)) is photo:
            return photo
        self._by_digest.setdefault(self._digest(first.path), first)
        return self._by_digest.setdefault(self._digest(photo.path), photo)


def _read_unique_photo(path: Path, name: str, originals: _Originals, any_size: bool) -> Photo:
    try:
        photo = read_photo(path, name, any_size=any_size)
        require_whole(path)
        if (original := originals.add(photo)) is not photo:
            raise UnusablePhotoError(f"a copy of {original.name}")
    except OSError as error:
        raise UnusablePhotoError(f"cannot be read ({error.strerror})") from error
    return photo


def _sort_originals_first(names: Sequence[str]) -> list[str]:
    """Put first the names that follow the usual pattern, since survey files use those and not a copy's."""
    patterns = {name: re.sub(r"\d", "0", name) for name in names}
    usual = Counter(patterns.values())
    return sorted(names, key=lambda name: (-usual[patterns[name]], len(name), name))


def _sort_by_capture(photos: Sequence[Photo]) -> list[Photo]:
    """Sort by camera, time and number, so that the photos' folders do not change the result."""
    names_repeat = len({photo.path.name for photo in photos}) < len(photos)

    def order(photo: Photo) -> tuple[str, datetime, str]:
        name = photo.name if names_repeat else photo.path.name
        return photo.model, photo.taken or datetime.min, re.sub(r"\d+", lambda n: n[0].zfill(20), name)

    return sorted(photos, key=order)
