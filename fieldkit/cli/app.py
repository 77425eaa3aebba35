"""The ``fieldkit`` command. Command modules import their stage only when run, so that help is instant."""

import logging
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from fieldkit.cli import (
    check,
    compare,
    denoise,
    doctor,
    evaluate,
    ground,
    inspect,
    mark,
    qgis,
    report,
    restore,
    richness,
    sample_tiles,
    segment,
    train_denoiser,
    train_inpainter,
    train_lora,
    train_segmenter,
    train_tile_generator,
    train_tiles,
    train_upscaler,
    upscale,
)
from fieldkit.cli.console import ConsoleHandler, show_progress, stderr
from fieldkit.core.errors import FieldkitError, InputError
from fieldkit.core.progress import reporting_to

_CTRL_C = 130  # the status that typer gives it

train = typer.Typer(help="Fit a model to your own site.", no_args_is_help=True)
for module in (
    train_segmenter,
    train_denoiser,
    train_inpainter,
    train_lora,
    train_tile_generator,
    train_tiles,
    train_upscaler,
):
    train.add_typer(module.app)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for module in (
    inspect,
    report,
    restore,
    check,
    compare,
    mark,
    segment,
    ground,
    denoise,
    richness,
    upscale,
    sample_tiles,
    evaluate,
    qgis,
    doctor,
):
    app.add_typer(module.app)
app.add_typer(train, name="train")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fieldkit {version('fieldkit')}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """From a drone flight to true-to-scale orthophotos and measured defects, offline."""


def main() -> None:
    """Run the command line. Exit status: 0 done, 2 the input or the call is at fault, 1 anything else."""
    # QGIS and PostGIS leave these pointing at their own copies, which the PROJ in our wheels cannot read.
    for name in ("PROJ_LIB", "PROJ_DATA", "GDAL_DATA", "GDAL_DRIVER_PATH"):
        os.environ.pop(name, None)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    log = logging.getLogger("fieldkit")
    log.setLevel(logging.INFO)
    log.addHandler(ConsoleHandler())
    try:
        with reporting_to(show_progress):
            app()
    except (FieldkitError, OSError) as error:
        stderr.print(f"Error: {error}", style="red")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except SystemExit as ending:
        if ending.code != _CTRL_C:
            raise
        resumes = sys.argv[1:2] in (["inspect"], ["demo"])
        stderr.print("Stopped." + " Run the same command to carry on." * resumes, style="red")
        sys.exit(1)
