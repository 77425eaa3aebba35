"""The whole default job, against an earlier release's on the same flights.

python benchmarks/against_release.py PYTHON FOLDER FLIGHT [FLIGHT ...]

PYTHON is an interpreter that has the earlier release. Each should have run once, so that nothing is compiled.
The results stay in FOLDER/before and FOLDER/now, for sites.py.
"""

import json
import sys
from pathlib import Path

from cold import empty_cache
from timing import Cost, measure


def inspect(python: str, flight: Path, out: Path) -> Cost:
    empty_cache()
    out.parent.mkdir(parents=True, exist_ok=True)
    return measure([python, "-m", "fieldkit", "inspect", flight, "-o", out], out.parent)


def search_seconds(out: Path) -> float:
    return json.loads((out / "run.json").read_bytes())["stage_seconds"]["detect"]


def main() -> None:
    python, (folder, *flights) = sys.argv[1], (Path(argument).resolve() for argument in sys.argv[2:])
    print("| Flight | Seconds before | Seconds now | Ratio | Of processor time | Of the search alone |")
    print("|---|---|---|---|---|---|")
    for flight in flights:
        before = inspect(python, flight, folder / "before" / flight.name)
        now = inspect(sys.executable, flight, folder / "now" / flight.name)
        searches = [search_seconds(folder / side / flight.name) for side in ("now", "before")]
        pairs = (now.wall_s, before.wall_s), (now.cpu_s, before.cpu_s), searches
        ratios = " | ".join(f"{new / max(old, 1e-9):.2f}" for new, old in pairs)
        print(f"| `{flight.name}` | {before.wall_s:.0f} | {now.wall_s:.0f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
