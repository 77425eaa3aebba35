import json

import numpy as np
import onnxruntime
import pytest

from fieldkit.core.errors import InputError
from fieldkit.detect.network import SHIPPED_MODEL
from fieldkit.export.qgis.deepness import write_deepness_model


def test_the_copy_has_one_tile_size_and_the_same_scores(fieldkit_here, tmp_path):
    done = fieldkit_here("deepness-model", "-o", tmp_path / "சுவர்.onnx")
    assert done.returncode == 0, done.stderr
    copy, shipped = map(onnxruntime.InferenceSession, (tmp_path / "சுவர்.onnx", SHIPPED_MODEL))
    metadata = copy.get_modelmeta().custom_metadata_map
    assert metadata == shipped.get_modelmeta().custom_metadata_map
    side_px = json.loads(metadata["tile_size"])
    assert copy.get_inputs()[0].shape == ["batch", 3, side_px, side_px]
    assert copy.get_outputs()[0].shape[1] == len(json.loads(metadata["class_names"]))
    tile = {"image": np.random.default_rng(0).random((1, 3, side_px, side_px), np.float32)}
    assert np.abs(copy.run(None, tile)[0] - shipped.run(None, tile)[0]).max() < 1e-4


def test_another_kind_of_model_and_a_file_in_the_way_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"denoiser\.onnx"):
        write_deepness_model(tmp_path / "mine.onnx", SHIPPED_MODEL.with_name("denoiser.onnx"))
    (tmp_path / "mine.onnx").write_text("mine")
    with pytest.raises(InputError, match="in the way"):
        write_deepness_model(tmp_path / "mine.onnx")
