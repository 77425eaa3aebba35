"""This module defines the options that several commands share."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

output_option = partial(Option, "--output", "-o")
model_option = partial(Option, metavar="FILE", show_default="the shipped model")
companion_option = partial(
    Option, metavar="FILE|none", show_default="found in INPUT", rich_help_panel="Files beside the photos"
)

Overwrite = Annotated[
    bool, Option("--overwrite", help="Also replace files that fieldkit did not write, or that were changed.")
]
Workers = Annotated[
    int | None,
    Option(min=1, metavar="N", help="The number of threads.", show_default="one per core, as memory allows"),
]
Seed = Annotated[int, Option(min=0, metavar="N", help="The seed of the random numbers.")]
Geo = Annotated[str, companion_option(help="The positions of the photos, in the format of geo.txt.")]


def parse_companion(text: str) -> Path | Literal["auto"] | None:
    """Parse the value of an option that takes a file, 'auto' or 'none'."""
    return "auto" if text.lower() == "auto" else None if text.lower() == "none" else Path(text)
