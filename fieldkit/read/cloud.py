"""This module opens a point cloud of any format."""

from pathlib import Path

from fieldkit.core.errors import InputError
from fieldkit.core.sources import backing_files, find_tiles
from fieldkit.read.cloud_file import CloudFile, Points

__all__ = ["CLOUD_SUFFIXES", "CloudFile", "Points", "open_cloud"]

# These suffixes mark a cloud in a folder. Other text may equally be a list of photos or targets,
# so it is read as a cloud only when the user names it.
CLOUD_SUFFIXES = (".laz", ".las", ".e57", ".ply", ".ptx", ".pts", ".xyz")
_TEXT_SUFFIXES = (".pts", ".xyz", ".asc", ".txt", ".csv")


def open_cloud(path: Path) -> CloudFile:
    """Open a cloud file, or a folder of LAS or LAZ tiles. The points are read only on demand."""
    # The readers load laspy, which a flight with no cloud does not need.
    from fieldkit.read.cloud_las import open_las
    from fieldkit.read.cloud_ply import open_ply
    from fieldkit.read.cloud_text import open_ptx, open_text
    from fieldkit.read.cloud_tiles import open_tiles

    path = find_tiles(path) or path
    if not backing_files(path):
        raise InputError(f"{path} is not a file. Give a point cloud, or a folder of LAS or LAZ tiles.")
    if not path.is_file():
        return open_tiles(path)
    suffix = path.suffix.lower()
    if suffix in (".las", ".laz"):
        return open_las(path)
    if suffix == ".e57":
        from fieldkit.read.cloud_e57 import open_e57  # loads a large library that few runs need

        return open_e57(path)
    if suffix == ".ply":
        return open_ply(path)
    if suffix == ".ptx":
        return open_ptx(path)
    if suffix in _TEXT_SUFFIXES:
        return open_text(path)
    known = ", ".join(dict.fromkeys(CLOUD_SUFFIXES + _TEXT_SUFFIXES))
    raise InputError(f"{path} is not named as a point cloud. These are read: {known}.")
