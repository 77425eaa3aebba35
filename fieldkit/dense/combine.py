"""This module registers the cameras to the user's cloud, and fills in by stereo what that cloud lacks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from fieldkit.align.alignment import Alignment
from fieldkit.core.arrays import Array
from fieldkit.core.messages import inform
from fieldkit.core.progress import step
from fieldkit.core.raster import Grid
from fieldkit.dense.cloud import Cloud
from fieldkit.dense.downsampling import voxel_downsample
from fieldkit.dense.fusion import compute_dense_cloud
from fieldkit.dense.icp import register_to_cloud
from fieldkit.dense.imported import import_cloud
from fieldkit.dense.surfels import Surfels, fit_surfels

SURFEL_PX = 10  # the side of a surfel's voxel, in pixels of a typical photo
_GAP_SURFELS = 4
_DENSE_POINTS_A_PHOTO = 60_000  # with fewer, a cloud is only tie points, and stereo gives more


@dataclass(frozen=True)
class SiteGeometry:
    alignment: Alignment  # perhaps moved onto the cloud
    cloud: Cloud
    surfels: Surfels
    source: Path | None  # None if measured from the photos alone
    dsm: tuple[Grid, Array] | None = None


def combine_with_cloud(
    path: Path, alignment: Alignment, movable: bool, stereo_px: int, *, workers: int | None
) -> SiteGeometry:
    """Return the geometry that a cloud and the photos give together. ``movable`` lets the cameras move."""
    voxel = SURFEL_PX * alignment.median_gsd
    with step("Fitting the cameras to the cloud"):
        cloud = import_cloud(path, alignment)
        surfels = fit_surfels(cloud, voxel)
        alignment = register_to_cloud(alignment, surfels, path, movable=movable)
    tree, gap = KDTree(surfels.xyz_local, balanced_tree=False), _GAP_SURFELS * surfels.spacing

    def is_off_cloud(xyz_local: Array) -> Array:
        return tree.query(xyz_local, distance_upper_bound=gap)[0] > gap

    sample = alignment.cameras[:: len(alignment.cameras) // 8 + 1]
    in_view = [(camera.lens.margin_px(*camera.project(cloud.xyz_local)) > 0).sum() for camera in sample]
    sparse = np.median(in_view) < _DENSE_POINTS_A_PHOTO
    if sparse or _misses_a_part(alignment, is_off_cloud(alignment.points_local)):
        lack = "is sparse" if sparse else "covers only part of the site"
        inform(f"{path.name} {lack}, so depth is also measured from the photos.")
        dense = compute_dense_cloud(alignment, stereo_px, workers)
        if not sparse:
            dense = dense.part(is_off_cloud(dense.xyz_local))
        cloud = voxel_downsample(
            [dense] if sparse and cloud.rgb is None else [dense, cloud], alignment.median_gsd
        )
        surfels = fit_surfels(cloud, voxel)
    return SiteGeometry(alignment, cloud, surfels, path)


def _misses_a_part(alignment: Alignment, off_cloud: Array) -> bool:
    """Return whether two photos largely show something that the cloud lacks. Far backgrounds do not count."""
    shares = [
        off_cloud[seen][(depths := alignment.depths(index)) <= 1.2 * np.median(depths)].mean()
        for index, seen in enumerate(alignment.seen)
    ]
    return bool(sorted(shares)[-2] > 0.3)
