"""This module defines the ``compare`` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fieldkit.cli.console import stdout
from fieldkit.cli.options import Overwrite, output_option


def compare(
    earlier: Annotated[Path, Argument(metavar="OUT_A", help="The results of the earlier survey.")],
    later: Annotated[Path, Argument(metavar="OUT_B", help="The results of the later survey.")],
    out: Annotated[Path, output_option(metavar="OUT", help="The folder for the comparison.")],
    carry: Annotated[
        bool,
        Option(
            "--carry",
            help="Write OUT_A's numbers, notes, classes and rejections into OUT_B, and rebuild its report.",
        ),
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Compare two surveys. Each defect is new, grown, unchanged, repaired or not comparable."""
    from fieldkit.comparison.job import LAYERS_FILE
    from fieldkit.comparison.report import TAGS, count_changes
    from fieldkit.pipeline import comparing

    comparison = comparing.compare(earlier, later, out, carry=carry, overwrite=overwrite)
    for kind, total in count_changes(comparison).items():
        stdout.print(f"{TAGS[kind].text + ':':16}{total}")
    if comparison.rejected:
        stdout.print(f"Proposals left out, as they were rejected in {earlier}: {len(comparison.rejected)}.")
    stdout.print(f"Wrote {out / LAYERS_FILE}, report.pdf and report.html.")
    if carry:
        waiting = sum(defect.is_presumed for defect in comparison.later.defects)
        stdout.print(
            f"{later} now has the numbers and notes of {earlier}. Carried defects to confirm: {waiting}."
        )
    elif not comparison.is_carried:
        stdout.print(f"To give {later} itself the earlier numbers and notes, add --carry.")
