"""Reading a labelled set, in whichever format its folder holds."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.classes import DEFECTS, IGNORE, Label
from fieldkit.core.errors import InputError
from fieldkit.evaluate import formats
from fieldkit.evaluate.samples import (
    CLASS_NAMES,
    Annotation,
    LabelledSet,
    Sample,
    Vocabulary,
    blaming,
    class_index,
    class_key,
)
from fieldkit.evaluate.splits import assign

__all__ = ["LabelledSet", "Sample", "read_labelled_set"]

_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff")
_SYNONYMS = {
    "spalling": Label.PEELING,
    "plaster_loss": Label.PEELING,
    "mortar": Label.JOINT,
    "ignore": IGNORE,
}


def read_labelled_set(root: Path, class_names: Sequence[str] = CLASS_NAMES) -> LabelledSet:
    """Read a folder of masks, or of LabelMe, COCO or YOLO labels. ``class_names`` are in index order.

    The set labels the classes on the "Labelled classes:" line of its ``SOURCE.md``, or failing that,
    those that occur in it. "None" there declares sound walls, which are free of every defect.
    """
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give the folder that holds the images and their labels.")
    vocabulary = {class_key(name): index for index, name in enumerate(class_names)}
    vocabulary |= {name: int(index) for name, index in _SYNONYMS.items() if name not in vocabulary}
    declared = _declared_classes(root / "SOURCE.md", vocabulary)
    annotations, present = _read(root, vocabulary, declared is not None)
    labelled = frozenset(declared or present) - {Label.BACKGROUND, IGNORE}
    if not labelled:
        raise InputError(
            f"The labels in {root} mark no class. In a mask, 1 is a crack and 255 is ignored. "
            "For sound walls, add a SOURCE.md with the line 'Labelled classes: none'."
        )
    return LabelledSet(root, labelled, assign(root, annotations, labelled))


def _read(root: Path, vocabulary: Vocabulary, declared: bool) -> formats.Reading:
    places = {
        path: path.relative_to(root).as_posix().casefold().split("/") for path in sorted(root.rglob("*"))
    }
    files = [path for path, parts in places.items() if not any(part.startswith(".") for part in parts)]

    def having(*suffixes: str) -> list[Path]:
        return [path for path in files if path.suffix.lower() in suffixes]

    pictures = having(*_IMAGE_SUFFIXES)
    masks = [path for path in pictures if "masks" in places[path]]
    images = [path for path in pictures if "images" in places[path]]
    images = images or [path for path in pictures if "masks" not in places[path]]
    if not images:
        raise InputError(f"{root} holds no JPEG, PNG or TIFF image.")
    if masks:
        return formats.read_masks(images, masks, vocabulary, scan=not declared)

    documents = {path: read_json(path) for path in having(".json")}
    if coco := {path: entry for path, entry in documents.items() if "annotations" in entry}:
        return formats.read_coco(images, coco, vocabulary)
    stems = {image.stem for image in images}
    if labelme := {
        path: entry for path, entry in documents.items() if "shapes" in entry or path.stem in stems
    }:
        return formats.read_labelme(images, labelme, vocabulary)
    if names := having(".yaml", ".yml") or [path for path in files if places[path][-1] == "classes.txt"]:
        return formats.read_yolo(images, having(".txt"), names[0], vocabulary)
    if declared:
        return [Annotation(image, image, _sound) for image in images], set()
    raise InputError(
        f"{root} holds no labels. It needs masks/, LabelMe or COCO .json, or YOLO .txt with a data.yaml."
    )


def _sound(shape: tuple[int, int]) -> Array:
    return np.zeros(shape, np.uint8)


def read_json(path: Path) -> dict:
    with blaming(path):
        document = json.loads(path.read_bytes())
    if not isinstance(document, dict):
        return {}
    document.pop("imageData", None)  # LabelMe embeds the whole picture
    return document


def _declared_classes(path: Path, vocabulary: Vocabulary) -> set[int] | None:
    with blaming(path):
        text = path.read_text("utf-8-sig") if path.is_file() else ""
        line = re.search(r"labell?ed classes:([^.;\n]*)", re.sub(r"\(.*?\)", "", text), re.IGNORECASE)
        if not line:
            return None
        if class_key(line[1]) == "none":
            return set(map(int, DEFECTS))
        return {class_index(name.strip(), vocabulary) for name in line[1].split(",")}
