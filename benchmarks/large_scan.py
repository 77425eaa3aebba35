"""Peak memory and time of drawing a large scan with no photos (not on Windows).

python benchmarks/large_scan.py SURVEY OUT --millions 20

The scan is made: its points lie at random on a finished survey's first surface, in its orthophoto's colours.
Its ground is that of the survey's cloud.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import laspy
import numpy as np
import rasterio
from cold import empty_cache

from fieldkit.review import read_results


def write_scan(path: Path, survey: Path, millions: int) -> None:
    surface, random = next(iter(read_results(survey).surfaces.values())), np.random.default_rng(0)
    with rasterio.open(surface.raster("ortho")) as ortho:
        rgba = np.moveaxis(ortho.read(), 0, 2)
    drawn, cloud = np.argwhere(rgba[..., 3]), laspy.read(survey / "cloud.laz")
    with laspy.open(path, "w", header=cloud.header, do_compress=False) as scan:
        scan.write_points(cloud.points[cloud.classification == 2])
        for _ in range(millions):
            pixels = random.choice(drawn, 10**6)
            xy_layer = surface.grid.to_xy(pixels[:, ::-1] + random.uniform(-0.5, 0.5, pixels.shape))
            points = laspy.ScaleAwarePointRecord.zeros(len(pixels), header=cloud.header)
            points.x, points.y, points.z = surface.to_site(xy_layer).T
            points.red, points.green, points.blue = rgba[*pixels.T, :3].T * np.uint16(257)
            scan.write_points(points)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("survey", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--millions", type=int, default=20)
    asked = parser.parse_args()
    empty_cache()
    with tempfile.TemporaryDirectory() as scratch:
        write_scan(scan := Path(scratch, "scan.las"), asked.survey, asked.millions)
        command = ["inspect", scan, "-o", asked.out, "--until", "ortho"]
        subprocess.run([sys.executable, "-m", "fieldkit", *command], check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"Peak {peak / 1e9:.2f} GB, {used.ru_utime + used.ru_stime:.0f} s of CPU")


if __name__ == "__main__":
    main()
