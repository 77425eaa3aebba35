"""This module changes an output folder all at once, or not at all.

A command writes into a hidden draft. It then lists the moves that put the draft in place, makes them, and
commits the GeoPackage, which names the draft. If the GeoPackage does not name it, the moves are undone:
at once after an error, and by the next command after a crash.
"""

import json
import os
import shutil
import sqlite3
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from fieldkit.core.errors import FieldkitError, InputError
from fieldkit.core.messages import warn
from fieldkit.core.overwrite import file_sha256, require_unchanged
from fieldkit.store.geopackage import BusyError, open_geopackage
from fieldkit.store.manifest import read_values
from fieldkit.store.ownership import CROPS, Files, is_changed
from fieldkit.store.schema import GEOPACKAGE, RUN_FILE

_WORK = ".partial"
_LOCK, _PLAN, _MOVES = "lock", "plan.json", "moves.json"
FIRST_LOOK = Path("look", "first-look.html")  # beside the draft of a job that runs, or that was stopped
FIRST_LOOK_READY = FIRST_LOOK.with_name("ready.svg")  # tells an open page that the surfaces have been added
_FULL_BYTES = 20e6


@dataclass(frozen=True)
class Draft:
    out: Path
    name: str
    overwrite: bool = False  # whether files in the way, and rasters that were changed, may be replaced
    spared: set[str] = field(default_factory=set)  # files to move aside, not delete, whoever wrote them

    @property
    def folder(self) -> Path:
        return self.out / _WORK / "new"

    def files(self) -> dict[str, str | None]:
        """Return the digest of each file in the draft, by name."""
        return {name: file_sha256(self.folder / name) for name in self._names()}

    def require_free(self, names: Iterable[str], earlier: Files) -> None:
        """Only files that an earlier run lists are replaced. A crop is named by its content."""
        for name in () if self.overwrite else names:
            if name not in earlier and not name.startswith(f"{CROPS}/"):
                require_unchanged(self.out / name, (), "inspect")

    def require_unchanged(self, names: Iterable[str], earlier: Files, command: str) -> None:
        for name in () if self.overwrite else names:
            if digest := earlier.get(name):
                require_unchanged(self.out / name, [digest], command)

    def swap(self, earlier: Files, kept: Iterable[str]) -> None:
        """Put the draft in place of the ``earlier`` files, but for those ``kept``."""
        new = self._names()
        self.require_free(new, earlier)
        present = {path.relative_to(self.out).as_posix() for path in _results_in(self.out)}
        going = (present & earlier.keys()).difference(kept, [GEOPACKAGE]) | present.intersection(new)
        going -= {name for name in going if name.startswith(f"{CROPS}/") and is_changed(self.out, name, {})}
        # QGIS keeps a raster's statistics beside it, and would take them for those of the new one.
        going |= present & {f"{name}.aux.xml" for name in going}
        moves = [(name, self._resting_place(name, earlier)) for name in sorted(going)]
        # A first GeoPackage comes last, as the sign that all went well.
        new += [GEOPACKAGE] * (self.folder / GEOPACKAGE).exists()
        moves += [(f"{_WORK}/new/{name}", name) for name in new]
        plan = self.out / _WORK / _PLAN
        plan.write_text(json.dumps({"draft": self.name, "moves": moves}), encoding="utf-8")
        # After a flat battery, a file's name may have reached the disk and its content not.
        for path in (plan, *(self.folder / name for name in new)):
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        plan.replace(plan.with_name(_MOVES))
        for source, target in moves:
            (self.out / target).parent.mkdir(parents=True, exist_ok=True)
            self._move(source, target)

    def require_closed(self, names: Iterable[str]) -> None:
        """Windows will not move a file that a viewer has open, not even onto itself."""
        for name in names:
            if (self.out / name).is_file():
                self._move(name, name)

    def _move(self, source: str, target: str) -> None:
        try:
            (self.out / source).replace(self.out / target)
        except OSError as error:
            raise FieldkitError(
                f"Cannot replace the results in {self.out} ({error}). Close what has them open, and run "
                "again. Nothing was changed."
            ) from error

    def _names(self) -> list[str]:
        paths = sorted(p for p in self.folder.rglob("*") if p.is_file() and not p.name.startswith(GEOPACKAGE))
        return [path.relative_to(self.folder).as_posix() for path in paths]

    def _resting_place(self, name: str, earlier: Files) -> str:
        """What a person changed or chose is renamed. So a document that is saved over never stops a run."""
        path, is_forfeit = self.out / name, self.overwrite and is_survey_data(name)
        if name not in self.spared and (is_forfeit or not is_changed(self.out, name, earlier)):
            return f"{_WORK}/old/{name}"
        aside = next(p for n in count(1) if not (p := path.with_stem(f"{path.stem}.edited-{n}")).exists())
        warn(f"{path} holds your work, so it is kept as {aside.name}.")
        return aside.relative_to(self.out).as_posix()


@contextmanager
def open_draft(out: Path, *, overwrite: bool = False) -> Iterator[Draft]:
    """Lock the folder for this process, and yield an empty draft. An error leaves only the first look."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give a folder with -o.")
    is_new, work = not out.exists(), out / _WORK
    with closing(_lock(out)) as lock:
        _roll_back(out)
        _remove_first_look(work)
        draft = Draft(out, uuid.uuid4().hex, overwrite)
        draft.folder.mkdir()
        try:
            yield draft
            _remove_first_look(work)
        except Exception as error:
            # Each library reports a full disk in its own way.
            is_ours = isinstance(error, FieldkitError) and not isinstance(error.__cause__, sqlite3.Error)
            if not is_ours and shutil.disk_usage(out).free < _FULL_BYTES:
                raise FieldkitError(
                    f"The disk of {out} is full. Nothing was changed. Make room, and run the same command."
                ) from error
            raise
        finally:
            _roll_back(out)
            for scratch in set(work.iterdir()) - {work / FIRST_LOOK.parent}:
                shutil.rmtree(scratch, ignore_errors=True)
            lock.close()  # from here on the folder may be another run's, so nothing with content is removed
            with suppress(OSError):
                for name in (_PLAN, _LOCK):
                    (work / name).unlink(missing_ok=True)
            for folder in [work, *out.glob("surfaces/*"), out / "surfaces", out / CROPS] + [out] * is_new:
                with suppress(OSError):
                    folder.rmdir()  # if it is empty


def _lock(out: Path) -> sqlite3.Connection:
    """SQLite's lock works on every system, and ends with the process however that ends."""
    with ExitStack() as on_failure:
        try:
            (out / _WORK).mkdir(parents=True, exist_ok=True)
            lock = sqlite3.connect(out / _WORK / _LOCK, 0, isolation_level=None)
            on_failure.callback(lock.close)
            lock.execute("BEGIN EXCLUSIVE")
        except (OSError, sqlite3.OperationalError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise InputError(f"Another fieldkit is working in {out}. Wait for it to finish.") from error
            raise FieldkitError(
                f"Cannot write in {out} ({error}). Is its disk full, or read-only? Nothing was changed."
            ) from error
        on_failure.pop_all()
    return lock


def _remove_first_look(work: Path) -> None:
    """Remove only our own files, since the reader may have saved something beside the page."""
    for name in (FIRST_LOOK_READY, FIRST_LOOK):
        with suppress(OSError):
            (work / name).unlink()
    with suppress(OSError):
        (work / FIRST_LOOK.parent).rmdir()


def find_first_look(out: Path) -> Path | None:
    """Return the page of the job that is running, or else of the last one if it did not finish."""
    return path if (path := out / _WORK / FIRST_LOOK).is_file() else None


def require_survey(out: Path) -> None:
    if not (out / GEOPACKAGE).is_file():
        cause = f" has no {GEOPACKAGE}" if out.exists() else ": no such folder"
        raise InputError(f"{out}{cause}. Give a folder that fieldkit inspect wrote.")


def require_finished(out: Path) -> None:
    """Refuse a folder that is being changed, for a command that only reads."""
    require_survey(out)
    if (out / _WORK / _MOVES).exists():
        raise BusyError(f"A run in {out} has not finished. If it was stopped, run: fieldkit report {out}")


def listed_files(out: Path) -> Files:
    """Return the files that ``run.json`` lists, for a folder whose GeoPackage has been taken away."""
    try:
        return dict(json.loads((out / RUN_FILE).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def is_survey_data(name: str) -> bool:
    """Return whether a file of the folder is a raster or the cloud, as opposed to a document."""
    return name.endswith((".tif", ".laz"))


def _results_in(out: Path) -> list[Path]:
    """List the files on the disk, so that no stored list of names can lead outside the folder."""
    return [path for path in (*out.glob("*"), *out.glob("*/*"), *out.glob("surfaces/*/*")) if path.is_file()]


def _roll_back(out: Path) -> None:
    """Undo the moves of a draft that was not committed, and clear it away."""
    work = out / _WORK
    if (work / _MOVES).exists():
        plan = json.loads((work / _MOVES).read_bytes())
        if _committed_draft(out) != plan["draft"]:
            for source, target in ((out / a, out / b) for a, b in reversed(plan["moves"])):
                inside = all(path.resolve().is_relative_to(out.resolve()) for path in (source, target))
                if inside and target.exists() and not source.exists():
                    target.replace(source)
        (work / _MOVES).unlink()
    for name in ("new", "old"):
        if (work / name).exists():
            try:
                shutil.rmtree(work / name)
            except PermissionError as error:  # a draft may hold a second name of a raster that is open
                raise FieldkitError(f"Close the programs that have files of {out} open ({error}).") from error


def _committed_draft(out: Path) -> str | None:
    if not (out / GEOPACKAGE).exists():
        return None
    with open_geopackage(out / GEOPACKAGE, write=False) as database:
        return read_values(database).get("draft")
