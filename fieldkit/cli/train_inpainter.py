"""``fieldkit train inpainter``."""

import math
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from fieldkit.cli.console import stdout
from fieldkit.cli.options import Overwrite
from fieldkit.core.errors import InputError, MissingExtraError

app = typer.Typer()

Walls = Annotated[
    list[Path], typer.Argument(help="Pictures of the wall, folders of them, or output folders.")
]
Mask = Annotated[Path | None, typer.Option(help="The damage of a single picture, which is not learned from.")]


@app.command("inpainter")
def inpainter(
    data: Walls,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The .onnx file to write.")],
    mask: Mask = None,
    minutes: Annotated[float, typer.Option(help="How long to train for.")] = 5,
    steps: Annotated[int | None, typer.Option(min=1, help="Train for this many steps instead.")] = None,
    start: Annotated[str, typer.Option(help="'shipped', 'scratch' or an .onnx file.")] = "shipped",
    vit: Annotated[
        str | None, typer.Option(metavar="NAME", help="Add a pretrained ViT, by its name in timm.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the random numbers.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Adapt the inpainter to the surviving parts of your own mural. It needs no labels."""
    if not 0 < minutes < math.inf:
        raise InputError(f"--minutes is {minutes:g}. Give a time above 0.")
    if not all(map(find_spec, ("torch", "timm", "onnx", "onnxscript"))):
        raise MissingExtraError("train")
    from fieldkit.restore.inpainter import SHIPPED_MODEL
    from fieldkit.training.inpainter.train import train_inpainter

    weights = {"shipped": SHIPPED_MODEL, "scratch": None}.get(start, Path(start))
    train_inpainter(
        data, output, minutes, steps, mask=mask, start=weights, vit=vit, seed=seed, overwrite=overwrite
    )
    stdout.print(f"Wrote {output}. Use it with: fieldkit restore ... --model {output}")
