"""Align herz-jesu as it is, and with a third of its photos turned in their pixels and saved again.

python benchmarks/turned.py
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image

from fieldkit.align.settings import AlignSettings
from fieldkit.align.stage import align_flight
from fieldkit.read.flight import read_flight

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from align.church import camera_error


def main() -> None:
    church = Path(os.environ["FIELDKIT_DATA"]) / "flights/herz-jesu"
    with tempfile.TemporaryDirectory() as scratch:
        turned = Path(
            shutil.copytree(church / "images", Path(scratch, "turned"), copy_function=shutil.copyfile)
        )
        for index, path in enumerate(sorted(turned.iterdir())[1::3]):
            with Image.open(path) as image:
                image.rotate(90 * (index % 3 + 1), expand=True).save(path, quality=85)
        for folder in (church / "images", turned):
            alignment = align_flight(read_flight(folder), AlignSettings())
            rms_m, _ = camera_error(church, [int(c.name[:4]) for c in alignment.cameras], alignment.centres)
            print(f"{folder.name}: {len(alignment.cameras)} cameras, {1000 * rms_m:.1f} mm RMS")


if __name__ == "__main__":
    main()
