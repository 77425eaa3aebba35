"""The overwrite rule."""

import pytest

from fieldkit.core.errors import InputError
from fieldkit.core.overwrite import MANIFEST, OutputGuard


def write(path, text, command="segment", **options):
    with OutputGuard(command, [path], **options).drafts() as drafts:
        drafts[path].write_text(text)


def test_an_unchanged_output_is_replaced_wherever_its_folder_has_gone(tmp_path):
    write(tmp_path / "old" / "சுவர் 1.las", "first")
    moved = (tmp_path / "old").rename(tmp_path / "new")
    write(moved / "சுவர் 1.las", "second")
    assert (moved / "சுவர் 1.las").read_text() == "second"
    assert tmp_path.name.encode() not in (moved / MANIFEST).read_bytes()


@pytest.mark.parametrize(
    ("prepare", "cause"),
    [
        (lambda path: path.write_text("mine"), "no record"),
        (lambda path: write(path, "mine", "denoise"), "no record"),
        (lambda path: (write(path, "ours"), path.write_text("mine")), "changed since"),
        (lambda path: (write(path.with_stem("b"), "mine"), path.with_stem("b").rename(path)), "no record"),
        (lambda path: (write(path, "mine"), path.with_name(MANIFEST).write_bytes(b"\xff\0 ")), "no record"),
    ],
)
def test_any_other_file_is_refused_at_once_unless_overwriting(tmp_path, prepare, cause):
    prepare(path := tmp_path / "a.txt")
    with pytest.raises(InputError, match=rf"a\.txt is in the way.*{cause}.*--overwrite"):
        OutputGuard("segment", [path])
    assert path.read_text() == "mine"
    write(path, "new", overwrite=True)
    assert path.read_text() == "new"


def test_a_file_saved_during_the_work_is_kept(tmp_path):
    first, second = tmp_path / "a.txt", tmp_path / "b.txt"
    with pytest.raises(InputError, match=r"b\.txt"), OutputGuard("x", [first, second]).drafts() as drafts:
        for path in (*drafts.values(), second):
            path.write_text("mine" if path == second else "new")
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(second, "mine")]


def test_an_input_is_never_replaced(tmp_path):
    write(path := tmp_path / "a.txt", "ours")
    with pytest.raises(InputError, match="would overwrite an input"):
        write(path, "new", inputs=[tmp_path / ".." / tmp_path.name / "a.txt"], overwrite=True)


def test_only_unchanged_obsolete_files_are_deleted(tmp_path):
    stale, edited, new = (tmp_path / name for name in "abc")
    for path in (stale, edited):
        write(path, "ours")
    edited.write_text("mine")
    with OutputGuard("segment", [new]).drafts([stale, edited]) as drafts:
        drafts[new].write_text("new")
    assert [path.exists() for path in (stale, edited, new)] == [False, True, True]
