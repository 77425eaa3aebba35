"""The ground and surfaces stages, which a flight and a cloud alone both pass through."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from fieldkit.align.points import Cloud
from fieldkit.core.cache import remembered, remembered_files
from fieldkit.core.crs import SiteFrame
from fieldkit.core.errors import InputError
from fieldkit.core.raster import write_grid
from fieldkit.deliver.survey import SurveyedSurface
from fieldkit.deliver.terrain import write_cloud, write_dtm
from fieldkit.ground import Ground, find_ground
from fieldkit.ground.settings import GroundSettings
from fieldkit.pipeline.job import Job
from fieldkit.surfaces.form import wall_form
from fieldkit.surfaces.scope import Scope
from fieldkit.surfaces.site import Site
from fieldkit.surfaces.stage import find_surfaces


def run_ground(cloud: Cloud, frame: SiteFrame, job: Job) -> Ground:
    with job.journal.timing("ground"):
        files, settings = [job.draft / "cloud.laz", job.draft / "dtm.tif"], job.options.profile.ground
        return remembered_files(_filtered, files, cloud, frame, settings, workers=job.options.workers)


def _filtered(
    laz: Path, dtm: Path, cloud: Cloud, frame: SiteFrame, settings: GroundSettings, *, workers: int | None
) -> Ground:
    ground = find_ground(cloud.xyz_local.astype(float), settings, cloud.rgb, workers)
    write_cloud(laz, cloud, ground, frame)
    write_dtm(dtm, ground, frame)
    return ground


def run_surfaces(site: Site, source: Path, job: Job) -> list[SurveyedSurface]:
    """The surfaces with their relief written, and all that they own still open to inspection."""
    surveyed = []
    with job.journal.timing("surfaces"):
        found = remembered(find_surfaces, site, job.options.profile.surfaces, Scope(walls=job.scope.walls))
        found = job.history.in_old_places(found, site.frame, site.sight.cameras)
        for surface, relief in job.scope.applied(found, site.frame):
            heights = np.where(relief.extent, relief.w, np.nan)
            path = job.raster(surface, "relief")
            remembered_files(write_grid, [path], relief.grid, surface.crs_wkt(site.frame), heights)
            if surface.kind == "plan":
                shutil.copyfile(path, job.draft / "dsm.tif")
            form = remembered(wall_form, surface, relief, site) if surface.kind == "wall" else None
            inspected = relief.own
            if form:
                inspected = relief.own & ~form.hidden
                relief = replace(relief, edge=relief.edge & ~form.pockets(relief.extent))
            surveyed.append(SurveyedSurface(surface, relief, inspected, [], form))
    if not surveyed:
        raise InputError(f"{source} shows no ground and no wall that can be drawn.")
    return surveyed
