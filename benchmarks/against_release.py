"""The whole default job, against an earlier release's on the same flights.

python benchmarks/against_release.py PYTHON FOLDER FLIGHT [FLIGHT ...]

PYTHON is an interpreter that has the earlier release. Each should have run once, so that nothing is compiled.
The results stay in FOLDER/before and FOLDER/now, for sites.py.
"""

import subprocess
import sys
import time
from pathlib import Path

import psutil
from cold import empty_cache


def seconds(python: str, flight: Path, out: Path) -> tuple[float, float]:
    """Return the time on the clock and on the processor."""
    empty_cache()
    out.parent.mkdir(parents=True, exist_ok=True)
    started, used = time.perf_counter(), sum(psutil.Process().cpu_times()[2:4])
    command = [python, "-m", "fieldkit", "inspect", flight, "-o", out]
    subprocess.run(command, check=True, capture_output=True, cwd=out.parent)
    return time.perf_counter() - started, sum(psutil.Process().cpu_times()[2:4]) - used


def main() -> None:
    python, (folder, *flights) = sys.argv[1], (Path(argument).resolve() for argument in sys.argv[2:])
    print(
        "| Flight | Seconds before | Seconds now | Ratio | Ratio of processor time |\n|---|---|---|---|---|"
    )
    for flight in flights:
        before, before_cpu = seconds(python, flight, folder / "before" / flight.name)
        now, now_cpu = seconds(sys.executable, flight, folder / "now" / flight.name)
        ratios = f"{now / before:.2f} | {now_cpu / max(before_cpu, 1e-9):.2f}"
        print(f"| `{flight.name}` | {before:.0f} | {now:.0f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
