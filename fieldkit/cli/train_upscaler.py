"""``fieldkit train upscaler``."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from fieldkit.cli.console import stdout
from fieldkit.cli.options import Overwrite
from fieldkit.core.errors import MissingExtraError

app = typer.Typer()


@app.command("upscaler")
def upscaler(
    data: Annotated[list[Path], typer.Argument(help="Folders of sharp photos.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The .onnx file to write.")],
    steps: Annotated[int, typer.Option(min=1, help="A thousand take a minute or two.")] = 3000,
    start: Annotated[str, typer.Option(help="'shipped', 'scratch' or an .onnx file.")] = "shipped",
    seed: Annotated[int, typer.Option(min=0, help="Of the random numbers.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Fit the upscaler to your own art. It needs no labels: it learns to undo the shrinking of photos."""
    if not all(map(find_spec, ("torch", "onnx", "onnxscript"))):
        raise MissingExtraError("train")
    from fieldkit.tilework.upscaler import SHIPPED_MODEL
    from fieldkit.training.upscaler.train import train_upscaler

    weights = {"shipped": SHIPPED_MODEL, "scratch": None}.get(start, Path(start))
    train_upscaler(data, output, steps, weights, seed, overwrite=overwrite)
    stdout.print(f"Wrote {output}")
