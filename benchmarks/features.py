"""Time every feature through each interface, on a small and a large input, beside an earlier release.

python benchmarks/features.py [--before PYTHON] [--size small|large] [--only FEATURE ...]
                              [--skip FEATURE ...] [--interface NAME ...] [--keep FOLDER]

PYTHON is an interpreter that has the earlier release. Each should have run once, so that nothing is compiled.
Any row can run alone: the survey that it needs is made first, untimed. FOLDER keeps the inputs and those
surveys for the next time. A row that fails is reported, the others still run, and the exit status is 1.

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
import traceback
from dataclasses import astuple, dataclass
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
FAILED = "failed"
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
FLIGHT = "inspect ../flight -o survey"


@dataclass(frozen=True)
class Row:
    feature: str
    interface: str
    job: str  # the arguments of the command or of the plugin's algorithm, or Python code
    is_new: bool = False  # The earlier release lacks it.

    @property
    def needs_survey(self) -> bool:
        return self.feature != "Flight" and "survey" in self.job


ROWS = [
    Row("Flight", "command", FLIGHT),
    Row("Flight, unchanged", "command", FLIGHT),
    Row("Report", "command", "report survey"),
    Row("Report", "Python", "from fieldkit import report; report('survey')", is_new=True),
    Row("Report", "QGIS", "report FOLDER=survey"),
    Row("Open a survey", "Python", "from fieldkit.review import read_results; read_results(Path('survey'))"),
    Row("Open a survey", "page", OPEN_PAGE, is_new=True),
    Row("Previews", "command", "restore survey"),
    Row("Compare", "command", "compare survey survey-again -o changes"),
    Row("Learn", "command", "learn survey", is_new=True),
    Row("Check", "command", "check ../flight"),
    Row("Mark", "command", "mark ../flight ../flight/gcp_list.txt"),
    Row("One photo", "command", "inspect ../photo.jpg --gsd-mm 2 -o picture"),
    Row("One photo", "Python", INSPECT),
    Row("One photo", "QGIS", "inspect FILE=../photo.jpg GSD_MM=2 OUTPUT=toolbox"),
    Row("Scan", "command", "inspect ../scan.laz -o scan"),
    Row("Close-ups", "command", "inspect ../close-ups --close-ups -o schedule", is_new=True),
    Row("Segment", "command", "segment ../photo.jpg -o masks"),
    Row("Restore an image", "command", "restore ../photo.jpg --mask ../mask.png -o restored.png"),
    Row("Denoise", "command", "denoise ../noisy.png -o denoised"),
    Row("Upscale", "command", "upscale ../part.png -o enlarged.tif"),
    Row("Richness", "command", "richness ../photo.jpg -o richness.tif"),
    Row("Ground", "command", "ground ../cloud.laz -o ground.laz"),
    Row("Ground", "QGIS", "ground INPUT=../cloud.laz OUTPUT=toolbox.laz DTM=dtm.tif"),
    Row("Doctor", "command", "doctor"),
]


def make_inputs(folder: Path, large: bool) -> None:
    source = DATA / "flights/ancient-wall"
    (flight := folder / "flight").mkdir(exist_ok=True)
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
    shutil.copyfile(
        DATA / "flights/fullsize/DJI_0020.JPG" if large else min(flight.glob("*.jpg")), folder / "photo.jpg"
    )
    (folder / "close-ups").mkdir(exist_ok=True)
    for path in sorted((DATA / "defects/bd3-samples/images").iterdir())[:: 1 if large else 10]:
        shutil.copyfile(path, folder / "close-ups" / path.name)
    shutil.copyfile(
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


def build_command(python: str, row: Row, folder: Path) -> list[str | Path]:
    fieldkit = [python, "-m", "fieldkit"]
    if row.interface == "QGIS":
        measure([*fieldkit, "qgis-plugin", "-o", "plugin.zip"], folder)
        return [*QGIS, "plugin.zip", *shlex.split(row.job)]
    if row.interface == "command":
        return [*fieldkit, *shlex.split(row.job)]
    return [python, "-c", f"from pathlib import Path\n{row.job}"]


def run_row(python: str, row: Row, inputs: Path, release: str) -> Cost:
    """Run a row in a new folder, which is empty or holds the flight's survey and cache as it left them."""
    folder, surveyed = inputs / release, inputs / f"{release}-surveyed"
    if row.needs_survey and not surveyed.exists():
        run_row(python, ROWS[0], inputs, release)
    shutil.rmtree(folder, ignore_errors=True)
    if row.needs_survey:
        shutil.copytree(surveyed, folder)
    folder.mkdir(exist_ok=True)
    os.environ["FIELDKIT_CACHE"] = str(folder / "cache")
    if row.feature == "Compare":
        shutil.copytree(folder / "survey", folder / "survey-again")
    if row.feature == "Learn":
        accept_areas(folder / "survey")
    cost = measure(build_command(python, row, folder), folder)
    if row.feature == "Flight":
        shutil.rmtree(surveyed, ignore_errors=True)
        folder.rename(surveyed)
    return cost


def compare_row(row: Row, before: str | None, inputs: Path) -> list[str]:
    """Return our figures, and their ratios to the earlier release's. A failure is the last cell."""
    cells = []
    try:
        now = run_row(sys.executable, row, inputs, "now")
        cells += [f"{now.wall_s:.1f}", f"{now.cpu_s:.1f}", f"{now.peak_gb:.2f}"]
        if before and not row.is_new:
            pairs = zip(astuple(now), astuple(run_row(before, row, inputs, "before")), strict=True)
            cells += [f"{ours / max(its, 1e-9):.2f}" for ours, its in pairs]
    except subprocess.CalledProcessError as error:
        traceback.print_exception(error, limit=0)
        cells.append(FAILED)
    return cells


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    features, interfaces = sorted({row.feature for row in ROWS}), sorted({row.interface for row in ROWS})
    parser.add_argument("--before", metavar="PYTHON")
    parser.add_argument("--size", nargs="+", choices=("small", "large"), default=("small", "large"))
    parser.add_argument("--only", nargs="+", choices=features, default=features, metavar="FEATURE")
    parser.add_argument("--skip", nargs="+", choices=features, default=(), metavar="FEATURE")
    parser.add_argument("--interface", nargs="+", choices=interfaces, default=interfaces)
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    options, failures = parser.parse_args(), 0
    wanted = set(options.only) - set(options.skip)
    rows = [row for row in ROWS if row.feature in wanted and row.interface in options.interface]
    print("| Input | Feature | Interface | Seconds | CPU s | GB | Ratio of time | Of CPU time | Of memory |")
    print("|---" * 9 + "|")
    for size in options.size:
        with tempfile.TemporaryDirectory() as scratch:
            if not (inputs := Path(options.keep or scratch, size).resolve()).exists():
                (draft := inputs.with_suffix(".draft")).mkdir(parents=True, exist_ok=True)
                make_inputs(draft, size == "large")
                draft.rename(inputs)
            for row in rows:
                cells = compare_row(row, options.before, inputs)
                failures += FAILED in cells
                print(
                    f"| {' | '.join([size, row.feature, row.interface, *cells, *[''] * 6][:9])} |", flush=True
                )
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
