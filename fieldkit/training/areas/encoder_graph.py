"""This module builds the ONNX graph of DINOv2-small, which holds no weights.

Each weight is a reference into the publisher's ``model.safetensors``, whose hash fixes where it lies.
"""

import json
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from fieldkit.features.encoder import FEATURE_LAYERS, PATCH_PX, WEIGHTS_FILE

_WIDTH, _HEADS, _TRAINED_GRID = 384, 6, 37
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class _Graph:
    def __init__(self, safetensors: bytes) -> None:
        self._start = 8 + int.from_bytes(safetensors[:8], "little")
        self._header = json.loads(safetensors[8 : self._start])
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: dict[str, TensorProto] = {}

    def __call__(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def weight(self, name: str) -> str:
        first, last = self._header[name]["data_offsets"]
        tensor = TensorProto(name=name, dims=self._header[name]["shape"], data_type=TensorProto.FLOAT)
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": WEIGHTS_FILE, "offset": self._start + first, "length": last - first}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self.tensors[name] = tensor
        return name

    def constant(self, *values: float) -> str:
        """Add a list of integers, or one float for each colour."""
        is_whole, name = isinstance(values[0], int), f"c{len(self.tensors)}"
        array = np.array(values, np.int64) if is_whole else np.array(values, np.float32)[:, None, None]
        self.tensors[name] = numpy_helper.from_array(array, name)
        return name

    def linear(self, x: str, name: str) -> str:
        product = self("MatMul", x, self("Transpose", self.weight(f"{name}.weight")))
        return self("Add", product, self.weight(f"{name}.bias"))

    def normalise(self, x: str, name: str) -> str:
        gain, bias = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        return self("LayerNormalization", x, gain, bias, epsilon=1e-6)

    def tokens(self, x: str, first: int, last: int) -> str:
        return self("Slice", x, self.constant(first), self.constant(last), self.constant(1))


def build_encoder_graph(safetensors: bytes) -> onnx.ModelProto:
    """Return a model from one RGB image, 0 to 1, to the features of its ``patches``, counted row by row."""
    graph = _Graph(safetensors)
    x, outputs = _embed_patches(graph), []
    for layer in range(1, max(FEATURE_LAYERS) + 1):
        x = _transformer_block(graph, x, f"encoder.layer.{layer - 1}")
        if layer in FEATURE_LAYERS:
            outputs.append(graph.normalise(graph.tokens(x, 1, 2**31), "layernorm"))
    features = graph("Concat", *outputs, axis=2)
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, "height", "width"])
    patches = helper.make_tensor_value_info("patches", TensorProto.INT64, ["count"])
    result = helper.make_tensor_value_info(features, TensorProto.FLOAT, None)
    whole = helper.make_graph(
        graph.nodes, "dinov2-small", [image, patches], [result], list(graph.tensors.values())
    )
    operators = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(whole, opset_imports=operators, ir_version=9)


def _embed_patches(graph: _Graph) -> str:
    x = graph("Div", graph("Sub", "image", graph.constant(*_MEAN)), graph.constant(*_STD))
    kernel = (graph.weight(f"embeddings.patch_embeddings.projection.{part}") for part in ("weight", "bias"))
    x = graph("Conv", x, *kernel, strides=[PATCH_PX, PATCH_PX])
    positions = graph.weight("embeddings.position_embeddings")
    grid = graph("Transpose", graph.tokens(positions, 1, 2**31), perm=[0, 2, 1])
    grid = graph("Reshape", grid, graph.constant(1, _WIDTH, _TRAINED_GRID, _TRAINED_GRID))
    x = graph("Add", x, graph("Resize", grid, "", "", graph("Shape", x), mode="cubic"))
    patches = graph("Transpose", graph("Reshape", x, graph.constant(1, _WIDTH, -1)), perm=[0, 2, 1])
    class_token = graph("Add", graph.weight("embeddings.cls_token"), graph.tokens(positions, 0, 1))
    return graph("Concat", class_token, graph("Gather", patches, "patches", axis=1), axis=1)


def _transformer_block(graph: _Graph, x: str, name: str) -> str:
    y = graph.normalise(x, f"{name}.norm1")
    parts = (graph.linear(y, f"{name}.attention.attention.{part}") for part in ("query", "key", "value"))
    y = graph("MultiHeadAttention", *parts, num_heads=_HEADS, domain="com.microsoft")
    y = graph.linear(y, f"{name}.attention.output.dense")
    x = graph("Add", x, graph("Mul", y, graph.weight(f"{name}.layer_scale1.lambda1")))
    y = graph("Gelu", graph.linear(graph.normalise(x, f"{name}.norm2"), f"{name}.mlp.fc1"))
    y = graph.linear(y, f"{name}.mlp.fc2")
    return graph("Add", x, graph("Mul", y, graph.weight(f"{name}.layer_scale2.lambda1")))
