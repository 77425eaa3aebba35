"""``fieldkit doctor``."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from fieldkit.cli.console import print_status, stdout

app = typer.Typer()


@app.command()
def doctor(
    folder: Annotated[
        Path, typer.Argument(help="Where results will be written.", show_default="this folder")
    ] = Path(),
    as_json: Annotated[bool, typer.Option("--json", help="Print the checks as JSON.")] = False,
) -> None:
    """Say whether this computer is ready to work offline."""
    from fieldkit.doctor import examine

    checks = examine(folder)
    faults = [check.topic for check in checks if check.status == "fault"]
    if as_json:
        print(json.dumps({"ready": not faults, "checks": [asdict(check) for check in checks]}, indent=2))
    else:
        for check in checks:
            print_status(f"{check.topic:<18}", check.status, check.message)
        verdict = f"Not ready: {', '.join(faults)}." if faults else "Ready to work offline."
        stdout.print(f"\n{verdict}", style="bold red" if faults else "bold green")
    raise typer.Exit(1 if faults else 0)
