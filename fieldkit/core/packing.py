"""This module serialises the values that pass between steps, to be hashed, cached or sent to a cluster.

It does not use pickle, because run folders are shared, and loading a pickle can run arbitrary code.
"""

import json
import zipfile
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import shapely
from pydantic import BaseModel
from pyproj import CRS

from fieldkit.core.arrays import Array

PathName: TypeAlias = Callable[[Path], str]

_PLAIN = (type(None), bool, int, float, str)
_TREE = "tree.json"
_BUILDERS: dict[str, Callable[..., Any]] = {
    "list": lambda *items: list(items),
    "tuple": lambda *items: items,
    "frozenset": lambda *items: frozenset(items),
    "dict": lambda *items: dict(zip(items[::2], items[1::2], strict=True)),
    "bytes": np.ndarray.tobytes,
    "scalar": lambda kind, number: np.dtype(kind).type(number),
    "geometry": shapely.from_wkb,
    "crs": CRS,
    "decimal": Decimal,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
}


def is_plain(value: object) -> bool:
    return type(value) in _PLAIN


def raw_bytes(array: Array) -> memoryview:
    return np.ascontiguousarray(array).ravel().view(np.uint8).data


def decompose(value: Any, name_of: PathName) -> tuple[str, list[Any]]:
    """Return the type name and the components of a value that is neither a JSON scalar nor an array."""
    kind = type(value)
    own = f"{kind.__module__}:{kind.__qualname__}"
    match value:
        case Enum():
            return own, [value.value]
        case BaseModel():
            return own, [dict(value)]
        case _ if is_dataclass(value):
            return own, [{field.name: getattr(value, field.name) for field in fields(value) if field.init}]
        case _ if kind in (list, tuple):
            return kind.__name__, list(value)
        case frozenset():
            return "frozenset", sorted(value)
        case dict():
            return "dict", [part for item in value.items() for part in item]
        case bytes():
            return "bytes", [np.frombuffer(value, np.uint8)]
        case np.generic():
            return "scalar", [value.dtype.str, value.item()]
        case Path():
            return "path", [name_of(value)]
        case shapely.Geometry():
            return "geometry", [value.wkb_hex]
        case CRS():
            return "crs", [value.srs]
        case Decimal():
            return "decimal", [str(value)]
        case date():
            return kind.__name__, [value.isoformat()]
    raise TypeError(f"A {kind.__name__} cannot pass between steps.")


def pack(value: Any, file: IO[bytes], name_of: PathName) -> None:
    """Write a zip of one JSON tree and its arrays."""
    arrays: dict[int, Array] = {}

    def tree(node: Any) -> Any:
        if is_plain(node):
            return node
        if isinstance(node, np.ndarray):
            arrays[id(node)] = node
            return ["array", id(node), node.dtype.str, node.shape]
        kind, items = decompose(node, name_of)
        return [kind, *map(tree, items)]

    text = json.dumps(tree(value))
    with zipfile.ZipFile(file, "w", compresslevel=1) as archive:
        archive.writestr(_TREE, text)
        for number, array in arrays.items():
            archive.compression = zipfile.ZIP_DEFLATED if _is_sparse(array) else zipfile.ZIP_STORED
            archive.writestr(str(number), raw_bytes(array))


def _is_sparse(array: Array) -> bool:
    """Masks and scores shrink a hundredfold. Pictures, descriptors and floats would only take time."""
    if array.dtype == np.uint8 and array.ndim == 2:
        return 4 * int(np.count_nonzero(array[:, 1:] != array[:, :-1])) < array.size
    return bool(array.dtype == bool)


def unpack(file: IO[bytes], path_of: Callable[[str], Path]) -> Any:
    """Read what ``pack`` wrote. The zip's checksums expose a file that a power cut has corrupted."""
    arrays: dict[int, Array] = {}

    def value(node: Any) -> Any:
        if not isinstance(node, list):
            return node
        kind, *items = node
        if kind == "array":
            number, dtype, shape = items
            if number not in arrays:  # not by np.load, whose parser threads cannot share in Python 3.11
                arrays[number] = np.frombuffer(archive.read(str(number)), dtype).reshape(shape).copy()
            return arrays[number]
        build = path_of if kind == "path" else _BUILDERS.get(kind) or _class_builder(kind)
        return build(*map(value, items))

    with zipfile.ZipFile(file) as archive:
        return value(json.loads(archive.read(_TREE)))


def _class_builder(kind: str) -> Callable[..., Any]:
    module, _, name = kind.partition(":")
    found = None
    if module.startswith("fieldkit.") and "__" not in module:
        found = getattr(import_module(module), name, None)
    if isinstance(found, type) and found.__module__ == module:
        if issubclass(found, Enum):
            return found
        if issubclass(found, BaseModel):
            return lambda values: found.model_construct(**values)
        if is_dataclass(found):
            return lambda values: found(**values)
    raise ValueError(f"{kind} is not one of fieldkit's values.")
