"""How the whole job grows from 15 photos of 20 MP to 150, on a rendered flight over rolling ground.

python benchmarks/large_flight.py [FOLDER]      FOLDER keeps the flights and the results; needs Linux
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from cold import empty_cache
from PIL import ExifTags, Image

SIZE_PX, FOCAL_PX = (5472, 3648), 3952
HEIGHT_M, ALONG_M, ACROSS_M = 30, 6, 12  # overlaps of 78% and 71%
TEXEL_M, GRAIN_M = 0.03, 0.01
COARSE = 16  # the ground is smooth, so only one ray in so many is traced


def fly(folder: Path, count: int) -> None:
    rng, strips = np.random.default_rng(0), round((count * ALONG_M / ACROSS_M) ** 0.5)
    length = -(-count // strips)
    shape = round((length * ALONG_M + 60) / TEXEL_M), round((strips * ACROSS_M + 60) / TEXEL_M)
    ground = 118 + 20 * sum(
        cv2.resize(rng.standard_normal(np.floor_divide(shape, size), np.float32), shape[::-1])
        for size in (3, 7, 17, 41)
    )
    ground, grain = ground.clip(0, 235).astype(np.uint8), rng.integers(0, 20, (2000, 2000), np.uint8)
    rays = np.meshgrid(
        *((np.arange(COARSE / 2, side, COARSE, dtype="f4") - side / 2) / FOCAL_PX for side in SIZE_PX)
    )
    exif, lines = Image.Exif(), ["EPSG:32632"]
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 26
    folder.mkdir(parents=True)
    for index in range(count):
        strip, step = divmod(index, length)
        east, south = 30 + strip * ACROSS_M, 30 + (length - 1 - step if strip % 2 else step) * ALONG_M
        depth = np.float32(HEIGHT_M)
        for _ in range(5):
            x, y = east + rays[0] * depth, south + rays[1] * depth
            depth = HEIGHT_M - 2 * np.sin(x / 7) * np.cos(y / 9)
        grey = sum(
            cv2.remap(
                texture, cv2.resize(np.dstack([x, y]) / texel_m, SIZE_PX), None, cv2.INTER_LINEAR,
                borderMode=cv2.BORDER_WRAP,
            )
            for texture, texel_m in ((ground, TEXEL_M), (grain, GRAIN_M))
        )  # fmt: skip
        Image.fromarray(grey).convert("RGB").save(folder / f"{index:04}.jpg", quality=90, exif=exif)
        position = np.array([456000 + east, 5421000 - south, HEIGHT_M]) + rng.normal(0, 0.5, 3)
        lines.append(" ".join([f"{index:04}.jpg", *map(str, position)]))
    (folder / "geo.txt").write_text("\n".join(lines), encoding="utf-8")


def cpu_seconds(folder: Path, count: int) -> float:
    if not (flight := folder / f"flight-{count}").exists():
        fly(flight, count)
    empty_cache()
    out, started = Path(tempfile.mkdtemp(dir=folder)), time.perf_counter()
    command = [sys.executable, "-m", "fieldkit", "inspect", flight, "-o", out]
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    first_s = time.perf_counter() - started
    assert not status, "The run failed."
    stages = json.loads((out / "run.json").read_bytes())["stage_seconds"]
    spent_s, peak_gb = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    print(f"{count} photos: {first_s:.0f} s, {spent_s:.0f} CPU-s, {peak_gb:.2f} GB")
    print(", ".join(f"{stage} {took:.0f} s" for stage, took in stages.items()))
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    print(f"Unchanged, again: {(time.perf_counter() - started) / first_s:.1%} of that time", flush=True)
    return spent_s


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        few_s, many_s = (cpu_seconds(Path((sys.argv[1:] or [scratch])[0]), count) for count in (15, 150))
    print(f"Ten times the photos take {many_s / few_s:.1f} times the processor time")
