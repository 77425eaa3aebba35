"""Options that several commands share."""

from typing import Annotated

import typer

Overwrite = Annotated[
    bool,
    typer.Option("--overwrite", help="Also replace files that fieldkit did not write, or that were changed."),
]
