"""``fieldkit report``."""

from pathlib import Path
from typing import Annotated

import typer

from fieldkit.cli.options import Overwrite
from fieldkit.cli.summary import print_summary

app = typer.Typer()


@app.command()
def report(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A folder that inspect wrote.")],
    profile: Annotated[
        str | None,
        typer.Option(help="For its classes, repairs, thresholds and title.", show_default="as last given"),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure the edited layers again, and rebuild the derived layers and the reports."""
    from fieldkit import pipeline

    print_summary(
        pipeline.report(out, pipeline.load_profile(profile) if profile else None, overwrite=overwrite)
    )
