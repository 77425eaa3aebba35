"""This module reads a cloud that was delivered as several LAS or LAZ tiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import laspy
import numpy as np

from fieldkit.core.errors import InputError
from fieldkit.core.sources import backing_files
from fieldkit.read.cloud_file import CloudFile, Points, check_count
from fieldkit.read.cloud_las import LasCloud, open_las

_MAX_OVERLAP = 0.5  # of a file's box. Tiles may have a buffer, but two that share more are two clouds


@dataclass(frozen=True)
class TiledCloud(CloudFile):
    tiles: list[LasCloud]

    def chunks(self) -> Iterator[Points]:
        for tile in self.tiles:
            yield from tile.chunks()

    def las_header(self) -> laspy.LasHeader:
        first, *others = headers = [tile.las_header() for tile in self.tiles]
        for tile, header in zip(self.tiles[1:], others, strict=True):
            if header.point_format.dtype() != first.point_format.dtype():
                raise InputError(
                    f"{tile.path} and {self.tiles[0].path.name} store different fields, so they cannot be "
                    "written as one file. Give the tiles one at a time."
                )
        low, high = np.min([h.mins for h in headers], axis=0), np.max([h.maxs for h in headers], axis=0)
        first.scales = np.maximum(np.min([h.scales for h in headers], axis=0), (high - low) / 4e9)
        # Moved by whole steps, the offset leaves the coordinates of like tiles exactly as they were.
        steps = np.round(((low + high) / 2 - first.offsets) / first.scales)
        first.offsets = first.offsets + steps * first.scales
        return first

    def las_records(self) -> Iterator[laspy.ScaleAwarePointRecord]:
        header = self.las_header()
        for tile in self.tiles:
            for record in tile.las_records():
                record.change_scaling(header.scales, header.offsets)
                yield record


def open_tiles(path: Path) -> TiledCloud:
    every = [open_las(file) for file in backing_files(path)]
    first, *others = tiles = [tile for tile in every if tile.count] or every
    for tile in others:
        if (tile.crs, tile.metres_per_z) != (first.crs, first.metres_per_z):
            raise InputError(
                f"{tile.path} and {first.path.name} are in different coordinate systems, so they are not "
                "tiles of one cloud. Give one file."
            )
    if pair := _find_overlapping_pair(tiles):
        raise InputError(
            f"{pair[0]} and {pair[1].name} cover the same ground, so they are not tiles of one cloud. "
            "Give one file, or move the other away."
        )
    check_count(path, count := sum(tile.count for tile in tiles))
    return TiledCloud(path, first.crs, count, first.metres_per_z, tiles)


def _find_overlapping_pair(tiles: Sequence[LasCloud]) -> tuple[Path, Path] | None:
    headers = [tile.las_header() for tile in tiles]
    low, high = np.array([h.mins for h in headers]), np.array([h.maxs for h in headers])
    size = np.maximum(high - low, 1e-9)
    for index in range(1, len(tiles)):
        shared = np.minimum(high[:index], high[index]) - np.maximum(low[:index], low[index]) + 1e-9
        shares = np.clip(shared / np.minimum(size[:index], size[index]), 0, 1).prod(1)
        if shares.max() > _MAX_OVERLAP:
            return tiles[int(shares.argmax())].path, tiles[index].path
    return None
