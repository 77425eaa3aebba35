"""fieldkit turns a drone flight into true-to-scale orthophotos and measured defects."""

import os

import lazy_loader

__version__ = "0.3.0"

# ONNX Runtime reads this as it is imported. Without it, it sends telemetry and stores a device id. Every
# path to ONNX Runtime passes through here first, a cluster's workers included.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Each name in __init__.pyi is imported when it is first used, so that a command loads only what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
