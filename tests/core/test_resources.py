"""Threads follow the limits of a container."""

import subprocess
import sys

import psutil
import pytest

from fieldkit.core import resources, tasks


@pytest.mark.skipif(sys.platform != "linux", reason="needs sched_setaffinity")
def test_a_process_that_is_held_to_one_core_has_one_worker():
    script = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from fieldkit.core.tasks import worker_count
print(worker_count(None), worker_count(3))
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"1", b"3"]


def test_a_memory_limit_cuts_the_workers_of_a_large_machine(tmp_path, monkeypatch):
    machine = psutil.virtual_memory()._replace(total=256 * 2**30)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: machine)
    monkeypatch.setattr(tasks, "core_count", lambda: 64)
    monkeypatch.setattr(resources, "_MEMORY_LIMITS", (tmp_path / "absent", limit := tmp_path / "memory.max"))
    limit.write_text("max\n", encoding="ascii")
    assert tasks.worker_count(None) == 64
    limit.write_text(f"{4 * 2**30}\n", encoding="ascii")
    assert tasks.worker_count(None) == 3
