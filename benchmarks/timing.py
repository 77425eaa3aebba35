"""Run a command, and measure it together with the processes that it starts."""

import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

POLL_S = 0.1


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float  # Windows does not count it
    peak_gb: float


def measure(command: Sequence[str | Path], folder: Path) -> Cost:
    """Run the command in ``folder``. A failure raises ``CalledProcessError`` with what it printed."""
    started, used, peak = time.perf_counter(), sum(psutil.Process().cpu_times()[2:4]), 0
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                tree = (process, *process.children(recursive=True))
                peak = max(peak, sum(one.memory_info().rss for one in tree))
                process.wait(POLL_S)
        if process.returncode:
            log.seek(0)
            error = subprocess.CalledProcessError(process.returncode, command)
            error.add_note(log.read())
            raise error
    return Cost(time.perf_counter() - started, sum(psutil.Process().cpu_times()[2:4]) - used, peak / 1e9)
