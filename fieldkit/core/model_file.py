"""This module reads an ONNX file and opens an inference session for it."""

import hashlib
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from fieldkit.core.arrays import Array
from fieldkit.core.errors import InputError

_GPUS = ("CUDAExecutionProvider", "DmlExecutionProvider")
_ON_GPU = threading.Lock()

onnxruntime.disable_telemetry_events()  # This covers Windows, and a program that imported it before fieldkit.


class _GpuSession(onnxruntime.InferenceSession):
    """This session serialises its calls. DirectML fails if two overlap, even from two sessions."""

    def run(self, *arguments: Any) -> Any:
        with _ON_GPU:
            return super().run(*arguments)


def read_model(path: Path, remedy: str) -> tuple[bytes, str]:
    """Return the file's content and its SHA-256."""
    if not path.is_file():
        raise InputError(f"{path}: no such model file. {remedy}")
    content = path.read_bytes()
    return content, hashlib.sha256(content).hexdigest()


def gpu_providers() -> list[str]:
    """Return the GPU execution providers. Only a GPU build of ONNX Runtime has any."""
    return [name for name in _GPUS if name in onnxruntime.get_available_providers()]


def open_session(content: bytes, external: Mapping[str, bytes] | None = None) -> onnxruntime.InferenceSession:
    """Open a session that runs each call on one thread. Any number of threads may call it at once.

    ``external`` holds, by name, the files in which the model's weights lie.
    """
    options = onnxruntime.SessionOptions()
    for name, weights in (external or {}).items():
        options.add_external_initializers_from_files_in_memory([name], [weights], [len(weights)])
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # It would hold a plan, and its memory, for each block size.
    options.log_severity_level = 4
    gpus = gpu_providers()
    session = _GpuSession if gpus else onnxruntime.InferenceSession
    return session(content, options, [*gpus, "CPUExecutionProvider"])


class Perceptron:
    """A perceptron is a shipped model from rows of ``features`` to rows of outputs. Threads may share one."""

    def __init__(self, path: Path) -> None:
        remedy = "Install fieldkit again."
        content, self.sha256 = read_model(path, remedy)
        try:
            self._session = open_session(content)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(f"{path}: not an ONNX model. {remedy}") from error

    def run(self, features: Array) -> Array:
        """Return the outputs for features of any shape, along the last axis."""
        rows = features.reshape(-1, features.shape[-1]).astype(np.float32, copy=False)
        outputs = self._session.run(None, {"features": rows})[0]
        return outputs.reshape(*features.shape[:-1], outputs.shape[-1])
