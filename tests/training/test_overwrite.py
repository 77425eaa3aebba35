"""Every ``train`` command follows the overwrite rule."""

import pytest
from typer.testing import CliRunner

pytest.importorskip("torch")
pytest.importorskip("onnxscript")

from fieldkit.cli.app import app
from fieldkit.core.errors import InputError


@pytest.mark.parametrize(
    "kind",
    [
        "segmenter",
        "denoiser",
        "inpainter",
        "tiles",
        "tile-map",
        "tile-generator",
        "upscaler",
        "lora",
        "crack-classifier",
    ],
)
def test_a_file_in_the_way_stops_the_training_before_it_starts(tmp_path, kind):
    if kind == "lora":
        pytest.importorskip("peft")
    (empty := tmp_path / "empty").mkdir()
    mine = tmp_path / ("mine.safetensors" if kind == "lora" else "mine.onnx")
    mine.write_text("mine")
    options = {
        "segmenter": ["--public"],
        "lora": ["--checkpoint", str(empty)],
        "crack-classifier": ["--pictures", str(empty), "--marks", str(empty / "marks.csv")],
    }.get(kind, [])
    command = ["train", kind, str(empty), "-o", str(mine), *options]
    refused, allowed = (CliRunner().invoke(app, command + more).exception for more in ([], ["--overwrite"]))
    assert isinstance(refused, InputError) and f"{mine} is in the way" in str(refused)
    assert isinstance(allowed, InputError) and "empty" in str(allowed)  # It went on to read its inputs.
    assert mine.read_text() == "mine"
