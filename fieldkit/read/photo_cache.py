"""This module keeps the photos used last in memory, so that the stages of a run share each decoding."""

import threading
from collections import OrderedDict
from pathlib import Path
from typing import TypeAlias

import cv2

from fieldkit.core.arrays import Array
from fieldkit.core.camera import Camera
from fieldkit.core.resources import memory_bytes
from fieldkit.core.sources import backing_files
from fieldkit.read.photos import decode_photo

_Key: TypeAlias = tuple[Path, int, int | None, bool]

_WORKING_PX = 1000
_MEMORY_SHARE = 0.1
_MAX_BYTES = 1200 * 2**20


class _Held(OrderedDict[_Key, Array]):
    size = 0  # in bytes

    def add(self, key: _Key, pixels: Array) -> None:
        """Keep these pixels, and drop the oldest others that no longer fit."""
        self.size += pixels.nbytes
        budget = min(_MEMORY_SHARE * memory_bytes(), _MAX_BYTES)
        while self and self.size > budget:
            self.size -= self.popitem(last=False)[1].nbytes
        self[key] = pixels


_held = _Held()
_lock = threading.Lock()
_decoding: dict[Path, threading.Lock] = {}


def load_photo(camera: Camera, longest_px: int | None = None, *, grey: bool = False) -> Array:
    """Return shared pixels, as ``decode_photo`` gives them. All small sizes come from one working copy."""
    if not longest_px or longest_px > _WORKING_PX:
        return _decode_once(camera.path, longest_px, grey)
    pixels, lens = _decode_once(camera.path, _WORKING_PX, False), camera.lens.shrink(longest_px)
    pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if grey else pixels
    return cv2.resize(pixels, (lens.width, lens.height), interpolation=cv2.INTER_AREA)


def forget_photos() -> None:
    with _lock:
        _held.clear()
        _held.size = 0


def _decode_once(path: Path, longest_px: int | None, grey: bool) -> Array:
    # The key includes the time, because a cluster's worker outlives the files of one run.
    key = path, max((file.stat().st_mtime_ns for file in backing_files(path)), default=0), longest_px, grey
    with _decoding.setdefault(path, threading.Lock()):
        with _lock:
            if key in _held:
                _held.move_to_end(key)
                return _held[key]
        pixels = decode_photo(path, longest_px, grey=grey)
        pixels.flags.writeable = False
        with _lock:
            _held.add(key, pixels)
    return pixels
