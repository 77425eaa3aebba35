"""This module makes the labelled views that the area head learns from."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.classes import IGNORE, Label
from fieldkit.detect.area_head import HEAD_CLASSES, NO_DECAY
from fieldkit.evaluate.labels import read_labelled_set
from fieldkit.evaluate.samples import read_rgb
from fieldkit.features.encoder import PATCH_PX
from fieldkit.features.grid import PatchGrid, resize_to_patches
from fieldkit.synth.walls.deposits import add_deposit
from fieldkit.synth.walls.photos import LabelledPhoto, Stock, random_crop
from fieldkit.synth.walls.scene import render_wall
from fieldkit.training.common.files import public_folder
from fieldkit.training.common.marks import read_marked_pictures, read_reduced

UNLABELLED = len(HEAD_CLASSES)  # in a mask: most likely one of the view's ``unlabelled`` classes

_CROP_PATCHES = 16
_SYNTHETIC_WALLS, _DEPOSITS = 320, 180
# A row gives how many pictures are used, whether whole too, and the number of crops of each.
_PUBLIC = {
    "mdmcs-mini": (26, True, 2),
    "wall-peel-seepage": (17, True, 1),
    "cmp-facades": (56, True, 1),
    "crackseg-walls": (150, False, 1),
    "masonry-dais": (184, False, 1),
    "uav75": (49, False, 1),
    "wall-textures": (18, False, 4),
}
_CMP_ELEMENTS = {3: "other", 4: "other", 8: "other", 9: "ornament", 12: "other"}


@dataclass(frozen=True)
class TrainingView:
    source: str
    picture: str
    rgb: Array  # a whole number of patches
    mask: Array  # indices into HEAD_CLASSES, UNLABELLED or IGNORE
    unlabelled: tuple[str, ...] = NO_DECAY


def marked_views(marks: Path, pictures: Path, data: Path) -> Iterator[TrainingView]:
    indices = {name: index for index, name in enumerate(HEAD_CLASSES)}
    for name, rgb, mask in read_marked_pictures(marks, pictures, data, indices):
        is_decayed = bool(_is_decay(mask).any())
        # Sound walls are enlarged too, or a close view would pass for decay.
        yield from _views(TrainingView("marked", name, rgb, mask), whole=True, crops=1 + is_decayed)


def public_views(data: Path) -> Iterator[TrainingView]:
    for source, (count, whole, crops) in _PUBLIC.items():
        folder = public_folder(data, f"defects/{source}")
        samples = read_labelled_set(folder).split("train")
        for sample in samples[:: len(samples) // count][:count]:
            rgb, labels = sample.load()
            mask = _from_labels(labels)
            if source == "cmp-facades":
                elements = read_rgb(folder / "elements" / f"{sample.name}.png")[..., 0]
                for element, class_name in _CMP_ELEMENTS.items():
                    mask[elements == element] = HEAD_CLASSES.index(class_name)
            yield from _views(
                TrainingView(
                    source, sample.name, rgb, mask, NO_DECAY if source == "cmp-facades" else ("sound",)
                ),
                whole,
                crops,
            )
    for path in sorted(public_folder(data, "flights/brighton-beach/images").iterdir())[::3]:
        rgb = read_reduced(path)
        yield from _views(
            TrainingView("aerial", path.name, rgb, np.full(rgb.shape[:2], UNLABELLED, np.uint8)), True, 1
        )


def synthetic_views(stock: Stock) -> Iterator[TrainingView]:
    """Yield rendered walls that have an area defect. Their lichen is not labelled."""
    rng, count = np.random.default_rng(0), 0
    while count < _SYNTHETIC_WALLS:
        wall = render_wall(rng, 320, stock)
        mask = _from_labels(wall.mask)
        if (mask < UNLABELLED).mean() > 0.02 or rng.random() < 0.1:
            count += 1
            view = TrainingView("synthetic", str(count), wall.rgb, mask, ("sound", "other", "growth"))
            yield _fit(view, (_CROP_PATCHES, _CROP_PATCHES))


def deposit_views(views: Sequence[TrainingView]) -> Iterator[TrainingView]:
    """Yield crops of sound walls with synthetic growth, since little real growth is on plain wall."""
    rng, side_px = np.random.default_rng(0), _CROP_PATCHES * PATCH_PX
    walls = (HEAD_CLASSES.index("sound"), HEAD_CLASSES.index("ornament"), UNLABELLED)
    sound = [v for v in views if v.source != "aerial" and np.isin(v.mask, walls).mean() > 0.5]
    for index in rng.choice(len(sound), _DEPOSITS, replace=False):
        view = sound[index]
        top, left = (rng.integers(max(side - side_px, 0) + 1) for side in view.mask.shape)
        crop = np.s_[top : top + side_px, left : left + side_px]
        if (mask := view.mask[crop].copy()).shape != (side_px, side_px):
            continue
        if rng.random() < 0.33:  # Green paint is sound, and so is green glass.
            gains = rng.uniform((0.6, 0.8, 0.5), (0.9, 1, 0.9)) * rng.uniform(0.5, 1)
            rgb = cv2.transform(view.rgb[crop], np.diag(gains))
        else:
            rgb, density = add_deposit(rng, view.rgb[crop], Label.GROWTH)
            density *= np.isin(mask, walls)
            mask[density > 0.15], mask[density > 0.4] = IGNORE, HEAD_CLASSES.index(Label.GROWTH.key)
        yield replace(view, source="synthetic", rgb=rgb, mask=mask)


def _from_labels(labels: Array) -> Array:
    table = np.full(256, IGNORE, np.uint8)
    for label in Label:
        table[label] = HEAD_CLASSES.index(label.key) if label.key in HEAD_CLASSES else UNLABELLED
    return table[labels]


def _is_decay(mask: Array) -> Array:
    return (mask >= len(NO_DECAY)) & (mask < UNLABELLED)


def _views(view: TrainingView, whole: bool, crops: int) -> Iterator[TrainingView]:
    """Yield the picture as detection would see it, and enlarged crops, most of them about its decay."""
    if whole:
        yield _fit(view, PatchGrid.over(view.mask.shape, None).shape)
    rng, side_px = np.random.default_rng(zlib.crc32(view.picture.encode())), _CROP_PATCHES * PATCH_PX
    fitting = side_px / min(view.mask.shape)
    zoom = (1.3 * fitting, 3.5 * fitting) if whole else (fitting, 1.5 * fitting)
    # No index of the mask may pass for a defect of the segmenter, about which a crop would be centred.
    photo = LabelledPhoto(view.rgb, view.mask + 100, zoom, np.argwhere(_is_decay(view.mask))[::50, ::-1])
    for _ in range(crops):
        crop = random_crop(rng, photo, side_px)
        gains = np.exp(rng.normal(0, 0.05, 3) + rng.normal(0, 0.2))
        yield replace(view, rgb=cv2.transform(crop.rgb, np.diag(gains)), mask=crop.mask - 100)


def _fit(view: TrainingView, shape: tuple[int, int]) -> TrainingView:
    rgb = resize_to_patches(view.rgb, shape)
    return replace(
        view, rgb=rgb, mask=cv2.resize(view.mask, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    )
