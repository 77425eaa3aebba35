"""This module runs the stages, from the inputs that have been read to the delivered results."""

from dataclasses import replace
from pathlib import Path

from pyproj import CRS
from threadpoolctl import threadpool_limits

from fieldkit.core.sources import backing_files
from fieldkit.detect.stages import DetectionModels
from fieldkit.pipeline.advice import FOR_A_SCAN
from fieldkit.pipeline.close_ups import survey_close_ups
from fieldkit.pipeline.cloud import survey_cloud
from fieldkit.pipeline.corrections import announce
from fieldkit.pipeline.delivery import deliver
from fieldkit.pipeline.guards import (
    check_output_folder,
    keep_later_stages,
    refuse_distant_flight,
    refuse_lesser_input,
)
from fieldkit.pipeline.inputs import RunInputs
from fieldkit.pipeline.job import Job, Journal
from fieldkit.pipeline.picture import survey_picture
from fieldkit.pipeline.record import build_survey
from fieldkit.pipeline.resume import ResumableRun
from fieldkit.pipeline.search import warn_of_coarse_pixels
from fieldkit.pipeline.storing import store_surface
from fieldkit.read.images import SUFFIXES
from fieldkit.store.corrections import stored_corrections
from fieldkit.store.transaction import Draft


def run_stages(
    source: Path, inputs: RunInputs, crs: CRS | None, draft: Draft, journal: Journal, resumption: ResumableRun
) -> None:
    """Check that the inputs suit the output folder, and survey them into it."""
    options, out = inputs.options, draft.out
    detect = options.profile.detect
    detect = detect if options.reaches("detect") else detect.model_copy(update={"encoder": False})
    models = DetectionModels(detect, options.model, options.profile.tiles)
    history, earlier = check_output_folder(draft, filter(None, journal.inputs.values()))
    imagery = _imagery(inputs, journal)
    options = keep_later_stages(options, history, out)
    refuse_lesser_input(source, inputs, earlier, draft)
    if inputs.flight:
        refuse_distant_flight(inputs.flight, imagery, history, draft)
    announce(corrections := stored_corrections(out), options, earlier)
    job = Job(options, crs, inputs.scope, models, journal, draft.folder, history, imagery)
    job = replace(job, earlier=earlier, corrections=corrections)
    # The stages run their own threads, and threads inside BLAS would only fight them.
    with resumption.reuse_results(), threadpool_limits(1, "blas"):
        _run(source, inputs, draft, job)


def _imagery(inputs: RunInputs, journal: Journal) -> list[str]:
    """Return short digests of the files that show the site, by which a later run knows them."""
    paths = [photo.path for photo in inputs.photos] or inputs.files[:1]
    return sorted({journal.digest(file) for path in paths for file in backing_files(path)})


def _run(source: Path, inputs: RunInputs, draft: Draft, job: Job) -> None:
    if flight := inputs.flight:
        # This loads pycolmap. On macOS its OpenMP runtime clashes with torch's, which other commands load.
        from fieldkit.pipeline.flight import survey_flight

        result = survey_flight(flight, inputs.poses, job)
    elif inputs.close_ups:
        result = survey_close_ups(inputs.close_ups, job)
    elif source.is_file() and source.suffix.lower() in SUFFIXES:
        result = survey_picture(source, job)
    else:
        job = replace(job, advice=FOR_A_SCAN)
        result = survey_cloud(inputs.files[0], job)
    warn_of_coarse_pixels(result.surfaces, job)
    job = replace(job, scope=result.scope or job.scope, history=result.history or job.history)
    with job.journal.timing("deliver"):
        surfaces = [store_surface(one, result, job.scope, draft.folder) for one in result.surfaces]
    findings = {one.surface.id: one.findings for one in result.surfaces}
    deliver(draft, build_survey(result, surfaces, inputs.photos, job, draft.out), findings, job)
