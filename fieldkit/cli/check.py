"""``fieldkit check``."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from fieldkit.cli.companions import companion, companion_option
from fieldkit.cli.console import print_status, stdout

app = typer.Typer()


@app.command()
def check(
    folder: Annotated[Path, typer.Argument(metavar="INPUT", help="The flight folder, or the card itself.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure, as JSON.")] = False,
    crack_mm: Annotated[
        float | None, typer.Option(help="Fail a flight that cannot show cracks this fine.")
    ] = None,
    geo: Annotated[str, companion_option("The photos' positions, as geo.txt.")] = "auto",
    workers: Annotated[int | None, typer.Option(min=1, help="Threads.", show_default="one a core")] = None,
) -> None:
    """Say, while still on site, whether a flight is good or where to fly again."""
    from fieldkit.check import check_flight

    report = check_flight(folder, companion(geo), crack_mm, workers)
    if as_json:
        print(json.dumps(asdict(report), indent=2))
        return
    for topic, finding in report.findings.items():
        title = "RTK" if topic == "rtk" else topic.capitalize()
        print_status(f"{title:<10}", finding.status, finding.message)
    stdout.print(f"\nVerdict: {report.verdict}.", style="bold red" if report.fly_again else "bold green")
    for place in report.fly_again:
        stdout.print(f"  - {place}")
