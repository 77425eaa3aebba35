"""This module finds the photos of a flight among a folder's files, and sorts them in the order taken."""

import filecmp
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from fieldkit.core.errors import InputError
from fieldkit.core.messages import warn
from fieldkit.read.frames import read_frames
from fieldkit.read.names import format_names
from fieldkit.read.photos import Photo, UnusablePhotoError, read_photo, require_whole
from fieldkit.read.video import VIDEO_SUFFIXES

MIN_PHOTOS, MAX_PHOTOS = 3, 5000
_MAX_FILES_PER_SHOT = 6  # with thermal and multispectral ones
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
    too_many = InputError(
        f"{folder}: over {MAX_PHOTOS} photos or frames, which is the limit. Split the survey."
    )
    if len(paths) > _MAX_FILES_PER_SHOT * MAX_PHOTOS:
        raise too_many
    photos: list[Photo] = []
    skipped: dict[str, str] = {}
    by_size: dict[int, list[Photo]] = defaultdict(list)
    shots = {path.with_suffix(""): name for name, path in ending_in(_PREFERRED_SUFFIXES).items()}
    for name in _sort_originals_first(list(paths)):
        try:
            twin = shots.get(paths[name].with_suffix(""))
            if twin and paths[name].suffix.lower() not in _PREFERRED_SUFFIXES:
                raise UnusablePhotoError(f"the same shot as {twin}")
            photos.append(_read_unique_photo(paths[name], name, by_size, any_size))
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
            raise too_many
    return photos, dict(sorted(skipped.items()))


def record_skipped(skipped: dict[str, str], name: str, reason: object) -> None:
    warn(f"Skipped {name}: {reason}.")
    skipped[name] = str(reason)


def _read_unique_photo(path: Path, name: str, by_size: dict[int, list[Photo]], any_size: bool) -> Photo:
    if _THUMBNAIL_FOLDERS.intersection(name.casefold().split("/")):
        raise UnusablePhotoError("a thumbnail")
    if path.stem.casefold().endswith(("_mask", ".mask")):
        raise UnusablePhotoError("a mask")
    try:
        photo, alike = read_photo(path, name, any_size=any_size), by_size[path.stat().st_size]
        require_whole(path)
        if twin := next((one for one in alike if filecmp.cmp(one.path, path, shallow=False)), None):
            raise UnusablePhotoError(f"a copy of {twin.name}")
    except OSError as error:
        raise UnusablePhotoError(f"cannot be read ({error.strerror})") from error
    alike.append(photo)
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
