"""What the terminal shows while a command runs, and when it cannot."""

import io
from types import SimpleNamespace

import pytest
from PIL import Image
from rich.console import Console

from fieldkit.cli import console
from fieldkit.core.forecast import Forecast, TimeLeft


@pytest.mark.parametrize("description", ["Measuring depth", "Reading " + "a long name " * 9])
def test_each_bar_fits_one_line_and_only_the_top_one_gives_the_time(monkeypatch, description):
    monkeypatch.setattr(console, "stderr", Console(file=io.StringIO(), width=80, force_terminal=True))
    monkeypatch.setattr(Forecast, "estimate", lambda _: TimeLeft(3000))
    screen = Console(file=io.StringIO(), width=80, color_system=None)
    with console.show_progress(description, 10) as advance, console.show_progress("Inner step", 10):
        advance(4)
        screen.print(*(bar.get_renderable() for bar in console._open_bars))
    top, nested = screen.file.getvalue().splitlines()
    assert top.endswith(" 40% About 50 min left in all") and top.count("%") == 1
    assert nested.rstrip().endswith(" 0%")


def test_a_rerun_says_once_that_it_reuses_work(fieldkit_here, tmp_path):
    Image.new("RGB", (200, 100), "tan").save(picture := tmp_path / "wall.jpg")
    command = ["inspect", picture, "-o", tmp_path / "out", "--gsd-mm", 2, "--profile", "quick", "--until"]
    runs = [fieldkit_here(*command, stage) for stage in ("ortho", "detect", "detect")]
    assert [(run.returncode, run.stderr.count("Reusing the work")) for run in runs] == [
        (0, 0),
        (0, 1),
        (0, 0),
    ]


def test_a_report_names_a_folder_that_does_not_exist(fieldkit_here, tmp_path):
    done = fieldkit_here("report", tmp_path / "typo")
    assert done.returncode == 2 and "typo: no such folder" in done.stderr


def test_a_bad_number_is_not_blamed_on_the_input(fieldkit_here, tmp_path):
    done = fieldkit_here("inspect", tmp_path, "-o", tmp_path / "out", "--workers", 0)
    assert done.returncode == 2 and "Invalid value" in done.stderr and "Input" not in done.stderr


def test_only_an_import_that_ctrl_c_broke_counts_as_a_stop(fieldkit_here, monkeypatch):
    failure = SimpleNamespace(cause=KeyboardInterrupt())

    def load(_arguments):
        raise ImportError("initialization failed") from failure.cause

    monkeypatch.setattr("fieldkit.cli.app.app", load)
    done = fieldkit_here("doctor")
    assert (done.returncode, done.stderr) == (1, "Stopped.\n")
    failure.cause = None
    with pytest.raises(ImportError):
        fieldkit_here("doctor")
