"""Inspect a video made from herz-jesu, in which five frames of six are blurred.

python benchmarks/video.py FOLDER
"""

import os
import sys
import time
from pathlib import Path

import numpy as np

from fieldkit.pipeline import inspect

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from align.church import camera_error, write_shaky_video
from survey.results import centres, sheets

WIDTH_PX, NUMBERS = 1536, range(14)


def main(folder: Path) -> None:
    church, video = Path(os.environ["FIELDKIT_DATA"]) / "flights/herz-jesu", folder / "card/DJI_0001.MP4"
    sharp = write_shaky_video(video, church, NUMBERS, WIDTH_PX)
    start = time.process_time()
    inspect(video, folder / "out")
    print(f"{time.process_time() - start:.0f} CPU seconds")
    solved = {int(name[-9:-2]) // 100: centre for name, centre in centres(folder / "out").items()}
    print(f"{len(solved)} of {6 * len(NUMBERS)} frames used, of which {len(solved.keys() & sharp)} are sharp")
    rms_m, scale = camera_error(church, [NUMBERS[n // 6] for n in solved], np.array(list(solved.values())))
    print(f"Cameras: {1000 * rms_m:.0f} mm RMS from the true ones, at {scale:.1%} of the true scale")
    for name, sheet in sheets(folder / "out").items():
        print(f"{name}: {sheet.row['inspected_m2']:.0f} m2 inspected")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
