"""What a worker holds, and what connecting says. tests/survey/test_resume.py runs a job on a cluster."""

import socket

import numpy as np
import pytest

from fieldkit.core import cluster
from fieldkit.core.digests import Digests
from fieldkit.core.errors import FieldkitError, InputError
from fieldkit.core.messages import collect_into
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


def connect(address, folder):
    with cluster.connect_cluster(address, folder, Digests(), []):
        pass


def test_connecting_says_that_it_waits_and_how_many_workers_there_are(tmp_path, monkeypatch):
    distributed, said = pytest.importorskip("distributed"), []
    monkeypatch.setattr(cluster, "_NO_WORKERS_S", 0)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        distributed.LocalCluster(n_workers=0, threads_per_worker=3, processes=False, **loopback) as local,
        distributed.Client(local, set_as_default=False) as client,
        collect_into(said),
    ):
        with pytest.raises(FieldkitError, match="has no workers"):
            connect(local.scheduler_address, tmp_path)
        assert "Waiting up to" in said[-1].text
        local.scale(2)
        client.wait_for_workers(2, timeout=60)
        connect(local.scheduler_address, tmp_path)
    assert [message.text for message in said[3:]] == ["Connected to 2 workers, with 6 threads in all."]


@pytest.mark.parametrize(("scheme", "advice"), [("tcp", "is running there"), ("nonsense", "Give it as tcp")])
def test_the_form_of_an_address_is_blamed_only_if_it_is_wrong(tmp_path, monkeypatch, scheme, advice):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "_CONNECT_S", 0.2)
    with socket.socket() as silent, pytest.raises(InputError, match=advice):
        silent.bind(("127.0.0.1", 0))
        connect(f"{scheme}://127.0.0.1:{silent.getsockname()[1]}", tmp_path)
