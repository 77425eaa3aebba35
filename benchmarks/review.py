"""Time the review page in headless Chromium, with 10,000 defects on a wall of 400 megapixels.

Usage: python benchmarks/review.py OUT KEEP

OUT is a survey of a flight with one wall, whose photos are at hand. The large wall repeats that one, with a
quarter of its cameras at each repeat. It is made in the folder KEEP (1.2 GB), or reused if it is there.
Each time is by the clock, so run this on a quiet machine. Exits 1 if a figure misses its limit.
"""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import numpy as np
import psutil
import rasterio
from playwright.sync_api import Page, sync_playwright
from review_editor import crowd

from fieldkit.core.boxes import block_grid
from fieldkit.review import read_results
from fieldkit.review.editor import SurveyEditor
from fieldkit.store.crops import photo_file
from fieldkit.store.geopackage import open_geopackage
from fieldkit.store.manifest import write_values
from fieldkit.store.paths import Locations
from fieldkit.store.schema import GEOPACKAGE
from fieldkit.write.raster import write_cog

WALL_PX, DECISIONS, CLICKS = 400e6, 30, 5
RELIEF_CELLS = 9e6  # the most that a run gives a surface
THINKING_MS = 700  # between two decisions of a quick surveyor
# This presses a key, and returns the milliseconds until the next defect is drawn on both pictures.
NEXT_DEFECT = """async () => {
  const started = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "a", bubbles: true }));
  do await new Promise(requestAnimationFrame);
  while (document.querySelector("#single [aria-busy=true]"));
  return performance.now() - started;
}"""
GALLERY_IS_DRAWN = """() => {
  const seen = [...document.querySelectorAll(".card img")].filter((one) => one.y < innerHeight);
  return seen.length > 0 && seen.every((one) => one.naturalWidth);
}"""


def repeat_raster(source: Path, target: Path, repeats: tuple[int, int]) -> None:
    with rasterio.open(source) as small:
        pixels, whole = np.moveaxis(small.read(), 0, 2), np.multiply(small.shape, repeats)
        step = 1 if source.stem == "ortho" else int(np.ceil(np.sqrt(whole.prod() / RELIEF_CELLS)))
        rows, columns = (np.arange(0, side, step) % one for side, one in zip(whole, small.shape, strict=True))
        shape, transform = (len(rows), len(columns)), small.transform @ rasterio.Affine.scale(step)
        blocks = (
            (box, pixels[rows[box.slices[0]]][:, columns[box.slices[1]]]) for box in block_grid(shape, 1024)
        )
        kind = {"nodata": small.nodata, "categorical": source.stem == "coverage"}
        write_cog(target, shape, transform, small.crs.to_wkt(), blocks, **kind)


def enlarge(out: Path, keep: Path) -> None:
    survey = read_results(out)
    [wall], locations = survey.surfaces.values(), Locations(out, survey.record.id)
    (rows, columns), frame = wall.grid.shape, wall.record.frame
    across = round(np.sqrt(WALL_PX / rows / columns))
    repeats = int(np.ceil(WALL_PX / rows / columns / across)), across
    shutil.copytree(out, keep, ignore=shutil.ignore_patterns("*.tif", "*.laz"))
    for path in filter(None, map(wall.raster, ("ortho", "relief", "coverage", "hollows"))):
        repeat_raster(path, keep / path.relative_to(out), repeats)
    down, along = np.array(frame.axes)[[1, 0]] * wall.grid.pixel * [[-rows], [columns]]
    photos = [
        photo.replace(
            name=f"{row}-{column}-{photo.name}",
            path=str(photo_file(photo, locations)),
            centre=tuple(photo.centre + row * down + column * along),
        )
        for row, column in product(*map(range, repeats))
        for photo in survey.photos[::4]
    ]
    large = wall.record.replace(frame=frame.replace(rows=rows * repeats[0], columns=columns * repeats[1]))
    with open_geopackage(keep / GEOPACKAGE, write=True) as database:
        record = survey.record.replace(surfaces=[large], id="large-wall")
        write_values(database, {"record": record.to_json(), "photos": [one.to_json() for one in photos]})
    SurveyEditor(keep).update({}, {})  # This upgrades the layers of an older survey.
    crowd(keep)
    shutil.copy(keep / GEOPACKAGE, keep / "undecided.gpkg")


@contextmanager
def serving(folder: Path) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "fieldkit", "review", str(folder), "--no-browser"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip(), server
        finally:
            server.terminate()


def time_outlines(page: Page) -> list[float]:
    """Click at a new place each time, after a moment to aim, and then click again to add to the area."""
    seconds = []
    for _ in range(CLICKS):
        page.keyboard.press("i")
        page.keyboard.press("ArrowRight")
        for key in "ezo":
            page.keyboard.press(key)
        page.wait_for_timeout(THINKING_MS)
        for x in (600, 625):
            started = time.perf_counter()
            with page.expect_response("**/tools/outline*"):
                page.mouse.click(x, 400)
            seconds.append(time.perf_counter() - started)
    return seconds


def main(out: Path, keep: Path) -> int:
    if not keep.exists():
        enlarge(out, keep)
    shutil.copy(keep / "undecided.gpkg", keep / GEOPACKAGE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(300_000)
        started = time.perf_counter()
        with serving(keep) as (address, server):
            listening, start_cpu_s = time.perf_counter(), sum(server.cpu_times()[:2])
            page.goto(address)
            page.wait_for_function(GALLERY_IS_DRAWN, polling=50)
            open_s = time.perf_counter() - listening
            print(
                f"The command prints its address after {listening - started:.1f} s ({start_cpu_s:.1f} CPU-s)."
            )

            page.keyboard.press("Enter")
            next_s = []
            for _ in range(DECISIONS):
                page.wait_for_timeout(THINKING_MS)
                next_s.append(page.evaluate(NEXT_DEFECT) / 1000)
            outline_s = time_outlines(page)
            page.keyboard.press("Enter")
            page.wait_for_selector("#defect-status.accepted")
            page.keyboard.press("g")
            with page.expect_response("**/order*"):
                page.select_option("#filter-sort", "likeness")
            status = Path(f"/proc/{server.pid}/status").read_text()
            peak_gb = int(status.partition("VmHWM:")[2].split()[0]) / 1e6
    figures = [
        ("Opening the page, s", [open_s], 3),
        ("The next defect, s", next_s, 0.1),
        ("An outline after a first click, s", outline_s[::2], 1),
        ("An outline after a further click, s", outline_s[1::2], 1),
        ("The server's peak memory, GB", [peak_gb], 2),
    ]
    for name, values, limit in figures:
        print(f"{name}: median {statistics.median(values):.3f}, worst {max(values):.3f} (limit {limit})")
    return int(any(max(values) > limit for _, values, limit in figures))


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
