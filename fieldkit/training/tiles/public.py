"""The shipped model's diet: the public pictures that its walls are made of."""

from pathlib import Path

import numpy as np

from fieldkit.core.errors import InputError
from fieldkit.evaluate.samples import read_rgb
from fieldkit.synth.walls.photos import Photo, Stock
from fieldkit.training.common.files import training_photos


def read_stock(root: Path) -> Stock:
    """From the train rows of the folder that docs/data.md describes."""

    def photos(name: str, zoom: tuple[float, float], every: int = 1) -> list[Photo]:
        if not (root / name).is_dir():
            raise InputError(f"{root} has no {name}. --public needs the folder that docs/data.md describes.")
        paths = [path for path in training_photos(root / name)[::every] if "tile" not in path.stem.lower()]
        return [Photo(rgb, np.zeros(rgb.shape[:2], np.uint8), zoom) for rgb in map(read_rgb, paths)]

    return Stock(
        things=photos("art/getty-mosaics", (0.3, 2.5)) * 8 + photos("defects/cmp-facades", (0.3, 1.5)),
        masonry=photos("defects/wall-textures", (0.25, 1.2)) * 4
        + photos("defects/masonry-dais", (0.5, 1.2), 2),
        plain=photos("defects/crackseg-walls", (0.5, 1.4), 8),
    )
