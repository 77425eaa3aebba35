"""This module runs a command that converts one picture, or each picture of a folder, into another."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from fieldkit.core.errors import InputError
from fieldkit.core.overwrite import OutputGuard
from fieldkit.core.tasks import run_tasks
from fieldkit.read.images import ImageFile, list_images
from fieldkit.write.overlay import overlay_path, write_overlay


def plan_outputs(source: Path, folder: Path) -> list[tuple[Path, Path]]:
    """Pair each picture with its output: ``<stem>.tif`` if it is georeferenced, or else ``<stem>.png``."""
    pairs: dict[str, tuple[Path, Path]] = {}
    for path in list_images(source):
        with ImageFile(path) as image:
            output = folder / f"{path.stem}{'.tif' if image.transform else '.png'}"
        stem = path.stem.casefold()  # Windows and macOS ignore case
        if stem in pairs:
            raise InputError(f"{pairs[stem][0]} and {path} would share one output name. Rename one.")
        pairs[stem] = path, output
    return list(pairs.values())


def convert_pictures(
    command: str,
    source: Path,
    folder: Path,
    convert: Callable[[Path, Path, int], None],
    *,
    description: str,
    threads: int,
    overwrite: bool,
    other_inputs: Sequence[Path] = (),
    overlays: bool = False,
) -> list[Path]:
    """Write an output into ``folder`` for each picture of ``source``: all of them, or none.

    ``convert`` takes a picture, the file to write and a number of threads. Return the files written.
    With ``overlays`` those are masks, and each is also drawn over its picture.
    """
    pairs = plan_outputs(source, folder)
    inputs, outputs = zip(*pairs, strict=True)
    written = [*outputs, *map(overlay_path, outputs if overlays else ())]
    guard = OutputGuard(command, written, inputs=[*inputs, *other_inputs], overwrite=overwrite)
    with ExitStack() as stack:
        if overlays:
            stack.callback(_remove_if_empty, written[-1].parent)
        drafts = stack.enter_context(guard.drafts())

        def write(picture: Path, output: Path, threads: int) -> None:
            convert(picture, drafts[output], threads)
            if overlays:
                write_overlay(picture, drafts[output], drafts[overlay_path(output)])

        if len(pairs) == 1:
            write(*pairs[0], threads)
        else:
            list(run_tasks(lambda pair: write(*pair, 1), pairs, description, threads))
    return list(outputs)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
