"""From a drone flight to true-to-scale orthophotos and measured defects."""

import os

# ONNX Runtime reads this as it is imported. Without it, it sends telemetry and stores a device id. Every
# path to ONNX Runtime passes through here first, a cluster's workers included.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
