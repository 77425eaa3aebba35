"""Measure the size of ``model.glb``, and the CPU time to make it, first and then from the cache.

Usage: python benchmarks/model.py OUT...

Exits 1 if a model reaches 30 MB.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from fieldkit.core.cache import Cache, caching
from fieldkit.export.model3d.building import build_model
from fieldkit.export.register import Register
from fieldkit.review import read_results

LIMIT_MB = 30


def measure(out: Path) -> tuple[float, float]:
    register = Register(read_results(out))
    started = time.process_time()
    with caching(Cache(out, out)):
        model = build_model(register)
    return len(model.glb) / 1e6 if model else 0, time.process_time() - started


def main() -> int:
    sizes_mb = []
    with tempfile.TemporaryDirectory() as cache:
        os.environ["FIELDKIT_CACHE"] = cache
        for out in map(Path, sys.argv[1:]):
            (size_mb, first_s), (_, again_s) = measure(out), measure(out)
            print(f"{out.name}: {size_mb:.1f} MB in {first_s:.1f} CPU s, and {again_s:.1f} from the cache")
            sizes_mb.append(size_mb)
    return int(max(sizes_mb) >= LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main())
