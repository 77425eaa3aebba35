"""``fieldkit train denoiser``."""

import math
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from fieldkit.cli.console import stdout
from fieldkit.cli.options import Overwrite
from fieldkit.core.errors import InputError, MissingExtraError

app = typer.Typer()


@app.command("denoiser")
def denoiser(
    data: Annotated[list[Path], typer.Argument(help="Folders of sharp photos with little noise.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The .onnx file to write.")],
    minutes: Annotated[float, typer.Option(help="How long to train for.")] = 5,
    steps: Annotated[int | None, typer.Option(min=1, help="Train for this many steps instead.")] = None,
    start: Annotated[str, typer.Option(help="'shipped', 'scratch' or an .onnx file.")] = "shipped",
    seed: Annotated[int, typer.Option(min=0, help="Of the random numbers.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Fit the denoiser to your own surfaces. It needs no labels: noise is added to clean photos."""
    if not 0 < minutes < math.inf:
        raise InputError(f"--minutes is {minutes:g}. Give a time above 0.")
    if not all(map(find_spec, ("torch", "onnx", "onnxscript"))):
        raise MissingExtraError("train")
    from fieldkit.enhance.denoiser import SHIPPED_MODEL
    from fieldkit.training.denoiser.train import train_denoiser

    weights = {"shipped": SHIPPED_MODEL, "scratch": None}.get(start, Path(start))
    train_denoiser(data, output, minutes, steps, weights, seed, overwrite=overwrite)
    stdout.print(f"Wrote {output}")
