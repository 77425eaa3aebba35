"""This module hashes values and files by their content."""

import hashlib
import json
import os
from dataclasses import is_dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import cv2
import numpy as np
import pyproj.datadir

from fieldkit.core.overwrite import file_sha256
from fieldkit.core.packing import decompose, is_plain, raw_bytes
from fieldkit.core.sources import backing_files

# A release of these libraries may change a result. OpenCV and ONNX Runtime have several package names.
_LIBRARIES = (
    "laspy", "numba", "numpy", "pillow", "pycolmap", "pymaxflow", "pyproj", "rasterio", "scikit-image",
    "scipy", "shapely",
)  # fmt: skip


@cache
def build_digest() -> str:
    """Hash fieldkit's code, its models and its libraries' versions, on which every result depends."""
    import onnxruntime

    package, total = Path(__file__).parents[1], hashlib.sha256()
    for folder, inner, names in os.walk(package):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        for name in sorted(names):
            if name.endswith((".py", ".onnx", ".html", ".js", ".css", ".typ")):
                total.update(Path(folder, name).read_bytes())
    total.update(" ".join([*map(version, _LIBRARIES), cv2.__version__, onnxruntime.__version__]).encode())
    return total.hexdigest()


@cache
def proj_grids() -> list[str]:
    """Return the names of PROJ's data files, since adding a grid changes coordinates."""
    folders = [*pyproj.datadir.get_data_dir().split(os.pathsep), pyproj.datadir.get_user_data_dir()]
    return sorted(path.name for folder in folders for path in Path(folder).glob("*"))


class Digests:
    """This class hashes each file and each dataclass of a run only once, so dataclasses must be frozen."""

    def __init__(self) -> None:
        self.paths: dict[str, Path] = {}  # every path met so far, by ``name_of``
        self._files: dict[tuple[Path, int, int], str] = {}
        self._alive: WeakValueDictionary[int, Any] = WeakValueDictionary()
        self._known: dict[int, str] = {}

    def of(self, value: Any) -> str:
        """Hash a value. A file counts by its name and content, wherever it lies. A folder is ignored."""
        if self._alive.get(id(value), self) is value:
            return self._known[id(value)]
        if isinstance(value, np.ndarray):
            total = hashlib.sha256(f"{value.dtype.str}{value.shape}".encode())
            total.update(raw_bytes(value))
            return total.hexdigest()
        kind, items = ("plain", [value]) if is_plain(value) else decompose(value, self.name_of)
        text = json.dumps([kind, *(item if is_plain(item) else [self.of(item)] for item in items)])
        digest = hashlib.sha256(text.encode()).hexdigest()
        if is_dataclass(value):
            self._known[id(value)] = digest
            self._alive[id(value)] = value
        return digest

    def of_file(self, path: Path) -> str:
        if (files := backing_files(path)) and files != [path]:
            return hashlib.sha256(" ".join([path.name, *map(self.of_file, files)]).encode()).hexdigest()
        status = path.stat()
        stamp = path, status.st_size, status.st_mtime_ns
        if stamp not in self._files:
            self._files[stamp] = file_sha256(path)
        return self._files[stamp]

    def name_of(self, path: Path) -> str:
        name = f"{path.name} {self.of_file(path)}" if backing_files(path) else ""
        self.paths[name] = path
        return name
