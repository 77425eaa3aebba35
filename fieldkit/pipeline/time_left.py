"""This module says what each phase of a job is expected to cost, for the estimate of the time left."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fieldkit.core.findings import Finding
from fieldkit.core.forecast import Phase
from fieldkit.core.surface import Surface
from fieldkit.core.tasks import worker_count
from fieldkit.pipeline.job import Job, Options
from fieldkit.read.flight import Flight
from fieldkit.read.poses import Poses


@dataclass(frozen=True)
class Cost:
    seconds: float  # on one core, for each unit of size
    parallel: float  # the share of them that more cores divide

    def on_cores(self, count: int) -> float:
        return self.seconds * (1 - self.parallel + self.parallel / count)


# Only their ratios matter, since each run measures its own speed. benchmarks/time_left.py fits them.
# A phase is named for the step or the stage that starts it.
COSTS = {
    "Reading photos": Cost(0.37, 0.95),  # for each megapixel that is matched
    "Matching photos": Cost(0.09, 0.95),  # this and the next two are for each photo
    "Solving cameras": Cost(0.11, 0.3),
    "Adjusting cameras": Cost(0.07, 0),
    "Measuring depth": Cost(0.63, 0.85),  # for each megapixel of stereo
    "Sorting the points": Cost(0.36, 0.5),  # for each million points of a scan
    "ground": Cost(0.04, 0.7),  # for each megapixel of stereo, until the cloud is as large as it can be
    "Tracing lines of sight": Cost(0.09, 0.7),  # for each photo
    "Projecting the cloud": Cost(0.7, 0.85),  # for each megapixel of orthophoto, with refining the reliefs
    "Evening out exposure": Cost(0.035, 0.95),  # for each photo
    "ortho": Cost(0.58, 0.85),  # this and the rest are for each megapixel of orthophoto
    "detect": Cost(1.0, 0.9),
    "deliver": Cost(0.28, 0.4),
}
_PREVIEW = Cost(6.5, 0.9)  # for each megapixel of damage
_LINE_PX = 10  # the usual width of a crack's fill
_DRAWN_SHARE = 0.12  # The orthophotos have about this share of the photos' pixels.
_FULL_CLOUD_MEGAPIXELS = 100  # So much stereo fills a cloud.
_REPORT_MEGAPIXELS = 6  # The documents of an empty survey take as long as this much orthophoto.


def expect_flight(flight: Flight, poses: Poses | None, job: Job) -> None:
    """Expect a whole flight. The size of its orthophotos is a guess until the surfaces are found."""
    options, count = job.options, len(flight.photos)

    def megapixels(longest_px: float) -> float:
        sides = ((photo.width, photo.height) for photo in flight.photos)
        return sum(math.prod(one) * min(longest_px / max(one), 1) ** 2 for one in sides) / 1e6

    sizes = {"Reading photos": megapixels(options.profile.align.image_px), "Matching photos": count}
    if not poses:
        sizes["Solving cameras"] = sizes["Adjusting cameras"] = count
    drawn = _DRAWN_SHARE * megapixels(math.inf) / options.profile.surfaces.pixel_scale**2
    if options.reaches("ground"):
        stereo = megapixels(options.profile.align.stereo_px)
        if not (flight.cloud or (poses and (poses.cloud or poses.dsm))):
            sizes["Measuring depth"] = stereo
        sizes["ground"] = min(stereo, _FULL_CLOUD_MEGAPIXELS)
    if options.reaches("surfaces"):
        sizes |= {"Tracing lines of sight": count, "Projecting the cloud": drawn}
    if options.reaches("ortho"):
        sizes["Evening out exposure"] = count
    batched = {"Measuring depth": count}
    phases = [replace(_phase(name, size, options), units=batched.get(name)) for name, size in sizes.items()]
    job.journal.forecast.expect([*phases, *_later_phases({None: drawn}, options, is_drawn=False)])


def expect_scan(points: float, surfaces: Sequence[Surface], job: Job) -> None:
    """Expect the rest of a scan's job. Once its points are sorted, drawing them takes little time."""
    sorting = _phase("Sorting the points", points / 1e6, job.options)
    job.journal.forecast.expect([sorting, *_later_phases(_megapixels(surfaces), job.options, is_drawn=True)])


def expect_surfaces(
    surfaces: Sequence[Surface], job: Job, *, is_drawn: bool = False, is_scaled: bool = False
) -> None:
    """Expect these surfaces to be drawn, unless they are already, and then searched and delivered."""
    unsearched = [
        one.id
        for one in surfaces
        if is_scaled and not job.models.detector.narrow(one.grid.pixel, one.kind == "plan").settings.classes
    ]
    phases = _later_phases(_megapixels(surfaces), job.options, unsearched, is_drawn=is_drawn)
    job.journal.forecast.expect(phases, after="Evening out exposure")


def expect_previews(findings: Sequence[Finding], job: Job) -> None:
    """Expect these findings to be filled. On a wall with much damage, that takes as long as the search."""
    if job.options.profile.restore.previews:
        pixels = sum(one.geometry_px.area or one.geometry_px.length * _LINE_PX for one in findings)
        expected_s = pixels / 1e6 * _PREVIEW.on_cores(worker_count(job.options.workers))
        job.journal.forecast.lengthen("deliver", expected_s)


def _megapixels(surfaces: Sequence[Surface]) -> dict[str | None, float]:
    return {one.id: math.prod(one.grid.shape) / 1e6 for one in surfaces}


def _later_phases(
    megapixels: dict[str | None, float], options: Options, unsearched: Sequence[str] = (), *, is_drawn: bool
) -> Iterator[Phase]:
    for surface_id, size in megapixels.items():
        if options.reaches("ortho") and not is_drawn:
            yield _phase("ortho", size, options, surface_id)
        if options.reaches("detect") and surface_id not in unsearched:
            yield _phase("detect", size, options, surface_id)
    if options.reaches("deliver"):
        searched = sum(size for surface_id, size in megapixels.items() if surface_id not in unsearched)
        yield _phase("deliver", searched + _REPORT_MEGAPIXELS, options)


def _phase(name: str, size: float, options: Options, surface_id: str | None = None) -> Phase:
    return Phase(name, size * COSTS[name].on_cores(worker_count(options.workers)), surface_id)
