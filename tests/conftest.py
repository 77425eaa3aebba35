import gc
import io
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings
from installed import run_from_wheel

# Spinning threads would starve the other test process. The command keeps OpenBLAS to one thread too.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SLOW_FIXTURES = {"browser", "data", "demo", "encoder_folder"}


@pytest.hookimpl(tryfirst=True)  # before -m reads the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    gc.freeze()  # Each search for garbage would otherwise go through every library that any test imports.


@contextmanager
def empty_cache():
    """Runs in the block, and the commands that it starts, find nothing that earlier runs have cached."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("FIELDKIT_CACHE", folder)
        patch.delenv("FIELDKIT_CACHE_GB", raising=False)
        yield Path(folder)


@pytest.fixture(scope="session", autouse=True)
def session_cache():
    with empty_cache() as folder:
        yield folder


@pytest.fixture(scope="module", autouse=True)
def module_cache():
    """The cache that a module's fixtures fill. A test that is to reuse their work copies it into its own."""
    with empty_cache() as folder:
        yield folder


@pytest.fixture(autouse=True)
def cache():
    """Each test has its own cache. Delete it between two runs that must both do the work."""
    with empty_cache() as folder:
        yield folder


@pytest.fixture(scope="session", autouse=True)
def installed_models(tmp_path_factory):
    """Hide the encoder, which is slow, from every test. Yields the folder where `fieldkit setup` puts it."""
    from fieldkit.features.encoder import weights_path

    folder = weights_path().parents[1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FIELDKIT_MODELS", str(tmp_path_factory.mktemp("no-models")))
        yield folder


@pytest.fixture(scope="session")
def encoder_folder(installed_models):
    """What FIELDKIT_MODELS must name for the encoder to be found. A module's fixture sets that itself."""
    from fieldkit.features.encoder import weights_path

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FIELDKIT_MODELS", str(installed_models))
        if not weights_path().is_file():
            reason = "the encoder is not installed: run 'fieldkit setup'"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return installed_models


@pytest.fixture
def encoder(encoder_folder, monkeypatch):
    """Let the test, and the commands that it starts, find the encoder. Returns it, not yet loaded."""
    from fieldkit.features.encoder import Encoder

    monkeypatch.setenv("FIELDKIT_MODELS", str(encoder_folder))
    return Encoder()


@pytest.fixture(scope="session")
def data():
    """The folder of public data that docs/reference/data.md describes."""
    folder = os.environ.get("FIELDKIT_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder)
    reason = "FIELDKIT_DATA does not name the folder of real data (see docs/reference/data.md)"
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def fieldkit():
    """Run the command as a user would, and return the finished process."""

    def run(*arguments):
        command = [sys.executable, "-m", "fieldkit", *map(str, arguments)]
        environment = os.environ | {"PYTHONUTF8": "1"}
        return subprocess.run(command, capture_output=True, encoding="utf-8", env=environment, check=False)

    return run


@pytest.fixture(scope="session")
def fieldkit_here():
    """Run the command as ``fieldkit`` does, but in this process, which has already loaded the libraries."""
    from fieldkit.cli.app import run_command

    def run(*arguments):
        with (
            redirect_stdout(io.StringIO()) as stdout,
            redirect_stderr(io.StringIO()) as stderr,
            pytest.raises(SystemExit) as ending,
        ):
            run_command([*map(str, arguments)])
        return subprocess.CompletedProcess(arguments, ending.value.code, stdout.getvalue(), stderr.getvalue())

    return run


@pytest.fixture(scope="session")
def demo(tmp_path_factory, installed_models):
    """One finished demo, made from a built wheel with the network off. Copy it before changing it.

    It uses the encoder if that is installed. FIELDKIT_DEMO may name a finished one instead, to save the time.
    """
    if finished := os.environ.get("FIELDKIT_DEMO"):
        return Path(finished)
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if os.environ.get("PYTEST_XDIST_WORKER") else shared
    out = shared / "démo 寺"
    with FileLock(shared / "demo.lock"), pytest.MonkeyPatch.context() as patch:
        patch.setenv("FIELDKIT_MODELS", str(installed_models))
        if not (out / "run.json").exists():
            run_from_wheel(tmp_path_factory.mktemp("wheel"), "demo", "-o", out)
    return out


@pytest.fixture
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags).new_context()
