"""This module reads a labelled set in whichever format its folder holds."""

import json
import re
from functools import partial
from pathlib import Path

import numpy as np

from fieldkit.core.classes import DEFECT_CLASSES, DEFECTS, IGNORE, Label
from fieldkit.core.errors import InputError
from fieldkit.core.files import OVERLAY_ENDING
from fieldkit.evaluate import formats
from fieldkit.evaluate.masks import LEGENDS, find_masks, read_masks
from fieldkit.evaluate.samples import (
    Annotation,
    LabelledSet,
    Vocabulary,
    class_index,
    class_key,
    label_file_errors,
)
from fieldkit.evaluate.splits import assign_splits

_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff")
_HIDDEN = re.compile(r"\.|__macosx\Z")
_YOLO_NAMES = ("classes.txt", "obj.names", "_darknet.labels")
_SYNONYMS = {
    **{name: label for label, spec in DEFECT_CLASSES.items() for name in spec.synonyms},
    "mortar": Label.JOINT,
    "ignore": IGNORE,
    "void": IGNORE,
}


def read_labelled_set(root: Path) -> LabelledSet:
    """Read a folder of masks, or of LabelMe, COCO or YOLO labels.

    The set labels the classes on the "Labelled classes:" line of its ``SOURCE.md``, or failing that,
    those that occur in it. "None" there declares sound walls, which are free of every defect.
    """
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give the folder that holds the images and their labels.")
    vocabulary = {label.key: int(label) for label in Label}
    vocabulary |= {name: int(index) for name, index in _SYNONYMS.items()}
    declared = _declared_classes(root / "SOURCE.md", vocabulary)
    annotations, present = _read_any_format(root, vocabulary, declared)
    labelled = frozenset(declared or present) - {Label.BACKGROUND, IGNORE}
    if not labelled:
        raise InputError(
            f"The labels in {root} mark no class. "
            "For sound walls, add a SOURCE.md with the line 'Labelled classes: none'."
        )
    return LabelledSet(root, labelled, assign_splits(root, annotations, labelled))


def _read_any_format(root: Path, vocabulary: Vocabulary, declared: set[int] | None) -> formats.Reading:
    places = {
        path: path.relative_to(root).as_posix().casefold().split("/") for path in sorted(root.rglob("*"))
    }
    files = [path for path, parts in places.items() if not any(map(_HIDDEN.match, parts))]

    def having(*suffixes: str) -> list[Path]:
        return [path for path in files if path.suffix.lower() in suffixes]

    def called(*names: str) -> list[Path]:
        return [path for path in files if places[path][-1] in names]

    pictures = [path for path in having(*_IMAGE_SUFFIXES) if not path.name.endswith(OVERLAY_ENDING)]
    masks = find_masks(pictures, root)
    others = sorted(set(pictures).difference(masks))
    images = [path for path in others if set(places[path]).intersection(formats.IMAGE_FOLDERS)] or others
    if not images:
        raise InputError(f"{root} holds no JPEG, PNG or TIFF image{' but masks' * bool(masks)}.")
    as_masks = partial(read_masks, images, masks, next(iter(called(*LEGENDS)), None), vocabulary, declared)
    # Only masks/ outranks outlines: a tool may draw previews of those among its labels.
    if any("masks" in places[path] for path in masks):
        return as_masks()

    documents = {path: read_json(path) for path in having(".json")}
    if coco := {path: entry for path, entry in documents.items() if "annotations" in entry}:
        return formats.read_coco(images, coco, vocabulary)
    labelme = {path: entry for path, entry in documents.items() if {"shapes", "imagePath"} & entry.keys()}
    if labelme:
        return formats.read_labelme(images, labelme, vocabulary)
    settings = [path for path in having(".yaml", ".yml") if re.search(rb"\bnames\W*:", path.read_bytes())]
    if names := settings or called(*_YOLO_NAMES):
        return formats.read_yolo(images, having(".txt"), names[0], vocabulary)
    if masks:
        return as_masks()
    if boxes := [path for path in having(".xml") if not path.name.lower().endswith(".aux.xml")]:
        raise InputError(
            f"{boxes[0]}: labels in XML are not read. Export the set as COCO, or as segmentation masks."
        )
    if declared:
        return [Annotation(image, image, partial(np.zeros, dtype=np.uint8)) for image in images], set()
    raise InputError(
        f"{root} holds no labels. It needs masks/, LabelMe or COCO .json, or YOLO .txt with a data.yaml."
    )


def read_json(path: Path) -> dict:
    with label_file_errors(path):
        document = json.loads(path.read_bytes())
    if not isinstance(document, dict):
        return {}
    document.pop("imageData", None)  # LabelMe embeds the whole picture
    return document


def _declared_classes(path: Path, vocabulary: Vocabulary) -> set[int] | None:
    with label_file_errors(path):
        text = path.read_text("utf-8-sig") if path.is_file() else ""
        line = re.search(r"labell?ed classes:([^.;\n]*)", re.sub(r"\(.*?\)", "", text), re.IGNORECASE)
        if not line:
            return None
        if class_key(line[1]) == "none":
            return set(map(int, DEFECTS))
        return {class_index(name.strip(), vocabulary) for name in line[1].split(",")}
