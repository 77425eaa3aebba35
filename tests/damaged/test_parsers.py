"""Whatever happens to a file, its parser gives plausible values or our own error, which names it.

FIELDKIT_EXAMPLES sets how many damaged copies of each file are tried.
"""

import os
import random
import tracemalloc
from functools import cache

import pytest
from damaged.damage import damaged
from damaged.samples import KINDS
from hypothesis import given, settings
from hypothesis import strategies as st

from fieldkit.core.errors import InputError

EXAMPLES = int(os.environ.get("FIELDKIT_EXAMPLES", 25))


@pytest.fixture(scope="module")
def folder_of(request, tmp_path_factory):
    @cache
    def folder(kind):
        root, write = tmp_path_factory.mktemp("damaged") / kind, KINDS[kind][0]
        root.mkdir()
        write(root, *[request.getfixturevalue("data")] if kind == "poses" else [])
        return root

    return folder


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in KINDS for name in KINDS[kind][2]])
def test_damage_gives_plausible_values_or_an_error_that_names_the_file(folder_of, kind, name):
    path, read = folder_of(kind) / name, KINDS[kind][1]
    whole = path.read_bytes()
    read(path)
    # Where many files make one input, the fault may show in another of them.
    culprit = (
        path.parent if kind == "poses" else path.parent.parent if kind == "labels" else path.with_suffix("")
    )

    @settings(max_examples=EXAMPLES // 3 if kind in ("run", "poses") else EXAMPLES)
    @given(seed=st.integers(0, 2**32))
    def attempt(seed):
        path.write_bytes(damaged(whole, random.Random(seed)))
        try:
            read(path)
        except InputError as error:
            assert str(culprit) in str(error) or path.name in str(error)

    try:
        attempt()
    finally:
        path.write_bytes(whole)


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
def test_no_count_in_a_las_header_is_taken_on_trust(folder_of, name):
    """A count of billions made laspy loop or allocate for each, and made lazrs abort the process."""
    path = folder_of("clouds") / name
    whole = path.read_bytes()
    points_at = int.from_bytes(whole[96:100], "little")
    chunks_at = int.from_bytes(whole[points_at : points_at + 8], "little") + 4
    tracemalloc.start()
    try:
        for at in (96, 100, 107) if name == "a.las" else (96, 100, 235, 243, 247, chunks_at):
            path.write_bytes(whole[:at] + b"\xff\xff\xff\xf0" + whole[at + 4 :])
            with pytest.raises(InputError, match=name):
                KINDS["clouds"][1](path)
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()
        path.write_bytes(whole)
