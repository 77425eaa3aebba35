"""This module imports the user's point cloud or surface model into the site's frame."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
from pyproj import CRS
from rasterio.errors import RasterioError
from rasterio.vrt import WarpedVRT

from fieldkit.align.alignment import Alignment
from fieldkit.core.arrays import Array
from fieldkit.core.crs import SiteFrame, reproject_xy
from fieldkit.core.errors import InputError
from fieldkit.core.raster import Grid
from fieldkit.dense.cloud import Cloud
from fieldkit.dense.downsampling import MAX_POINTS, voxel_downsample
from fieldkit.read.cloud import CloudFile, open_cloud
from fieldkit.read.systems import metres_per_xy

MIN_POINTS = 1000


class CloudMismatchError(InputError):
    """The cloud is readable, but is not of the place that the photos show."""


def import_cloud(path: Path, alignment: Alignment) -> Cloud:
    """Import the part of the cloud round the flight. A cloud with no CRS is taken to be in the site's."""
    low, high = _flight_bounds(alignment)

    def crop(chunk: Cloud) -> Cloud:
        xy = chunk.xyz_local[:, :2]
        return chunk.part(np.asarray(((xy > low) & (xy < high)).all(1)))

    chunks = read_local_chunks(open_cloud(path), alignment.frame)
    cloud = voxel_downsample(map(crop, chunks), 2 * alignment.median_gsd)
    if len(cloud) < MIN_POINTS:
        raise CloudMismatchError(f"{path}: only {len(cloud)} of its points lie where the photos were taken.")
    return cloud


def import_dsm(path: Path, alignment: Alignment) -> tuple[Grid, Array, Cloud]:
    """Import a surface model round the flight: its grid and heights in site coordinates, and its points."""
    frame = alignment.frame
    low, high = (corner + frame.origin[:2] for corner in _flight_bounds(alignment))
    try:
        with rasterio.open(path, driver="GTiff") as source:
            cell = max(min(source.res), float(np.sqrt(np.prod(high - low) / MAX_POINTS)))
            # The grid follows the model's own lattice, so that its heights are not blurred.
            corner = np.array([source.transform.c, source.transform.f])
            low, high = (corner + np.round((bound - corner) / cell) * cell for bound in (low, high))
            grid = Grid.covering(low[0], low[1], high[0], high[1], cell)
            size = {"height": grid.shape[0], "width": grid.shape[1]}
            with WarpedVRT(source, crs=frame.wkt, transform=grid.transform, **size) as warped:
                heights = warped.read(1, masked=True, out_dtype=np.float32).filled(np.nan)
    except RasterioError as error:
        raise InputError(f"{path} is damaged, or is not a GeoTIFF.") from error
    known = np.isfinite(heights)
    if known.sum() < MIN_POINTS:
        raise CloudMismatchError(f"{path} does not cover the place where the photos were taken.")
    xyz_local = np.column_stack([grid.centres()[known], heights[known]]) - frame.origin
    return grid, heights, Cloud(xyz_local.astype(np.float32), None)


def _flight_bounds(alignment: Alignment) -> tuple[Array, Array]:
    low, high = np.quantile(alignment.points_local[:, :2], (0.002, 0.998), axis=0)
    return low - alignment.median_depth, high + alignment.median_depth


def to_site(xyz: Array, file: CloudFile, crs: CRS | None) -> Array:
    """Return a file's points in the site's CRS, in metres."""
    if file.crs and crs and not file.crs.is_engineering:
        xy = reproject_xy(xyz, file.crs, crs)
    else:
        xy = xyz[:, :2] * metres_per_xy(file.crs)
    return np.column_stack([xy, xyz[:, 2] * file.metres_per_z])


def read_local_chunks(file: CloudFile, frame: SiteFrame) -> Iterator[Cloud]:
    for points in file.chunks():
        xyz_local = to_site(points.xyz, file, frame.crs) - frame.origin
        yield Cloud(xyz_local.astype(np.float32), points.rgb).part(np.isfinite(xyz_local).all(1))
