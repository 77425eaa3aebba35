"""This module compares the installed packages with what fieldkit's own metadata requires."""

import re
from importlib import import_module
from importlib.metadata import PackageNotFoundError, metadata, requires, version

from fieldkit.core.errors import FieldkitError
from fieldkit.doctor.outcomes import NotInstalledError

# These modules are not named as their package is, or load their compiled part only on demand.
_MODULES = {
    "opencv-python-headless": "cv2",
    "pillow": "PIL.Image",
    "pymaxflow": "maxflow",
    "python-docx": "docx",
    "pyyaml": "yaml",
    "scikit-image": "skimage.draw",
    "scipy": "scipy.ndimage",
}


def import_dependencies() -> str:
    names, faults = _required(None), []
    for name in names:
        try:
            import_module(_MODULES.get(name, name.replace("-", "_")))
        except Exception as error:  # one built for another NumPy raises more than ImportError
            faults.append(f"{name} does not load ({error})")
    if faults:
        hint = ". Windows needs the Visual C++ Redistributable" * ("DLL" in str(faults))
        raise FieldkitError("; ".join(faults) + hint)
    return f"All {len(names)} load."


def extras() -> list[str]:
    return [name for name in metadata("fieldkit").get_all("Provides-Extra", []) if name != "dev"]


def find_extra(extra: str) -> str:
    try:
        return ", ".join(f"{name} {version(name)}" for name in _required(extra)) + "."
    except PackageNotFoundError as error:
        raise NotInstalledError(f'To add it, run in your clone: pip install ".[{extra}]"') from error


def _required(extra: str | None) -> list[str]:
    """Return the packages of an extra or of the plain install. ``laspy[lazrs]`` counts as two."""
    names = []
    for line in requires("fieldkit") or []:
        marker = re.search(r"extra == ['\"]([\w-]+)", line)
        if (marker and marker[1]) == extra:
            names += re.findall(r"[\w.-]+", re.split(r"[<>=!~;]", line.lower())[0])
    return names
