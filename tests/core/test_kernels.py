"""The loops that numba compiles."""

import numpy as np
from numba.core.caching import CacheImpl

from fieldkit.core.kernels import compile_kernels, find_kernels, kernel


def test_every_kernel_compiles_for_the_types_that_it_names():
    compile_kernels()
    kernels = find_kernels()
    assert {one.function.__module__.split(".")[1] for one in kernels} >= {"ground", "surfaces", "restore"}
    assert all(one.dispatcher.signatures for one in kernels)


def test_a_call_finds_on_disk_what_was_compiled_in_advance(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def first(values):
        return values[0]

    early, later = (kernel("f4[::1]")(first) for _ in range(2))
    early.compile()
    assert later(np.ones(3, np.float32)) == 1
    assert later.dispatcher.stats.cache_hits and not later.dispatcher.stats.cache_misses


def test_a_kernel_runs_where_no_folder_can_keep_its_code(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert kernel()(lambda count: count + 1)(1) == 2
