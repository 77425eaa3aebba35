"""This module says how many cores and how much memory this process may use, in a container too."""

from contextlib import suppress
from pathlib import Path

import cv2
import psutil

_MEMORY_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def core_count() -> int:
    """Return the usable cores. OpenCV reads the affinity and the cgroup's quota, to size its own pool."""
    return cv2.getNumberOfCPUs()


def memory_bytes() -> int:
    """Return the machine's memory, or the cgroup's limit if that is lower."""
    limits = [psutil.virtual_memory().total]
    for path in _MEMORY_LIMITS:
        with suppress(OSError, ValueError):  # Only Linux has the file, and "max" in it means no limit.
            limits.append(int(path.read_bytes()))
    return min(limits)
