"""This module imports a scan: a coloured cloud that comes with no photos."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pyproj import CRS

from fieldkit.core.arrays import Array
from fieldkit.core.crs import WGS84, SiteFrame, choose_crs, reproject_xy
from fieldkit.core.errors import InputError
from fieldkit.core.progress import step
from fieldkit.dense.cloud import Cloud, local_spacing
from fieldkit.dense.downsampling import voxel_downsample
from fieldkit.dense.imported import MIN_POINTS, read_local_chunks, to_site
from fieldkit.read.cloud import open_cloud

_FINEST_VOXEL_M = 0.002
_FINEST_PIXEL_M = 0.001  # A scanner's beam is wider than this.
_SAMPLE_POINTS = 2_000_000


@dataclass(frozen=True)
class Scan:
    """A scan stays in its file, since it may be far larger than the memory."""

    path: Path
    file_frame: SiteFrame  # before ``scale``
    scale: float = 1

    @property
    def frame(self) -> SiteFrame:
        return replace(self.file_frame, origin=self.file_frame.origin * self.scale)

    def chunks(self, description: str) -> Iterator[Cloud]:
        """Yield every point, as one step of progress."""
        file = open_cloud(self.path)
        with step(description, file.count) as advance:
            for chunk in read_local_chunks(file, self.file_frame):
                yield _rescale(chunk, self.scale)
                advance(len(chunk))


@dataclass(frozen=True)
class ThinnedScan:
    """These are the points that are held in memory."""

    cloud: Cloud  # evenly spaced, for the ground and the surfaces
    sample: Cloud  # drawn at random, so it is dense where the scan is
    sampled_share: float

    def rescale(self, scale: float) -> "ThinnedScan":
        return replace(self, cloud=_rescale(self.cloud, scale), sample=_rescale(self.sample, scale))

    def pixel_size(self, xyz_local: Array) -> Array:
        """Return the size of a pixel that holds one point of the whole scan, at these places."""
        return np.maximum(local_spacing(self.sample, xyz_local) * self.sampled_share**0.5, _FINEST_PIXEL_M)


def import_scan(path: Path, asked: CRS | None) -> tuple[Scan, ThinnedScan]:
    """Choose a scan's frame, and thin it. ``asked`` serves if it has no CRS."""
    file = open_cloud(path)
    if file.count < MIN_POINTS or (first := next(file.chunks())).rgb is None or not np.ptp(first.rgb):
        raise InputError(f"{path}: with no photos, a cloud needs colours and {MIN_POINTS} points or more.")
    middle, source, crs = np.median(first.xyz, axis=0), file.crs or asked, None
    if source and not source.is_engineering:
        longitude, latitude = reproject_xy(middle[None], source, WGS84)[0]
        if not abs(longitude) <= 360 or not abs(latitude) <= 90:
            raise InputError(
                f"{path}: its coordinates lie outside {source.name}. Check the system and units."
            )
        crs = choose_crs(longitude, latitude, source, asked)
    scan = Scan(path, SiteFrame(crs, np.round(to_site(middle[None], file, crs)[0])))
    share, random, samples = min(_SAMPLE_POINTS / file.count, 1), np.random.default_rng(0), []

    def take_sample(chunk: Cloud) -> Cloud:
        samples.append(chunk.xyz_local[random.random(len(chunk)) < share])
        return chunk

    cloud = voxel_downsample(map(take_sample, scan.chunks(f"Reading {path.name}")), _FINEST_VOXEL_M)
    return scan, ThinnedScan(cloud, Cloud(np.concatenate(samples), None), share)


def _rescale(cloud: Cloud, scale: float) -> Cloud:
    return replace(cloud, xyz_local=cloud.xyz_local * scale)
