"""Measure the wall time, CPU time and peak memory of ``fieldkit report`` on a wall with many defects.

Usage: python benchmarks/report.py OUT [DEFECTS [KEEP]]

A copy of the finished folder OUT gets 10,000 made-up defects on its first wall, drawn as in QGIS. The first
report must also measure their widths and cut out their photos. The second is any later one. The peer is a
report of OUT as it is. KEEP is a new folder to leave the copy in. Exits 1 if a report takes a minute or 1 GB.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import geopandas
import numpy as np
import pyogrio
import shapely

from fieldkit.review import read_results

LIMIT_S, LIMIT_MB = 60, 1000
CLASSES = {"cracks": ("crack", "open_joint"), "areas": ("peeling", "brick_damage", "stain", "growth")}


def draw_defects(out: Path, count: int) -> None:
    """Strew lines and patches, half of each, over the inspected part of the first wall."""
    rng, path = np.random.default_rng(0), out / "inspection.gpkg"
    wall = next(one for one in read_results(out).surfaces.values() if one.sheet == "elevation")
    places = rng.uniform(*np.reshape(wall.grid.bounds, (2, 2)), (20 * count, 2))
    places = places[shapely.contains_xy(wall.inspected, places)][:count].reshape(2, -1, 1, 2)
    size = min(np.sqrt(wall.inspected.area / count), 0.5)
    turns = rng.uniform(0, 6.3, (count // 2, 1)) + rng.normal(0, 0.4, (count // 2, 12))
    lines = places[0] + size / 10 * np.dstack([np.cos(turns), np.sin(turns)]).cumsum(axis=1)
    turns = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    radii = size * rng.uniform(0.15, 0.4, (count // 2, 1, 1)) * rng.uniform(0.8, 1.2, (count // 2, 16, 1))
    rings = places[1] + radii * np.column_stack([np.cos(turns), np.sin(turns)])
    for kind, shapes in (("cracks", shapely.linestrings(lines)), ("areas", shapely.polygons(rings))):
        layer = f"elevation_{kind}"
        columns = {
            "class": rng.choice(CLASSES[kind], len(shapes)),
            "status": rng.choice(["accepted", "proposed"], len(shapes)),
            "note": rng.choice(["", "Check behind this before any work starts."], len(shapes), p=(0.9, 0.1)),
        }
        table = geopandas.GeoDataFrame(columns, geometry=shapes, crs=pyogrio.read_info(path, layer)["crs"])
        pyogrio.write_dataframe(table, path, layer, append=True, promote_to_multi=True)


def report(out: Path, name: str) -> tuple[float, float]:
    """Run the command, and return its wall time in seconds and its peak megabytes. This needs Linux."""
    command = [sys.executable, "-m", "fieldkit", "report", str(out), "--overwrite"]
    started = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    seconds, megabytes = time.monotonic() - started, usage.ru_maxrss * 1024 / 1e6
    print(
        f"{name}: {seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} CPU s, {megabytes:.0f} MB",
        flush=True,
    )
    return seconds, megabytes


def main(out: str, count: str = "10000", keep: str = "") -> int:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(out, keep or Path(scratch) / "copy"))
        runs = [report(copy, "as it is")]
        draw_defects(copy, int(count) // 2 * 2)
        runs += [report(copy, f"{count} more defects, {which} report") for which in ("first", "second")]
        print("Times the peer:", *(f"{seconds / runs[0][0]:.1f}" for seconds, _ in runs[1:]))
        documents = [path for path in sorted(copy.iterdir()) if path.is_file() and path.stat().st_size > 1e6]
        print(", ".join(f"{path.name} {path.stat().st_size / 1e6:.0f} MB" for path in documents))
    return int(any(seconds >= LIMIT_S or megabytes >= LIMIT_MB for seconds, megabytes in runs))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
