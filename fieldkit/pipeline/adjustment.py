"""This module gives a solved flight the scale and the vertical that a person measured."""

from dataclasses import dataclass, replace

from fieldkit.align.alignment import Alignment
from fieldkit.align.stage import rescale_alignment, rotation_to_vertical
from fieldkit.core.errors import InputError
from fieldkit.core.messages import warn
from fieldkit.core.similarity import IDENTITY, Similarity
from fieldkit.pipeline.corrections import (
    LocatedCorrection,
    RunFrame,
    fit_scale,
    fit_vertical,
    has_precise_scale,
    has_surveyed_level,
    warn_unused,
)
from fieldkit.pipeline.job import Job
from fieldkit.read.flight import Flight
from fieldkit.survey.correction import CorrectionKind


@dataclass(frozen=True)
class AdjustedAlignment:
    solved: Alignment
    alignment: Alignment
    motion: Similarity  # from the first to the second, in local coordinates
    scaled_by: float | None


def frame_of(alignment: Alignment, job: Job) -> RunFrame:
    centres_site = {camera.name: camera.centre + alignment.frame.origin for camera in alignment.cameras}
    return RunFrame(alignment.frame, centres_site, job.imagery)


def adjust_alignment(solved: Alignment, flight: Flight, job: Job) -> AdjustedAlignment:
    """Apply the taped distances, or else ``--scale``, and the plumb lines."""
    evidence = solved.accuracy, [name for name, path in flight.companions.items() if path], solved.frame
    if job.options.metres_per_unit and has_precise_scale(*evidence):
        raise InputError(f"{flight.folder}: RTK, control or poses already give the scale. Leave out --scale.")

    def select(kind: CorrectionKind, is_known: bool) -> list[LocatedCorrection]:
        for correction in (one for one in job.corrections if one.kind == kind and is_known):
            warn_unused(correction, "RTK, control, poses or a cloud now measure that better")
        return [] if is_known else frame_of(solved, job).select(job.corrections, kind)

    scaled_by = fit_scale(select("distance", has_precise_scale(*evidence))) or job.options.metres_per_unit
    up = fit_vertical(select("up", has_surveyed_level(*evidence)))
    alignment, rotation = rescale_alignment(solved, scaled_by) if scaled_by else solved, IDENTITY
    if up is not None:
        rotation, placed_by = rotation_to_vertical(up), alignment.accuracy.placed_by
        accuracy = replace(alignment.accuracy, placed_by=f"{placed_by}; levelled by a plumb line")
        alignment = replace(alignment.transform(rotation), accuracy=accuracy)
    if not alignment.frame.scaled:
        warn(
            "This survey has no position and no scale, so nothing is given in metres"
            + ", and which way is up is judged from the pictures" * (up is None)
            + ". Add a geo.txt; or click a taped distance in 'fieldkit review', or give one with --scale "
            "MEASURED=METRES."
        )
    return AdjustedAlignment(solved, alignment, replace(rotation, scale=scaled_by or 1), scaled_by)
