"""``fieldkit train tiles``."""

import math
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from fieldkit.cli.console import stdout
from fieldkit.cli.options import Overwrite
from fieldkit.core.errors import InputError, MissingExtraError

app = typer.Typer()


@app.command("tiles")
def tiles(
    data: Annotated[list[Path], typer.Argument(help="Folders of walls with YOLO, COCO or VOC boxes.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The .onnx file to write.")],
    minutes: Annotated[float, typer.Option(help="How long to train for.")] = 3,
    steps: Annotated[int | None, typer.Option(min=1, help="Train for this many steps instead.")] = None,
    start: Annotated[str, typer.Option(help="'shipped', 'scratch' or an .onnx file.")] = "shipped",
    public: Annotated[bool, typer.Option("--public", help="DATA is the folder of docs/data.md.")] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Of the random numbers.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Fit the tile detector to your own walls, from boxes named 'tile' and 'no_tile'."""
    if not 0 < minutes < math.inf:
        raise InputError(f"--minutes is {minutes:g}. Give a time above 0.")
    if not all(map(find_spec, ("torch", "onnx", "onnxscript", "ultralytics"))):
        raise MissingExtraError("train")
    from fieldkit.tilework.network import SHIPPED_MODEL
    from fieldkit.training.tiles.train import train_tiles

    weights = {"shipped": SHIPPED_MODEL, "scratch": None}.get(start, Path(start))
    train_tiles(data, output, minutes, steps, weights, seed, public=public, overwrite=overwrite)
    stdout.print(f"Wrote {output}. To use it, set 'model' under [tiles] in a profile that extends 'tiles'.")
