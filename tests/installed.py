"""Running fieldkit as a surveyor has it: from a wheel, outside the checkout, with no torch and no network."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
IN_THE_FIELD = """
import os, sys

def no_network(event, _arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("used the network:", event, file=sys.stderr, flush=True)
        os._exit(3)

class NoExtras:
    def find_spec(self, name, *_):
        if name in ("torch", "onnx", "open3d", "diffusers", "ultralytics", "distributed"):
            raise ModuleNotFoundError(name, name=name)

sys.addaudithook(no_network)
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
    done = subprocess.run(
        [sys.executable, "-c", IN_THE_FIELD, site, *arguments],
        cwd=scratch, capture_output=True, encoding="utf-8", env=os.environ | {"PYTHONUTF8": "1"}, check=False,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
