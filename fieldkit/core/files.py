"""Writing files so that an interrupted run never leaves half of one."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fieldkit.core.errors import FieldkitError

SCRATCH = ".partial-"


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A temporary folder on the same disk as ``path``, removed on exit."""
    # On Windows, files moved out of one of tempfile's folders stay closed to everyone but their author.
    folder = path.parent / f"{SCRATCH}{secrets.token_hex(4)}"
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which takes the place of ``path`` if the block succeeds."""
    with scratch_beside(path) as scratch:
        draft = scratch / path.name
        yield draft
        draft.replace(path)


def require_room(path: Path, size_bytes: float, purpose: str) -> None:
    """Refuse work that the disk under ``path`` could not hold."""
    folder = next(parent for parent in (path, *path.resolve().parents) if parent.is_dir())
    if (free := shutil.disk_usage(folder).free) < size_bytes:
        raise FieldkitError(
            f"The disk of {folder} is too full: {purpose} needs about {size_bytes / 1e6:,.0f} MB, and "
            f"{free / 1e6:,.0f} MB are free. Make room, and run the same command to carry on."
        )
