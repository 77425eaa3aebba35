"""``fieldkit train tile-generator``."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from fieldkit.cli.console import stdout
from fieldkit.cli.options import Overwrite
from fieldkit.core.errors import MissingExtraError

app = typer.Typer()


@app.command("tile-generator")
def tile_generator(
    data: Annotated[
        Path,
        typer.Argument(help="A wall's picture, a folder that inspect wrote, or a folder of tile pictures."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The .onnx file to write.")],
    steps: Annotated[int, typer.Option(min=1, help="A thousand take a minute or two.")] = 6000,
    size: Annotated[
        int | None, typer.Option(help="32, 64, 128 or 256 px.", show_default="to suit the machine")
    ] = None,
    mosaic_slice: Annotated[bool, typer.Option(help="Also learn from rearranged and mixed tiles.")] = True,
    seed: Annotated[int, typer.Option(min=0, help="Of the random numbers.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Learn to draw tiles like a wall's surviving ones. If it is stopped, the same command goes on."""
    if not all(map(find_spec, ("torch", "onnx", "onnxscript"))):
        raise MissingExtraError("train")
    from fieldkit.training.tile_generator.train import train_tile_generator

    train_tile_generator(data, output, steps, size, mosaic_slice, seed, overwrite=overwrite)
    stdout.print(f"Wrote {output}. To see its tiles: fieldkit sample-tiles {output} -o tiles.png")
