"""The photos that a run may learn from, and the file that it may write."""

from collections.abc import Callable
from pathlib import Path

from fieldkit import models
from fieldkit.core.errors import InputError
from fieldkit.evaluate.splits import read_index
from fieldkit.read.image_outputs import list_images


def training_photos(folder: Path) -> list[Path]:
    """The photos in ``folder`` or its ``images/``; of a set with an ``index.csv``, only the train rows."""
    photos = list_images(folder / "images" if (folder / "images").is_dir() else folder)
    if index := read_index(folder):
        photos = [photo for photo in photos if index.get(photo.stem.casefold(), {}).get("split") == "train"]
    if not photos:
        raise InputError(f"{folder / 'index.csv'} has no train rows, so its images are kept for scoring.")
    return photos


def check_output(output: Path, start: Path | None, kind: Callable[[Path], object]) -> None:
    """Refuse now what could not be written after the training, or would replace a model in use.

    ``kind`` opens a model of the kind to be trained. A file that it refuses is not replaced either.
    """
    if output.suffix.lower() != ".onnx" or output.is_dir():
        raise InputError(f"{output} is not the name of an .onnx file. Give one, such as -o my-site.onnx.")
    in_use = [*Path(models.__file__).parent.glob("*.onnx"), *filter(None, [start])]
    if output.resolve() in {model.resolve() for model in in_use}:
        raise InputError(f"{output} would replace the shipped or the starting model. Choose another name.")
    if output.exists():
        try:
            kind(output)
        except InputError as error:
            raise InputError(
                f"{output} is in the way: it is not this kind of model. Choose another name."
            ) from error
    output.parent.mkdir(parents=True, exist_ok=True)
