"""This module runs the whole job."""

import math
from pathlib import Path

from fieldkit.core.errors import InputError
from fieldkit.core.extras import import_open3d
from fieldkit.core.messages import collect_into
from fieldkit.pipeline.inputs import read_inputs
from fieldkit.pipeline.job import Journal, Options
from fieldkit.pipeline.resume import ResumableRun
from fieldkit.read.cloud import CLOUD_SUFFIXES
from fieldkit.read.flight import is_flight
from fieldkit.read.images import SUFFIXES
from fieldkit.read.systems import crs_from_option
from fieldkit.review.folder import read_results
from fieldkit.store.transaction import open_draft
from fieldkit.survey.survey import Survey

_FLIGHT_ONLY = ("cloud", "poses", "geo", "gcp", "check_points", "mesh")


def inspect(source: str | Path, out: str | Path, options: Options | None = None) -> Survey:
    """Inspect a flight, a coloured cloud, an orthophoto, one photo or a folder of close-ups, into ``out``."""
    source, out, options, journal = Path(source), Path(out), options or Options(), Journal()
    _check_call(source, options)
    crs = crs_from_option(options.crs) if options.crs else None
    journal.inputs["source"] = source
    journal.inputs |= {name: path for name, path in vars(options).items() if isinstance(path, Path)}
    with collect_into(journal.messages):
        inputs = read_inputs(source, out, options, crs, journal)
        with open_draft(out, overwrite=options.overwrite) as draft:
            resumption = ResumableRun(inputs, draft, journal)
            if resumption.is_needed():
                from fieldkit.pipeline.stages import run_stages  # This takes seconds, so only now.

                run_stages(source, inputs, crs, draft, journal, resumption)
    return read_results(out)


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
