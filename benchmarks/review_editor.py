"""Time the editor on a copy of a survey with 10,000 defects, against plain SQLite on the same rows.

Usage: python benchmarks/review_editor.py OUT [KEEP]

KEEP is a folder in which the crowded copy is made, or reused if it is there.
"""

import shutil
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
import shapely

from fieldkit.review.editor import SurveyEditor
from fieldkit.store.geopackage import open_geopackage
from fieldkit.store.ledger import editable_tables
from fieldkit.store.schema import GEOPACKAGE

DEFECTS, GROUP, DECISIONS = 10_000, 2_000, 100


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def crowd(out: Path) -> None:
    """Strew small areas and open joints of 24 vertices over the elevations, as proposals."""
    rng, turns = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 24, endpoint=False)
    walls = [one.grid for one in SurveyEditor(out).survey.surfaces.values() if one.sheet == "elevation"]
    areas = np.array([np.prod(grid.shape) * grid.pixel**2 for grid in walls])
    radius = np.sqrt(areas.sum() / DEFECTS) / 6
    with open_geopackage(out / GEOPACKAGE, write=True) as database:
        tables = editable_tables(database)
        for index, wall in enumerate(rng.choice(len(walls), DEFECTS, p=areas / areas.sum())):
            place = rng.uniform(*np.reshape(walls[wall].bounds, (2, 2)))
            xy = place + radius * rng.uniform(0.7, 1, (24, 1)) * np.column_stack(
                [np.cos(turns), np.sin(turns)]
            )
            layer, name, outline = (
                ("elevation_areas", "stain", shapely.MultiPolygon([shapely.Polygon(xy)]))
                if index % 4
                else ("elevation_cracks", "open_joint", shapely.MultiLineString([xy]))
            )
            tables[layer].insert({"class": name, "status": "proposed"}, outline)
    SurveyEditor(out).update({}, {})  # The first edit stores every row's sizes.


def main(out: Path, keep: Path | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if not (copy := keep or Path(scratch) / "out").exists():
            crowd(shutil.copytree(out, copy))
        editors: list[SurveyEditor] = []
        opening = cpu_seconds(lambda: editors.append(SurveyEditor(copy)))
        editor, defects = editors[0], editors[0].defects()

        def decide(start: int, stop: int) -> None:
            editor.update(
                {d.defect.defect_id: d.version for d in defects[start:stop]}, {"status": "accepted"}
            )

        def read_plainly() -> None:
            with closing(sqlite3.connect(copy / GEOPACKAGE)) as connection:
                for table in ("elevation_areas", "elevation_cracks", "fieldkit_ledger"):
                    connection.execute(f"SELECT * FROM {table}").fetchall()

        decide(0, 1)  # This reads the relief.
        one = cpu_seconds(lambda: [decide(i, i + 1) for i in range(1, DECISIONS + 1)]) / DECISIONS
        group = cpu_seconds(lambda: decide(DECISIONS + 1, DECISIONS + 1 + GROUP))
        poll, peer = cpu_seconds(lambda: editor.changes_since(editor.revision)), cpu_seconds(read_plainly)
        print(
            f"Listing {len(defects):,} defects: {opening:.2f} CPU-s, {opening / peer:.0f} times plain SQLite"
        )
        print(f"One decision: {1000 * one:.1f} ms. {GROUP:,} at once: {group:.2f} s.")
        print(f"Looking for changes, just after a write: {1000 * poll:.0f} ms")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
