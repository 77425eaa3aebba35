"""This module lays small losses, moss, creepers and stains on real sound walls, and gaps in mosaics.

Real decay is photographed from close by, and fills the picture. On an elevation it is a few patches across,
among windows and ornament, and these views show it so.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.classes import IGNORE, Label
from fieldkit.core.masks import dilate_disk, fill_unseen
from fieldkit.detect.area_head import HEAD_CLASSES
from fieldkit.features.encoder import PATCH_PX
from fieldkit.synth.drawing import blur
from fieldkit.synth.noise import Rng, fractal, log_uniform
from fieldkit.synth.walls.canvas import WallCanvas, illuminate
from fieldkit.synth.walls.deposits import lay_deposit, spread_along_ledge
from fieldkit.synth.walls.growth import draw_bare_creeper
from fieldkit.synth.walls.losses import add_peeling, ragged_patch, transplant_spall
from fieldkit.synth.walls.photos import LabelledPhoto, Stock
from fieldkit.training.areas.examples import UNLABELLED, TrainingView
from fieldkit.training.areas.staining import add_shadow, add_stain

_VIEWS, _CREEPERS, _STAINS, _LACUNAE = 800, 140, 260, 60
_FAINT, _PLAIN = 6, 18  # grey levels by which a stain changes the wall. Between these it is not labelled.
_SIDE_PX = 18 * PATCH_PX
_CANVAS_PX = 144
_LOSS_PATCHES = (4, 13)  # the side of the square in which a loss is drawn
_TRIES = 12
_WALL = (HEAD_CLASSES.index("sound"), UNLABELLED)
_STONE = (*_WALL, IGNORE, HEAD_CLASSES.index("ornament"))


def planted_views(views: Sequence[TrainingView], stock: Stock) -> Iterator[TrainingView]:
    rng, stock = np.random.default_rng(0), replace(stock, spalls=list(_whole_spalls(stock.spalls)))
    whole = [view for view in views if min(view.mask.shape) >= _SIDE_PX and view.source != "aerial"]
    walls = [view for view in whole if np.isin(view.mask, _WALL).mean() > 0.12]
    for index in np.resize(rng.permutation(len(walls)), _VIEWS):
        view = _crop(rng, walls[index])
        for _ in range(rng.integers(4)):
            _plant_loss(rng, view, stock)
        if rng.random() < 0.5:
            _plant_strip(rng, view)
        yield _as_orthophoto(rng, view)
    # Without these, whatever is ragged and lies on a wall would pass for a loss.
    for index in rng.permutation(len(walls))[:_CREEPERS]:
        _plant_creeper(rng, view := _crop(rng, walls[index]))
        yield _as_orthophoto(rng, view)


def stained_views(views: Sequence[TrainingView], decals: Sequence[Array]) -> Iterator[TrainingView]:
    """Yield walls with a stain, a shadow or both, so that darkness alone does not pass for a stain."""
    rng = np.random.default_rng(0)
    walls = [view for view in views if view.source != "aerial" and np.isin(view.mask, _WALL).mean() > 0.4]
    # Most of the public pictures are close-ups, and these would crowd out the whole walls.
    chances = np.array([4 if min(view.mask.shape) >= _SIDE_PX else 1 for view in walls])
    for index in rng.choice(len(walls), _STAINS, replace=False, p=chances / chances.sum()):
        view = _crop(rng, walls[index])
        if rng.random() < 0.85:
            stained = add_stain(rng, view.rgb, np.isin(view.mask, _STONE), decals)
            change = blur(cv2.absdiff(stained, view.rgb).max(axis=2).astype(np.float32), 3)
            view.mask[change > _FAINT], view.mask[change > _PLAIN] = (
                IGNORE,
                HEAD_CLASSES.index(Label.STAIN.key),
            )
            view = replace(view, rgb=stained)
        yield _as_orthophoto(
            rng, replace(view, rgb=add_shadow(rng, view.rgb)) if rng.random() < 0.4 else view
        )


def lacuna_views(views: Sequence[TrainingView]) -> Iterator[TrainingView]:
    """Yield mosaics whose losses are filled with smooth mortar, as conservators fill them."""
    rng = np.random.default_rng(0)
    mosaics = [view for view in views if "mosaics" in view.picture and min(view.mask.shape) >= _SIDE_PX]
    for index in np.resize(rng.permutation(len(mosaics)), _LACUNAE):
        view = _crop(rng, mosaics[index])
        patches = [ragged_patch(rng, _SIDE_PX, log_uniform(rng, 18, 80)) for _ in range(rng.integers(1, 4))]
        lost = (np.max(patches, axis=0) > 0) & np.isin(view.mask, _WALL)
        warmth = np.exp(rng.uniform(-0.03, 0.25) * np.array([1, 0, -1]))
        mottle = 1 + log_uniform(rng, 0.01, 0.06) * fractal(rng, _SIDE_PX, 60, 0.75)
        mortar = rng.uniform(85, 190) * warmth * mottle[..., None]
        cover = blur(lost.astype(np.float32), 0.6)[..., None]
        view.mask[lost] = HEAD_CLASSES.index(Label.PEELING.key)
        yield _as_orthophoto(
            rng, replace(view, rgb=cv2.convertScaleAbs(view.rgb + cover * (mortar - view.rgb)))
        )


def _whole_spalls(photos: Sequence[LabelledPhoto]) -> Iterator[LabelledPhoto]:
    """Yield each spall alone in a square, with the zoom at which it fits on the canvas."""
    for photo in photos:
        _, regions, stats, _ = cv2.connectedComponentsWithStats((photo.mask == Label.PEELING).view(np.uint8))
        for index, (left, top, width, height, area) in enumerate(stats[1:], 1):
            if area > 400:
                side = 2 * max(width, height)
                centre = left + width / 2, top + height / 2
                rgb, inside = (
                    cv2.getRectSubPix(image, (side, side), centre)
                    for image in (photo.rgb, (regions == index).view(np.uint8))
                )
                yield LabelledPhoto(
                    rgb, inside * np.uint8(Label.PEELING), (_CANVAS_PX / side, 1.5 * _CANVAS_PX / side)
                )


def _crop(rng: Rng, view: TrainingView) -> TrainingView:
    side = round(log_uniform(rng, 0.7 * _SIDE_PX, min(view.mask.shape)))
    top, left = (rng.integers(length - side + 1) for length in view.mask.shape)
    rgb, mask = (
        cv2.resize(image[top : top + side, left : left + side][:, ::step], (_SIDE_PX,) * 2, interpolation=how)
        for step in [rng.choice([-1, 1])]
        for image, how in ((view.rgb, cv2.INTER_CUBIC), (view.mask, cv2.INTER_NEAREST_EXACT))
    )
    return replace(view, source="planted", rgb=rgb, mask=mask)


def _plant_loss(rng: Rng, view: TrainingView, stock: Stock) -> None:
    """Draw a loss that lies whole on plain wall, if a few tries find a place for one."""
    add = transplant_spall if rng.random() < 0.5 else add_peeling
    for _ in range(_TRIES):
        side = round(log_uniform(rng, *_LOSS_PATCHES) * PATCH_PX)
        top, left = rng.integers(_SIDE_PX - side + 1, size=2)
        rgb, mask = (image[top : top + side, left : left + side] for image in (view.rgb, view.mask))
        if np.isin(mask, _WALL).mean() < 0.35:
            continue
        canvas = WallCanvas.flat(cv2.resize(rgb, (_CANVAS_PX,) * 2) / np.float32(255))
        add(rng, canvas, stock)
        lost = cv2.resize(canvas.labels, (side, side), interpolation=cv2.INTER_NEAREST_EXACT) > 0
        if (
            lost.sum() == lost[1:-1, 1:-1].sum() > PATCH_PX**2
            and np.isin(mask[lost], (*_WALL, IGNORE)).mean() > 0.9
        ):
            drawn = cv2.resize(illuminate(rng, canvas), (side, side), interpolation=cv2.INTER_AREA)
            np.copyto(rgb, drawn, where=dilate_disk(lost, 3)[..., None])
            mask[lost] = HEAD_CLASSES.index(Label.PEELING.key)
            return


def _plant_strip(rng: Rng, view: TrainingView) -> None:
    """Lay moss along a level edge, or at times a dark band, which is no more than a ledge's shadow."""
    label = Label.GROWTH if rng.random() < 0.75 else Label.STAIN
    on_stone = np.isin(view.mask, _STONE)
    density = spread_along_ledge(rng, view.rgb, on_stone) * on_stone
    view.rgb[:] = lay_deposit(rng, view.rgb, label, density)
    if label == Label.GROWTH:  # It is narrower than a patch, so its label is widened.
        view.mask[dilate_disk(density > 0.5, 2)] = HEAD_CLASSES.index(label.key)


def _plant_creeper(rng: Rng, view: TrainingView) -> None:
    cover = cv2.resize(draw_bare_creeper(rng, 3 * _SIDE_PX), (_SIDE_PX,) * 2, interpolation=cv2.INTER_AREA)
    cover = blur(cover, rng.uniform(0.3, 0.9))
    bark = np.multiply((1, 0.9, 0.85), rng.normal(1, 0.06, 3)) * log_uniform(rng, 20, 80)
    view.rgb[:] = view.rgb + cover[..., None] * (bark - view.rgb)
    density = blur(cover, PATCH_PX / 2)
    view.mask[density > 0.02], view.mask[density > 0.08] = IGNORE, HEAD_CLASSES.index(Label.VEGETATION.key)


def _as_orthophoto(rng: Rng, view: TrainingView) -> TrainingView:
    """Change the light, and at times leave a part unseen, filled as detection fills it."""
    rgb = cv2.transform(view.rgb, np.diag(np.exp(rng.normal(0, 0.05, 3) + rng.normal(-0.1, 0.2))))
    if rng.random() < 0.2:
        slope = np.rot90(np.linspace(-2, 2, _SIDE_PX)[:, None] * np.ones(_SIDE_PX), int(rng.integers(4)))
        seen = slope + 0.4 * fractal(rng, _SIDE_PX, 80, 0.3) < 1
        rgb, view.mask[~seen] = fill_unseen(rgb, seen), HEAD_CLASSES.index("other")
    return replace(view, rgb=rgb)
