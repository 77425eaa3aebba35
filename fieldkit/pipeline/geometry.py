"""This module chooses the source of a site's geometry: the user's cloud or surface model, or the photos."""

from dataclasses import replace

import numpy as np

from fieldkit.core.cache import cached
from fieldkit.core.errors import InputError
from fieldkit.core.messages import inform, warn
from fieldkit.dense.combine import SURFEL_PX, SiteGeometry, combine_with_cloud
from fieldkit.dense.fusion import compute_dense_cloud
from fieldkit.dense.imported import MIN_POINTS, CloudMismatchError, import_dsm
from fieldkit.dense.surfels import fit_surfels
from fieldkit.pipeline.adjustment import AdjustedAlignment
from fieldkit.pipeline.job import Options
from fieldkit.read.flight import Flight
from fieldkit.read.poses import Poses


def build_geometry(
    flight: Flight, poses: Poses | None, adjusted: AdjustedAlignment, options: Options
) -> SiteGeometry:
    alignment, solved = (replace(one, check_points=None) for one in (adjusted.alignment, adjusted.solved))
    stereo_px, workers = options.profile.align.stereo_px, options.workers
    try:
        if path := flight.cloud or (poses and poses.cloud):
            if not (alignment.frame.crs or flight.poses or flight.gcp):
                raise CloudMismatchError(
                    f"{path}: the photos have no position, so they cannot be tied to this cloud."
                )
            # Poses, control and a geoid say where the cameras are; the cloud is only checked against them.
            movable = not (flight.poses or flight.gcp or options.geoid is not None)
            return cached(combine_with_cloud, path, alignment, movable, stereo_px, workers=workers)
        if poses and poses.dsm:
            grid, heights, cloud = import_dsm(poses.dsm, alignment)
            inform(f"Using {poses.dsm} (--cloud none switches it off).")
            return SiteGeometry(alignment, cloud, fit_surfels(cloud, grid.pixel), poses.dsm, (grid, heights))
    except CloudMismatchError as mismatch:
        if options.cloud != "auto":
            raise
        warn(f"{mismatch} Depth is measured from the photos instead.")
    # Stereo is slow, and the same at any scale and tilt, so a correction of those only moves its result.
    cloud = cached(compute_dense_cloud, solved, stereo_px, workers=workers)
    if len(cloud) < MIN_POINTS:
        raise InputError(
            f"{flight.folder}: the photos give no depth. Fly again, moving sideways between shots. For a "
            "schedule of loose pictures, give --close-ups."
        )
    cloud = replace(cloud, xyz_local=adjusted.motion.apply(cloud.xyz_local).astype(np.float32))
    surfels = cached(fit_surfels, cloud, SURFEL_PX * alignment.median_gsd)
    return SiteGeometry(alignment, cloud, surfels, None)
