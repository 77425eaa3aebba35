"""``fieldkit sample-tiles``."""

from pathlib import Path
from typing import Annotated

import typer

from fieldkit.cli.console import stdout
from fieldkit.cli.options import Overwrite

app = typer.Typer()


@app.command("sample-tiles")
def sample_tiles(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="From 'fieldkit train tile-generator'.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .png or .tif to write.")],
    count: Annotated[int, typer.Option(min=1, max=400, help="How many tiles.")] = 36,
    upscale: Annotated[bool, typer.Option("--upscale", help="Enlarge them four times.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="Of the random numbers.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Draw a sheet of generated tiles, to judge a generator by."""
    from fieldkit.tilework.generator import TileGenerator, write_sheet

    write_sheet(output, TileGenerator(model), count, upscale, seed, overwrite=overwrite)
    stdout.print(f"Wrote {output}")
