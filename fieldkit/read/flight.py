"""This module reads a flight: its photos, and the files that go with them."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from fieldkit.core.errors import InputError
from fieldkit.core.messages import inform
from fieldkit.core.sources import find_tiles
from fieldkit.read.card import MIN_PHOTOS, PHOTO_SUFFIXES, list_files, read_photos
from fieldkit.read.cloud import open_cloud
from fieldkit.read.geo import apply_geo
from fieldkit.read.mrk import apply_mrk
from fieldkit.read.photos import Photo
from fieldkit.read.poses import find_poses
from fieldkit.read.video import VIDEO_SUFFIXES

Companion: TypeAlias = Path | Literal["auto"] | None  # a file for the photos; "auto" looks in their folder

_CLOUD_SUFFIXES = {".las", ".laz"}
_ODM_FOLDERS = ("odm_", "opensfm", "submodels", "entwine_pointcloud")  # they hold copies, not originals


@dataclass(frozen=True)
class Flight:
    folder: Path  # or the one video
    photos: list[Photo]  # camera by camera, in the order taken
    skipped: dict[str, str]  # the reason, by photo name
    geo: Path | None = None
    cloud: Path | None = None
    gcp: Path | None = None
    poses: Path | None = None
    check_points: Path | None = None

    @property
    def companions(self) -> dict[str, Path | None]:
        return {name: getattr(self, name) for name in ("geo", "cloud", "gcp", "poses", "check_points")}


def is_flight(source: Path) -> bool:
    """Return whether it is a video, or a folder that is more than the tiles of a cloud."""
    if not source.is_dir():
        return source.suffix.lower() in VIDEO_SUFFIXES
    if not find_tiles(source):
        return True
    suffixes = [path.suffix.lower() for path in list_files(source)]
    # A cloud is often delivered with a picture or two.
    photo_count = sum(map(suffixes.count, PHOTO_SUFFIXES))
    return photo_count >= MIN_PHOTOS or any(suffix in VIDEO_SUFFIXES for suffix in suffixes)


def read_flight(
    folder: Path,
    geo: Companion = "auto",
    cloud: Companion = "auto",
    *,
    gcp: Companion = None,
    poses: Companion = None,
    check_points: Path | None = None,
    min_photos: int = MIN_PHOTOS,
) -> Flight:
    """Read the headers of the photos in ``folder`` and below it, and find the files that go with them.

    ``folder`` may be one video instead.
    """
    base, everything = (folder.parent, [folder]) if folder.is_file() else (folder, list_files(folder))
    files = [
        path for path in everything if not path.relative_to(base).parent.as_posix().startswith(_ODM_FOLDERS)
    ]
    photos, skipped = read_photos(base, files)
    require_enough_photos(folder, len(photos), min_photos)

    def named(name: str) -> list[Path]:
        return [path for path in files if path.name.lower() == name]

    poses = _choose_companion(poses, "--poses", find_poses(everything) if poses == "auto" else [])
    # Poses have already been fitted to whatever positions and control lie beside them.
    geo = _choose_companion(geo, "--geo", [] if poses else named("geo.txt"))
    gcp = _choose_companion(gcp, "--gcp", [] if poses else named("gcp_list.txt"))
    cloud = _choose_companion(cloud, "--cloud", _find_clouds(files) if cloud == "auto" else [])
    if cloud and cloud.is_dir():
        cloud = open_cloud(cloud).path
    if mrk_files := [path for path in files if path.suffix.lower() == ".mrk"]:
        inform(f"Using {', '.join(map(str, mrk_files))}.")
        photos = apply_mrk(photos, mrk_files)
    photos = apply_geo(photos, geo) if geo else photos
    check_points = _choose_companion(check_points, "--check-points", [])
    return Flight(folder, photos, skipped, geo, cloud, gcp, poses, check_points)


def require_enough_photos(folder: Path, usable: int, least: int = MIN_PHOTOS) -> None:
    if usable < least:
        raise InputError(
            f"{folder}: {usable} usable photo(s) or frame(s), and a flight needs {MIN_PHOTOS} or more that "
            "overlap. To inspect one square-on photo, give that file and --gsd-mm. For a schedule of loose "
            "pictures, give --close-ups."
        )


def _find_clouds(files: list[Path]) -> list[Path]:
    """Return the LAS and LAZ files. Those that are the tiles of one cloud count as one."""
    found = [path for path in files if path.suffix.lower() in _CLOUD_SUFFIXES]
    if len(found) > 1 and len({path.parent for path in found}) == 1:
        with suppress(InputError):  # They are not tiles, so the user is asked to choose.
            return [open_cloud(found[0].parent).path]
    return found


def _choose_companion(choice: Companion, option: str, found: list[Path]) -> Path | None:
    if isinstance(choice, Path) and not choice.exists():
        raise InputError(f"{choice}: no such file (given with {option}).")
    if choice != "auto":
        return choice
    if len(found) > 1:
        raise InputError(
            f"Found both {found[0]} and {found[1]}. Choose with {option} FILE, or {option} none."
        )
    if found:
        inform(f"Using {found[0]} ({option} none switches it off).")
    return found[0] if found else None
