"""These steps bring a folder of format 1 up to the present format."""

import hashlib
import warnings
from pathlib import Path
from typing import Any

import rasterio
from rasterio.errors import RasterioError

from fieldkit.core.cache_store import delete_old_cache
from fieldkit.core.overwrite import file_sha256
from fieldkit.store.geopackage import compact
from fieldkit.store.ownership import UNSEALED, Files
from fieldkit.store.schema import GEOPACKAGE

_UNKNOWN = "changed"  # in place of the digest of a file that was changed before any was taken


def upgrade_photo(photo: dict[str, Any], out: Path) -> dict[str, Any]:
    """Format 1 kept a second path, for a folder that had been moved together with its photos."""
    photo = dict(photo)
    if (beside := photo.pop("relative_path", None)) and (out / beside).is_file():
        photo["path"] = str((out / beside).resolve())
    return photo


def upgrade_record(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 gave a survey no id. It gets one that is the same each time, since it may only be read."""
    run = ascii((record["finished"], record["inputs"])).encode()
    return record if record.get("id") else record | {"id": hashlib.sha256(run).hexdigest()[:32]}


def complete_digests(out: Path, files: Files) -> dict[str, str | None]:
    """Add the digests that format 1 did not record. An edited raster is known by its spoiled layout."""
    digests = dict(files)
    for name, digest in files.items():
        if digest is None and name not in UNSEALED and (path := out / name).is_file():
            digests[name] = _UNKNOWN if path.suffix == ".tif" and not _is_cog(path) else file_sha256(path)
    return digests


def finish_upgrade(out: Path, from_format: int) -> None:
    """Remove what format 1 disclosed: its cache, and the paths in the GeoPackage's unused pages."""
    delete_old_cache(out)
    if from_format == 1:
        compact(out / GEOPACKAGE)


def _is_cog(path: Path) -> bool:
    """Return whether the blocks still lie end to end, each framed by four bytes, up to the file's end."""
    try:
        with warnings.catch_warnings(action="ignore"), rasterio.open(path) as raster:
            if raster.tags(ns="IMAGE_STRUCTURE").get("LAYOUT") != "COG":
                return False
            blocks = [
                [
                    int(raster.get_tag_item(f"BLOCK_{what}_{x}_{y}", "TIFF", bidx=1) or 0)
                    for what in ("OFFSET", "SIZE")
                ]
                for (y, x), _ in raster.block_windows(1)
            ]
    except RasterioError:
        return False
    starts = [*(offset - 4 for offset, _ in blocks[1:]), path.stat().st_size]
    return starts == [offset + size + 4 for offset, size in blocks]
