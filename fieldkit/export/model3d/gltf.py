"""This module packs meshes, materials and named nodes into a binary glTF 2.0 file."""

import json
import struct
from collections import defaultdict
from typing import Any

import numpy as np
from PIL import ImageColor

from fieldkit.core.arrays import Array

# These are OpenGL's constants, which glTF uses.
_COMPONENTS = {"uint16": 5123, "uint32": 5125, "float32": 5126}
_VERTICES, _INDICES = 34962, 34963
_SAMPLER = {"magFilter": 9729, "minFilter": 9987, "wrapS": 33071, "wrapT": 33071}  # trilinear and clamped
_UNLIT = "KHR_materials_unlit"  # A photo already has its light and shade.


class GltfBuilder:
    """Each ``add`` method returns the index by which later parts refer to the new one."""

    def __init__(self) -> None:
        self._lists: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        self._buffer = bytearray()

    def add_photo_material(self, name: str, jpeg: bytes) -> int:
        image = self._add("images", name=name, mimeType="image/jpeg", bufferView=self._add_view(jpeg))
        texture = self._add("textures", source=image, sampler=self._add("samplers", **_SAMPLER))
        return self._add_material(name, {"baseColorTexture": {"index": texture}})

    def add_tint_material(self, name: str, colour: str, opacity: float) -> int:
        srgb = np.array(ImageColor.getrgb(colour)) / 255
        linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4).round(5)
        return self._add_material(name, {"baseColorFactor": [*linear.tolist(), opacity]}, alphaMode="BLEND")

    def add_mesh(
        self, name: str, xyz: Array, triangles: Array, material: int, uv: Array | None = None
    ) -> int:
        xyz = xyz.astype("<f4")
        bounds = {"min": xyz.min(axis=0).tolist(), "max": xyz.max(axis=0).tolist()}
        attributes = {"POSITION": self._add_accessor(xyz, "VEC3", _VERTICES, **bounds)}
        if uv is not None:
            attributes["TEXCOORD_0"] = self._add_accessor(uv.astype("<f4"), "VEC2", _VERTICES)
        corners = triangles.ravel().astype("<u2" if len(xyz) < 0xFFFF else "<u4")
        indices = self._add_accessor(corners, "SCALAR", _INDICES)
        return self._add(
            "meshes",
            name=name,
            primitives=[{"attributes": attributes, "indices": indices, "material": material}],
        )

    def add_node(self, name: str, **properties: Any) -> int:
        return self._add("nodes", name=name, **properties)

    def pack(self, roots: list[int], generator: str, extras: dict[str, Any]) -> bytes:
        """Return the file. ``extras`` are given for the asset and the scene, since programs read either."""
        root = {
            "asset": {"version": "2.0", "generator": generator, "extras": extras},
            "extensionsUsed": [_UNLIT],
            "scene": 0,
            "scenes": [{"nodes": roots, "extras": extras}],
            "buffers": [{"byteLength": len(self._buffer)}],
            **self._lists,
        }
        text = json.dumps(root, separators=(",", ":"), allow_nan=False).encode()
        chunks = ((b"JSON", text + b" " * (-len(text) % 4)), (b"BIN\0", self._buffer))
        body = b"".join(struct.pack("<I4s", len(data), kind) + data for kind, data in chunks)
        return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body

    def _add(self, kind: str, /, **properties: Any) -> int:
        self._lists[kind].append(properties)
        return len(self._lists[kind]) - 1

    def _add_material(self, name: str, colour: dict[str, Any], **properties: Any) -> int:
        matt = colour | {"metallicFactor": 0}
        return self._add(
            "materials", name=name, pbrMetallicRoughness=matt, extensions={_UNLIT: {}}, **properties
        )

    def _add_view(self, data: bytes, **properties: Any) -> int:
        offset = len(self._buffer)
        self._buffer += data + bytes(-len(data) % 4)
        return self._add("bufferViews", buffer=0, byteOffset=offset, byteLength=len(data), **properties)

    def _add_accessor(self, values: Array, kind: str, target: int, **properties: Any) -> int:
        view, component = self._add_view(values.tobytes(), target=target), _COMPONENTS[values.dtype.name]
        return self._add(
            "accessors", bufferView=view, componentType=component, count=len(values), type=kind, **properties
        )
