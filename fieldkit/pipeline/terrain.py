"""This module runs the ground and surfaces stages, for a flight and for a cloud alone."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from fieldkit.core.cache import cached, cached_files
from fieldkit.core.crs import SiteFrame
from fieldkit.core.errors import InputError
from fieldkit.core.messages import warn
from fieldkit.core.tasks import run_tasks
from fieldkit.dense.cloud import Cloud
from fieldkit.ground import Ground, find_ground
from fieldkit.ground.settings import GroundSettings
from fieldkit.ground.survey_files import write_cloud, write_dtm
from fieldkit.pipeline.job import Job
from fieldkit.pipeline.results import SurfaceResult
from fieldkit.pipeline.time_left import expect_surfaces
from fieldkit.surfaces.coverage import find_unplaced
from fieldkit.surfaces.form import WallForm, measure_wall_form
from fieldkit.surfaces.scope import Scope
from fieldkit.surfaces.sheet import SurfaceAndRelief, name_surfaces
from fieldkit.surfaces.site import Site
from fieldkit.surfaces.stage import find_surfaces
from fieldkit.survey.record import SubjectRecord, UnplacedPart
from fieldkit.write.raster import write_grid

_ENOUGH_DRAWN = 0.6  # of the subject


def run_ground(cloud: Cloud, frame: SiteFrame, job: Job) -> Ground:
    """Classify the cloud, and write it and the terrain model."""
    files, scope = [job.draft / "cloud.laz", job.draft / "dtm.tif"], Scope(exclude=job.scope.exclude)
    settings, workers = job.options.profile.ground, job.options.workers
    with job.journal.timing("ground"):
        return cached_files(_classify_ground, files, cloud, frame, settings, scope, workers=workers)


def _classify_ground(
    laz: Path,
    dtm: Path,
    cloud: Cloud,
    frame: SiteFrame,
    settings: GroundSettings,
    scope: Scope,
    *,
    workers: int | None,
) -> Ground:
    # Doubtful points would pull the cloth down to them. As noise, they stay out of the reliefs too.
    sure = cloud.part(is_sure := cloud.weights >= 1)
    ground = find_ground(sure.xyz_local.astype(float), settings, sure.rgb, workers).among(is_sure)
    kept = ~scope.excludes(cloud.xyz_local, frame)
    heights = np.where(scope.excludes(ground.dtm_grid.centres(), frame), np.nan, ground.dtm)
    write_cloud(laz, cloud.part(kept), replace(ground, classes=ground.classes[kept]), frame)
    write_dtm(dtm, replace(ground, dtm=heights), frame)
    return ground


def run_surfaces(site: Site, source: Path, job: Job) -> tuple[list[SurfaceResult], SubjectRecord]:
    """Find the surfaces and write their reliefs. Nearly all that each owns is still marked as inspected."""
    results, settings, walls = [], job.options.profile.surfaces, Scope(walls=job.scope.walls)

    def measure_form(one: SurfaceAndRelief) -> WallForm | None:
        return cached(measure_wall_form, *one, site) if one[0].kind == "wall" else None

    with job.journal.timing("surfaces"):
        found = cached(find_surfaces, site, settings, walls, workers=job.options.workers)
        found = job.history.restore_places(found, site.frame, site.visibility.cameras)
        if not found:
            raise InputError(
                f"{source} shows no ground and no wall that can be drawn. {job.advice.no_surface}, "
                "or draw its walls on a plan and give them with --walls."
            )
        names = name_surfaces([surface for surface, _ in found], site.frame.crs is not None)
        title_of = {surface.id: name for (surface, _), name in zip(found, names, strict=True)}
        subject = _measure_coverage(site, found, names, job)
        found = list(job.scope.apply(found, site.frame))
        forms = list(run_tasks(measure_form, found, "Looking for hollows", job.options.workers))
        for (surface, relief), form in zip(found, forms, strict=True):
            heights = np.where(relief.extent, relief.w, np.nan)
            path = job.raster(surface, "relief")
            cached_files(write_grid, [path], relief.grid, surface.crs_wkt(site.frame), heights)
            if surface.kind == "plan":
                shutil.copyfile(path, job.draft / "dsm.tif")
            inspected = relief.own & ~relief.foliage if surface.kind == "plan" else relief.own
            if form:
                inspected = relief.own & ~form.hidden
                relief = replace(relief, edge=relief.edge & ~form.find_pockets(relief.extent))
            results.append(SurfaceResult(surface, relief, inspected, [], form, title=title_of[surface.id]))
    expect_surfaces([one.surface for one in results], job, is_scaled=site.frame.scaled)
    return results, subject


def _measure_coverage(site: Site, found: list[SurfaceAndRelief], names: list[str], job: Job) -> SubjectRecord:
    share, unplaced = cached(find_unplaced, site, found, names, Scope(job.scope.area, job.scope.exclude))
    if share < _ENOUGH_DRAWN and job.options.profile.surfaces.elevations and not site.dsm:
        warn(
            f"Only {100 * share:.0f}% of the subject lies on a surface, and the rest is not inspected: "
            f"{job.advice.poor_coverage}, or draw its walls for --walls."
        )
    parts = [
        UnplacedPart(
            description=description,
            centre=(centre_local + site.frame.origin).tolist(),
            area_m2=round(float(area), 3) if site.frame.scaled else None,
        )
        for centre_local, area, description in sorted(unplaced, key=lambda part: -part[1])
    ]
    return SubjectRecord(share_on_surfaces=round(float(share), 4), unplaced=parts)
