"""This module assembles the ``fieldkit`` command.

Each command imports its stage only when it runs, so that ``--help`` is instant.
"""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from fieldkit import __version__
from fieldkit.cli import (
    check,
    compare,
    doctor,
    evaluate,
    ground,
    inspect,
    learn,
    mark,
    pictures,
    qgis,
    restore,
    review,
    segment,
    setup,
    train,
)
from fieldkit.cli.console import printing_messages, show_progress, stderr
from fieldkit.core.errors import FieldkitError, InputError
from fieldkit.core.progress import reporting_to

_CTRL_C = 130  # typer's exit status after Ctrl+C

# The help lists the panels and their commands in this order. A command is named after its function.
_PANELS: dict[str, list[Callable[..., None]]] = {
    "Survey a building": [
        check.check,
        mark.mark,
        inspect.inspect,
        review.review,
        learn.learn,
        inspect.report,
        restore.restore,
        compare.compare,
    ],
    "Work on single images and point clouds": [
        segment.segment,
        pictures.denoise,
        pictures.upscale,
        pictures.richness,
        ground.ground,
    ],
    "Train and test models": [evaluate.evaluate, pictures.sample_tiles],
    "Set up": [setup.setup, inspect.demo, doctor.doctor, qgis.qgis_plugin, qgis.deepness_model],
}
_TRAINERS: list[Callable[..., None]] = [
    train.segmenter,
    train.area_head,
    train.denoiser,
    train.upscaler,
    train.inpainter,
    train.lora,
    train.tiles,
    train.tile_map,
    train.tile_generator,
    train.crack_classifier,
    train.crack_head,
]


def _hide_flag_types(parameters: list[Any]) -> list[Any]:
    """Keep typer from printing <bool> beside a flag, as if the flag took a value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_flag_types(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Reword typer's complaint about a value, in which "Input" reads as our argument INPUT."""
        try:
            return super().parse_args(ctx, args)
        except typer.BadParameter as error:
            error.message = error.message.replace("Input should", "It should")
            raise


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_flag_types(super().get_params(ctx))


app = typer.Typer(cls=_Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(cls=_Command, rich_help_panel=panel)(command)

_train = typer.Typer(cls=_Group, help="Train a model on your own data.", no_args_is_help=True)
for command in _TRAINERS:
    _train.command(cls=_Command)(command)
app.add_typer(_train, name="train", rich_help_panel="Train and test models")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fieldkit {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Turn a drone flight into true-to-scale orthophotos and measured defects, offline.

    To see a whole survey, run 'fieldkit demo -o demo'. For the options of a command, add --help to it.
    """


def main() -> None:
    """Run the command line. The exit status is 0 for success, 2 for bad input and 1 for other failures."""
    # QGIS and PostGIS point these at their own data, which the PROJ and GDAL in our wheels cannot read.
    for name in ("PROJ_LIB", "PROJ_DATA", "GDAL_DATA", "GDAL_DRIVER_PATH"):
        os.environ.pop(name, None)
    # The stages run their own threads. OpenBLAS would start one for each core of a container's host.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # rasterio hides this warning of its own scratch rasters in a way that fails when threads run at once.
    warnings.filterwarnings("ignore", "Dataset has no geotransform|The given matrix is equal to")
    atexit.register(gc.freeze)  # Python would end with a search of every library for garbage.
    run_command(None)


def run_command(arguments: Sequence[str] | None) -> None:
    """Run a command line, or else the process's own, and exit with its status."""
    try:
        with printing_messages(), reporting_to(show_progress):
            app(arguments)
    except (FieldkitError, OSError) as error:
        stderr.print(f"Error: {error}", style="red")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except (SystemExit, ImportError) as ending:  # Ctrl+C makes a compiled module fail to load.
        if getattr(ending, "code", None) != _CTRL_C and not isinstance(ending.__cause__, KeyboardInterrupt):
            raise
        resumes = list(arguments or sys.argv[1:])[:1] in (["inspect"], ["demo"])
        stderr.print("Stopped." + " Run the same command to carry on." * resumes, style="red")
        sys.exit(1)
