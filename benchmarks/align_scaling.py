"""How the time to align grows with the number of photos, on a rendered nadir flight over rolling ground.

python benchmarks/align_scaling.py [PHOTOS]
"""

import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image
from threadpoolctl import threadpool_limits

from fieldkit.align.settings import AlignSettings
from fieldkit.align.stage import align_flight
from fieldkit.read.flight import read_flight

WIDTH_PX, HEIGHT_PX, FOCAL_PX = 1200, 900, 900
HEIGHT_M, ALONG_M, ACROSS_M, TEXEL_M = 30, 8, 14, 0.03


def fly(folder: Path, count: int) -> None:
    rng, strips = np.random.default_rng(0), round((count * ALONG_M / ACROSS_M) ** 0.5)
    length = -(-count // strips)
    shape = round((length * ALONG_M + 60) / TEXEL_M), round((strips * ACROSS_M + 60) / TEXEL_M)
    ground = sum(
        cv2.resize(rng.standard_normal(np.floor_divide(shape, size), np.float32), shape[::-1])
        for size in (3, 7, 17, 41)
    )
    rays = np.meshgrid(
        *((np.arange(side, dtype="f4") - side / 2) / FOCAL_PX for side in (WIDTH_PX, HEIGHT_PX))
    )
    exif, lines = Image.Exif(), ["EPSG:32632"]
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 26
    for index in range(count):
        strip, step = divmod(index, length)
        east, south = 30 + strip * ACROSS_M, 30 + (length - 1 - step if strip % 2 else step) * ALONG_M
        depth = np.float32(HEIGHT_M)
        for _ in range(5):
            x, y = east + rays[0] * depth, south + rays[1] * depth
            depth = HEIGHT_M - 2 * np.sin(x / 7) * np.cos(y / 9)
        grey = 128 + 30 * cv2.remap(ground, x / TEXEL_M, y / TEXEL_M, cv2.INTER_LINEAR)
        Image.fromarray(grey.clip(0, 255).astype(np.uint8)).convert("RGB").save(
            folder / f"{index:04}.jpg", exif=exif
        )
        position = np.array([456000 + east, 5421000 - south, HEIGHT_M]) + rng.normal(0, 0.5, 3)
        lines.append(" ".join([f"{index:04}.jpg", *map(str, position)]))
    (folder / "geo.txt").write_text("\n".join(lines), encoding="utf-8")


def seconds(count: int) -> float:
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1, "blas"):
        fly(Path(scratch), count)
        started = time.process_time()
        alignment = align_flight(read_flight(Path(scratch)), AlignSettings(), scratch=Path(scratch))
        spent = time.process_time() - started
    print(f"{len(alignment.cameras)} of {count} photos aligned in {spent:.0f} s of processor time")
    return spent


if __name__ == "__main__":
    few = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    few_s = seconds(few)
    print(f"Ten times the photos take {seconds(10 * few) / few_s:.1f} times as long")
