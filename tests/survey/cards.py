"""Small flights, made from a few of the demo's photos."""

import shutil

import numpy as np
from PIL import Image

from fieldkit.synth.site import load_scene, truth

TRUTH = truth(load_scene())
ORBIT = TRUTH.cameras[:16]


def facing(side, count):
    """The names of the photos that face one wall most squarely."""
    [wall] = [wall for wall in TRUTH.walls if wall.name == side]
    return sorted(c.name for c in sorted(ORBIT, key=lambda c: c.rotation[2] @ wall.normal_site)[:count])


def card(demo, folder, names, tags=True):
    folder.mkdir(parents=True)
    for name in names:
        if tags:
            shutil.copy(demo / "flight" / name, folder)
        else:
            Image.fromarray(np.asarray(Image.open(demo / "flight" / name))).save(folder / name, quality=92)
    return folder
