"""This module searches one surface's orthophoto for defects, if its resolution allows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.cache import cached_files
from fieldkit.core.findings import Finding, Patch
from fieldkit.core.messages import warn
from fieldkit.core.raster import resample
from fieldkit.core.surface import Surface
from fieldkit.detect.stages import run_detection
from fieldkit.export.wording import join_names
from fieldkit.ortho.legibility import NOTABLE_SHARE, Legibility
from fieldkit.ortho.renderer import OrthoRenderer
from fieldkit.pipeline.job import Job
from fieldkit.pipeline.results import SurfaceResult
from fieldkit.pipeline.time_left import expect_previews
from fieldkit.tilework.richness import write_richness


@dataclass(frozen=True)
class _SurfaceViews:
    surveyed: SurfaceResult
    renderer: OrthoRenderer | None

    def patches(self, box: Box) -> Iterator[Patch]:
        return self.renderer.patches(box) if self.renderer else iter(())

    def relief_px(self, box: Box) -> Array:
        relief, grid = self.surveyed.relief, self.surveyed.surface.grid
        return resample(relief.w, relief.grid, grid.part(box)) / grid.pixel

    def steps(self, box: Box) -> Array:
        return resample(
            self.surveyed.relief.edge, self.surveyed.relief.grid, self.surveyed.surface.grid.part(box)
        )

    def inspectable(self, box: Box) -> Array:
        return resample(
            self.surveyed.inspected, self.surveyed.relief.grid, self.surveyed.surface.grid.part(box)
        )


def detect_defects(
    surveyed: SurfaceResult, scaled: bool, renderer: OrthoRenderer | None, job: Job
) -> SurfaceResult:
    """Return the surface with its findings. If it is not searched, none of it counts as inspected."""
    surface, is_plan = surveyed.surface, surveyed.surface.kind == "plan"
    gsd_m = surface.grid.pixel if scaled else None
    if (richness := job.options.profile.richness).enabled and job.options.reaches("ortho"):
        with job.journal.timing("ortho"):
            target, ortho = job.raster(surface, "richness"), job.raster(surface, "ortho")
            cached_files(write_richness, [target], ortho, richness, workers=job.options.workers)
    if not job.options.reaches("detect"):
        return _mark_unsearched(surveyed, f"the run stopped after {job.options.until}")
    if note := job.models.detector.describe_coarseness(gsd_m, is_plan):
        surveyed = replace(surveyed, note=note)
        if not job.models.detector.narrow(gsd_m, is_plan).settings.classes:
            return replace(surveyed, inspected=np.zeros_like(surveyed.inspected))
    if not surveyed.inspected.any():
        return _mark_unsearched(surveyed, job.advice.nothing_seen)
    with job.journal.timing("detect", surface.id):
        gaps = (
            surveyed.form.find_lost_bricks(surveyed.relief.w, surveyed.inspected)
            if surveyed.form and scaled
            else []
        )
        result = run_detection(
            job.raster(surface, "ortho"),
            job.models,
            gsd_m,
            _SurfaceViews(surveyed, renderer),
            [shapely.transform(gap, surface.grid.to_colrow) for gap in gaps],
            is_plan=is_plan,
            workers=job.options.workers,
            description=f"Searching {surface.id}",
        )
    surveyed = replace(surveyed, standing_tiles=result.standing_tiles)
    expect_previews(result.findings, job)
    assert result.legibility
    return _exclude_illegible(surveyed, result.findings, result.legibility)


def warn_of_coarse_pixels(results: Sequence[SurfaceResult], job: Job) -> None:
    """Warn once of all the surfaces that are over the same limit. Each keeps its own note for the report."""
    groups: dict[tuple[str, str], list[Surface]] = defaultdict(list)
    for result in results:
        surface, note = result.surface, result.note
        if note and note == job.models.detector.describe_coarseness(
            surface.grid.pixel, surface.kind == "plan"
        ):
            outcome, limit = note.partition(": ")[0], note.partition(", and ")[2]
            groups[outcome, limit].append(surface)
    for (outcome, limit), surfaces in groups.items():
        names = join_names([surface.id for surface in surfaces])
        sizes_mm = sorted({round(1000 * surface.grid.pixel) for surface in surfaces})
        span = f"{sizes_mm[0]} to {sizes_mm[-1]}" if len(sizes_mm) > 1 else sizes_mm[0]
        were, their = ("were", "their") if len(surfaces) > 1 else ("was", "its")
        warn(
            f"{names} {were} {outcome}: {their} pixels are {span} mm, and {limit}. {job.advice.coarse_pixels}"
        )


def _exclude_illegible(
    surveyed: SurfaceResult, findings: list[Finding], legibility: Legibility
) -> SurfaceResult:
    surface = surveyed.surface
    inspected = surveyed.inspected & ~legibility.illegible_on(surface.grid, surveyed.relief.grid, findings)
    if (lost := 1 - inspected.sum() / surveyed.inspected.sum()) > NOTABLE_SHARE:
        warn(f"{100 * lost:.0f}% of {surface.id} is not inspected: it is {legibility.main_cause()} there.")
    if not inspected.any():
        return _mark_unsearched(surveyed, f"its picture is {legibility.main_cause()}")
    return replace(surveyed, inspected=inspected, findings=findings)


def _mark_unsearched(surveyed: SurfaceResult, reason: str) -> SurfaceResult:
    return replace(surveyed, inspected=np.zeros_like(surveyed.inspected), note=f"not searched: {reason}")
