"""On macOS, torch and pycolmap each bring an OpenMP runtime, and a process that loads both aborts."""

import subprocess
import sys

# This is what `restore --method diffusion`, `evaluate` and the `train` commands load beside torch.
LOAD = """
import sys
import fieldkit.cli.app, fieldkit.evaluate.reviewed, fieldkit.pipeline.restoration, fieldkit.restore.tiles
print("pycolmap" in sys.modules)
"""


def test_the_pipeline_loads_no_pycolmap_until_it_has_a_flight():
    assert subprocess.check_output([sys.executable, "-c", LOAD], text=True).strip() == "False"
