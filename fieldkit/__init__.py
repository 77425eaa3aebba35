"""fieldkit turns a drone flight into true-to-scale orthophotos and measured defects."""

import os
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from fieldkit.core.errors import InputError

if TYPE_CHECKING:
    from fieldkit.pipeline import Options, inspect, report
    from fieldkit.pipeline.comparing import compare
    from fieldkit.review import read_results as open_survey
    from fieldkit.survey.defect import Defect
    from fieldkit.survey.survey import Survey

__version__ = "0.3.0"
__all__ = ["Defect", "InputError", "Options", "Survey", "compare", "inspect", "open_survey", "report"]

# ONNX Runtime reads this as it is imported. Without it, it sends telemetry and stores a device id. Every
# path to ONNX Runtime passes through here first, a cluster's workers included.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Each is imported when it is first used, so that ``fieldkit --help`` loads no heavy library.
_LAZY = {
    "Defect": "survey.defect:Defect",
    "Options": "pipeline:Options",
    "Survey": "survey.survey:Survey",
    "compare": "pipeline.comparing:compare",
    "inspect": "pipeline:inspect",
    "open_survey": "review:read_results",
    "report": "pipeline:report",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'fieldkit' has no attribute {name!r}")
    return resolve_name(f"fieldkit.{_LAZY[name]}")


def __dir__() -> list[str]:
    return [*globals(), *_LAZY]
