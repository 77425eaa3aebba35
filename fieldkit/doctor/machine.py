"""This module checks memory, cache and disk. Each function says what there is, or raises."""

import shutil
import tempfile
from pathlib import Path

from fieldkit.core.cache_store import CacheStore
from fieldkit.core.errors import FieldkitError
from fieldkit.doctor.outcomes import DegradedError

# Each pair gives what the smallest flight needs and what a usual one does.
_MEMORY_GB = 2, 4
_DISK_GB = 1, 10


def check_memory() -> str:
    import psutil

    from fieldkit.core.resources import memory_bytes

    total, (least, ample) = memory_bytes(), _MEMORY_GB
    free = min(psutil.virtual_memory().available, total)
    found = f"{free / 1e9:.1f} GB free of {total / 1e9:.1f} GB."
    if total < least * 1e9:
        raise FieldkitError(f"{found} Even a small flight needs {least} GB.")
    if free < ample * 1e9:
        raise DegradedError(f"{found} A large flight needs {ample} GB: close other programs.")
    return found


def check_cache() -> str:
    store = CacheStore()
    found = f"{store.size_bytes() / 1e9:.1f} GB of at most {store.limit_bytes / 1e9:g} GB, in {store.folder}."
    if cause := store.write_failure():
        raise DegradedError(
            f"{found} It cannot be written ({cause}), so a stopped run would start again. "
            "Set FIELDKIT_CACHE to a folder on another disk."
        )
    return found


def check_disk(folder: Path) -> str:
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise FieldkitError(f"Cannot write in {folder} ({error.strerror}). Name another folder.") from error
    free, (least, ample) = shutil.disk_usage(folder).free, _DISK_GB
    found = f"{free / 1e9:.1f} GB free in {folder}."
    if free < least * 1e9:
        raise FieldkitError(f"{found} Make room for {ample} GB, or name a folder on another disk.")
    if free < ample * 1e9:
        raise DegradedError(f"{found} A large flight can need {ample} GB.")
    return found
