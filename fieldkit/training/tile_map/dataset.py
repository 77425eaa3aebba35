"""This module makes the training scenes of the tile map, and cuts augmented crops from them."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.classes import IGNORE, Label
from fieldkit.evaluate.samples import read_rgb
from fieldkit.synth.drawing import blur
from fieldkit.synth.noise import Rng, log_uniform
from fieldkit.synth.tiled.facade import render_facade, render_real_facade
from fieldkit.synth.tiled.wall import render_tiled_wall
from fieldkit.synth.walls import losses, masonry, materials
from fieldkit.synth.walls.canvas import illuminate
from fieldkit.synth.walls.photos import LabelledPhoto, Stock, sample_crop
from fieldkit.tilework.tile_map import GAP, OTHER, TILE
from fieldkit.training.common.files import public_folder, training_photos

CROP_PX, _SCENE_PX = 160, 272
NO_GAP = 3  # a label for real walls, which may pass for tiles but have lost none
_UNKNOWN_PITCH = np.full(2, np.nan)
_SMALL_BRICKS = ("brick_wall", "castle_brick", "Bricks073C", "bricks_hard")
_LEAST_TILED = 0.06  # of a crop; with fewer tiles in sight, mortar is just a wall


@dataclass(frozen=True)
class TiledScene:
    rgb: Array
    classes: Array
    pitch_xy: Array  # NaN where it is not known


@dataclass(frozen=True)
class Photos:
    stock: Stock  # Its masonry is brickwork from afar.
    untiled: list[list[LabelledPhoto]]  # one list for each set


def read_photos(root: Path) -> Photos:
    """Read the train rows of the public sets."""

    def photos(
        name: str, zoom: tuple[float, float], every: int = 1, named: tuple[str, ...] = ("",)
    ) -> list[LabelledPhoto]:
        paths = training_photos(public_folder(root, name))[::every]
        paths = [path for path in paths if any(part in path.stem for part in named)]
        return [LabelledPhoto(rgb, np.zeros(rgb.shape[:2], np.uint8), zoom) for rgb in map(read_rgb, paths)]

    facades, art = photos("defects/cmp-facades", (0.25, 1.4)), photos("art/getty-mosaics", (0.15, 1))
    plain, textures = photos("defects/crackseg-walls", (0.4, 1.2), 6), ("wall-textures", "polyhaven-walls")
    bricks = [one for name in textures for one in photos(f"defects/{name}", (0.1, 0.25), 1, _SMALL_BRICKS)]
    walls = photos("defects/wall-textures", (0.15, 0.7)) + photos("defects/masonry-dais", (0.6, 1.1), 5)
    spalled = photos("defects/mdmcs-mini", (0.2, 0.8)) + photos("defects/wall-peel-seepage", (0.2, 0.8))
    return Photos(
        Stock(things=facades, plain=plain, masonry=bricks),
        [facades, facades, art, walls, spalled + plain[::4]],
    )


def render_scene(rng: Rng, photos: Photos) -> TiledScene:
    kind, stock = rng.random(), photos.stock
    if kind < 0.02:
        return _render_untiled(rng, stock)
    if kind < 0.12:
        return _render_ornate(rng, Stock(things=photos.untiled[2], plain=stock.plain))
    return render_plain(rng, stock, _SCENE_PX, is_real=kind < 0.2)


def render_plain(rng: Rng, stock: Stock, size: int, is_real: bool) -> TiledScene:
    """Render a facade of plain tiles, which are drawn or are real bricks."""
    if is_real:
        (rgb, labels), pitch_xy = render_real_facade(rng, size, stock), _UNKNOWN_PITCH
    else:
        aspect = rng.uniform(0.9, 1.2) if rng.random() < 0.4 else log_uniform(rng, 1.5, 4.2)
        pitch_xy = log_uniform(rng, 6.5, 22) * np.array([aspect**0.5, aspect**-0.5])
        rgb, labels = render_facade(rng, size, pitch_xy, stock)
    classes = np.select([labels == Label.JOINT, labels == Label.MISSING_TILE], [TILE, GAP], OTHER)
    return TiledScene(rgb, classes.astype(np.uint8), pitch_xy)


def _render_ornate(rng: Rng, stock: Stock) -> TiledScene:
    height = int(rng.integers(12, 24))
    pitch = height, round(height * rng.choice([1, 1, 1.5]))
    wall = render_tiled_wall(rng, _SCENE_PX, pitch, stock)
    classes = np.full(wall.rgb.shape[:2], OTHER, np.uint8)
    for (left, top, right, bottom), lost in zip(wall.boxes.clip(0).astype(int), wall.lost, strict=True):
        classes[top:bottom, left:right] = GAP if lost else TILE
    return TiledScene(wall.rgb, classes, np.array(pitch[::-1], float))


def _render_untiled(rng: Rng, stock: Stock) -> TiledScene:
    build = (masonry.ashlar, masonry.rubble_stone, materials.plaster, materials.plaster)[rng.integers(4)]
    canvas = build(rng, _SCENE_PX, stock)
    if build is materials.plaster:
        losses.add_peeling(rng, canvas, stock)
    return TiledScene(illuminate(rng, canvas), np.full(canvas.labels.shape, OTHER, np.uint8), _UNKNOWN_PITCH)


def sample_untiled(rng: Rng, photos: Photos, size: int = CROP_PX) -> TiledScene:
    """Cut a piece of a real photo that has no gap."""
    rgb = sample_crop(rng, photos.untiled[rng.integers(len(photos.untiled))], size).rgb
    return TiledScene(_degrade(rng, rgb), np.full(rgb.shape[:2], NO_GAP, np.uint8), _UNKNOWN_PITCH)


def crop_scene(rng: Rng, scene: TiledScene, side: int = CROP_PX, least_share: float = 0.53) -> TiledScene:
    """Cut a crop that is zoomed, stretched and mirrored, and at times laid on its side."""
    sides = len(scene.rgb) * np.minimum(log_uniform(rng, least_share, 1) * np.exp(rng.normal(0, 0.1, 2)), 1)
    width, height = sides.astype(int).tolist()
    left, top = rng.integers(len(scene.rgb) - np.array([width, height]) + 1)
    box, size = np.s_[top : top + height, left : left + width], (side, side)
    rgb = cv2.resize(scene.rgb[box], size, interpolation=cv2.INTER_AREA if width > side else cv2.INTER_CUBIC)
    classes = cv2.resize(scene.classes[box], size, interpolation=cv2.INTER_NEAREST_EXACT)
    pitch_xy = scene.pitch_xy * side / (width, height)
    if rng.random() < 0.5:
        rgb, classes = cv2.flip(rgb, 1), cv2.flip(classes, 1)
    if rng.random() < 0.2:
        rgb, classes, pitch_xy = cv2.transpose(rgb), cv2.transpose(classes), pitch_xy[::-1]
    if (classes == TILE).mean() < _LEAST_TILED:
        classes[classes == GAP] = IGNORE
    return TiledScene(_degrade(rng, rgb), classes, pitch_xy)


def _degrade(rng: Rng, rgb: Array) -> Array:
    """Change the exposure and the colours, and add what cameras and compression do."""
    vividness = rng.uniform(0.6, 1.2)
    gains = rng.uniform(0.55, 1.15) * np.exp(rng.normal(0, 0.04, 3))
    mixing = gains[:, None] * (np.eye(3) * vividness + (1 - vividness) / 3)
    rgb = cv2.transform(rgb, np.column_stack([mixing, np.full(3, rng.uniform(-10, 20))]))
    kind = rng.random()
    if kind < 0.45:
        rgb = blur(rgb, rng.uniform(0.4, 1.1))
    elif kind < 0.65:
        rgb = cv2.addWeighted(rgb, 1.7, blur(rgb, 1.2), -0.7, 0)
    if rng.random() < 0.3:
        noise = rng.standard_normal((*rgb.shape[:2], 1), np.float32) * rng.uniform(1, 6)
        rgb = (rgb + noise).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.6:
        content = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 95))])[
            1
        ]
        rgb = np.asarray(cv2.imdecode(content, cv2.IMREAD_COLOR))[..., ::-1]
    return rgb
