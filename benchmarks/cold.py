"""Keeping earlier runs' cached work out of a measurement."""

import atexit
import os
import shutil
import tempfile

_FOLDER = tempfile.mkdtemp()
atexit.register(shutil.rmtree, _FOLDER, ignore_errors=True)


def empty_cache() -> None:
    """The next run, in this process or in one that it starts, finds nothing cached."""
    os.environ["FIELDKIT_CACHE"] = _FOLDER
    shutil.rmtree(_FOLDER, ignore_errors=True)
