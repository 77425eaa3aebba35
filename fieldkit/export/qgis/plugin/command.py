"""This module runs the installed command, shows its progress, and stops it on Cancel."""

import json
import os
import re
import shutil
import subprocess
import threading
import time
from pathlib import Path

from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import QgsProcessingException, QgsProcessingFeedback

SETTING = "FIELDKIT_PROGRAM"
_PROGRESS = re.compile(r": (\d+)%, about [\d.]+ \w+ left$")
_TIME_LEFT = re.compile(r"About ([\d.]+) (s|min|h) left in all$")
_UNIT_S = {"s": 1, "min": 60, "h": 3600}
# QGIS sets these for its own Python, GDAL and PROJ. They would break the ones that fieldkit brings.
_QGIS_VARIABLES = ("PYTHON", "GDAL_", "PROJ_", "GEOTIFF_")
_POLL_S = 0.2


def run(arguments: list[str], feedback: QgsProcessingFeedback) -> None:
    """Run fieldkit. Killing it on Cancel is safe, since it leaves the earlier results whole."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_QGIS_VARIABLES)}
    process = subprocess.Popen(
        [*_find_program(), *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        env=environment | {"PYTHONUTF8": "1", "PYTHONSAFEPATH": "1"},
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    threading.Thread(target=_kill_on_cancel, args=(process, feedback), daemon=True).start()
    last, started, percent = "", time.monotonic(), 0
    with process:
        for line in filter(None, map(str.rstrip, process.stdout or ())):
            last = line
            if progress := _PROGRESS.search(line):
                feedback.setProgress(int(progress[1]))
            elif left := _TIME_LEFT.search(line):
                spent_s, left_s = time.monotonic() - started, float(left[1]) * _UNIT_S[left[2]]
                percent = max(percent, int(100 * spent_s / (spent_s + left_s)))
                feedback.setProgress(percent)
            if line.startswith("First look"):
                feedback.setProgressText(line)  # This stays above the bar, where the log would scroll away.
            else:
                (feedback.pushWarning if line.startswith("Warning:") else feedback.pushConsoleInfo)(line)
    if process.returncode:
        raise QgsProcessingException("Cancelled." if feedback.isCanceled() else last)
    feedback.setProgress(100)


def _kill_on_cancel(process: subprocess.Popen, feedback: QgsProcessingFeedback) -> None:
    pause = threading.Event()
    while process.poll() is None and not pause.wait(_POLL_S):
        if process.poll() is None and feedback.isCanceled():
            process.kill()


def _find_program() -> list[str]:
    chosen = ProcessingConfig.getSetting(SETTING)
    python = json.loads(Path(__file__).with_name("python.json").read_bytes())
    if not chosen and Path(python).is_file():
        return [python, "-m", "fieldkit"]
    if found := shutil.which(chosen or "fieldkit"):
        return [found]
    raise QgsProcessingException(
        f"Cannot find {chosen or 'fieldkit'}. Say where it is in Settings > Options > Processing > Providers."
    )
