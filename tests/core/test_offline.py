"""The whole demo is also made with ``run_offline``."""

import json
import sys

import pytest
from offline import CAN_TRACE, run_offline

# A cluster's worker meets fieldkit as it unpickles a task, and never runs the command.
AS_A_WORKER = """
import pickle
from pathlib import Path
pickle.loads(b"cfieldkit.core.cluster\\n_run_on_worker\\n.")
from fieldkit.core import model_file
model_file.open_session((Path(model_file.__file__).parents[1] / "models/upscaler.onnx").read_bytes())
"""


@pytest.mark.skipif(not CAN_TRACE, reason="there is no strace on PATH")
def test_a_socket_that_native_code_asks_for_is_seen_and_refused(tmp_path):
    code = "import ctypes; print(ctypes.CDLL(None).socket(2, 1, 0))"
    done, [trace] = run_offline(tmp_path, sys.executable, "-c", code)
    assert done.stdout == "-1\n"
    assert "socket(AF_INET, SOCK_STREAM" in trace


def test_a_worker_opens_no_socket_and_stores_no_device_id(tmp_path):
    done, traces = run_offline(tmp_path, sys.executable, "-c", AS_A_WORKER)
    assert (done.returncode, traces) == (0, []), done.stderr


def test_doctor_runs_every_model_with_no_socket_and_stores_no_device_id(tmp_path):
    done, traces = run_offline(tmp_path, sys.executable, "-m", "fieldkit", "doctor", "--json")
    checks = json.loads(done.stdout)["checks"]
    assert any(check["topic"].startswith("Model ") for check in checks)
    # Free disk and memory belong to the machine, and make doctor fail when it runs short of them.
    faults = [c for c in checks if c["status"] == "fault" and c["topic"] not in ("Disk", "Memory")]
    assert (faults, traces) == ([], [])
