"""Set up fieldkit in .venv, then run its demo or its tests.

python start.py demo [OUT]
python start.py test                    the quick tests
python start.py test PYTEST ARGUMENTS   slow tests too: `test tests` runs them all

Any Python from 3.7 can start it. It looks for one that fieldkit runs on.
"""

from __future__ import annotations

import os
import platform
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
VERSIONS = ("3.13", "3.12", "3.11")
PLATFORMS = (
    "Windows with an x64 Python, macOS 14 or later on Apple silicon, or x86-64 Linux with glibc 2.28 or later"
)
INSTALLS = {
    "demo": [["--editable", str(ROOT)]],
    # The validator in gdal-utils runs without the GDAL bindings that the package asks for.
    "test": [["--editable", f"{ROOT}[dev]"], ["--no-deps", "gdal-utils"]],
}


def has_wheels() -> bool:
    """Return whether every dependency has a wheel for the system and processor of this Python."""

    def is_at_least(version: str, least: list[int]) -> bool:
        return [int(part) for part in version.split(".")[:2] if part] >= least

    if sys.platform == "darwin":
        return platform.machine() == "arm64" and is_at_least(platform.mac_ver()[0], [14])
    if sysconfig.get_platform() == "linux-x86_64":
        library, version = platform.libc_ver()
        return library == "glibc" and is_at_least(version, [2, 28])
    return sysconfig.get_platform() == "win-amd64"


def is_this_python_supported() -> bool:
    is_standard_build = sys.implementation.name == "cpython" and not sysconfig.get_config_var(
        "Py_GIL_DISABLED"
    )
    return is_standard_build and sysconfig.get_python_version() in VERSIONS and has_wheels()


def is_supported(python: list[str]) -> bool:
    """Return whether fieldkit runs on that Python, by running this file with it."""
    try:
        probe = subprocess.run([*python, __file__, "fits"], stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return False
    return probe.returncode == 0


def find_python() -> list[str]:
    """Return the command of a supported Python: this one, one on PATH, or one from Windows's launcher."""
    named = [["py", f"-{version}"] if os.name == "nt" else [f"python{version}"] for version in VERSIONS]
    for python in ([sys.executable], *named, ["python3"], ["python"]):
        if is_supported(python):
            return python
    this = f"This is Python {platform.python_version()} for {sysconfig.get_platform()}"
    needs = f"Python {VERSIONS[-1]} to {VERSIONS[0]}"
    if not has_wheels():
        sys.exit(f"{this}, for which some libraries are not built. fieldkit needs {needs} on {PLATFORMS}.")
    sys.exit(
        f"{this}, and fieldkit needs {needs}. Install Python {VERSIONS[0]} beside it, from python.org or "
        "your package manager, and run this again."
    )


def set_up(job: str) -> None:
    """Install once for each version of pyproject.toml, so that later runs need no network."""
    project, done = (ROOT / "pyproject.toml").read_bytes(), VENV / f"installed-for-{job}"
    if done.exists() and done.read_bytes() == project:
        return
    is_usable = is_supported([str(PYTHON)]) and list(PYTHON.parent.glob("pip*"))
    if not is_usable and subprocess.call([*find_python(), "-m", "venv", "--clear", str(VENV)]):
        sys.exit(f"{VENV} could not be made, as Python says above.")
    print(f"Installing into {VENV}. This takes a few minutes, once.", file=sys.stderr)
    for arguments in INSTALLS[job]:
        if subprocess.call([str(PYTHON), "-m", "pip", "install", "--quiet", "--prefer-binary", *arguments]):
            sys.exit("The installation failed, as pip says above. It needs the network the first time.")
    done.write_bytes(project)


def main(arguments: list[str]) -> int:
    if arguments == ["fits"]:
        return 0 if is_this_python_supported() else 1
    if not arguments or arguments[0] not in INSTALLS:
        print(__doc__, file=sys.stderr)
        return 2
    job, *rest = arguments
    set_up(job)
    if subprocess.call([str(PYTHON), "-m", "fieldkit", "setup"]):
        print("Warning: going on without the encoder, so less decay will be found.", file=sys.stderr)
    if job == "demo":
        return subprocess.call([str(PYTHON), "-m", "fieldkit", "demo", "-o", *(rest or ["demo"])])
    if not rest:
        print("These are the quick tests. 'python start.py test tests' runs them all.", file=sys.stderr)
    pytest = [str(PYTHON), "-m", "pytest", "--numprocesses=2", "--dist=loadfile"]
    return subprocess.call([*pytest, *(rest or ["-m", "not slow"])], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
