"""The whole default job, against an earlier release's on the same flights.

python benchmarks/against_release.py PYTHON FOLDER FLIGHT [FLIGHT ...]

PYTHON is an interpreter that has the earlier release. Each should have run once, so that nothing is compiled.
The results stay in FOLDER/before and FOLDER/now, for sites.py.
"""

import json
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


def search_seconds(out: Path) -> float:
    return json.loads((out / "run.json").read_bytes())["stage_seconds"]["detect"]


def main() -> None:
    python, (folder, *flights) = sys.argv[1], (Path(argument).resolve() for argument in sys.argv[2:])
    print("| Flight | Seconds before | Seconds now | Ratio | Of processor time | Of the search alone |")
    print("|---|---|---|---|---|---|")
    for flight in flights:
        before, before_cpu = seconds(python, flight, folder / "before" / flight.name)
        now, now_cpu = seconds(sys.executable, flight, folder / "now" / flight.name)
        searches = [search_seconds(folder / side / flight.name) for side in ("now", "before")]
        pairs = (now, before), (now_cpu, before_cpu), searches
        ratios = " | ".join(f"{new / max(old, 1e-9):.2f}" for new, old in pairs)
        print(f"| `{flight.name}` | {before:.0f} | {now:.0f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
