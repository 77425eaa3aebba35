"""Our plan of tuniu-odm against orthority's orthophotos: how far apart they lie, and how long each takes.

pip install --target PEER --no-deps orthority click tqdm fsspec
python benchmarks/orthority_peer.py PEER
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import rasterio
from cold import empty_cache
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT

SQUARE_PX = 64


def timed(command: list[object], **environment: str) -> float:
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - started


def offsets_px(ours: Path, theirs: list[Path]) -> list[float]:
    """For each square that both have drawn, the offset from the orthophoto that shows it most alike."""
    with rasterio.open(ours) as plan:
        green, drawn = plan.read(2).astype(np.float32), plan.read(4) > 0
        grid = {"crs": plan.crs, "transform": plan.transform, "width": plan.width, "height": plan.height}
    best: dict[tuple[int, int], tuple[float, float]] = {}
    window = cv2.createHanningWindow((SQUARE_PX, SQUARE_PX), cv2.CV_32F)
    for path in theirs:
        with rasterio.open(path) as source, WarpedVRT(source, resampling=Resampling.cubic, **grid) as warped:
            other, both = warped.read(2).astype(np.float32), drawn & (warped.read_masks(2) > 0)
        for row, column in np.ndindex(*(side // SQUARE_PX for side in green.shape)):
            square = tuple(slice(at * SQUARE_PX, (at + 1) * SQUARE_PX) for at in (row, column))
            if both[square].mean() > 0.95:
                pair = [np.where(both[square], a[square] - a[square].mean(), 0) for a in (green, other)]
                shift, likeness = cv2.phaseCorrelate(*pair, window)
                best[row, column] = max(best.get((row, column), (-1, 0)), (likeness, float(np.hypot(*shift))))
    return [offset for _, offset in best.values()]


def main() -> None:
    empty_cache()
    project, peer = Path(os.environ["FIELDKIT_DATA"]) / "flights" / "tuniu-odm", sys.argv[1]
    oty = [sys.executable, "-c", "from orthority.cli import cli; cli()", "odm"]
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = Path(scratch, "ours"), Path(scratch, "theirs")
        theirs.mkdir()
        ours_s = timed([sys.executable, "-m", "fieldkit", "inspect", project, "-o", ours])
        record = json.loads((ours / "run.json").read_bytes())
        alike = ["--res", record["surfaces"][0]["pixel_size_m"], "--compress", "deflate"]
        start_s = min(timed([*oty, "--help"], PYTHONPATH=peer) for _ in range(2))
        theirs_s = timed([*oty, "--dataset-dir", project, "--out-dir", theirs, *alike], PYTHONPATH=peer)
        offsets = offsets_px(ours / "surfaces" / "plan" / "ortho.tif", sorted(theirs.glob("*.tif")))
    median, worst_tenth = np.quantile(offsets, (0.5, 0.9))
    print(f"Offset over {len(offsets)} squares: median {median:.2f} px, 9 in 10 within {worst_tenth:.2f} px")
    drawing = record["stage_seconds"]["ortho"] / (theirs_s - start_s)
    print(f"Our ortho stage over orthority's run, less its start-up: {drawing:.2f}")
    print(f"Our whole inspection over its whole run: {ours_s / theirs_s:.2f}")


if __name__ == "__main__":
    main()
