"""How the whole job grows with the flight, on a rendered building with the same wall area for each photo.

python benchmarks/large_flight.py                       150 and 1,500 photos of 640 px; needs Linux
python benchmarks/large_flight.py 60 150 --width 5472   photos of 22 MP
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import shapely
from cold import empty_cache
from PIL import ExifTags, Image

from fieldkit import open_survey
from fieldkit.core.similarity import fit_similarity_ransac
from fieldkit.survey.photo import SurveyPhoto
from fieldkit.synth.site.cameras import GimbalPose, look_at
from fieldkit.synth.site.rasteriser import rasterise

STANDOFF_M, STOREY_M, WALL_M2_A_PHOTO = 6, 2, 1.6
BAY_M, PILASTER_M = 4, 0.3
FOCAL = 27 / 36  # of the photo's width
ORIGIN = np.array([456000, 5421000, 150])
COARSE_TEXEL_M = 0.025
SKY = (170, 200, 240)


def plan_flight(count: int) -> tuple[np.ndarray, list[GimbalPose]]:
    """Return the quads of the ground and the walls, and the poses of one orbit for each storey."""
    rng, storeys = np.random.default_rng(0), round((count / 15) ** 0.5)
    height_m = storeys * STOREY_M
    half = np.array([0.15, 0.1]) * count * WALL_M2_A_PHOTO / height_m
    body = shapely.box(*-half, *half)
    along = [np.arange(BAY_M / 2 - side, side - 1, BAY_M) for side in half]
    spots = [(x, side * half[1]) for x in along[0] for side in (-1, 1)]
    spots += [(side * half[0], y) for y in along[1] for side in (-1, 1)]
    pilasters = shapely.buffer(shapely.points(spots), PILASTER_M, cap_style="square")
    outline = shapely.get_coordinates(shapely.union_all([body, *pilasters]))
    quads = [[(x, y, 0) for x, y in shapely.get_coordinates(body.buffer(STANDOFF_M).envelope)[:4]]]
    quads += [[(*a, 0), (*b, 0), (*b, height_m), (*a, height_m)] for a, b in pairwise(outline)]
    orbit, poses = body.buffer(STANDOFF_M).exterior, []
    for turns in np.arange(count) * storeys / count:
        station = orbit.interpolate(turns % 1, normalized=True)
        ends = shapely.get_coordinates(shapely.shortest_line(station, body))
        centre, target = np.column_stack([ends, (turns // 1 + np.array([1, 0.5])) * STOREY_M])
        poses.append(look_at(centre + rng.normal(0, 0.15, 3), target + rng.normal(0, 0.15, 3)))
    return np.array(quads, float), poses


def mottle(side: int, sizes: tuple[int, ...], contrast: float) -> np.ndarray:
    rng = np.random.default_rng(side)
    layers = (rng.standard_normal((side // size,) * 2, np.float32) for size in sizes)
    return contrast * sum(cv2.resize(layer, (side, side), interpolation=cv2.INTER_CUBIC) for layer in layers)


def fly(folder: Path, count: int, width: int) -> None:
    (quads, poses), shape, focal_px = plan_flight(count), (width * 3 // 4, width), FOCAL * width
    # The textures repeat at different intervals, so that their sum never does.
    textures = [(mottle(side, (8, 20), 5), COARSE_TEXEL_M) for side in (3001, 2203)]
    textures.append((mottle(2003, (2,), 3.5), STANDOFF_M / focal_px))
    x, y = np.meshgrid(*((np.arange(side, dtype="f4") - (side - 1) / 2) / focal_px for side in shape[::-1]))
    exif, lines, rng = Image.Exif(), ["EPSG:32632"], np.random.default_rng(1)
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = round(36 * FOCAL)
    (folder / "images").mkdir(parents=True)
    for index, pose in enumerate(poses):
        _, inverse_depth = rasterise(quads, pose, focal_px, shape)
        depth = 1 / np.maximum(inverse_depth, 0.01)
        east, north, up = (
            at + depth * (right * x + down * y + forward)
            for at, (right, down, forward) in zip(pose.centre.tolist(), pose.rotation.T.tolist(), strict=True)
        )
        u, v = east + north, east - north  # on a wall, both run along it, so height is added to one
        grey = 150 + sum(
            cv2.remap(texture, u / texel_m, (0.3 * v + up) / texel_m, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
            for texture, texel_m in textures
        )
        rgb = cv2.merge([cv2.convertScaleAbs(grey, alpha=tint) for tint in (1.05, 1, 0.92)])
        rgb[inverse_depth <= 0] = SKY
        Image.fromarray(rgb).save(folder / f"images/{index:04}.jpg", quality=90, exif=exif)
        lines.append(" ".join([f"{index:04}.jpg", *map(str, ORIGIN + pose.centre + rng.normal(0, 0.5, 3))]))
    (folder / "geo.txt").write_text("\n".join(lines), encoding="utf-8")


def camera_error_m(photos: list[SurveyPhoto], count: int) -> float:
    """Return the RMS error of the solved cameras, after a similarity fit."""
    poses = plan_flight(count)[1]
    true = np.array([poses[int(Path(photo.name).stem)].centre for photo in photos])
    solved = np.array([photo.centre for photo in photos])
    solved -= solved.mean(0)
    fitted = fit_similarity_ransac(solved, true, np.zeros(3)).apply(solved)
    return float(np.sqrt(((fitted - true) ** 2).sum(1).mean()))


def cpu_seconds(folder: Path, count: int, width: int, gps: bool) -> float:
    if not (flight := folder / f"building-{count}-{width}").exists():
        fly(flight, count, width)
    empty_cache()
    out, started = Path(tempfile.mkdtemp(dir=folder)), time.perf_counter()
    command = [
        sys.executable,
        "-m",
        "fieldkit",
        "inspect",
        flight,
        "-o",
        out,
        "--geo",
        "auto" if gps else "none",
    ]
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    first_s = time.perf_counter() - started
    assert not status, "The run failed."
    record = json.loads((out / "run.json").read_bytes())
    spent_s, peak_gb = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    print(f"{count} photos: {first_s:.0f} s, {spent_s:.0f} CPU-s, {peak_gb:.2f} GB")
    print(", ".join(f"{stage} {took:.0f} s" for stage, took in record["stage_seconds"].items()))
    used = [photo for photo in open_survey(out).photos if photo.used]
    print(f"{len(used)} aligned, to {1000 * camera_error_m(used, count):.0f} mm RMS", flush=True)
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    print(f"Unchanged, again: {(time.perf_counter() - started) / first_s:.1%} of that time", flush=True)
    return spent_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("counts", nargs="*", type=int, default=[150, 1500])
    parser.add_argument("--width", type=int, default=640, help="of a photo, in pixels")
    parser.add_argument("--no-gps", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder for the flights and the results")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        spent_s = [
            cpu_seconds(asked.keep or Path(scratch), n, asked.width, not asked.no_gps) for n in asked.counts
        ]
    photos, cpu = (values[-1] / values[0] for values in (asked.counts, spent_s))
    print(f"{photos:.1f} times the photos take {cpu:.1f} times the processor time")


if __name__ == "__main__":
    main()
