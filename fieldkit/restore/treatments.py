"""This module paints the treatments that are not a plain reconstruction. Colours are RGB in 0..1.

Grain and strokes depend only on a pixel's place on the wall, so neighbouring blocks agree on them.
"""

from functools import cache

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.masks import dilate_disk, distance_to
from fieldkit.core.pixels import pick
from fieldkit.restore.boxes import blur_where, ramp
from fieldkit.restore.prefill import downsample_known, membrane_fill, resize

_NOISE_PX = 509  # the period of the grain
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_LIME = np.array([0.80, 0.77, 0.70], np.float32)
_STROKE_PX = (18, 3)
_PIGMENTS = np.array([[1, -0.4, -0.55], [0.3, 0.25, -1], [-0.9, 0.2, 0.9], [-0.4, -0.05, 0.65]], np.float32)
_STAIN_PX = 17  # Marks under half as wide as this are the stone's own detail.
_DESIGN_PX = 40
_DESIGN_CONTRASTS = (0.11, 0.17)  # of the broad shapes on clean wall: masonry has less, and ornament more
_FAINT_STAIN = 0.15
_BRIGHTEST = 1.8  # times the usual brightness of the clean wall: what is paler, such as sky, is not wall
_BROAD_PX = 3  # the side of a cell of the clean colour
_SAMPLES = 5000  # of the clean wall, for the range of its colours
_BLACK = 0.03  # is added before a logarithm is taken
_GREY = np.full((3, 3), 1 / 3, np.float32)  # gives each band the mean of all
_OPPONENT = np.array([[1, 1, 1] / np.sqrt(3), [1, 0, -1] / np.sqrt(2), [-1, 2, -1] / np.sqrt(6)], np.float32)


@cache
def _noise(sigma_px: float) -> Array:
    white = np.random.default_rng(round(10 * sigma_px)).standard_normal((_NOISE_PX, _NOISE_PX), np.float32)
    reach = int(4 * sigma_px) + 1
    smooth = cv2.GaussianBlur(np.pad(white, reach, "wrap"), (0, 0), sigma_px)[reach:-reach, reach:-reach]
    return smooth / smooth.std()


def _grain(box: Box, *sigmas_px: float) -> Array:
    """Return noise of about unit strength, with equal parts at these sizes."""
    noise = np.sum([_noise(sigma) for sigma in sigmas_px], axis=0) / len(sigmas_px) ** 0.5
    rows, columns = (np.arange(span.start, span.stop) % _NOISE_PX for span in box.slices)
    return noise.take(rows, axis=0).take(columns, axis=1)[..., None]


def float_render(rgb: Array, sound: Array, box: Box) -> Array:
    """Return the grain of a floated coat, which is as rough as the smoother stretches of the sound wall."""
    grey = rgb @ LUMA
    detail = np.abs(grey - cv2.GaussianBlur(grey, (0, 0), 2))[sound]
    roughness = min(1.5 * float(np.median(detail)), 0.025) if detail.size else 0.01
    return roughness * (_grain(box, 0.5, 1.0) + 0.35 * _grain(box, 4.0, 14.0))


def paint_neutral(tone: Array, infill: Array, box: Box) -> Array:
    """Return an even mortar, a little greyer and paler than ``tone``, and set just below the surface."""
    muted = 0.55 * tone + 0.3 * (tone @ LUMA)[..., None] + 0.15 * _LIME
    return (muted + 0.006 * _grain(box, 0.6)) * _edge_shade(infill, 0.12)


def paint_mortar(rgb: Array, joints: Array, sound: Array, box: Box) -> Array:
    """Return new pointing: lime, toned to the stone and to any pale joints nearby."""
    sampled = np.s_[::_BROAD_PX, ::_BROAD_PX]
    if not (near := (sound & dilate_disk(joints, 120))[sampled]).any():
        return np.broadcast_to(_LIME, rgb.shape)
    grey, colours = cv2.blur(rgb @ LUMA, (3, 3))[sampled], rgb[sampled][near]
    stone, ridge = np.median(colours, axis=0), grey - cv2.medianBlur(_to_bytes(grey), 11) / np.float32(255)
    colour = 0.3 * stone + 0.7 * _LIME * min(1.3 * float(stone @ LUMA) / float(_LIME @ LUMA), 1)
    if np.mean(pale := ridge[near] > 0.08) > max(float(np.mean(ridge[near] < -0.08)), 0.03):
        colour = (colour + np.median(colours[pale], axis=0)) / 2
    shade = (1 + 0.035 * _grain(box, 0.5, 1.5)) * _edge_shade(joints, 0.1)
    return cv2.merge([shade * float(band) for band in colour])


def _edge_shade(area: Array, strength: float) -> Array:
    return (1 - strength * ramp(distance_to(~area), 2.5, 0.5))[..., None]


def paint_tratteggio(reconstruction: Array, box: Box) -> Array:
    """Return fine upright strokes of separate colours, which blend into the reconstruction from afar."""
    length, width = _STROKE_PX
    rows, columns = np.ogrid[box.top : box.bottom, box.left : box.right]
    lane = columns // width
    along = rows + (length * _noise(0.1)[0, lane % _NOISE_PX]).astype(int)
    chance = _noise(0.1)[along // length % _NOISE_PX, lane % _NOISE_PX]
    pigment = _PIGMENTS[(lane + (chance > 0)) % len(_PIGMENTS)]
    colour = cv2.GaussianBlur(reconstruction, (0, 0), sigmaX=1.2, sigmaY=3)
    ground = (columns % width == 0) | (along % length == 0)
    between = ground - np.float32(1 - (1 - 1 / width) * (1 - 1 / length))
    return colour + np.sqrt(colour.clip(0.02, 1)) * (
        0.07 * pigment + (0.2 * between + 0.025 * chance)[..., None]
    )


def clean(rgb: Array, dirty: Array, expected: Array, known: Array) -> Array:
    """Return the colours of the ``dirty`` pixels: that of the clean wall, with their own detail.

    ``expected`` shows the clean wall where that is ``known``, or has been reconstructed. If nothing is
    known, it must give the colour everywhere.
    """
    near = known & dilate_disk(dirty, 48)
    if near.any():
        brightness = cv2.blur(expected @ LUMA, (5, 5))
        known = known & (brightness <= _BRIGHTEST * np.quantile(brightness[near], 0.7) + _BLACK)
        near &= known
    own, clean_wall = _read_broad_colours(rgb, dirty, expected, known, near)
    target, detail = pick(clean_wall, dirty), np.log(pick(rgb, dirty) + _BLACK) - own
    # A stain changes colours in one direction. What differs in any other is the stone's, such as a red block.
    stain = (own - target).mean(axis=0)
    stain += np.copysign(_FAINT_STAIN, stain.sum())  # A faint one has no sure hue, and is taken for grey.
    stain /= np.linalg.norm(stain)
    stone = own - target - ((own - target) @ stain)[..., None] * stain
    detail += 0.7 * (detail @ _GREY - detail)  # Fine specks of hue are dirt too.
    if not near.any():
        return np.exp(target + detail) - _BLACK
    # Dirt also speckles and blotches, so the result is held to what the clean wall nearby shows.
    samples = tuple(axis[:: len(axis) // _SAMPLES + 1] for axis in np.nonzero(near))
    usual = np.log(expected[samples] + _BLACK)
    stone = _limit(stone, usual - usual.mean(axis=0), 0.95)
    detail = _limit(detail, usual - clean_wall[samples], 0.99)
    return np.exp(np.minimum(target + stone + detail, np.quantile(usual, 0.995, axis=0))) - _BLACK


def _read_broad_colours(
    rgb: Array, dirty: Array, expected: Array, known: Array, near: Array
) -> tuple[Array, Array]:
    """Return the logarithm of the broad colour of the ``dirty`` pixels, and of the clean wall everywhere.

    If the wall ``near`` them has a bold design, its shapes are not dirt, so the colours are broader still.
    """
    at = Box.around(dirty, _STAIN_PX).slices
    own = pick(_log_median(rgb[at], _STAIN_PX), dirty[at])
    clean_wall = _spread_colour(expected, known | ~known.any())
    if near.any():
        logarithm = np.log(rgb + _BLACK)
        overall = blur_where(logarithm, near, _DESIGN_PX)
        contrast = np.median(np.abs(pick(clean_wall - overall, near)) @ _GREY[0])
        if design := float(np.interp(contrast, _DESIGN_CONTRASTS, (0, 1))):
            own += design * (pick(blur_where(logarithm, dirty, _DESIGN_PX), dirty) - own)
            clean_wall += design * (membrane_fill(overall, near) - clean_wall)
    return own, clean_wall


def _spread_colour(rgb: Array, known: Array) -> Array:
    """Return the logarithm of the broad colour of the ``known`` pixels, interpolated over the others."""
    size = -(-known.shape[1] // _BROAD_PX), -(-known.shape[0] // _BROAD_PX)
    small, shown = downsample_known(rgb, known, size, least_share=1e-3)
    broad = _log_median(membrane_fill(small, shown), _STAIN_PX // _BROAD_PX)
    return resize(membrane_fill(blur_where(broad, shown, 1), shown), known.shape[::-1], cv2.INTER_LINEAR)


def _log_median(rgb: Array, side: int) -> Array:
    """Return the logarithm of the broad colour, which follows the edge of a stain but ignores joints."""
    return np.log(cv2.medianBlur(_to_bytes(rgb), side) / np.float32(255) + _BLACK)


def _limit(changes: Array, usual: Array, share: float) -> Array:
    """Softly limit changes of brightness and hue to what this ``share`` of the ``usual`` stay within."""
    most = np.quantile(np.abs(usual @ _OPPONENT.T), share, axis=0).astype(np.float32) + 1e-3
    return (most * np.tanh(changes @ _OPPONENT.T / most)) @ _OPPONENT


def _to_bytes(values: Array) -> Array:
    return np.rint(255 * values.clip(0, 1)).astype(np.uint8)
