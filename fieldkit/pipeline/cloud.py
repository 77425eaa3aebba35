"""This module runs the stages that turn a coloured cloud, with no photos, into a survey."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fieldkit.align.alignment import Accuracy
from fieldkit.core.cache import cached, cached_files
from fieldkit.core.camera import Camera
from fieldkit.core.errors import InputError
from fieldkit.core.messages import warn
from fieldkit.core.similarity import Similarity
from fieldkit.dense.cloud import Cloud, local_spacing
from fieldkit.dense.imported import import_standalone_cloud
from fieldkit.dense.surfels import Surfels, fit_surfels
from fieldkit.ortho.from_cloud import write_cloud_ortho
from fieldkit.pipeline.corrections import RunFrame, fit_scale
from fieldkit.pipeline.job import Job
from fieldkit.pipeline.results import RunResult
from fieldkit.pipeline.search import detect_defects
from fieldkit.pipeline.terrain import run_ground, run_surfaces
from fieldkit.surfaces.site import Site
from fieldkit.surfaces.visibility import (
    DiscOccluder,
    OrientedNormals,
    Visibility,
    orient_normals,
    virtual_cameras,
)

_BRIDGE_SURFELS = 20


def survey_cloud(path: Path, job: Job) -> RunResult:
    options = job.options
    with job.journal.timing("read"):
        frame, cloud = cached(import_standalone_cloud, path, job.crs)
    if options.metres_per_unit and frame.crs:
        raise InputError(f"{path} is on a map, which gives its scale. Leave out --scale.")
    placed_by = f"the coordinates of {path.name}, of no stated accuracy"
    taped = [] if frame.crs else RunFrame(frame, {}, job.imagery).select(job.corrections, "distance")
    if scaled_by := fit_scale(taped) or options.metres_per_unit:
        frame = replace(frame, origin=frame.origin * scaled_by)
        cloud = replace(cloud, xyz_local=cloud.xyz_local * scaled_by)
        placed_by += "; scaled by a known distance"
    elif not frame.crs:
        warn(f"{path} is on no map, and is taken to be in metres with Z up. If not, see --scale.")
    survey = RunResult(frame, Accuracy(placed_by, f"that of {path.name}", surveyed_level=bool(frame.crs)))
    job = _follow_scale(job, RunFrame(frame, {}, job.imagery, scaled_by or 1))
    survey = replace(survey, scope=job.scope, history=job.history, scaled_by=scaled_by)
    if not options.reaches("ground"):
        return survey
    ground = run_ground(cloud, frame, job)
    if not options.reaches("surfaces"):
        return survey
    with job.journal.timing("surfaces"):
        surfels, cameras, observed = cached(_observe_virtually, cloud, workers=options.workers)
    visibility, bridge = Visibility(cameras, DiscOccluder(surfels)), _BRIDGE_SURFELS * surfels.spacing
    site = Site(frame, cloud, surfels, ground, visibility, observed, bridge, photographed=False)
    (surfaces, subject), surveyed = run_surfaces(site, path, job), []
    for one in surfaces:
        if options.reaches("ortho"):
            with job.journal.timing("ortho"):
                ortho, crs_wkt = job.raster(one.surface, "ortho"), one.surface.crs_wkt(frame)
                covered = cached_files(write_cloud_ortho, [ortho], one.surface, one.relief, cloud, crs_wkt)
            one = replace(one, inspected=one.inspected & covered)
        surveyed.append(detect_defects(one, True, None, job))
    return replace(survey, surfaces=surveyed, subject=subject)


def _follow_scale(job: Job, now: RunFrame) -> Job:
    """Return the job with the corrections, and the earlier walls of the same cloud, at this run's scale."""
    places = job.history.places
    if job.earlier and list(job.history.imagery) == list(job.imagery):
        change = Similarity(now.scaled_by / job.earlier.rescaling, np.eye(3), np.zeros(3))
        places = [place.moved(change) for place in places]
    scope = now.widen_scope(job.scope, job.corrections)
    return replace(job, scope=scope, history=replace(job.history, places=places))


def _observe_virtually(cloud: Cloud, *, workers: int | None) -> tuple[Surfels, list[Camera], OrientedNormals]:
    surfels = fit_surfels(cloud, 2 * float(np.median(local_spacing(cloud, cloud.xyz_local[::100]))))
    cameras = virtual_cameras(surfels)
    seen = orient_normals(Visibility(cameras, DiscOccluder(surfels)), surfels, workers)
    pixel = local_spacing(cloud, surfels.xyz_local)  # A pixel is as fine as the points are close.
    return surfels, cameras, OrientedNormals(seen.normal, pixel, np.ones_like(seen.subject))
