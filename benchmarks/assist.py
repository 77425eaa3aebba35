"""Time the review's tools on a synthetic wall of 400 megapixels with 10,000 defects.

Usage: python benchmarks/assist.py FOLDER

The wall is written into FOLDER once. The peer of each tool is reading one screen of the orthophoto.
Exits 1 if an outline or a line takes a second of CPU.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import psutil
import shapely

from fieldkit.align.alignment import Accuracy
from fieldkit.assist.likeness import Likeness
from fieldkit.assist.outlining import Outliner
from fieldkit.assist.pixels import OrthoVersion
from fieldkit.assist.tracing import trace_line
from fieldkit.core.boxes import block_grid
from fieldkit.core.raster import Grid
from fieldkit.core.shapes import Plane
from fieldkit.survey.defect import Defect
from fieldkit.survey.record import RunRecord, RunSettings, SurfaceRecord
from fieldkit.survey.survey import Survey
from fieldkit.write.raster import write_cog

GRID = Grid(0, 32, 0.002, (16_000, 25_000))
DEFECTS = 10_000


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def make_survey(folder: Path) -> Survey:
    rng, ortho = np.random.default_rng(0), folder / "surfaces/wall-01/ortho.tif"
    if not ortho.exists():
        blots = (cv2.resize(rng.integers(90, 200, (24, 24, 3), np.uint8), (2048, 2048)) for _ in range(8))
        textures = [cv2.cvtColor(one, cv2.COLOR_RGB2RGBA) for one in blots]
        boxes = block_grid(GRID.shape, 2048)
        blocks = ((box, textures[n % 8][box.within(box).slices]) for n, box in enumerate(boxes))
        write_cog(ortho, GRID.shape, GRID.transform, None, blocks)
    frame = Plane.facing(np.array([0, -1.0, 0]), np.zeros(3)).describe(np.zeros(3))
    frame |= {"offset": (0, 0), "left": 0, "top": GRID.top, "pixel": GRID.pixel}
    frame |= {"rows": GRID.shape[0], "columns": GRID.shape[1]}
    record = RunRecord(
        format_version=2, fieldkit="", finished="", inputs={}, settings=RunSettings(), crs_wkt=None,
        units="metres", accuracy=Accuracy("", ""),
        surfaces=[SurfaceRecord(id="wall-01", kind="wall", frame=frame)],
    )  # fmt: skip
    survey = Survey.from_record(folder, record, [])
    places = shapely.points(rng.uniform((1, 1), (49, 31), (DEFECTS, 2)))
    for number, shape in enumerate(shapely.buffer(places, rng.uniform(0.03, 0.3, DEFECTS))):
        survey.defects.append(Defect(str(number), "stain", "elevation_areas", "wall-01", shape))
    return survey


def main(folder: Path) -> None:
    survey, outliner, likeness = make_survey(folder), Outliner(), Likeness()
    on, ids = survey.surfaces["wall-01"], [defect.defect_id for defect in survey.defects]
    print(f"Loading, and a first view: {cpu_seconds(outliner.prepare, on, (1, 1, 3, 2)):.2f} CPU s")
    peer, clicks = cpu_seconds(OrthoVersion.of(on).read, Grid(9, 9, GRID.pixel, (768, 1366))), {}
    for width in (1, 8, 50):
        view = (25 - width / 2, 16 - width / 3, 25 + width / 2, 16 + width / 3)
        marks = [[(25, 16)], [(25 + width / 9, 16)]]
        clicks[f"First click, {width} m in view"] = cpu_seconds(outliner.outline, on, marks[:1], [], view)
        clicks[f"Next click, {width} m in view"] = cpu_seconds(outliner.outline, on, marks, [], view)
        clicks[f"A line of {width / 2:g} m"] = cpu_seconds(trace_line, on, [(5, 5), (5 + width / 2, 5)])
    sorting = {
        "Describing all defects by colour and form": cpu_seconds(likeness.prepare, survey),
        "Grouping them": cpu_seconds(likeness.groups, survey, ids),
        "Like this one": cpu_seconds(likeness.like, survey, "0", ids),
    }
    for name, seconds in (clicks | sorting).items():
        print(f"{name}: {seconds:.2f} CPU s, {seconds / peer:.0f} times the peer")
    print(f"Encoder: {outliner.has_encoder}. Memory: {psutil.Process().memory_info().rss / 1e9:.2f} GB")
    sys.exit(max(clicks.values()) >= 1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
