import numpy as np
import pytest

from fieldkit.core.classes import Label
from fieldkit.synth.tiled.facade import render_facade
from fieldkit.synth.walls.photos import LabelledPhoto, Stock

pytest.importorskip("torch", reason="needs the train extra")
import torch

from fieldkit.training.tile_map.dataset import NO_GAP, Photos
from fieldkit.training.tile_map.loss import cross_entropy
from fieldkit.training.tile_map.network import TileMapNet
from fieldkit.training.tile_map.train import fit


def test_a_facade_has_tiles_gaps_and_other_things():
    labels = [
        render_facade(np.random.default_rng(seed), 160, np.array([12, 6]), Stock())[1] for seed in range(4)
    ]
    assert set(np.unique(labels)) == {Label.BACKGROUND, Label.JOINT, Label.MISSING_TILE}


def test_a_real_wall_may_pass_for_tiles_but_not_for_a_gap():
    no_gap = torch.eye(NO_GAP + 1)[[NO_GAP]]
    as_other, as_tile, as_gap = (cross_entropy(10 * one[None], no_gap) for one in torch.eye(3))
    assert as_other < as_tile < as_gap / 4


def test_a_step_of_training_moves_every_weight(monkeypatch):
    monkeypatch.setattr("fieldkit.training.tile_map.train._SYNTHETIC", 1)
    rgb = np.random.default_rng(0).integers(255, size=(200, 200, 3), dtype=np.uint8)
    photo, network = [LabelledPhoto(rgb, np.zeros((200, 200), np.uint8))], TileMapNet()
    before = [weight.clone() for weight in network.parameters()]
    fit(network, Photos(Stock(things=photo, masonry=photo), [photo] * 3), [0.0], 0.1, 0)
    assert all(
        (old != new).any() and new.isfinite().all()
        for old, new in zip(before, network.parameters(), strict=True)
    )
