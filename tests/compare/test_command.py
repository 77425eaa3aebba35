"""These tests run ``fieldkit compare`` on the demo's folder."""

import json
from pathlib import Path

import pyogrio.raw
import pytest

from fieldkit.core.errors import InputError
from fieldkit.pipeline.comparing import compare
from fieldkit.review import read_results


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_the_demo_against_itself_shows_no_change_and_is_not_written_to(demo, fieldkit, tmp_path):
    before, out = snapshot(demo), tmp_path / "écart 寺"
    done = fieldkit("compare", demo, demo, "-o", out)
    assert done.returncode == 0, done.stderr
    [changes] = pyogrio.raw.read(out / "comparison.gpkg", layer="changes", columns=["change"])[3]
    assert set(changes) == {"unchanged"} and len(changes) == len(read_results(demo).defects)
    assert "No change beyond the uncertainty" in (out / "report.html").read_text(encoding="utf-8")
    assert (out / "report.pdf").read_bytes().startswith(b"%PDF") and snapshot(demo) == before

    record = json.loads((out / "comparison.json").read_bytes())
    assert [(Path(path).is_absolute(), Path(path).name) for path in record["inputs"].values()] == [
        (False, demo.name)
    ] * 2

    # An untouched comparison may be replaced, and one that someone has worked on may not.
    with pytest.raises(InputError, match="nowhere: no such folder"):
        compare(tmp_path / "nowhere", demo, out)
    with (out / "comparison.gpkg").open("ab") as edited:
        edited.write(bytes(4096))
    with pytest.raises(InputError, match=r"comparison\.gpkg is in the way: it has been changed"):
        compare(demo, demo, out)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("inspection.gpkg", "holds a survey"),
        ("report.pdf", "is in the way"),
        ("comparison.json", "is in the way"),
        ("comparison.gpkg-wal", "open in another program"),
    ],
)
def test_nobodys_file_is_written_over(tmp_path, name, cause):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=cause):
        compare(tmp_path, tmp_path, tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]
