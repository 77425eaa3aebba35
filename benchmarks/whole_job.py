"""`fieldkit inspect` from photos alone, against pycolmap's default alignment of the same photos.

python benchmarks/whole_job.py brighton-beach herz-jesu      with FIELDKIT_DATA set, on an idle machine
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from cold import empty_cache
from timing import measure

PHOTOS_ALONE = ("--cloud", "none", "--poses", "none", "--gcp", "none")
COLMAP = """
import sys, pycolmap
pycolmap.extract_features("colmap.db", sys.argv[1])
pycolmap.match_exhaustive("colmap.db")
pycolmap.incremental_mapping("colmap.db", sys.argv[1], ".")
"""


def main() -> None:
    print("| Flight | Seconds | CPU s | GB | pycolmap's seconds | Ratio | Of CPU time | Seconds by stage |")
    print("|---" * 8 + "|")
    for name in sys.argv[1:]:
        flight = Path(os.environ["FIELDKIT_DATA"]).resolve() / "flights" / name
        with tempfile.TemporaryDirectory() as scratch:
            empty_cache()
            folder, inspect = (
                Path(scratch),
                [sys.executable, "-m", "fieldkit", "inspect", flight, "-o", "out"],
            )
            ours = measure([*inspect, *PHOTOS_ALONE], folder)
            peer = measure([sys.executable, "-c", COLMAP, flight / "images"], folder)
            record = json.loads((folder / "out/run.json").read_bytes())
        stages = record["stage_seconds"] | {"previews and reports": record["report_seconds"]}
        by_stage = ", ".join(f"{stage} {took:.0f}" for stage, took in stages.items() if took >= 0.5)
        costs = f"{ours.wall_s:.0f} | {ours.cpu_s:.0f} | {ours.peak_gb:.1f} | {peer.wall_s:.0f}"
        ratios = f"{ours.wall_s / peer.wall_s:.2f} | {ours.cpu_s / max(peer.cpu_s, 1e-9):.2f}"
        print(f"| `{name}` | {costs} | {ratios} | {by_stage} |", flush=True)


if __name__ == "__main__":
    main()
