"""This module defines ``fieldkit segment``, and the options that ``fieldkit evaluate`` shares with it."""

import math
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fieldkit.cli.console import stdout
from fieldkit.cli.options import Overwrite, Workers, model_option, output_option
from fieldkit.core.classes import DEFECTS
from fieldkit.core.errors import InputError

if TYPE_CHECKING:
    from fieldkit.detect.settings import DetectSettings
    from fieldkit.tilework.settings import TileSettings

_INDICES = ", ".join(f"{label.value} {label.key.replace('_', ' ')}" for label in DEFECTS)


class DetectionMethod(StrEnum):
    NETWORK = "network"
    CLASSIC = "classic"


_METHOD_HELP = "'network' (the default), or 'classic', which needs no model and finds only cracks."
_GSD_HELP = "The ground sample distance. A GeoTIFF gives its own."
_HINTS_HELP = "Masks named as the images: a class index or 0 where you marked, and 255 elsewhere."
_PROFILE_HELP = "Take the settings from this profile or TOML file."
MethodName = Annotated[DetectionMethod | None, Option(metavar="NAME", help=_METHOD_HELP)]
Gsd = Annotated[float | None, Option(metavar="MM", help=_GSD_HELP)]
ProfileName = Annotated[str | None, Option(metavar="NAME", help=_PROFILE_HELP)]
ModelFile = Annotated[Path | None, model_option(help="Your own model, from 'learn' or 'train segmenter'.")]


def segment(
    source: Annotated[Path, Argument(metavar="IMAGE|DIR", help="An image, or a folder of images.")],
    output: Annotated[Path, output_option(metavar="DIR", help="The folder for the masks.")],
    hints: Annotated[Path | None, Option(metavar="DIR", help=_HINTS_HELP)] = None,
    method: MethodName = None,
    gsd_mm: Gsd = None,
    profile: ProfileName = None,
    model: ModelFile = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    gsd_m = parse_gsd_m(gsd_mm)
    from fieldkit.detect.segment import segment_files
    from fieldkit.detect.stages import DetectionModels
    from fieldkit.write.overlay import overlay_path

    settings, tiles = load_settings(profile, method)
    models = DetectionModels(settings, model, tiles)
    written = segment_files(source, output, models, gsd_m, workers, hints=hints, overwrite=overwrite)
    stdout.print(f"Wrote {written[0]}" if len(written) == 1 else f"Wrote {len(written)} masks to {output}")
    overlay = overlay_path(written[0])
    stdout.print(f"To look at: {overlay if len(written) == 1 else overlay.parent}")


segment.__doc__ = f"Find the defects in each image, and write an overlay and a mask: {_INDICES}."


def parse_gsd_m(gsd_mm: float | None) -> float | None:
    if gsd_mm is not None and not 0.001 <= gsd_mm < math.inf:
        raise InputError(f"--gsd-mm is {gsd_mm:g}. Give the size of a pixel in millimetres, from 0.001 up.")
    return gsd_mm / 1000 if gsd_mm else None


def load_settings(
    profile: str | None, method: DetectionMethod | None
) -> "tuple[DetectSettings, TileSettings]":
    """Return the detection settings of ``profile``, with ``method`` in place of its own."""
    from fieldkit.detect.settings import DetectSettings
    from fieldkit.tilework.settings import TileSettings

    settings, tiles = DetectSettings(), TileSettings()
    if profile is not None:
        from fieldkit.pipeline.profile import load_profile

        loaded = load_profile(profile)
        settings, tiles = loaded.detect, loaded.tiles
    return settings.model_copy(update={"method": method.value}) if method else settings, tiles
