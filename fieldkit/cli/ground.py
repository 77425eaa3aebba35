"""``fieldkit ground``."""

from pathlib import Path
from typing import Annotated

import typer

from fieldkit.cli.console import stdout
from fieldkit.cli.options import Overwrite
from fieldkit.core.errors import InputError

app = typer.Typer()


@app.command()
def ground(
    cloud: Annotated[Path, typer.Argument(help="LAS, LAZ, COPC, PLY, E57, PTX, or text with X Y Z.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The classified cloud: .laz or .las.")],
    dtm: Annotated[Path | None, typer.Option(help="Also write the bare ground, as a COG.")] = None,
    dsm: Annotated[Path | None, typer.Option(help="Also write the top surface, as a COG.")] = None,
    height: Annotated[Path | None, typer.Option(help="Also write the height above ground, as a COG.")] = None,
    cloth_resolution: Annotated[
        float | None,
        typer.Option(help="Cell of the cloth and the rasters, in metres.", show_default="from the cloud"),
    ] = None,
    rigidness: Annotated[
        int, typer.Option(min=1, max=3, help="Over open ground: 1 for sharp ridges, 3 for flat land.")
    ] = 2,
    workers: Annotated[int | None, typer.Option(min=1, help="Threads.", show_default="all cores")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Class each point as ground (2), vegetation (3-5), structure (6), noise (7) or other (1)."""
    from pydantic import ValidationError

    from fieldkit.ground import GroundSettings, filter_cloud

    try:
        settings = GroundSettings(cloth_resolution_m=cloth_resolution, rigidness=rigidness)
    except ValidationError as error:
        raise InputError(f"--cloth-resolution: {error.errors()[0]['msg']}.") from error
    summary = filter_cloud(
        cloud, output, settings, dtm=dtm, dsm=dsm, height=height, workers=workers, overwrite=overwrite
    )
    total = sum(summary.counts.values())
    stdout.print(f"{total:,} points, cloth of {summary.cloth_resolution_m:g} m")
    for kind, count in summary.counts.items():
        if count:
            name = kind.name.lower().replace("_", " ")
            stdout.print(f"  {kind.value} {name:<18}{count:>13,}{count / total:>8.1%}")
    for path in filter(None, (output, dtm, dsm, height)):
        stdout.print(f"Wrote {path}")
