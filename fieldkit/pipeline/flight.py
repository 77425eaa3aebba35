"""This module runs the stages that turn a folder of photos into a survey."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from fieldkit.align.alignment import Alignment
from fieldkit.align.control import evaluate_check_points
from fieldkit.align.stage import align_flight
from fieldkit.core.cache import cached, cached_files
from fieldkit.core.errors import InputError
from fieldkit.core.messages import warn
from fieldkit.core.progress import step
from fieldkit.core.tasks import run_together
from fieldkit.dense.combine import SiteGeometry
from fieldkit.ground import Ground
from fieldkit.ortho.disagreement import measure_disagreement_px
from fieldkit.ortho.exposure import solve_exposures
from fieldkit.ortho.renderer import OrthoRenderer, write_ortho
from fieldkit.ortho.views import QUALITY_BANDS, select_views
from fieldkit.pipeline.adjustment import AdjustedAlignment, adjust_alignment, frame_of
from fieldkit.pipeline.corrections import DOUBTFUL_PERCENT
from fieldkit.pipeline.first_look import show_alignment, show_surfaces
from fieldkit.pipeline.geometry import build_geometry
from fieldkit.pipeline.job import Job
from fieldkit.pipeline.results import RunResult, SurfaceResult
from fieldkit.pipeline.search import detect_defects
from fieldkit.pipeline.terrain import run_ground, run_surfaces
from fieldkit.pipeline.time_left import expect_flight
from fieldkit.read.flight import Flight
from fieldkit.read.photo_cache import forget_photos
from fieldkit.read.poses import Poses
from fieldkit.surfaces.mesh import MeshOccluder, load_mesh, reconstruct_mesh
from fieldkit.surfaces.site import Site
from fieldkit.surfaces.visibility import DiscOccluder, Visibility, orient_normals
from fieldkit.survey.photo import SurveyPhoto
from fieldkit.survey.record import ControlRecord, RejectedControl, SubjectRecord
from fieldkit.write.raster import write_grid

_BRIDGE = 0.3  # of the distance from camera to site


def survey_flight(flight: Flight, poses: Poses | None, job: Job) -> RunResult:
    """Run the stages as far as the options say, writing rasters and the cloud into the job's draft."""
    expect_flight(flight, poses, job)
    try:
        with job.journal.timing("align"):
            adjusted = _align(flight, poses, job)
        return replace(_survey_aligned(flight, poses, adjusted, job), scaled_by=adjusted.scaled_by)
    finally:
        forget_photos()


def _survey_aligned(flight: Flight, poses: Poses | None, adjusted: AdjustedAlignment, job: Job) -> RunResult:
    options, alignment = job.options, adjusted.alignment
    with job.journal.timing("align"):
        if not options.reaches("ground"):
            return _collect_results(evaluate_check_points(alignment), [])
        show_alignment(alignment, job)
        geometry = build_geometry(flight, poses, adjusted, options)
        alignment = evaluate_check_points(replace(geometry.alignment, check_points=alignment.check_points))
        job.journal.inputs["cloud"] = geometry.source
    if (doubt := alignment.accuracy.scale_percent or 0) > DOUBTFUL_PERCENT and not geometry.source:
        warn(f"Lengths may be off by {doubt:.0f}%. A taped distance mends that: see --scale.")
    job = replace(job, scope=frame_of(alignment, job).widen_scope(job.scope, job.corrections))
    ground = run_ground(geometry.cloud, alignment.frame, job)
    if not options.reaches("surfaces"):
        return _collect_results(alignment, [])
    site = _build_site(geometry, ground, job)
    surfaces, subject = run_surfaces(site, flight.folder, job)
    if options.reaches("ortho"):
        show_surfaces(site, surfaces, subject, alignment, job)
        surfaces = list(_render_and_detect(surfaces, site, job))
    else:
        surfaces = [detect_defects(surface, site.frame.scaled, None, job) for surface in surfaces]
    return replace(_collect_results(alignment, surfaces, subject), scope=job.scope)


def _align(flight: Flight, poses: Poses | None, job: Job) -> AdjustedAlignment:
    # Alignment depends on neither the cloud nor the stereo size, so they are kept out of its cache key.
    settings = job.options.profile.align.model_copy(update={"stereo_px": 0})
    photos, cameras = replace(flight, cloud=None), poses and replace(poses, cloud=None, dsm=None)
    alignment = cached(align_flight, photos, settings, job.crs, cameras, workers=job.options.workers)
    if job.crs and not alignment.frame.crs:
        raise InputError(f"{flight.folder}: the photos have no usable position, so --crs cannot place them.")
    job.scope.require_near(alignment.frame)
    return adjust_alignment(alignment, flight, job)


def _build_site(geometry: SiteGeometry, ground: Ground, job: Job) -> Site:
    alignment, surfels = geometry.alignment, geometry.surfels
    with job.journal.timing("surfaces"):
        visibility = Visibility(alignment.cameras, DiscOccluder(surfels))
        observed = cached(orient_normals, visibility, surfels, workers=job.options.workers)
    bridge = _BRIDGE * alignment.median_depth
    return Site(alignment.frame, geometry.cloud, surfels, ground, visibility, observed, bridge, geometry.dsm)


def _render_and_detect(surfaces: list[SurfaceResult], site: Site, job: Job) -> Iterator[SurfaceResult]:
    """Render each surface and search it at once, while its photos are still decoded."""
    workers, settings = job.options.workers, job.options.profile.ortho
    visibility = site.visibility
    if job.options.mesh:
        with job.journal.timing("surfaces"), step("Preparing the mesh"):
            visibility = Visibility(visibility.cameras, _prepare_mesh(job.options.mesh, site))
    with job.journal.timing("ortho"):
        exposures = cached(solve_exposures, visibility, site.surfels, settings, workers=workers)
    for result in surfaces:
        surface, relief, crs_wkt = result.surface, result.relief, result.surface.crs_wkt(site.frame)
        with job.journal.timing("ortho", surface.id):
            views = cached(select_views, surface, relief, visibility, exposures, settings, workers=workers)
            renderer = OrthoRenderer(surface, relief, views, visibility, exposures)
            write_grid(job.raster(surface, "quality"), views.grid, crs_wkt, views.quality, QUALITY_BANDS)
            inspected, ortho = result.inspected & renderer.inspectable, job.raster(surface, "ortho")
            _, apart_px = run_together(
                partial(cached_files, write_ortho, [ortho], renderer, crs_wkt, workers=workers),
                partial(
                    cached, measure_disagreement_px, surface, relief.grid, relief.drape, inspected, visibility
                ),
                workers,
            )
        relief = replace(relief, own=relief.own & (inspected | ~renderer.fringe))
        rendered = replace(result, relief=relief, inspected=inspected, disagreement_px=apart_px)
        yield detect_defects(rendered, site.frame.scaled, renderer, job)


def _prepare_mesh(mesh: Path | str, site: Site) -> MeshOccluder:
    if isinstance(mesh, Path):
        return load_mesh(mesh, site.frame, site.surfels)
    return cached(reconstruct_mesh, site.cloud, site.surfels, site.observed.normal)


def _collect_results(
    alignment: Alignment, surfaces: list[SurfaceResult], subject: SubjectRecord | None = None
) -> RunResult:
    origin, notes = alignment.frame.origin, alignment.notes
    photos = {one.name: SurveyPhoto.aligned(one, origin, notes.get(one.name)) for one in alignment.cameras}
    for name in notes.keys() - photos.keys():  # Such a photo is shown where its GPS put it.
        xyz_site = alignment.gnss_local.get(name, np.nan) + origin
        centre = xyz_site.tolist() if np.isfinite(xyz_site).all() else None
        photos[name] = SurveyPhoto(name=name, used=False, note=notes[name], centre=centre)
    rejected = [RejectedControl(point=one.point, photo=one.photo) for one in alignment.rejected]
    control = ControlRecord(points=alignment.residuals, rejected=rejected)
    by_name = [photos[name] for name in sorted(photos)]
    return RunResult(alignment.frame, alignment.accuracy, surfaces, by_name, control, subject)
