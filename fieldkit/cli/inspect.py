"""``fieldkit inspect`` and ``fieldkit demo``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fieldkit.cli.companions import companion, companion_option
from fieldkit.cli.options import Overwrite
from fieldkit.cli.summary import print_summary
from fieldkit.core.errors import InputError
from fieldkit.core.stages import Stage

app = typer.Typer()

Out = Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="The folder for the results.")]
ProfileName = Annotated[str, typer.Option(help="facade, ground, mural, tiles, quick, or a TOML file.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Threads to use.", show_default="one a core")]


def _scope_option(what: str) -> Any:
    return typer.Option(metavar="FILE", help=what, rich_help_panel="What to inspect")


@app.command()
def inspect(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT",
            help="A flight folder, a video, a coloured cloud, an orthophoto or one rectified photo.",
        ),
    ],
    out: Out,
    cloud: Annotated[str, companion_option("A point cloud of the site.")] = "auto",
    poses: Annotated[str, companion_option("Cameras solved by another package.")] = "auto",
    geo: Annotated[str, companion_option("The photos' positions, as geo.txt.")] = "auto",
    gcp: Annotated[str, companion_option("Ground control, as gcp_list.txt.")] = "auto",
    check_points: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Marked points that only check.")
    ] = None,
    mesh: Annotated[
        str,
        typer.Option(metavar="FILE|auto", help="Test occlusion on this mesh, or on one made from the cloud."),
    ] = "none",
    area: Annotated[Path | None, _scope_option("Polygons on the plan: inspect only inside them.")] = None,
    exclude: Annotated[Path | None, _scope_option("Polygons on the plan or the sheet, to leave out.")] = None,
    walls: Annotated[Path | None, _scope_option("Lines on the plan, each along a wall.")] = None,
    drop: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID", help="A surface to leave out. May be repeated.", rich_help_panel="What to inspect"
        ),
    ] = None,
    crs: Annotated[str | None, typer.Option(help="The site's coordinate system, such as EPSG:2056.")] = None,
    geoid: Annotated[
        str | None,
        typer.Option(metavar="FILE|METRES", help="A geoid grid or height, to give heights above sea level."),
    ] = None,
    gsd_mm: Annotated[float | None, typer.Option(help="What one pixel of a rectified photo covers.")] = None,
    scale: Annotated[
        str | None,
        typer.Option(
            metavar="MEASURED=METRES", help="A distance on a run with no --scale, and its true length."
        ),
    ] = None,
    profile: ProfileName = "facade",
    model: Annotated[Path | None, typer.Option(help="Your own ONNX segmenter.")] = None,
    until: Annotated[Stage, typer.Option(help="Stop after this stage.")] = "deliver",
    workers: Workers = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Share the work with a Dask cluster.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Make orthophotos and a GeoPackage of measured defects. Run it again to carry on after a stop."""
    from fieldkit import pipeline

    options = pipeline.Options(
        profile=pipeline.load_profile(profile),
        cloud=companion(cloud),
        poses=companion(poses),
        geo=companion(geo),
        gcp=companion(gcp),
        check_points=check_points,
        mesh=companion(mesh),
        crs=crs,
        geoid=_geoid(geoid) if geoid else None,
        gsd_mm=gsd_mm,
        metres_per_unit=_metres_per_unit(scale) if scale else None,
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


@app.command()
def demo(out: Out, workers: Workers = None, overwrite: Overwrite = False) -> None:
    """Render a small flight of a damaged temple into OUT/flight, then inspect it into OUT."""
    from fieldkit.pipeline.demo import run_demo

    print_summary(run_demo(out, workers, overwrite=overwrite))


def _geoid(text: str) -> Path | float:
    try:
        return float(text)
    except ValueError:
        return Path(text)


def _metres_per_unit(text: str) -> float:
    try:
        measured, metres = map(float, text.split("="))
        return metres / measured
    except (ValueError, ZeroDivisionError) as error:
        raise InputError(f"--scale: '{text}' should be like 3.21=4.5, with a point for decimals.") from error
