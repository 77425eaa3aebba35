"""Changing an output folder all at once, or not at all.

A command writes into a hidden draft. It then lists the moves that put the draft in place, makes them, and
commits the GeoPackage, which names the draft. If the GeoPackage does not name it, the moves are undone:
at once after an error, and by the next command after a crash.
"""

import hashlib
import json
import logging
import os
import shutil
import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TypeAlias

from fieldkit.core.errors import FieldkitError, InputError
from fieldkit.deliver.database import transaction
from fieldkit.deliver.schema import GEOPACKAGE, RUN_FILE, read_info

log = logging.getLogger(__name__)

Files: TypeAlias = Mapping[str, str | None]  # by name: the SHA-256 of those that people edit and save

CROPS = "crops"
_WORK = ".partial"
_LOCK, _PLAN, _MOVES = "lock", "plan.json", "moves.json"
_FULL_BYTES = 20e6
_NEVER_EDITED = (".tif", ".laz", ".jpg", ".gpkg", ".json")


@dataclass(frozen=True)
class Draft:
    out: Path
    name: str

    @property
    def folder(self) -> Path:
        return self.out / _WORK / "new"

    def files(self) -> dict[str, str | None]:
        paths = sorted(p for p in self.folder.rglob("*") if p.is_file() and not p.name.startswith(GEOPACKAGE))
        return {path.relative_to(self.folder).as_posix(): fingerprint(path) for path in paths}

    def require_free(self, names: Iterable[str], earlier: Files) -> None:
        """Only files that an earlier run lists are ever replaced. A crop is named by its content."""
        for name in names:
            if name not in earlier and not name.startswith(f"{CROPS}/") and (self.out / name).exists():
                raise InputError(
                    f"{self.out / name} is in the way, and no run of fieldkit lists it. "
                    "Move it, or choose another -o."
                )

    def swap(self, earlier: Files, kept: Iterable[str]) -> None:
        """Put the draft in place of the ``earlier`` files, but for those ``kept``."""
        new = list(self.files())
        self.require_free(new, earlier)
        present = {path.relative_to(self.out).as_posix() for path in _results_in(self.out)}
        going = (present & earlier.keys()).difference(kept, [GEOPACKAGE]) | present.intersection(new)
        # QGIS keeps a raster's statistics beside it, and would take them for those of the new one.
        going |= present & {f"{name}.aux.xml" for name in going}
        moves = [(name, self._resting_place(name, earlier.get(name))) for name in sorted(going)]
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

    def _resting_place(self, name: str, sha256: str | None) -> str:
        path = self.out / name
        if sha256 in (None, fingerprint(path)):
            return f"{_WORK}/old/{name}"
        aside = next(p for n in count(1) if not (p := path.with_stem(f"{path.stem}.edited-{n}")).exists())
        log.warning("%s was changed since fieldkit wrote it, so it is kept as %s.", path, aside.name)
        return aside.relative_to(self.out).as_posix()


@contextmanager
def drafting(out: Path) -> Iterator[Draft]:
    """An empty draft, and the folder to this process alone."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give a folder with -o.")
    is_new, work = not out.exists(), out / _WORK
    with closing(_lock(out)) as lock:
        _settle(out)
        draft = Draft(out, uuid.uuid4().hex)
        draft.folder.mkdir()
        try:
            yield draft
        except Exception as error:
            # Each library reports a full disk in its own way.
            is_ours = isinstance(error, FieldkitError) and not isinstance(error.__cause__, sqlite3.Error)
            if not is_ours and shutil.disk_usage(out).free < _FULL_BYTES:
                raise FieldkitError(
                    f"The disk of {out} is full. Nothing was changed. Make room, and run the same command."
                ) from error
            raise
        finally:
            _settle(out)
            for scratch in work.iterdir():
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


def require_whole(out: Path) -> None:
    """For a command that only reads."""
    if not (out / GEOPACKAGE).is_file():
        raise InputError(f"{out} has no {GEOPACKAGE}. Give a folder that fieldkit inspect wrote.")
    if (out / _WORK / _MOVES).exists():
        raise InputError(f"A run in {out} has not finished. If it was stopped, run: fieldkit report {out}")


def listed_files(out: Path) -> Files:
    """What the last run wrote, for a folder whose GeoPackage has been taken away."""
    try:
        return dict(json.loads((out / RUN_FILE).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def fingerprint(path: Path) -> str | None:
    return None if path.suffix in _NEVER_EDITED else hashlib.sha256(path.read_bytes()).hexdigest()


def _results_in(out: Path) -> list[Path]:
    """Found by looking, so that no list of files can lead outside the folder."""
    return [path for path in (*out.glob("*"), *out.glob("*/*"), *out.glob("surfaces/*/*")) if path.is_file()]


def _settle(out: Path) -> None:
    """Undo the moves of a draft that was not committed, and clear it away."""
    work = out / _WORK
    if (work / _MOVES).exists():
        plan = json.loads((work / _MOVES).read_bytes())
        if _committed(out) != plan["draft"]:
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


def _committed(out: Path) -> str | None:
    if not (out / GEOPACKAGE).exists():
        return None
    with transaction(out / GEOPACKAGE, write=False) as database:
        return read_info(database).get("draft")
