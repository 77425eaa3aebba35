"""The upscaler against bicubic at 4x on the test mosaics, and whether it leaves a checkerboard.

FIELDKIT_DATA=... python benchmarks/upscale.py [MODEL]
"""

import os
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from fieldkit.evaluate.samples import read_rgb
from fieldkit.evaluate.splits import read_index
from fieldkit.tilework.upscaler import Upscaler

FOLDER = Path(os.environ["FIELDKIT_DATA"]) / "art/getty-mosaics"
SHRINKINGS = {"antialiased bicubic": Image.Resampling.BICUBIC, "area averaging": Image.Resampling.BOX}


def checkerboard(large: np.ndarray, truth: np.ndarray) -> float:
    """The RMS, in grey levels, of the part of the error that repeats every 4 pixels."""
    error = large.astype(np.float32) - truth
    return float(error.reshape(len(error) // 4, 4, -1, 4, 3).mean(axis=(0, 2, 4)).std())


def main(model: Path | None) -> None:
    upscaler = Upscaler(model)
    names = [row["id"] for row in read_index(FOLDER).values() if row["split"] == "test"]
    mosaics = [read_rgb(FOLDER / "images" / f"{name}.jpg") for name in names]
    mosaics = [rgb[: len(rgb) // 4 * 4, : rgb.shape[1] // 4 * 4].copy() for rgb in mosaics]
    for title, shrinking in SHRINKINGS.items():
        scores, seconds = [], 0.0
        for rgb in mosaics:
            small = np.array(Image.fromarray(rgb).resize((rgb.shape[1] // 4, len(rgb) // 4), shrinking))
            started = time.process_time()
            ours = upscaler.upscale(small)
            seconds += time.process_time() - started
            bicubic = cv2.resize(small, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
            scores.append([(cv2.PSNR(one, rgb), checkerboard(one, rgb)) for one in (bicubic, ours)])
        psnr, pattern = np.moveaxis(scores, 2, 0)
        pooled = -10 * np.log10(np.average(10 ** (-psnr / 10), 0, [rgb.size for rgb in mosaics]))
        print(f"Shrunk by {title} (bicubic, upscaler):")
        print(f"  mean PSNR {psnr.mean(0).round(2)}, pooled {pooled.round(2)}")
        print(f"  gains {dict(zip(names, np.diff(psnr)[:, 0].round(2).tolist(), strict=True))}")
        print(f"  worst checkerboard {pattern.max(0).round(3)}")
        print(f"  {seconds / sum(rgb.size / 3e6 for rgb in mosaics):.2f} CPU seconds a megapixel of output")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
