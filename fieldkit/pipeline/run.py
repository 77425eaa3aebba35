"""This module runs the whole job."""

import math
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from fieldkit.core.errors import InputError
from fieldkit.core.messages import collect_into
from fieldkit.core.sources import backing_files
from fieldkit.detect.stages import DetectionModels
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
from fieldkit.pipeline.inputs import RunInputs, read_inputs
from fieldkit.pipeline.job import Job, Journal, Options
from fieldkit.pipeline.picture import survey_picture
from fieldkit.pipeline.record import build_survey
from fieldkit.pipeline.resume import ResumableRun
from fieldkit.pipeline.storing import store_surface
from fieldkit.read.cloud import CLOUD_SUFFIXES
from fieldkit.read.flight import is_flight
from fieldkit.read.images import SUFFIXES
from fieldkit.read.systems import crs_from_option
from fieldkit.review.folder import read_results
from fieldkit.store.corrections import stored_corrections
from fieldkit.store.transaction import Draft, open_draft
from fieldkit.surfaces.mesh import import_open3d
from fieldkit.survey.survey import Survey

_FLIGHT_ONLY = ("cloud", "poses", "geo", "gcp", "check_points", "mesh")


def inspect(source: str | Path, out: str | Path, options: Options | None = None) -> Survey:
    """Inspect a flight, a coloured cloud, an orthophoto, one photo or a folder of close-ups, into ``out``."""
    source, out, options, journal = Path(source), Path(out), options or Options(), Journal()
    _check_call(source, options)
    crs = crs_from_option(options.crs) if options.crs else None
    journal.inputs["source"] = source
    journal.inputs |= {name: path for name, path in vars(options).items() if isinstance(path, Path)}
    # The stages run their own threads, and threads inside BLAS would only fight them.
    with collect_into(journal.messages), threadpool_limits(1, "blas"):
        detect = options.profile.detect
        detect = detect if options.reaches("detect") else detect.model_copy(update={"encoder": False})
        models = DetectionModels(detect, options.model, options.profile.tiles)
        inputs = read_inputs(source, out, options, crs, journal)
        with open_draft(out, overwrite=options.overwrite) as draft:
            resumption = ResumableRun(inputs, draft, journal, models.hashes)
            if resumption.is_needed():
                history, earlier = check_output_folder(draft, filter(None, journal.inputs.values()))
                imagery = _imagery(inputs, journal)
                options = keep_later_stages(options, history, out)
                refuse_lesser_input(source, inputs, earlier, draft)
                if inputs.flight:
                    refuse_distant_flight(inputs.flight, imagery, history, draft)
                announce(corrections := stored_corrections(out), options, earlier)
                job = Job(options, crs, inputs.scope, models, journal, draft.folder, history, imagery)
                job = replace(job, earlier=earlier, corrections=corrections)
                with resumption.reuse_results():
                    _run(source, inputs, draft, job)
    return read_results(out)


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
        result = survey_cloud(inputs.files[0], job)
    job = replace(job, scope=result.scope or job.scope, history=result.history or job.history)
    with job.journal.timing("deliver"):
        surfaces = [store_surface(one, result, job.scope, draft.folder) for one in result.surfaces]
    findings = {one.surface.id: one.findings for one in result.surfaces}
    deliver(draft, build_survey(result, surfaces, inputs.photos, job, draft.out), findings, job)


def _check_call(source: Path, options: Options) -> None:
    """Refuse at once what would otherwise fail, or be ignored, after minutes of work."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder.")
    for name, value in (("--gsd-mm", options.gsd_mm), ("--scale", options.metres_per_unit)):
        if value is not None and not (math.isfinite(value) and 1e-3 <= value <= 1e4):
            raise InputError(f"{name} must come to a number from 0.001 to 10,000.")
    is_picture = source.is_file() and source.suffix.lower() in SUFFIXES
    if options.close_ups and not source.is_dir():
        raise InputError(f"{source} is not a folder, and --close-ups is for a folder of loose pictures.")
    if options.gsd_mm and not (is_picture or options.close_ups):
        raise InputError(f"{source} is not one picture, and --gsd-mm is for one rectified photo.")
    if options.rectangle and not is_picture:
        raise InputError(f"{source} is not one JPEG, PNG or TIFF picture, and --corners is for one photo.")
    if options.rectangle and options.gsd_mm:
        raise InputError("--corners and --size give the scale. Leave out --gsd-mm.")
    if not options.close_ups and is_flight(source):
        if options.mesh:
            import_open3d()
        if isinstance(options.mesh, Path) and not options.mesh.is_file():
            raise InputError(f"{options.mesh}: no such file (given with --mesh).")
        return
    if source.is_file() and not is_picture and source.suffix.lower() not in CLOUD_SUFFIXES:
        raise InputError(
            f"{source}: give a folder of photos, an MP4 or MOV video, a coloured cloud, or a JPEG, PNG or "
            "TIFF picture."
        )
    given = [name.replace("_", "-") for name in _FLIGHT_ONLY if isinstance(getattr(options, name), Path)]
    if is_picture or options.close_ups:
        given += ["scale"] * bool(options.metres_per_unit) + ["walls"] * bool(options.walls)
    given += ["geoid"] * (options.geoid is not None)
    if given:
        raise InputError(f"{source} is not a flight, and --{given[0]} is for photos or a video.")
