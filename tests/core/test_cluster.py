"""What a worker holds, with no cluster. tests/survey/test_resume.py runs a real one."""

import numpy as np

from fieldkit.core import cluster
from fieldkit.features.encoder import Encoder


def test_a_worker_keeps_its_networks_while_large_payloads_come_and_go(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_HELD_BYTES", 350_000)
    held, small, large = cluster._HeldPayloads(), cluster._Payload(cluster._pack_bytes(Encoder())), []
    for number in range(4):
        (path := tmp_path / str(number)).write_bytes(cluster._pack_bytes(np.full(100_000, number, np.uint8)))
        large.append(cluster._Payload(str(path)))
    encoder, arrays = held.load(small), [*map(held.load, large)]
    assert [array[0] for array in arrays] == [0, 1, 2, 3]
    assert held.load(small) is encoder
    assert [held.load(large[number]) is arrays[number] for number in (3, 2, 1, 0)] == [True] * 3 + [False]
