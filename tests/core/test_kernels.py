"""The loops that numba compiles."""

import numpy as np
from numba.core.caching import CacheImpl

from fieldkit.core.kernels import compile_kernels, find_kernels, kernel
from fieldkit.restore.prefill import membrane_fill


def test_what_was_compiled_in_advance_serves_a_real_call():
    compile_kernels()
    compiled = {one.function: list(one.dispatcher.signatures) for one in find_kernels()}
    assert all(compiled.values())
    assert {function.__module__.split(".")[1] for function in compiled} >= {"ground", "surfaces", "restore"}
    membrane_fill(
        np.ones((40, 40, 3), np.float32), np.pad(np.zeros((20, 20), bool), 10, constant_values=True)
    )
    assert {one.function: one.dispatcher.signatures for one in find_kernels()} == compiled


def test_a_kernel_runs_where_no_folder_can_keep_its_code(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert kernel()(lambda count: count + 1)(1) == 2
