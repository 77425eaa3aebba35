"""This module selects, for each part of a surface, the one photo to render it from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.masks import dilate_disk, small_components
from fieldkit.core.raster import Grid, resample
from fieldkit.core.surface import Surface
from fieldkit.core.tasks import run_tasks
from fieldkit.ortho.exposure import ExposureCorrection
from fieldkit.ortho.light import shade_lift
from fieldkit.ortho.seams import NO_PHOTO, optimise_seamlines, pick_best_photo
from fieldkit.ortho.settings import OrthoSettings
from fieldkit.surfaces.relief import Relief
from fieldkit.surfaces.relief_occluder import ReliefOccluder
from fieldkit.surfaces.visibility import PointVisibility, Visibility

QUALITY_BANDS = ("pixel_size", "view_angle_deg", "views", "blur_px")
_MIN_COSINE = np.cos(np.radians(65))  # of a view that is good enough to inspect from
_MAX_COARSENESS = 2.5  # of its pixel, over the orthophoto's
_MIN_DRAWN_COSINE = np.cos(np.radians(83))
_MIN_GRAZING = np.cos(np.radians(78))
_MIN_VAGUE_COSINE = np.cos(np.radians(45))
_CELLS_A_PHOTO = 220  # across
_BEST_VIEWS, _FEWEST_VIEWS = 10, 3
_MAX_LAYERS = 25  # of boxes over a cell, on average
_OUTLIER_COLOUR = 0.3  # log ratio
_PROBE_STRIDE = 6  # cells between the probes that find where on the surface a photo falls
_TINT_BLUR_CELLS = 10
_MAX_PINHOLE_CELLS = 60


@dataclass(frozen=True)
class ViewSelection:
    """A view selection is a coarse raster over a surface that says which photo renders each cell."""

    grid: Grid
    photo: Array  # the index of the chosen camera, or NO_PHOTO
    well_seen: Array  # boolean: the view is clear, square and fine enough to inspect from
    quality: Array  # one band for each of QUALITY_BANDS
    gains: dict[int, tuple[Grid, Array]]  # by camera: what to multiply its pixels by


@dataclass(frozen=True)
class _View:
    box: Box
    score: Array  # how good the view would be with nothing in the way; 0 outside the frame
    clear_score: Array  # the same, but falling to 0 towards anything that hides
    good: Array
    cosine: Array
    pixel: Array
    gain: Array
    colour: Array  # with the gain applied


def select_views(
    surface: Surface,
    relief: Relief,
    visibility: Visibility,
    exposures: Sequence[ExposureCorrection],
    settings: OrthoSettings,
    workers: int | None,
) -> ViewSelection:
    cell_px = visibility.photo_side_px / _CELLS_A_PHOTO
    grid = relief.grid.coarser(max(round(cell_px * surface.grid.pixel / relief.grid.pixel), 1))
    views, counts, kept = _assess_views(surface, relief, grid, visibility, exposures, workers)
    consensus = _consensus_colour(grid, views)
    scores = {
        index: (view.box, view.clear_score * _agreement(view, consensus)) for index, view in views.items()
    }
    clear = pick_best_photo(grid.shape, scores)
    framed = pick_best_photo(grid.shape, {index: (view.box, view.score) for index, view in views.items()})
    # Foliage and noise in the cloud leave holes that no photo seems to see. They are drawn but not inspected.
    holes = small_components((clear == NO_PHOTO) & (framed != NO_PHOTO), _MAX_PINHOLE_CELLS)
    holes |= resample(relief.foliage, relief.grid, grid)
    allowed = {index: (box, score > 0.2 * views[index].score) for index, (box, score) in scores.items()}
    cost = _seamline_cost(consensus, relief, grid)
    photo = optimise_seamlines(np.where(holes, framed, clear), allowed, cost)
    well_seen, quality = np.zeros(grid.shape, bool), np.zeros((*grid.shape, len(QUALITY_BANDS)), np.float32)
    for index, view in views.items():
        chosen, bands = photo[view.box.slices] == index, quality[view.box.slices]
        well_seen[view.box.slices] |= view.good & chosen
        bands[chosen, 0], bands[chosen, 3] = view.pixel[chosen], exposures[index].blur_px
        bands[chosen, 1] = np.degrees(np.arccos(np.minimum(view.cosine[chosen], 1)))
        bands[..., 2] += view.good
    assessed = quality[..., 2]  # Only the best few views of a cell were assessed, but all were counted.
    quality[..., 2] = np.where(assessed < kept, assessed, np.maximum(assessed, counts))
    quality[photo == NO_PHOTO] = np.nan
    lift = shade_lift(consensus) if settings.lift_shade else np.ones(grid.shape, np.float32)
    return ViewSelection(grid, photo, well_seen, quality, _blend_gains(grid, photo, views, consensus, lift))


def score_view(
    seen: PointVisibility, outward: Array, surface: Surface, softness: float
) -> tuple[Array, Array, Array]:
    """Return a view's score, whether it is good enough to inspect from, and the cosine of its angle."""
    cosine = np.einsum("...i,...i", seen.towards, outward)
    coarseness = softness * seen.pixel / surface.grid.pixel
    good = seen.visible & (cosine > _MIN_COSINE) & (coarseness < _MAX_COARSENESS * np.sqrt(np.abs(cosine)))
    drawable = seen.framed & (cosine > _MIN_DRAWN_COSINE)
    return drawable * cosine**2 / np.maximum(coarseness, 0.8), good, cosine


def _assess_views(
    surface: Surface,
    relief: Relief,
    grid: Grid,
    visibility: Visibility,
    exposures: Sequence[ExposureCorrection],
    workers: int | None,
) -> tuple[dict[int, _View], Array, int]:
    xy_layer, extent = grid.centres(), dilate_disk(resample(relief.extent, relief.grid, grid), 1)
    xyz_local = surface.to_local(xy_layer, drape := relief.drape_on(grid), np.float32)
    outward = surface.outward(xy_layer)
    guessed = ~resample(relief.measured, relief.grid, grid)
    occluder, side = ReliefOccluder(surface, relief.grid, relief.drape), round(grid.pixel / relief.grid.pixel)
    normal = _normals(surface, grid, drape)
    vague = resample(relief.foliage, relief.grid, grid)
    boxes, counts, kept = _find_footprints(surface, xyz_local, outward, extent, visibility, workers)

    def assess(index: int) -> _View:
        box, lens, exposure = boxes[index], visibility.cameras[index].lens, exposures[index]
        seen = visibility.observe(index, xyz_local[box.slices])
        score, good, cosine = score_view(seen, outward[box.slices], surface, exposure.softness)
        inset = np.clip(lens.margin_px(seen.column, seen.row) / (0.08 * max(lens.width, lens.height)), 0, 1)
        score = (score * extent[box.slices] * (0.3 + 0.7 * inset)).astype(np.float32)
        unblocked = (seen.visible | (score == 0)).astype(np.float32)
        openness = seen.visible * cv2.GaussianBlur(unblocked, (0, 0), 2) ** 2
        if surface.kind == "plan":
            # A slope that is seen edge on comes out smeared, and so does a guessed height from the side.
            grazing = np.einsum("...i,...i", seen.towards, normal[box.slices])
            trusted = ~vague[box.slices] | (cosine > _MIN_VAGUE_COSINE)
            score *= np.clip(grazing / _MIN_GRAZING - 1, 0, 1) * trusted
        else:
            in_view, asked = np.zeros_like(score), seen.visible & ((score > 0) | good)
            in_view[asked] = occluder.visible_share(xy_layer[box.slices][asked], seen.towards[asked], side)
            openness *= 0.02 + 0.98 * in_view**2
            good &= in_view > 0.3
        # Where the cloud has a gap and the photo sees something further off, there is no wall.
        good &= ~(seen.through & guessed[box.slices])
        gain = exposure.gain(seen.column, seen.row)
        colour = gain * exposure.colour(seen.column, seen.row)
        pixel = seen.pixel / np.sqrt(np.maximum(cosine, 1e-3))
        return _View(box, score, score * openness, good, cosine, pixel, gain, colour)

    results = run_tasks(assess, list(boxes), f"Choosing views of {surface.id}", workers)
    return dict(zip(boxes, results, strict=True)), counts, kept


def _normals(surface: Surface, grid: Grid, w: Array) -> Array:
    """Return the normals of the relief, with its small bumps smoothed away."""
    down, right = np.gradient(np.pad(cv2.GaussianBlur(w, (0, 0), 3), 1, mode="edge"), grid.pixel)
    own = np.dstack([-right, -down, np.ones_like(right)])[1:-1, 1:-1]
    unit = own / np.linalg.norm(own, axis=-1, keepdims=True)
    return np.einsum("...i,...ij->...j", unit, surface.axes_at(grid.centres()))


def _find_footprints(
    surface: Surface,
    xyz_local: Array,
    outward: Array,
    extent: Array,
    visibility: Visibility,
    workers: int | None,
) -> tuple[dict[int, Box], Array, int]:
    """Return the box where each photo is among the best, how many see each cell well, and how many are best.

    Only sparse probes are tested, so that memory follows the surface's area, however many photos see it.
    """
    stride = _PROBE_STRIDE if min(extent.shape) > 4 * _PROBE_STRIDE else 1
    probes = (slice(None, None, stride),) * 2
    xyz_local, outward, wanted = xyz_local[probes], outward[probes], dilate_disk(extent, stride)[probes]

    def probe(index: int) -> tuple[Array, Array]:
        seen = visibility.observe(index, xyz_local)
        score, good, _ = score_view(seen, outward, surface, 1)
        return (score * wanted * (seen.visible + 0.01)).astype(np.float32), good

    framing = visibility.find_framing(xyz_local)
    scores, photos = (
        np.zeros((_BEST_VIEWS, wanted.size), np.float32),
        np.full((_BEST_VIEWS, wanted.size), NO_PHOTO),
    )
    counts = np.zeros(wanted.shape, int)
    rated = run_tasks(probe, framing, f"Finding views of {surface.id}", workers)
    for index, (score, good) in zip(framing, rated, strict=True):
        counts += good
        places = np.flatnonzero(score.ravel() > scores.min(0))
        worst = scores[:, places].argmin(0)
        scores[worst, places], photos[worst, places] = score.ravel()[places], index
    ranked = np.take_along_axis(photos, np.argsort(-scores, axis=0), 0).reshape(-1, *wanted.shape)
    # Oblique photos are among the best in scattered places, and their boxes would pile up without limit.
    for kept in range(_BEST_VIEWS, _FEWEST_VIEWS - 1, -1):
        boxes = _boxes_by_photo(ranked[:kept], stride, extent.shape)
        if sum(math.prod(box.shape) for box in boxes.values()) <= _MAX_LAYERS * extent.size:
            break
    counts = counts.repeat(stride, 0).repeat(stride, 1)
    return boxes, counts[: extent.shape[0], : extent.shape[1]], kept


def _boxes_by_photo(photos: Array, stride: int, shape: tuple[int, int]) -> dict[int, Box]:
    """Return the box of cells round each photo's probes, given several photos at each probe."""
    boxes = {}
    for index, part in enumerate(ndimage.find_objects(photos + 1)):
        if part:
            _, rows, columns = part
            in_cells = Box(*(stride * n for n in (rows.start, columns.start, rows.stop, columns.stop)))
            boxes[index] = in_cells.expand(2 * stride, shape)
    return boxes


def _consensus_colour(grid: Grid, views: dict[int, _View]) -> Array:
    """Return the colour that most photos agree on, as a weighted mean that discounts outliers."""

    def mean(weights: list[Array]) -> Array:
        total, weight = np.zeros((*grid.shape, 3), np.float32), np.zeros(grid.shape, np.float32)
        for view, share in zip(views.values(), weights, strict=True):
            total[view.box.slices] += view.colour * share[..., None]
            weight[view.box.slices] += share
        return total / np.maximum(weight, 1e-12)[..., None]

    first = mean([np.sqrt(view.clear_score) for view in views.values()])
    return mean([view.clear_score * _agreement(view, first) for view in views.values()])


def _agreement(view: _View, consensus: Array) -> Array:
    """Return a weight near 1, which falls round what only this photo shows: a passer-by, a car, a glint."""
    red, green, blue = cv2.split(np.abs(np.log((view.colour + 15) / (consensus[view.box.slices] + 15))))
    odd = cv2.dilate(cv2.max(cv2.max(red, green), blue) * (view.clear_score > 0), np.ones((5, 5)))
    return 1 / (1 + np.square(np.square(cv2.GaussianBlur(odd, (0, 0), 3) / _OUTLIER_COLOUR)))


def _seamline_cost(consensus: Array, relief: Relief, grid: Grid) -> Array:
    """Return a cost that is high on edges of colour or depth, where a misfit of two photos would show."""
    contrast = cv2.morphologyEx(np.log(consensus.mean(-1) + 15), cv2.MORPH_GRADIENT, np.ones((3, 3)))
    return contrast + resample(dilate_disk(relief.edge, 2), relief.grid, grid)


def _blend_gains(
    grid: Grid, photo: Array, views: dict[int, _View], consensus: Array, lift: Array
) -> dict[int, tuple[Grid, Array]]:
    """Return each photo's exposure gain, times a smooth tint towards the consensus that hides the rest."""
    gains = {}
    for index, view in views.items():
        if not (chosen := photo[view.box.slices] == index).any():
            continue
        part = Box.around(chosen, 2 * _TINT_BLUR_CELLS)
        clear = (view.clear_score > 0.01)[part.slices][..., None]
        wanted, got = (
            cv2.GaussianBlur(colour[part.slices] * clear, (0, 0), _TINT_BLUR_CELLS) + 0.05
            for colour in (consensus[view.box.slices], view.colour)
        )
        tinted = view.gain[part.slices] * np.clip(wanted / got, 0.7, 1.4)
        gains[index] = grid.part(view.box).part(part), tinted * lift[view.box.slices][part.slices][..., None]
    return gains
