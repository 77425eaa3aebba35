"""This module checks that an optional part of fieldkit is installed."""

from importlib.util import find_spec
from typing import Any

from fieldkit.core.errors import MissingExtraError


def import_open3d() -> Any:
    try:
        import open3d as o3d
    except ModuleNotFoundError as error:
        raise MissingExtraError("mesh") from error
    o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)
    return o3d


def require_training(*modules: str) -> None:
    """Require torch, its ONNX exporter, and the other ``modules`` that one trainer needs."""
    if not all(map(find_spec, ("torch", "onnx", "onnxscript", *modules))):
        raise MissingExtraError("train")


def require_diffusion() -> None:
    if not all(map(find_spec, ("torch", "diffusers", "peft", "transformers"))):
        raise MissingExtraError("diffusion")
