"""The help lists the main job first, and loads no stage."""

import re
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from fieldkit.cli.app import app

ROOT = typer.main.get_command(app)
COMMANDS = ["", *ROOT.commands, *(f"train {name}" for name in ROOT.commands["train"].commands)]


def render_help(command):
    result = CliRunner().invoke(app, [*command.split(), "--help"], catch_exceptions=False)
    assert result.exit_code == 0
    return re.sub(r"\x1b\[[\d;]*m", "", result.output)


def read_panels(command):
    """Return each panel's title and its text, in the order printed."""
    return dict(re.findall(r"[╭┌]─ (.+?) ─+[╮┐]\n(.*?)[╰└]", render_help(command), re.DOTALL))


def test_commands_are_grouped_with_the_main_job_first():
    assert [
        (title, re.findall(r"^│ (\S+)", text, re.MULTILINE)) for title, text in read_panels("").items()
    ] == [
        ("Options", ["--version", "--help"]),
        (
            "Survey a building",
            ["check", "mark", "inspect", "review", "learn", "report", "restore", "compare"],
        ),
        ("Work on single images and point clouds", ["segment", "denoise", "upscale", "richness", "ground"]),
        ("Train and test models", ["evaluate", "sample-tiles", "train"]),
        ("Set up", ["setup", "demo", "doctor", "qgis-plugin", "deepness-model"]),
    ]


def test_the_options_of_inspect_are_grouped_with_the_usual_ones_first():
    panels = read_panels("inspect")
    assert list(panels)[1:] == [
        "Options",
        "Files beside the photos",
        "What to inspect",
        "Coordinates and scale",
        "Advanced",
    ]
    assert "--output" in panels["Options"] and "--crs" in panels["Coordinates and scale"]


@pytest.mark.parametrize("command", COMMANDS)
def test_no_flag_looks_as_if_it_took_a_value(command):
    text = render_help(command)
    assert "--help" in text and "<bool>" not in text


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "fieldkit", "--help"]
    lines = subprocess.run(command, capture_output=True, check=True).stderr.decode().splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported and not imported & {"cv2", "numpy", "onnxruntime", "rasterio", "torch"}
