"""Kill `fieldkit inspect` at random moments of the demo flight, and see that it always carries on.

python benchmarks/kills.py DEMO [KILLS]      DEMO is a finished `fieldkit demo`

Each round starts with no cache: from an empty folder, or from one whose defects have been accepted. It is
killed again and again, each time after a random share of the whole job's CPU time, until a run finishes.
"""

import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import psutil
from cold import empty_cache

from fieldkit.review.folder import read_results

LONGEST_SHARE = 0.25


def run(flight: Path, out: Path, cpu_s: float) -> tuple[bool, float]:
    """Whether it finished within ``cpu_s``, and how much it used."""
    command, used_s = [sys.executable, "-m", "fieldkit", "inspect", flight, "-o", out], 0.0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and used_s < cpu_s:
            with suppress(psutil.NoSuchProcess):
                used_s = sum(process.cpu_times()[:2])
            time.sleep(0.02)
        if process.poll() is None:
            process.kill()
            return False, used_s
    assert process.returncode == 0, f"A run into {out} failed."
    return True, used_s


def outcome(out: Path) -> tuple[list[tuple], dict[Path, bytes]]:
    with closing(sqlite3.connect(out / "inspection.gpkg")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    defects = [
        (d.defect_id, d.geometry_layer, d.width_mm, d.status, d.note) for d in read_results(out).defects
    ]
    return defects, {path.relative_to(out): path.read_bytes() for path in out.rglob("*.tif")}


def main() -> None:
    flight, wanted = Path(sys.argv[1]) / "flight", int(sys.argv[2]) if sys.argv[2:] else 30
    chance, kills = random.Random(0), 0
    with tempfile.TemporaryDirectory() as scratch:
        plain, edited = Path(scratch) / "plain", Path(scratch) / "edited"
        empty_cache()
        whole_s = run(flight, plain, float("inf"))[1]
        shutil.copytree(plain, edited)
        with closing(sqlite3.connect(edited / "inspection.gpkg")) as database, database:
            database.execute("UPDATE elevation_cracks SET status = 'accepted', note = 'seen'")
        for number in count():
            out, expected = Path(scratch) / str(number), edited if number % 2 else plain
            empty_cache()
            if expected is edited:
                shutil.copytree(edited, out)
            while not run(flight, out, chance.uniform(0, LONGEST_SHARE * whole_s))[0]:
                kills += 1
            assert outcome(out) == outcome(expected), f"Round {number} differs."
            print(
                f"{kills} kills so far, in {number + 1} rounds: the same defects, edits and rasters",
                flush=True,
            )
            if kills >= wanted and number:
                break


if __name__ == "__main__":
    main()
