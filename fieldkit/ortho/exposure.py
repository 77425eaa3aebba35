"""This module compensates for exposure, white balance and vignetting across a flight."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from fieldkit.core.arrays import Array
from fieldkit.core.camera import Lens
from fieldkit.core.tasks import run_tasks
from fieldkit.dense.surfels import Surfels
from fieldkit.ortho.light import white_balance
from fieldkit.ortho.settings import OrthoSettings
from fieldkit.ortho.sharpness import estimate_blur_px
from fieldkit.read.photo_cache import load_photo
from fieldkit.read.photos import decode_photo
from fieldkit.surfaces.visibility import Visibility, find_in_view

_THUMBNAIL_PX = 256
_SAMPLES_A_PHOTO = 800
_USABLE = (12, 245)  # grey levels that are neither noise nor clipped


@dataclass(frozen=True)
class ExposureCorrection:
    """A correction multiplies one photo's pixel values, which under a power law changes its exposure."""

    lens: Lens
    log_gain: Array  # for red, green and blue
    vignette: Array  # log gain per squared and per fourth-power radius
    thumbnail: Array
    blur_px: float
    softness: float = 1  # how many times as blurred as the flight's usual photo, if more

    def gain(self, column: Array, row: Array) -> Array:
        falloff = _radial_terms(self.lens, column, row) @ self.vignette
        return np.exp(falloff[..., None] + self.log_gain).astype(np.float32)

    def colour(self, column: Array, row: Array) -> Array:
        """Return the blurred, uncorrected colour at positions in the full-size photo."""
        scale = self.thumbnail.shape[1] / self.lens.width
        rows = np.clip((row + 0.5) * scale, 0, self.thumbnail.shape[0] - 1).astype(np.intp)
        columns = np.clip((column + 0.5) * scale, 0, self.thumbnail.shape[1] - 1).astype(np.intp)
        return self.thumbnail[rows, columns].astype(np.float32)


def solve_exposures(
    visibility: Visibility, surfels: Surfels, settings: OrthoSettings, workers: int | None
) -> list[ExposureCorrection]:
    """Return the corrections under which all photos agree best on the colour of the same spots."""
    cameras = visibility.cameras
    smooth = np.flatnonzero(surfels.roughness <= np.median(surfels.roughness))
    spots = smooth[:: max(len(smooth) // (_SAMPLES_A_PHOTO * len(cameras)), 1)]
    xyz_local = surfels.xyz_local[spots]

    def observe(index: int) -> tuple[ExposureCorrection, Array]:
        camera = cameras[index]
        thumbnail = cv2.GaussianBlur(load_photo(camera, _THUMBNAIL_PX), (0, 0), 1)
        blur_px = estimate_blur_px(decode_photo(camera.path, grey=True))
        plain = ExposureCorrection(camera.lens, np.zeros(3), np.zeros(2), thumbnail, blur_px)
        own = spots[find_in_view(camera, xyz_local)]
        seen = visibility.observe(index, surfels.xyz_local[own])
        colour = plain.colour(seen.column, seen.row)
        good = seen.visible & (np.abs((seen.towards * surfels.normal[own]).sum(1)) > 0.3)
        good &= (colour.min(1) > _USABLE[0]) & (colour.max(1) < _USABLE[1])
        terms = _radial_terms(camera.lens, seen.column[good], seen.row[good])
        return plain, np.column_stack([own[good], np.full(good.sum(), index), terms, np.log(colour[good])])

    plain, rows = zip(*run_tasks(observe, range(len(cameras)), "Evening out exposure", workers), strict=True)
    lenses = list(dict.fromkeys(camera.lens for camera in cameras))
    lens_of = np.array([lenses.index(camera.lens) for camera in cameras])
    observations = np.concatenate(rows)
    log_gains, vignettes = _solve(observations, lens_of)
    log_gains += white_balance(observations[:, 4:] + log_gains[observations[:, 1].astype(int)], settings)
    # The estimate of blur varies a little with what a photo shows.
    tolerated_px = 1.25 * float(np.median([one.blur_px for one in plain]))
    return [
        replace(one, log_gain=log_gain, vignette=vignettes[lens], softness=max(one.blur_px / tolerated_px, 1))
        for one, log_gain, lens in zip(plain, log_gains, lens_of, strict=True)
    ]


def _radial_terms(lens: Lens, column: Array, row: Array) -> Array:
    """Return powers of the radius, less their mean over a frame, so that the correction keeps brightness."""
    squared_px = (column - lens.cx) ** 2 + (row - lens.cy) ** 2
    r2 = np.minimum(squared_px * 4 / (lens.width**2 + lens.height**2), 1)
    return np.stack([r2 - 1 / 3, r2**2 - 0.16], axis=-1)


def _solve(observations: Array, lens_of: Array) -> tuple[Array, Array]:
    """Solve for gains and vignetting by robust least squares on successive observations of each spot."""
    shuffled = np.random.default_rng(0).permutation(observations)
    observations = shuffled[np.argsort(shuffled[:, 0], kind="stable")]
    photo, terms, log_colour = observations[:, 1].astype(int), observations[:, 2:4], observations[:, 4:]
    photos, count = len(lens_of), len(observations)
    unknowns = photos + 2 * (lens_of.max() + 1)
    columns = np.column_stack([photo, photos + 2 * lens_of[photo], photos + 2 * lens_of[photo] + 1])
    values = np.column_stack([np.ones(count), terms]).ravel()
    design = sparse.csr_array((values, columns.ravel(), 3 * np.arange(count + 1)), shape=(count, unknowns))
    first = np.flatnonzero(observations[1:, 0] == observations[:-1, 0])
    design, difference = design[first] - design[first + 1], log_colour[first + 1] - log_colour[first]
    # A slight pull towards no change settles the overall level, and any photo that overlaps none.
    pull = sparse.diags_array(np.where(np.arange(unknowns) < photos, 0.01, 0.5))
    weight = np.ones(len(first))
    for _ in range(6):
        weighted = design.T @ sparse.diags_array(weight)
        solution = spsolve((weighted @ design + pull).tocsc(), weighted @ difference)
        weight = 1 / (1 + ((design @ solution - difference) ** 2).mean(1) / 0.04**2)
    return solution[:photos], solution[photos:].mean(1).reshape(-1, 2)
