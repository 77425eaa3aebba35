"""Time and memory of `fieldkit demo`, beside COLMAP's own alignment of the same photos. Needs Linux or macOS.

python benchmarks/demo.py
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pycolmap
from cold import empty_cache


def main() -> None:
    empty_cache()
    with tempfile.TemporaryDirectory() as scratch:
        out, started = Path(scratch), time.perf_counter()
        subprocess.run([sys.executable, "-m", "fieldkit", "demo", "-o", out], check=True, capture_output=True)
        ours_s, usage = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
        peak_gb = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
        print(
            f"Demo: {ours_s:.0f} s ({usage.ru_utime + usage.ru_stime:.0f} s on all cores), {peak_gb:.2f} GB"
        )
        pycolmap.logging.minloglevel, started = int(pycolmap.logging.FATAL), time.perf_counter()
        pycolmap.extract_features(out / "colmap.db", out / "flight")
        pycolmap.match_exhaustive(out / "colmap.db")
        pycolmap.incremental_mapping(out / "colmap.db", out / "flight", out)
        print(
            f"The whole demo over COLMAP's default alignment: {ours_s / (time.perf_counter() - started):.2f}"
        )


if __name__ == "__main__":
    main()
