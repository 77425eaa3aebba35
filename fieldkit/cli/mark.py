"""``fieldkit mark``."""

from pathlib import Path
from typing import Annotated

import typer

from fieldkit.cli.companions import companion, companion_option
from fieldkit.cli.console import stdout
from fieldkit.cli.options import Overwrite

app = typer.Typer()


@app.command()
def mark(
    folder: Annotated[Path, typer.Argument(metavar="INPUT", help="The flight folder, or a video.")],
    points: Annotated[
        Path, typer.Argument(metavar="POINTS", help="Name, east, north, height; or a GCP list.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The page.")] = Path(
        "mark.html"
    ),
    crs: Annotated[str | None, typer.Option(help="The system of POINTS, if the file names none.")] = None,
    geo: Annotated[str, companion_option("The photos' positions, as geo.txt.")] = "auto",
    workers: Annotated[int | None, typer.Option(min=1, help="Threads.", show_default="one a core")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write an offline page for clicking surveyed targets in the photos. It saves a GCP list."""
    from fieldkit.core.crs import parse_crs
    from fieldkit.mark import mark_flight

    system = parse_crs(crs) if crs else None
    control = mark_flight(folder, points, output, system, companion(geo), workers, overwrite=overwrite)
    where = control.crs.name if control.crs else "a local system in metres (--crs names another)"
    stdout.print(f"{len(control.points)} target(s) in {where}")
    stdout.print(f"Wrote {output}. Open it in a browser, mark the targets, and save gcp_list.txt.")
