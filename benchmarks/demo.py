"""Time and memory of `fieldkit demo`, beside an earlier release's.

python benchmarks/demo.py [PYTHON]      on an idle machine

PYTHON is an interpreter that has the earlier release. The first run starts with nothing compiled, and no
run finds another's results in the cache.
"""

import os
import sys
import tempfile
from pathlib import Path

from cold import empty_cache
from timing import Cost, measure


def time_demo(python: str, name: str) -> Cost:
    """Print the cost of a first run and of a later one, and return the later."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NUMBA_CACHE_DIR"] = str(Path(scratch, "compiled"))
        for run in ("first", "later"):
            empty_cache()
            cost = measure([python, "-m", "fieldkit", "demo", "-o", run], Path(scratch))
            print(f"| {name}, {run} run | {cost.wall_s:.0f} | {cost.cpu_s:.0f} | {cost.peak_gb:.1f} |")
    return cost


def main() -> None:
    print("| Demo | Seconds | CPU s | GB |\n|---|---|---|---|")
    now = time_demo(sys.executable, "Now")
    if len(sys.argv) > 1:
        before = time_demo(sys.argv[1], "Before")
        ratios = f"{now.wall_s / before.wall_s:.2f} | {now.cpu_s / max(before.cpu_s, 1e-9):.2f}"
        print(f"| Ratio of the later runs | {ratios} | {now.peak_gb / before.peak_gb:.2f} |")


if __name__ == "__main__":
    main()
