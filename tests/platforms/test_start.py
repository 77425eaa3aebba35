"""``start.py`` chooses a Python that every dependency has wheels for."""

import importlib.util
import os
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[2]
posix_only = pytest.mark.skipif(os.name == "nt", reason="its stand-ins for Python are shell scripts")


@pytest.fixture
def start():
    spec = importlib.util.spec_from_file_location("start", ROOT / "start.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.fixture
def unfit(tmp_path, monkeypatch):
    """This Python does not fit, and PATH holds another that does not. Returns a real one."""
    real = sys.executable
    (tmp_path / "python3.13").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "python3.13").chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python3.13"))
    monkeypatch.setenv("PATH", str(tmp_path))
    return real


def test_it_accepts_the_versions_that_the_package_declares(start):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = SpecifierSet(project["requires-python"]).filter(f"3.{minor}" for minor in range(7, 30))
    assert set(declared) == set(start.VERSIONS)


@pytest.mark.parametrize(
    ("system", "build", "machine", "release", "python", "fits"),
    [
        ("win32", "win-amd64", "AMD64", "", "3.13", True),
        ("win32", "win-amd64", "ARM64", "", "3.11", True),
        ("win32", "win-amd64", "AMD64", "", "3.14", False),
        ("win32", "win-arm64", "ARM64", "", "3.12", False),
        ("win32", "win32", "AMD64", "", "3.12", False),
        ("darwin", "macosx-10.13-universal2", "arm64", "14.0", "3.12", True),
        ("darwin", "macosx-10.13-universal2", "arm64", "13.6.1", "3.12", False),
        ("darwin", "macosx-10.13-universal2", "x86_64", "15.1", "3.12", False),
        ("linux", "linux-x86_64", "x86_64", "2.28", "3.12", True),
        ("linux", "linux-x86_64", "x86_64", "2.9", "3.12", False),
        ("linux", "linux-x86_64", "x86_64", "2.36", "3.10", False),
        ("linux", "linux-aarch64", "aarch64", "2.36", "3.12", False),
    ],
)
def test_which_pythons_fit(start, monkeypatch, system, build, machine, release, python, fits):
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setattr("sysconfig.get_platform", lambda: build)
    monkeypatch.setattr("sysconfig.get_python_version", lambda: python)
    monkeypatch.setattr("platform.machine", lambda: machine)
    monkeypatch.setattr("platform.mac_ver", lambda: (release,))
    monkeypatch.setattr("platform.libc_ver", lambda: ("glibc", release))
    assert start.is_this_python_supported() == fits


def test_the_demo_runs_with_a_warning_if_the_encoder_cannot_be_installed(start, monkeypatch, capsys):
    commands = []
    monkeypatch.setattr(start, "set_up", lambda _job: None)
    monkeypatch.setattr("subprocess.call", lambda words: commands.append(words[3]) or int("setup" in words))
    assert (start.main(["demo"]), commands) == (0, ["setup", "demo"])
    assert "without the encoder" in capsys.readouterr().err


@pytest.mark.parametrize(("given", "passed"), [([], ["-m", "not slow"]), (["tests"], ["tests"])])
def test_slow_tests_are_left_out_only_when_no_argument_is_given(start, monkeypatch, given, passed):
    commands = []
    monkeypatch.setattr(start, "set_up", lambda _job: None)
    monkeypatch.setattr("subprocess.call", lambda words, **_: commands.append(words) or 0)
    assert start.main(["test", *given]) == 0
    assert commands[-1][2:] == ["pytest", "--numprocesses=2", "--dist=loadfile", *passed]


@posix_only
def test_a_python_that_fits_is_found_on_path(start, unfit, tmp_path):
    (tmp_path / "python3.11").symlink_to(unfit)
    assert start.find_python() == ["python3.11"]


@posix_only
@pytest.mark.parametrize(("has_wheels", "advice"), [(True, "Install Python 3.13"), (False, "Apple silicon")])
def test_with_none_it_says_what_is_needed(start, unfit, monkeypatch, has_wheels, advice):
    monkeypatch.setattr(start, "has_wheels", lambda: has_wheels)
    with pytest.raises(SystemExit, match=advice):
        start.find_python()
