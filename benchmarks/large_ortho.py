"""An orthophoto of over 4 GB through the whole job and the review page (synthetic; not on Windows).

python benchmarks/large_ortho.py       needs 11 GB free in the temporary folder, for a few minutes

The pixels are noise, which does not compress, and are made as the job copies them. One crack lies in the
last block of the file, beyond what a classic TIFF can address. Only the area round it is searched.
Nothing is denoised, and no preview is made, since that would be a second file of this size.
"""

import argparse
import json
import resource
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch
from urllib.parse import parse_qs, urljoin, urlsplit
from urllib.request import urlopen

import cv2
import numpy as np
import rasterio
import shapely
from cold import empty_cache

from fieldkit.core.boxes import Box
from fieldkit.core.progress import reporting_to
from fieldkit.core.raster import Grid, window
from fieldkit.pipeline import Options, inspect
from fieldkit.server import ReviewServer

WALL_PX, CRACK_PX, PIXEL_M, CRS = 768, 500, 0.002, "EPSG:32631"
PROFILE = "[detect]\ndenoise = false\n[restore]\npreviews = false\n"
RANDOM = np.random.default_rng(0)
NOISE = cv2.cvtColor(RANDOM.integers(0, 256, (2048, 2048, 3), np.uint8), cv2.COLOR_RGB2RGBA)


def cracked_wall() -> np.ndarray:
    grey = 170 + cv2.GaussianBlur(RANDOM.normal(0, 12, (WALL_PX, WALL_PX)), (0, 0), 1)
    along = np.arange(130, 130 + CRACK_PX, 10)
    path = np.column_stack([along, 380 + RANDOM.normal(0, 4, len(along)).cumsum()]).astype(np.int32)
    drawn = cv2.polylines(grey.astype(np.uint8), [path], False, 50, 2, cv2.LINE_AA)
    return cv2.cvtColor(cv2.GaussianBlur(drawn, (0, 0), 0.7), cv2.COLOR_GRAY2RGBA)


def write_inputs(folder: Path, grid: Grid, corner: Box) -> tuple[Path, Path]:
    """Write a picture that has a size and no pixels, and the area to inspect."""
    picture, area, (rows, columns) = folder / "large.tif", folder / "area.geojson", grid.shape
    profile = {"count": 3, "dtype": "uint8", "crs": CRS, "transform": grid.transform}
    rasterio.open(picture, "w", "GTiff", columns, rows, tiled=True, sparse_ok=True, **profile).close()
    geometry = shapely.box(*grid.part(corner).bounds).buffer(-0.1, join_style="mitre").__geo_interface__
    feature = {"type": "Feature", "properties": {}, "geometry": geometry}
    named = {"type": "name", "properties": {"name": CRS}}
    area.write_text(json.dumps({"type": "FeatureCollection", "crs": named, "features": [feature]}))
    return picture, area


@contextmanager
def print_cost(description: str, _total: int | None = None):
    began = time.process_time()
    yield lambda _done: None
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    if (cpu_s := time.process_time() - began) > 1:
        print(f"{description}: {cpu_s:.0f} s of CPU, peak so far {peak / 1e9:.2f} GB", flush=True)


def fetch_from_review(out: Path, box: Box, step: int) -> np.ndarray:
    server = ReviewServer(out)
    (thread := threading.Thread(target=server.run)).start()
    [key] = parse_qs(urlsplit(server.address).query)["key"]
    query = f"box={box.left},{box.top},{box.right},{box.bottom}&step={step}"
    try:
        with urlopen(urljoin(server.address, f"/{key}/surfaces/plan/ortho.jpg?{query}")) as reply:
            return cv2.imdecode(np.frombuffer(reply.read(), np.uint8), cv2.IMREAD_GRAYSCALE)
    finally:
        server.stop()
        thread.join()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--blocks", type=int, default=32, help="the side, in blocks of 1,024 px")
    side = 1024 * parser.parse_args().blocks
    grid, wall = Grid(500_000, 5_000_000, PIXEL_M, (side, side)), cracked_wall()
    corner = Box(side - WALL_PX, side - WALL_PX, side, side)

    def make_pixels(_image, box: Box) -> np.ndarray:
        rgba = NOISE[: box.shape[0], : box.shape[1]].copy()
        if (box.bottom, box.right) == grid.shape:
            rgba[corner.within(box).slices] = wall
        return rgba

    empty_cache()
    with tempfile.TemporaryDirectory() as scratch:
        (picture, area), out = write_inputs(Path(scratch), grid, corner), Path(scratch, "out")
        (profile := Path(scratch, "plain.toml")).write_text(PROFILE)
        with (
            print_cost("The job"),
            reporting_to(print_cost),
            patch("fieldkit.ortho.imported._read_rgba", make_pixels),
        ):
            survey = inspect(picture, out, Options(profile, area=area))
        print(f"Seconds by stage: {survey.record.stage_seconds}, reports {survey.record.report_seconds}")
        path = out / "surfaces/plan/ortho.tif"
        with path.open("rb") as file, rasterio.open(path) as written:
            kind = "BigTIFF" if file.read(3) == b"II+" else "classic TIFF"
            print(
                f"{side:,} px a side: {path.stat().st_size / 2**30:.2f} GiB, {kind}, {written.overviews(1)}"
            )
            assert np.array_equal(written.read(1, window=window(corner)), wall[..., 0])
        found_m = sum(defect.length_m or 0 for defect in survey.defects if defect.is_crack)
        print(f"The crack spans {CRACK_PX * PIXEL_M:.2f} m, and {found_m:.2f} m were found")
        assert found_m and (out / "report.pdf").is_file()
        with print_cost("The review"):
            assert np.abs(fetch_from_review(out, corner, 1) - wall[..., 0].astype(int)).mean() < 3
            assert fetch_from_review(out, Box(0, 0, side, side), side // 512).shape == (512, 512)
        print("The last block reads back exactly, and the report and the review page show it")


if __name__ == "__main__":
    main()
