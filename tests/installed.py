"""Running fieldkit as a surveyor has it: from a wheel, outside the checkout, with no torch and no network."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from offline import run_offline

ROOT = Path(__file__).parent.parent
IN_THE_FIELD = """
import sys

class NoExtras:
    def find_spec(self, name, *_):
        if name in ("torch", "onnx", "open3d", "diffusers", "ultralytics", "distributed"):
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, NoExtras())
sys.path.insert(0, sys.argv.pop(1))
# An editable install would supply, from the checkout, whatever the wheel lacks.
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in finder.__module__]
from fieldkit.cli.app import main
main()
"""


def run_from_wheel(scratch, *arguments):
    source, site = scratch / "source", scratch / "site"
    for name in ("fieldkit", "profiles", "samples"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", scratch, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(scratch.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    done, traces = run_offline(scratch, sys.executable, "-c", IN_THE_FIELD, site, *arguments)
    assert done.returncode == 0, done.stderr
    assert not traces, traces
