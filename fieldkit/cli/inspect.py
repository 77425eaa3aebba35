"""This module defines the ``inspect``, ``report`` and ``demo`` commands."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, get_args

from typer import Argument, Option

from fieldkit.cli.options import (
    Geo,
    Overwrite,
    Workers,
    companion_option,
    model_option,
    output_option,
    parse_companion,
)
from fieldkit.cli.summary import print_summary
from fieldkit.core.errors import InputError
from fieldkit.core.stages import Stage

_scope = partial(Option, metavar="FILE", rich_help_panel="What to inspect")
_coordinates = partial(Option, rich_help_panel="Coordinates and scale")
_advanced = partial(Option, rich_help_panel="Advanced")

_Out = Annotated[Path, output_option(metavar="OUT", help="The folder for the results.")]
_SOURCE_HELP = "A folder of photos, a video, a coloured point cloud, an orthophoto or one photo."
_UNTIL_HELP = f"Stop after this stage: {', '.join(get_args(Stage))}."
_SCALE_HELP = "Set the scale from one distance: its length in a run without --scale, and its true length."
_CORNERS_HELP = "Square up one photo by a rectangle's corners, in pixels, clockwise from the top left."
_CLOSE_UPS_HELP = "Make a photo schedule from a folder of loose pictures, which need not overlap."
_MESH_HELP = "Test occlusion on this mesh. 'auto' makes a mesh from the point cloud."


def inspect(
    source: Annotated[Path, Argument(metavar="INPUT", help=_SOURCE_HELP)],
    out: _Out,
    profile: Annotated[
        str,
        Option(
            metavar="NAME", help="The settings: facade, ground, mural, stone, tiles, quick, or a TOML file."
        ),
    ] = "facade",
    model: Annotated[
        Path | None, model_option(help="Your own model, from 'learn' or 'train segmenter'.")
    ] = None,
    close_ups: Annotated[bool, Option("--close-ups", help=_CLOSE_UPS_HELP)] = False,
    geo: Geo = "auto",
    gcp: Annotated[str, companion_option(help="Ground control points (GCPs), as in gcp_list.txt.")] = "auto",
    poses: Annotated[str, companion_option(help="Camera poses from other software.")] = "auto",
    cloud: Annotated[str, companion_option(help="A point cloud of the site.")] = "auto",
    area: Annotated[Path | None, _scope(help="Inspect only inside these polygons on the plan.")] = None,
    exclude: Annotated[
        Path | None, _scope(help="Leave out these polygons on the plan or on the elevation sheet.")
    ] = None,
    walls: Annotated[Path | None, _scope(help="Make a wall along each of these lines on the plan.")] = None,
    drop: Annotated[
        list[str] | None, _scope(metavar="ID", help="Leave out this surface. You can repeat the option.")
    ] = None,
    crs: Annotated[
        str | None,
        _coordinates(metavar="CODE", help="The site's coordinate reference system (CRS), such as EPSG:2056."),
    ] = None,
    geoid: Annotated[
        str | None,
        _coordinates(metavar="FILE|METRES", help="A geoid grid or height, to get heights above sea level."),
    ] = None,
    check_points: Annotated[
        Path | None,
        _coordinates(metavar="FILE", help="Marked points that measure the accuracy and do not change it."),
    ] = None,
    gsd_mm: Annotated[
        float | None, _coordinates(metavar="MM", help="The ground sample distance of a rectified photo.")
    ] = None,
    scale: Annotated[str | None, _coordinates(metavar="MEASURED=METRES", help=_SCALE_HELP)] = None,
    corners: Annotated[str | None, _coordinates(metavar="X1,Y1,...,X4,Y4", help=_CORNERS_HELP)] = None,
    size: Annotated[
        str | None,
        _coordinates(metavar="WxH", help="The taped width and height of that rectangle, in metres."),
    ] = None,
    mesh: Annotated[str, _advanced(metavar="FILE|auto", help=_MESH_HELP)] = "none",
    until: Annotated[Stage, _advanced(metavar="STAGE", help=_UNTIL_HELP)] = "deliver",
    scheduler: Annotated[
        str | None, _advanced(metavar="ADDRESS", help="Share the work with this Dask cluster.")
    ] = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Make orthophotos, measure the defects and write the report.

    If a run stops, give the same command again to continue it.
    """
    from fieldkit import pipeline

    options = pipeline.Options(
        profile=pipeline.load_profile(profile),
        cloud=parse_companion(cloud),
        poses=parse_companion(poses),
        geo=parse_companion(geo),
        gcp=parse_companion(gcp),
        check_points=check_points,
        mesh=parse_companion(mesh),
        crs=crs,
        geoid=_parse_geoid(geoid) if geoid else None,
        gsd_mm=gsd_mm,
        metres_per_unit=_parse_scale(scale) if scale else None,
        corners=None if corners is None else _parse_corners(corners),
        size=None if size is None else _parse_size(size),
        close_ups=close_ups,
        area=area,
        exclude=exclude,
        walls=walls,
        drop=tuple(drop or ()),
        model=model,
        until=until,
        workers=workers,
        scheduler=scheduler,
        overwrite=overwrite,
    )
    print_summary(pipeline.inspect(source, out, options))


def report(
    out: Annotated[Path, Argument(metavar="OUT", help="A folder that 'fieldkit inspect' wrote.")],
    profile: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Take the classes, repairs, thresholds and title from this profile.",
            show_default="the last one given",
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Update the measurements and the report after you edit the defects."""
    from fieldkit import pipeline

    loaded = pipeline.load_profile(profile) if profile else None
    print_summary(pipeline.report(out, loaded, overwrite=overwrite))


def demo(out: _Out, workers: Workers = None, overwrite: Overwrite = False) -> None:
    """Try fieldkit on a synthetic flight of a damaged temple.

    The photos are written to OUT/flight, and the results to OUT.
    """
    from fieldkit.pipeline.demo import run_demo

    print_summary(run_demo(out, workers, overwrite=overwrite))


def _parse_geoid(text: str) -> Path | float:
    try:
        return float(text)
    except ValueError:
        return Path(text)


def _parse_corners(text: str) -> tuple[float, ...]:
    with suppress(ValueError):
        if len(numbers := tuple(map(float, re.findall(r"[^,;()\s]+", text)))) == 8:
            return numbers
    raise InputError(f"--corners: '{text}' should be eight numbers, like 210,140,980,95,1010,720,190,650.")


def _parse_size(text: str) -> tuple[float, float]:
    try:
        width, height = (float(side.strip().removesuffix("m")) for side in re.split("[xX*\u00d7]", text))
    except ValueError as error:
        raise InputError(
            f"--size: '{text}' should be like 1.2x0.9, in metres, with a point for decimals."
        ) from error
    return width, height


def _parse_scale(text: str) -> float:
    """Return the metres per model unit that MEASURED=METRES gives."""
    try:
        measured, metres = map(float, text.split("="))
        return metres / measured
    except (ValueError, ZeroDivisionError) as error:
        raise InputError(f"--scale: '{text}' should be like 3.21=4.5, with a point for decimals.") from error
