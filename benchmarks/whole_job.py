"""`fieldkit inspect` from photos alone, against pycolmap's default alignment of the same photos.

python benchmarks/whole_job.py brighton-beach herz-jesu      with FIELDKIT_DATA set, on an idle machine
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pycolmap
from cold import empty_cache

PHOTOS_ALONE = ("--cloud", "none", "--poses", "none", "--gcp", "none")


def colmap_seconds(photos: Path, scratch: Path) -> float:
    pycolmap.logging.minloglevel, started = int(pycolmap.logging.FATAL), time.perf_counter()
    pycolmap.extract_features(scratch / "colmap.db", photos)
    pycolmap.match_exhaustive(scratch / "colmap.db")
    pycolmap.incremental_mapping(scratch / "colmap.db", photos, scratch)
    return time.perf_counter() - started


def inspect_seconds(flight: Path, out: Path, profile: str) -> float:
    command = [sys.executable, "-m", "fieldkit", "inspect", flight, "-o", out, "--profile", profile]
    started = time.perf_counter()
    subprocess.run([*command, *PHOTOS_ALONE], check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    print("| Flight | Profile | Seconds | Over pycolmap | Unchanged, again | Seconds by stage |")
    print("|---" * 6 + "|")
    for name in sys.argv[1:]:
        flight = Path(os.environ["FIELDKIT_DATA"]) / "flights" / name
        with tempfile.TemporaryDirectory() as scratch:
            peer_s = colmap_seconds(flight / "images", Path(scratch))
            print(f"| `{name}` | pycolmap | {peer_s:.0f} | 1 | | |", flush=True)
            for profile in ("facade", "quick"):
                out = Path(scratch) / profile
                empty_cache()
                first_s, again_s = (inspect_seconds(flight, out, profile) for _ in range(2))
                record = json.loads((out / "run.json").read_bytes())
                stages = record["stage_seconds"] | {"reports": record["report_seconds"]}
                by_stage = ", ".join(f"{stage} {took:.0f}" for stage, took in stages.items() if took >= 0.5)
                figures = f"{first_s:.0f} | {first_s / peer_s:.2f} | {again_s / first_s:.1%}"
                print(f"| | `{profile}` | {figures} | {by_stage} |", flush=True)


if __name__ == "__main__":
    main()
