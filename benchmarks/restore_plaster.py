"""How much damage the detector still finds in previews of lost plaster.

python benchmarks/restore_plaster.py FOLDER [TREATMENT]      with FIELDKIT_DATA set and the encoder installed

The walls are the eight of polyhaven-walls that have labelled losses. What the detector finds on each is
filled, with its discoloured edge, as in a survey. FOLDER keeps the masks and the previews.
"""

import logging
import os
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from fieldkit.core.arrays import Array
from fieldkit.core.classes import DEFECTS, Label
from fieldkit.detect.segment import segment_file
from fieldkit.detect.stages import DetectionModels
from fieldkit.pipeline import load_profile
from fieldkit.restore import Outputs, Request, restore_image

WALLS = ("damaged_plaster_*", "wall_bricks_plaster_*")


def find_damage(path: Path, output: Path, models: DetectionModels) -> Array:
    segment_file(path, output, models, None, 1)
    return np.isin(np.asarray(Image.open(output)), DEFECTS)


def main() -> None:
    folder, profile = Path(sys.argv[1]), load_profile()
    treatment = sys.argv[2] if sys.argv[2:] else profile.restore.choose_treatment(Label.PEELING.key)
    request = Request(profile.restore.model_copy(update={"treatment": treatment}), workers=1)
    models, counts = DetectionModels(profile.detect, None, profile.tiles), []
    folder.mkdir(parents=True, exist_ok=True)
    logging.disable(logging.WARNING)
    images = Path(os.environ["FIELDKIT_DATA"], "defects/polyhaven-walls/images")
    for path in sorted(path for name in WALLS for path in images.glob(name)):
        found, mask, preview, left = (
            folder / f"{path.stem}-{name}.png" for name in ("found", "mask", "preview", "left")
        )
        if not mask.exists():
            Image.fromarray(find_damage(path, found, models)).save(mask)
        restore_image(path, mask, preview, request, grow=True, overwrite=True)
        damage, filled = (
            find_damage(preview, left, models),
            np.asarray(Image.open(Outputs.beside(preview).invented)),
        )
        counts.append([np.count_nonzero(one) for one in (Image.open(mask), damage, damage & (filled > 0))])
        print(path.stem, "{:,} px before, {:,} after, {:,} of them in fills".format(*counts[-1]), flush=True)
    before, after, in_fills = np.sum(counts, axis=0)
    print(f"As {treatment}, {after / before:.1%} of the damage is left, {in_fills / before:.1%} in fills")


if __name__ == "__main__":
    main()
