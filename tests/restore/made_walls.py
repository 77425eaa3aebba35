"""Small walls with a known look, and a quick way to restore them."""

import cv2
import numpy as np
from PIL import Image

from fieldkit.restore import Request, RestoreSettings, restore_image
from fieldkit.restore.outputs import read_fills

QUICK = RestoreSettings(views=1)


def plaster(shape=(96, 128), grain=12, seed=0):
    """RGB that shades from left to right, under a fine grain."""
    field = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), 1.0)
    shade = np.linspace(-25, 25, shape[1]) + grain * field / field.std()
    return (shade[..., None] + (170, 130, 90)).clip(0, 255).astype(np.uint8)


def holes(shape=(96, 128)):
    mask = np.zeros(shape, bool)
    mask[20:44, 30:60] = mask[70:72, 10:] = mask[:5, :5] = True
    return mask


def saved(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)
    return path


def restored(folder, rgb, mask, settings=QUICK, grow=False, guides=None, **request):
    """The restored picture, and what was reported."""
    image, marks, output = saved(folder / "in.png", rgb), saved(folder / "mask.png", mask), folder / "out.png"
    request = Request(settings, **{"workers": 1} | request)
    restoration = restore_image(image, marks, output, request, guides=guides, grow=grow)
    return np.asarray(Image.open(output)), restoration


def invented(folder):
    return np.asarray(Image.open(folder / "out.invented.png")) > 0


def roughness(rgb, where):
    grey = rgb.mean(axis=2)
    return (grey - cv2.GaussianBlur(grey, (0, 0), 2))[where].std()


def ornament(shape, seed=0, size=4):
    """Coloured blobs that never repeat."""
    field = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(*shape, 3)), (0, 0), size)
    return (130 + 70 * np.tanh(1.5 * field / field.std())).astype(np.uint8)


def disc(shape, row, column, radius):
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return np.hypot(rows - row, columns - column) < radius


def psnr(truth, fill, where):
    return cv2.PSNR(truth[where], fill[where])


def fills(folder):
    return read_fills(folder / "out.fills.json")
