import io
import json
import logging
import shutil
import zipfile
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from pyproj import CRS

from fieldkit.core.cache import Cache, caching, delegated, remembered, remembered_files
from fieldkit.core.classes import Label
from fieldkit.core.digests import Digests
from fieldkit.core.findings import Finding
from fieldkit.core.packing import pack, unpack
from fieldkit.detect import DetectSettings

LEAVES = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(allow_nan=False), st.text(), st.binary(),
    st.floats(width=32, allow_nan=False).map(np.float32), st.sampled_from(Label),
    arrays.arrays(st.sampled_from([bool, np.uint8, np.int64]), arrays.array_shapes(min_dims=0, min_side=0)),
)  # fmt: skip
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)
CALLS = []


def packed_and_unpacked(value):
    file = io.BytesIO()
    pack(value, file, str)
    return unpack(file, Path)


@given(VALUES)
def test_a_value_comes_back_with_the_same_types(value):
    assert repr(packed_and_unpacked(value)) == repr(value)


@given(VALUES, VALUES)
def test_only_equal_values_share_a_digest(first, second):
    assert Digests().of(first) == Digests().of(packed_and_unpacked(first))
    assert repr(first) == repr(second) or Digests().of(first) != Digests().of(second)


def test_the_products_own_values_come_back():
    finding = Finding(Label.CRACK, shapely.MultiLineString([[(0.1, 1 / 3), (2, 3)]]), 0.7)
    values = [finding, DetectSettings(tile_px=512), CRS.from_epsg(2056), datetime(2026, 5, 1, 9), Path("é")]
    assert packed_and_unpacked(values) == values


@pytest.mark.parametrize("kind", ["os:getcwd", "fieldkit.core.files:shutil", "fieldkit.core.files:Path"])
def test_a_stored_value_can_name_nothing_but_our_own_types(kind):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("tree.json", json.dumps([kind]))
    with pytest.raises(ValueError, match="not one of fieldkit's values"):
        unpack(file, Path)


@pytest.fixture
def run(tmp_path):
    @contextmanager
    def one_run():
        CALLS.clear()
        shutil.rmtree(tmp_path / "draft", ignore_errors=True)
        (tmp_path / "draft").mkdir()
        cache = Cache(tmp_path, tmp_path / "draft")
        with caching(cache) as used:
            yield tmp_path / "draft"
        cache.keep_only(used)

    return one_run


def loud(path, workers=1):
    CALLS.append("loud")
    logging.getLogger("fieldkit.test").warning("100%% odd")
    return path, delegated(upper, path.read_text())


def upper(text):
    CALLS.append("upper")
    return text.upper()


def write(target, text):
    CALLS.append("write")
    target.write_text(text)


def test_a_step_follows_the_content_of_a_file_and_not_its_place(run, tmp_path, caplog):
    first, moved = tmp_path / "a.txt", tmp_path / "elsewhere" / "a.txt"
    first.write_text("one")
    with run():
        remembered(loud, first)
    moved.parent.mkdir()
    first.rename(moved)
    caplog.clear()
    with run():
        assert remembered(loud, moved, workers=9) == (moved, "ONE")
    assert (CALLS, len(caplog.messages)) == ([], 1)
    moved.write_text("two")
    with run():
        assert remembered(loud, moved) == (moved, "TWO")


def test_the_tasks_of_a_reused_step_outlive_the_run(run, tmp_path):
    for name in ("a", "a", "b"):
        (tmp_path / name).write_text("same")
        with run():
            remembered(loud, tmp_path / name)
    assert CALLS == ["loud"]


@pytest.mark.parametrize(
    "spoil", [lambda b: b[: len(b) // 2], lambda b: b.replace(b"ONE", b"TWO"), lambda _: b""]
)
def test_a_spoiled_entry_is_made_again(run, tmp_path, spoil):
    with run():
        remembered(upper, "one")
    [entry] = (tmp_path / ".cache").iterdir()
    entry.write_bytes(spoil(entry.read_bytes()))
    with run():
        assert remembered(upper, "one") == "ONE"
    assert CALLS == ["upper"]


@pytest.mark.parametrize(("published", "calls"), [("text", []), ("edit", ["write"])])
def test_a_published_file_is_reused_only_as_it_was_written(run, tmp_path, published, calls):
    with run() as draft:
        remembered_files(write, [draft / "f"], "text")
    (tmp_path / "f").write_text(published)
    with run() as draft:
        remembered_files(write, [draft / "f"], "text")
    assert ((draft / "f").read_text(), CALLS) == ("text", calls)


def test_files_of_other_programs_in_the_folder_stay(run, tmp_path):
    (tmp_path / ".cache").mkdir()
    (tmp_path / ".cache" / "notes.txt").write_text("mine")
    for text in ("one", "two"):
        with run():
            remembered(upper, text)
    assert (tmp_path / ".cache" / "notes.txt").read_text() == "mine"
    assert len(list((tmp_path / ".cache").iterdir())) == 2
