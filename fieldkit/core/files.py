"""This module writes files atomically, so that an interrupted run never leaves half of one."""

import errno
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fieldkit.core.errors import FieldkitError

SCRATCH = ".partial-"
_FULL_BYTES = 2**20

OVERLAY_ENDING = ".overlay.jpg"  # "segment" writes such pictures, and they are never read as input.


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield a temporary folder on the same disk as ``path``. Report a full disk as such."""
    # On Windows, files moved out of one of tempfile's folders stay closed to everyone but their author.
    folder = path.parent / f"{SCRATCH}{secrets.token_hex(4)}"
    try:
        folder.mkdir(parents=True)
        yield folder
    except FieldkitError:
        raise
    except Exception as error:  # Each library has its own error for a failed write, and few say why.
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or _free_bytes(path) < _FULL_BYTES:
            raise FieldkitError(
                f"The disk of {_existing_folder(path)} is full ({error}). Earlier results are as they were. "
                "Make room, and run the same command."
            ) from error
        raise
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
    if (free := _free_bytes(path)) < size_bytes:
        raise FieldkitError(
            f"The disk of {_existing_folder(path)} is too full: {purpose} needs about "
            f"{size_bytes / 1e6:,.0f} MB, and {free / 1e6:,.0f} MB are free. "
            "Make room, and run the same command to carry on."
        )


def _free_bytes(path: Path) -> int:
    return shutil.disk_usage(_existing_folder(path)).free


def _existing_folder(path: Path) -> Path:
    """Return the nearest folder at or above ``path`` that the user knows, which a scratch folder is not."""
    folders = (path, *path.resolve().parents)
    return next((folder for folder in folders if folder.is_dir() and ".partial" not in str(folder)), path)
