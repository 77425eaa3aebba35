"""This module defines the ``doctor`` command."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from fieldkit.cli.console import print_status, stdout


def doctor(
    folder: Annotated[
        Path, Argument(help="The folder where you will write results.", show_default="this folder")
    ] = Path(),
    as_json: Annotated[bool, Option("--json", help="Print the checks as JSON.")] = False,
) -> None:
    """Check that this computer is ready to work offline."""
    from fieldkit.doctor import examine

    checks = examine(folder)
    faults = [check.topic for check in checks if check.status == "fault"]
    if as_json:
        print(json.dumps({"ready": not faults, "checks": [asdict(check) for check in checks]}, indent=2))
    else:
        width = max(len(check.topic) for check in checks) + 2
        for check in checks:
            print_status(check.topic.ljust(width), check.status, check.message)
        conclusion = f"Not ready: {', '.join(faults)}." if faults else "Ready to work offline."
        stdout.print(f"\n{conclusion}", style="bold red" if faults else "bold green")
    raise Exit(1 if faults else 0)
