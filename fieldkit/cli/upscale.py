"""``fieldkit upscale``."""

from pathlib import Path
from typing import Annotated

import typer

from fieldkit.cli.console import stdout
from fieldkit.cli.options import Overwrite

app = typer.Typer()


@app.command()
def upscale(
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="A picture or an orthophoto.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .tif or .png to write.")],
    model: Annotated[Path | None, typer.Option(help="An ONNX model in place of the shipped one.")] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Threads; one for each core if left out.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Enlarge a picture four times. The added detail is a guess: show it, but measure nothing on it."""
    from fieldkit.tilework.upscaler import Upscaler, write_upscaled

    write_upscaled(output, image, Upscaler(model), workers=workers, overwrite=overwrite)
    stdout.print(f"Wrote {output}")
