"""The shipped graph is the one that its builder makes, and computes what the publisher's model does."""

import os
from importlib.util import find_spec

import numpy as np
import onnx
import pytest

from fieldkit.core.errors import InputError
from fieldkit.features.encoder import FEATURE_LAYERS, GRAPH, PATCH_PX, load_encoder, weights_path
from fieldkit.features.install import WEIGHTS_BYTES
from fieldkit.training.areas.encoder_graph import build_encoder_graph


def test_the_shipped_graph_is_what_its_builder_makes(encoder):
    weights = weights_path().read_bytes()
    assert len(weights) == WEIGHTS_BYTES
    assert onnx.load(GRAPH, load_external_data=False) == build_encoder_graph(weights)


@pytest.mark.skipif(not (find_spec("transformers") or os.environ.get("CI")), reason="needs transformers")
def test_the_last_layer_gives_the_features_that_transformers_does(encoder):
    import torch
    from safetensors.torch import load_file
    from transformers import Dinov2Config, Dinov2Model

    rgb = (
        np.random.default_rng(0).integers(0, 256, (4, 7, 3), np.uint8).repeat(PATCH_PX, 0).repeat(PATCH_PX, 1)
    )
    config = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518, patch_size=PATCH_PX)
    model = Dinov2Model.from_pretrained(None, config=config, state_dict=load_file(weights_path())).eval()
    image = (rgb / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.no_grad():
        output = model(torch.tensor(image).float().permute(2, 0, 1)[None], output_hidden_states=True)
        theirs = model.layernorm(output.hidden_states[max(FEATURE_LAYERS)])[0, 1:].reshape(4, 7, -1).numpy()
    np.testing.assert_allclose(encoder.embed(rgb)[..., -384:], theirs, rtol=0.002, atol=0.002)


def test_an_absent_or_damaged_encoder_is_refused_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("FIELDKIT_MODELS", str(tmp_path))
    with pytest.raises(InputError, match=r"not installed\. Run 'fieldkit setup'"):
        load_encoder()
    weights_path().parent.mkdir()
    weights_path().write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"damaged\. Run 'fieldkit setup'"):
        load_encoder()


def test_a_patch_that_is_not_wanted_has_no_effect_and_copies_the_nearest_that_is(encoder):
    rgb = np.random.default_rng(0).integers(0, 256, (3 * PATCH_PX, 5 * PATCH_PX, 3), np.uint8)
    wanted = np.tile(np.arange(5) >= 2, (3, 1))
    features = encoder.embed(rgb, wanted)
    np.testing.assert_array_equal(features[:, 0], features[:, 2])
    assert len(np.unique(features[wanted], axis=0)) == wanted.sum()
    # Each patch is nearer to itself in the whole picture than to any other patch there.
    whole = encoder.embed(rgb)[wanted][:, :384].astype(float)
    distances = np.linalg.norm(features[wanted][:, None, :384] - whole, axis=2)
    assert distances.argmin(axis=1).tolist() == list(range(wanted.sum()))
    rgb[:, : 2 * PATCH_PX] = 0
    np.testing.assert_array_equal(encoder.embed(rgb, wanted), features)
