"""This module defines the ``setup`` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

_FROM_HELP = "Take model.safetensors from this folder or file, and use no network."


def setup(source: Annotated[Path | None, Option("--from", metavar="FOLDER", help=_FROM_HELP)] = None) -> None:
    """Download the pretrained encoder (88 MB) and compile, once. Without it, less decay is found."""
    from fieldkit.core.kernels import compile_kernels
    from fieldkit.features.encoder import weights_path
    from fieldkit.features.install import install_encoder

    state = "now" if install_encoder(source) else "already"
    print(f"The encoder is {state} installed: {weights_path()}")
    compile_kernels()
