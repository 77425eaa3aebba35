"""A command loads only the libraries that it works with, since each takes tenths of a second."""

import subprocess
import sys

import pytest

NUMERIC = {"numpy", "cv2", "pyproj", "rasterio", "shapely"}
DOCUMENTS = {"docx", "ezdxf", "typst", "xlsxwriter"}
SCIPY = {"scipy.linalg", "scipy.ndimage", "scipy.sparse", "scipy.special"}
STAGES = {"laspy", "networkx", "numba", "pandas", "pycolmap", "torch"}


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        pytest.param("cli.app", NUMERIC | DOCUMENTS | SCIPY | STAGES, id="help"),
        pytest.param("pipeline.run", DOCUMENTS | SCIPY | STAGES, id="unchanged rerun"),
        pytest.param("server", DOCUMENTS | SCIPY | STAGES, id="review"),
        pytest.param("check", DOCUMENTS | STAGES, id="check"),
        pytest.param("pipeline.rebuild", STAGES, id="report"),
    ],
)
def test_a_light_command_loads_no_heavy_library(module, unwanted):
    script = f"import sys, fieldkit.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert f"fieldkit.{module}" in loaded
    assert not unwanted.intersection(loaded)
