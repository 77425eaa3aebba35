"""``fieldkit denoise``."""

from pathlib import Path
from typing import Annotated

import typer

from fieldkit.cli.console import stdout
from fieldkit.cli.options import Overwrite

app = typer.Typer()


@app.command()
def denoise(
    source: Annotated[Path, typer.Argument(metavar="IMAGE|DIR", help="An image, or a folder of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where the copies go.")],
    flatten: Annotated[bool, typer.Option("--flatten", help="Also even out shadows and light.")] = False,
    model: Annotated[Path | None, typer.Option(help="An ONNX model in place of the shipped one.")] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Threads; one for each core if left out.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a copy of each image with its noise removed. A clean image is left as it is."""
    from fieldkit.enhance.denoiser import Denoiser
    from fieldkit.enhance.enhancement import denoise_files

    written = denoise_files(source, output, Denoiser(model), flatten, workers, overwrite=overwrite)
    stdout.print(f"Wrote {written[0]}" if len(written) == 1 else f"Wrote {len(written)} images to {output}")
