"""Masks, LabelMe, COCO and YOLO. Each reader returns its annotations and the classes that occur."""

import base64
import io
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from fieldkit.core.arrays import Array
from fieldkit.core.classes import IGNORE
from fieldkit.core.errors import InputError
from fieldkit.evaluate.samples import Annotation, Vocabulary, blaming, class_index, require_shape
from fieldkit.evaluate.shapes import Runs, Shape, Stamp, paint, rectangle

Reading: TypeAlias = tuple[list[Annotation], set[int]]
Documents: TypeAlias = dict[Path, dict[str, Any]]


def read_masks(images: Sequence[Path], masks: Sequence[Path], vocabulary: Vocabulary, scan: bool) -> Reading:
    """Pair ``images/x.jpg`` with ``masks/x.png``. Only a ``scan`` opens the masks to see what they hold."""
    by_place = {shared_place(mask): mask for mask in masks}
    annotations, classes = [], set()
    for image in images:
        mask = by_place.get(shared_place(image))
        if mask is None:
            raise InputError(f"{image} has no mask of the same name. A sound wall needs one too, all 0.")
        annotations.append(Annotation(image, mask, partial(_mask, mask, vocabulary)))
        if scan:
            with blaming(mask):
                classes |= set(np.flatnonzero(np.bincount(_mask(mask, vocabulary).ravel())).tolist())
    return annotations, classes


def shared_place(path: Path) -> tuple[str, ...]:
    """What a picture's path shares with that of its labels."""
    *folders, stem = map(str.casefold, path.with_suffix("").parts)
    return *(folder for folder in folders if folder not in ("images", "masks", "labels")), stem


def _mask(path: Path, vocabulary: Vocabulary, shape: tuple[int, int] | None = None) -> Array:
    with Image.open(io.BytesIO(path.read_bytes())) as file:  # a file would reserve any length it claims
        values = np.atleast_3d(np.asarray(file))  # a palette image gives its indices
    if values.shape[2] >= 3 and (values[..., :3] != values[..., :1]).any():
        raise ValueError("it holds colours, where a mask holds one class index a pixel")
    mask = values[..., 0]
    known = np.isin(mask, list(vocabulary.values()))
    if not known.all():
        raise ValueError(f"it holds the value {mask[~known][0]}, which is neither a class index nor {IGNORE}")
    if shape:
        require_shape(mask.shape, shape)
    return mask.astype(np.uint8)


def read_labelme(images: Sequence[Path], documents: Documents, vocabulary: Vocabulary) -> Reading:
    """One JSON file a picture. Pictures with none were not labelled, and are left out."""
    annotations, classes, by_stem = [], set(), images_by_stem(images)
    for path, document in documents.items():
        with blaming(path):
            shapes = [_labelme_shape(shape, vocabulary) for shape in document["shapes"]]
            image = find_image(
                by_stem, path, path.name if path.stem.casefold() in by_stem else document["imagePath"]
            )
            size = document.get("imageHeight"), document.get("imageWidth")
        annotations.append(Annotation(image, path, partial(_paint_sized, shapes, size)))
        classes |= {shape.label for shape in shapes}
    return annotations, classes


def _labelme_shape(shape: dict[str, Any], vocabulary: Vocabulary) -> Shape | Stamp:
    label, xy = class_index(shape["label"], vocabulary), np.array(shape["points"], float)
    match shape.get("shape_type") or "polygon":
        case "polygon" | "oriented_rectangle":
            return Shape(label, xy)
        case "line" | "linestrip":
            return Shape(label, xy, closed=False)
        case "rectangle":
            return rectangle(label, *xy.min(axis=0), *xy.max(axis=0))
        case "circle":
            angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
            return Shape(label, xy[0] + np.hypot(*(xy[1] - xy[0])) * np.c_[np.cos(angles), np.sin(angles)])
        case "mask":
            bitmap = Image.open(io.BytesIO(base64.b64decode(shape["mask"]))).convert("L")
            return Stamp(label, int(xy[0, 0]), int(xy[0, 1]), np.asarray(bitmap) > 0)
        case kind:
            raise ValueError(f"a '{kind}' outlines nothing; draw a polygon or a line")


def read_coco(images: Sequence[Path], documents: Documents, vocabulary: Vocabulary) -> Reading:
    """Polygons and run-length masks. A listed picture with no annotation is sound."""
    annotations, classes, by_stem = [], set(), images_by_stem(images)
    for path, document in documents.items():
        with blaming(path):
            names = {category["id"]: category["name"] for category in document["categories"]}
            shapes: dict[Any, list[Shape | Runs]] = {entry["id"]: [] for entry in document["images"]}
            for entry in document["annotations"]:
                if entry["category_id"] not in names or entry["image_id"] not in shapes:
                    raise ValueError(f"annotation {entry.get('id')} names an unlisted image or category")
                label = class_index(names[entry["category_id"]], vocabulary)
                shapes[entry["image_id"]] += _coco_shapes(label, entry.get("segmentation"))
                classes.add(label)
            for entry in document["images"]:
                painter = partial(_paint_sized, shapes[entry["id"]], (entry["height"], entry["width"]))
                annotations.append(Annotation(find_image(by_stem, path, entry["file_name"]), path, painter))
    return annotations, classes


def _coco_shapes(label: int, segmentation: Any) -> list[Shape | Runs]:
    if not segmentation:
        raise ValueError("it holds boxes without outlines; export it for segmentation")
    if isinstance(segmentation, list):
        return [Shape(label, np.array(outline, float).reshape(-1, 2)) for outline in segmentation]
    counts = segmentation["counts"]
    return [Runs(label, _unpack_runs(counts) if isinstance(counts, str) else counts)]


def _unpack_runs(text: str) -> list[int]:
    """Five bits a character, lowest first; from the fourth on, a run is relative to the last of its kind."""
    runs: list[int] = []
    value = bits = 0
    for code in (ord(character) - 48 for character in text):
        value |= (code & 31) << bits
        bits += 5
        if not code & 32:
            value -= (1 << bits) if code & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = bits = 0
    return runs


def read_yolo(images: Sequence[Path], texts: Sequence[Path], names: Path, vocabulary: Vocabulary) -> Reading:
    """Outlines in fractions of the picture. As in YOLO itself, a picture with no file is sound."""
    with blaming(names):
        indices = {number: class_index(name, vocabulary) for number, name in yolo_names(names).items()}
    by_place = {shared_place(text): text for text in texts}
    if not any(shared_place(image) in by_place for image in images):
        raise InputError(f"{names}: no image has a .txt file of its name, beside it or under labels/.")
    annotations, classes = [], set()
    for image in images:
        path = by_place.get(shared_place(image))
        with blaming(path or image):
            lines = path.read_text("utf-8-sig").splitlines() if path else []
            shapes = [_yolo_shape(line, n, indices) for n, line in enumerate(lines, 1) if line.strip()]
        annotations.append(Annotation(image, path or image, partial(_paint_scaled, shapes)))
        classes |= {shape.label for shape in shapes}
    return annotations, classes


def yolo_names(path: Path) -> dict[int, str]:
    text = path.read_text("utf-8-sig")
    if path.suffix.lower() not in (".yaml", ".yml"):
        return dict(enumerate(re.findall(r"\S.*\S|\S", text)))
    import yaml  # only this format needs it

    try:
        names = (yaml.safe_load(text) or {})["names"]
    except yaml.YAMLError as error:
        raise ValueError(error) from error
    return dict(enumerate(names)) if isinstance(names, list) else {int(k): v for k, v in names.items()}


def _yolo_shape(line: str, number: int, indices: dict[int, int]) -> Shape:
    first, *values = map(float, line.split())
    if first not in indices:
        raise ValueError(f"line {number} has class {first:g}, which has no name")
    if len(values) == 4:
        raise ValueError(f"line {number} is a box without an outline; export it for segmentation")
    if len(values) < 6 or len(values) % 2 or not all(-0.05 <= value <= 1.05 for value in values):
        raise ValueError(f"line {number} is not a class followed by three or more x y pairs from 0 to 1")
    return Shape(indices[int(first)], np.reshape(values, (-1, 2)))


def _paint_scaled(shapes: Sequence[Shape], shape: tuple[int, int]) -> Array:
    return paint([Shape(drawn.label, drawn.xy * shape[::-1]) for drawn in shapes], shape)


def _paint_sized(
    shapes: Sequence[Shape | Runs | Stamp], size: tuple[Any, Any], shape: tuple[int, int]
) -> Array:
    if all(size):
        require_shape(size, shape)
    return paint(shapes, shape)


def images_by_stem(images: Sequence[Path]) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for image in images:
        found[image.stem.casefold()].append(image)
    return dict(found)


def find_image(by_stem: dict[str, list[Path]], label_path: Path, written: str) -> Path:
    """The picture that a label file means. The path in the file is often another machine's."""
    name = PureWindowsPath(written)
    candidates = by_stem.get(name.stem.casefold())
    if not candidates:
        raise ValueError(f"its image {name.name} is not in the set")
    hints = {*label_path.parent.parts, *name.parts, *re.split(r"[_.-]", label_path.stem)}
    return max(candidates, key=lambda image: len(hints & set(image.parts)))
