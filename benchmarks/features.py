"""Time every feature through each interface, on a small and a large input, beside an earlier release.

python benchmarks/features.py [--before PYTHON] [--size small|large] [--only FEATURE ...]

PYTHON is an interpreter that has the earlier release. Each should have run once, so that nothing is compiled.
It needs FIELDKIT_DATA, an idle machine, and QGIS for the plugin's rows. The large flight is the small one,
enlarged to 12 megapixels. Peers are in whole_job.py (pycolmap), ground.py (CSF), restore.py (OpenCV) and
orthority_peer.py. review.py times the page's single actions.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

import cv2
import laspy
import numpy as np
from PIL import Image
from timing import Cost, measure

from fieldkit.review.editor import SurveyEditor

DATA = Path(os.environ["FIELDKIT_DATA"])
QGIS = [
    os.environ.get("QGIS_PYTHON", "/usr/bin/python3"),
    Path(__file__).with_name("through_qgis.py").resolve(),
]
LARGE_PX = (4272, 2848)
OPEN_PAGE = """
import subprocess, sys, urllib.request
command = [sys.executable, "-m", "fieldkit", "review", "survey", "--no-browser"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        address = server.stdout.readline().strip()
        browser.open(address).read()
        browser.open(address.replace("?key=", "") + "/changes").read()
    finally:
        server.terminate()
"""
INSPECT = "from fieldkit.pipeline import *; inspect(Path('../photo.jpg'), Path('called'), Options(gsd_mm=2))"
# Each row is a feature, an interface and what it is given. Later rows work on what the first one wrote.
ROWS = [
    ("Flight", "command", "inspect ../flight -o survey"),
    ("Flight, unchanged", "command", "inspect ../flight -o survey"),
    ("Report", "command", "report survey"),
    ("Report", "Python", "from fieldkit import report; report('survey')"),
    ("Report", "QGIS", "report FOLDER=survey"),
    ("Open a survey", "Python", "from fieldkit.review import read_results; read_results(Path('survey'))"),
    ("Open a survey", "page", ""),
    ("Previews", "command", "restore survey"),
    ("Compare", "command", "compare survey survey-again -o changes"),
    ("Learn", "command", "learn survey"),
    ("Check", "command", "check ../flight"),
    ("Mark", "command", "mark ../flight ../flight/gcp_list.txt"),
    ("One photo", "command", "inspect ../photo.jpg --gsd-mm 2 -o picture"),
    ("One photo", "Python", INSPECT),
    ("One photo", "QGIS", "inspect FILE=../photo.jpg GSD_MM=2 OUTPUT=toolbox"),
    ("Scan", "command", "inspect ../scan.laz -o scan"),
    ("Close-ups", "command", "inspect ../close-ups --close-ups -o schedule"),
    ("Segment", "command", "segment ../photo.jpg -o masks"),
    ("Restore an image", "command", "restore ../photo.jpg --mask ../mask.png -o restored.png"),
    ("Denoise", "command", "denoise ../noisy.png -o denoised"),
    ("Upscale", "command", "upscale ../part.png -o enlarged.tif"),
    ("Richness", "command", "richness ../photo.jpg -o richness.tif"),
    ("Ground", "command", "ground ../cloud.laz -o ground.laz"),
    ("Ground", "QGIS", "ground INPUT=../cloud.laz OUTPUT=toolbox.laz DTM=dtm.tif"),
    ("Doctor", "command", "doctor"),
]


def make_inputs(folder: Path, large: bool) -> None:
    source = DATA / "flights/ancient-wall"
    (flight := folder / "flight").mkdir()
    for path in sorted((source / "images").iterdir()):
        with Image.open(path) as image:
            scale = LARGE_PX[0] / image.width if large else 1
            size = round(scale * image.width), round(scale * image.height)
            image.resize(size, Image.Resampling.BICUBIC).save(
                flight / path.name, quality=95, exif=image.getexif()
            )
    crs, *marks = (
        line.split() for line in (source / "gcp_list.txt").read_text(encoding="utf-8").splitlines()
    )
    lines = [
        crs,
        *(
            [*one[:3], *(f"{(float(at) + 0.5) * scale - 0.5:.1f}" for at in one[3:5]), *one[5:]]
            for one in marks
        ),
    ]
    (flight / "gcp_list.txt").write_text("\n".join(map(" ".join, lines)), encoding="utf-8")
    shutil.copy(
        DATA / "flights/fullsize/DJI_0020.JPG" if large else min(flight.glob("*.jpg")), folder / "photo.jpg"
    )
    (folder / "close-ups").mkdir()
    for path in sorted((DATA / "defects/bd3-samples/images").iterdir())[:: 1 if large else 10]:
        shutil.copy(path, folder / "close-ups")
    shutil.copy(
        DATA / "clouds" / ("uav-bicol-campus/bicol.laz" if large else "isprs/samp21.laz"),
        folder / "cloud.laz",
    )
    scan = "clouds/uav-bicol-campus/bicol.laz" if large else "flights/heig-facade/pointcloud.las"
    laspy.read(DATA / scan).write(folder / "scan.laz")
    rng, rgb = np.random.default_rng(0), np.asarray(Image.open(folder / "photo.jpg"))
    mask = np.zeros(rgb.shape[:2], np.uint8)
    for column, row in rng.random((30 if large else 5, 2)) * mask.shape[::-1]:
        cv2.circle(mask, (int(column), int(row)), int(rng.integers(5, 90)), 255, -1)
    noisy = (rgb + 15 * rng.standard_normal(rgb.shape, np.float32)).clip(0, 255).astype(np.uint8)
    for name, pixels in ("mask", mask), ("noisy", noisy), ("part", rgb[: len(rgb) // 4, : rgb.shape[1] // 4]):
        Image.fromarray(pixels).save(folder / f"{name}.png", compress_level=1)


def accept_areas(out: Path) -> None:
    """Give ``learn`` some examples."""
    editor = SurveyEditor(out)
    areas = {one.defect.defect_id: one.version for one in editor.defects() if one.defect.shape == "area"}
    editor.update(dict(list(areas.items())[:3]), {"status": "accepted"})


def run_row(python: str, interface: str, job: str, folder: Path) -> Cost:
    os.environ["FIELDKIT_CACHE"], fieldkit = str(folder / "cache"), [python, "-m", "fieldkit"]
    if "photo.jpg" in job:  # Three rows do the same work.
        shutil.rmtree(folder / "cache", ignore_errors=True)
    if job.startswith("compare"):
        shutil.copytree(folder / "survey", folder / "survey-again")
    if job.startswith("learn") and python == sys.executable:
        accept_areas(folder / "survey")
    if interface == "QGIS":
        if not (folder / "plugin.zip").exists():
            measure([*fieldkit, "qgis-plugin", "-o", "plugin.zip"], folder)
        return measure([*QGIS, "plugin.zip", *shlex.split(job)], folder)
    if interface == "command":
        return measure([*fieldkit, *shlex.split(job)], folder)
    return measure([python, "-c", f"from pathlib import Path; {job}" if job else OPEN_PAGE], folder)


def compare_row(row: tuple[str, str, str], before: str | None, folder: Path) -> str:
    now = run_row(sys.executable, *row[1:], folder / "now")
    figures = [f"{now.wall_s:.1f}", f"{now.cpu_s:.1f}", f"{now.peak_gb:.2f}"]
    with suppress(subprocess.CalledProcessError):  # The earlier release lacks the feature.
        if then := before and run_row(before, *row[1:], folder / "before"):
            figures += [
                f"{ours / max(its, 1e-9):.2f}" for ours, its in zip(astuple(now), astuple(then), strict=True)
            ]
    return " | ".join([*row[:2], *figures, "", "", ""][:8])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--before", metavar="PYTHON")
    parser.add_argument("--size", nargs="+", choices=("small", "large"), default=("small", "large"))
    parser.add_argument("--only", nargs="+", choices={row[0] for row in ROWS}, metavar="FEATURE")
    options = parser.parse_args()
    print("| Input | Feature | Interface | Seconds | CPU s | GB | Ratio of time | Of CPU time | Of memory |")
    print("|---" * 9 + "|")
    for size in options.size:
        with tempfile.TemporaryDirectory() as scratch:
            make_inputs(folder := Path(scratch), size == "large")
            for release in ("now", "before"):
                (folder / release).mkdir()
            for row in ROWS:
                if row[0] in (options.only or row):
                    print(f"| {size} | {compare_row(row, options.before, folder)} |", flush=True)


if __name__ == "__main__":
    main()
