"""This module runs the stages that turn a coloured cloud, with no photos, into a survey."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from fieldkit.align.alignment import Accuracy
from fieldkit.core.cache import cached, cached_files
from fieldkit.core.camera import Camera
from fieldkit.core.errors import InputError
from fieldkit.core.files import scratch_beside
from fieldkit.core.messages import warn
from fieldkit.core.similarity import Similarity
from fieldkit.dense.cloud import local_spacing
from fieldkit.dense.scan import Scan, ThinnedScan, import_scan
from fieldkit.dense.surfels import Surfels, fit_surfels
from fieldkit.ground import Ground, PointClass
from fieldkit.ortho.from_cloud import SortedScan, write_scan_ortho
from fieldkit.pipeline.corrections import RunFrame, fit_scale
from fieldkit.pipeline.first_look import show_surfaces
from fieldkit.pipeline.job import Job
from fieldkit.pipeline.results import RunResult, SurfaceResult
from fieldkit.pipeline.search import detect_defects
from fieldkit.pipeline.terrain import run_ground, run_surfaces
from fieldkit.pipeline.time_left import expect_scan
from fieldkit.surfaces.scan_sides import orient_scan
from fieldkit.surfaces.site import Site
from fieldkit.surfaces.visibility import (
    DiscOccluder,
    OrientedNormals,
    Visibility,
    virtual_cameras,
)

_BRIDGE_SURFELS = 20


def survey_cloud(path: Path, job: Job) -> RunResult:
    options = job.options
    with job.journal.timing("read"):
        scan, thinned = cached(import_scan, path, job.crs)
    frame = scan.frame
    if options.metres_per_unit and frame.crs:
        raise InputError(f"{path} is on a map, which gives its scale. Leave out --scale.")
    placed_by = f"the coordinates of {path.name}, of no stated accuracy"
    taped = [] if frame.crs else RunFrame(frame, {}, job.imagery).select(job.corrections, "distance")
    if scaled_by := fit_scale(taped) or options.metres_per_unit:
        scan, thinned = replace(scan, scale=scaled_by), thinned.rescale(scaled_by)
        frame = scan.frame
        placed_by += "; scaled by a known distance"
    elif not frame.crs:
        warn(f"{path} is on no map, and is taken to be in metres with Z up. If not, see --scale.")
    survey = RunResult(frame, Accuracy(placed_by, f"that of {path.name}", surveyed_level=bool(frame.crs)))
    job = _follow_scale(job, RunFrame(frame, {}, job.imagery, scaled_by or 1))
    survey = replace(survey, scope=job.scope, history=job.history, scaled_by=scaled_by)
    if not options.reaches("ground"):
        return survey
    ground = run_ground(thinned.cloud, frame, job)
    if not options.reaches("surfaces"):
        return survey
    with job.journal.timing("surfaces"):
        surfels, cameras, observed = cached(_observe_virtually, thinned, ground, workers=options.workers)
    visibility, bridge = Visibility(cameras, DiscOccluder(surfels)), _BRIDGE_SURFELS * surfels.spacing
    site = Site(frame, thinned.cloud, surfels, ground, visibility, observed, bridge, photographed=False)
    surfaces, subject = run_surfaces(site, path, job)
    if options.reaches("ortho"):
        expect_scan(len(thinned.sample) / thinned.sampled_share, [one.surface for one in surfaces], job)
        show_surfaces(site, surfaces, subject, None, job)
        surfaces = list(_render_and_detect(surfaces, scan, job))
    else:
        surfaces = [detect_defects(one, True, None, job) for one in surfaces]
    return replace(survey, surfaces=surfaces, subject=subject)


def _render_and_detect(surfaces: list[SurfaceResult], scan: Scan, job: Job) -> Iterator[SurfaceResult]:
    """Draw each surface from all the points of the scan, and search it."""
    with scratch_beside(job.draft) as scratch:
        points = SortedScan(scan, [(one.surface, one.relief) for one in surfaces], scratch)
        for one in surfaces:
            with job.journal.timing("ortho"):
                ortho, workers = job.raster(one.surface, "ortho"), job.options.workers
                covered = cached_files(
                    write_scan_ortho, [ortho], one.surface, one.relief, scan, points=points, workers=workers
                )
            yield detect_defects(replace(one, inspected=one.inspected & covered), True, None, job)


def _follow_scale(job: Job, now: RunFrame) -> Job:
    """Return the job with the corrections, and the earlier walls of the same cloud, at this run's scale."""
    places = job.history.places
    if job.earlier and list(job.history.imagery) == list(job.imagery):
        change = Similarity(now.scaled_by / job.earlier.rescaling, np.eye(3), np.zeros(3))
        places = [place.moved(change) for place in places]
    scope = now.widen_scope(job.scope, job.corrections)
    return replace(job, scope=scope, history=replace(job.history, places=places))


def _observe_virtually(
    thinned: ThinnedScan, ground: Ground, *, workers: int | None
) -> tuple[Surfels, list[Camera], OrientedNormals]:
    cloud = thinned.cloud
    surfels = fit_surfels(cloud, 2 * float(np.median(local_spacing(cloud, cloud.xyz_local[::100]))))
    cameras = virtual_cameras(surfels)
    is_ground = np.bincount(surfels.of_point, ground.classes == PointClass.GROUND) > 0
    normal = orient_scan(surfels, is_ground, cameras, workers)
    pixel = thinned.pixel_size(surfels.xyz_local)
    return surfels, cameras, OrientedNormals(normal, pixel, np.ones(len(pixel), bool))
