"""Keeping the result of each step and task of a run, so that the next run need not work it out again.

``remembered(f, a, b, workers=2)`` is ``f(a, b, workers=2)``. The result is filed under the function and the
content of its positional arguments, so it may depend on nothing else: keywords only say how to do the work.
Outside ``caching`` these are plain calls.
"""

import logging
import os
import re
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

from fieldkit.core.digests import Digests, build_digest, proj_grids
from fieldkit.core.packing import pack, unpack
from fieldkit.core.tasks import run_tasks, worker_count

T = TypeVar("T")
R = TypeVar("R")

FOLDER = ".cache"
_OURS = re.compile(r"[0-9a-f]{32}(\.new)?|[0-9a-f]{64}")  # a home folder has a .cache of its own


class Helpers(Protocol):
    """Other machines, which run tasks."""

    threads: int

    def call(self, function: Callable[..., R], inputs: Sequence[Any]) -> R: ...


@dataclass(frozen=True)
class Entry:
    value: Any
    told: list[tuple[int, str]] = field(default_factory=list)  # what it logged, with the levels
    uses: list[str] = field(default_factory=list)  # the keys of the steps and tasks within it
    files: list[str] = field(default_factory=list)  # the digests of those that it wrote


class Cache:
    """The entries of one output folder. Only the run that holds the folder may open it."""

    def __init__(self, out: Path, draft: Path, digests: Digests | None = None) -> None:
        self.folder, self.digests = out / FOLDER, digests or Digests()
        self.helpers: Helpers | None = None
        self._out, self._draft = out, draft

    def key(self, *inputs: Any) -> str:
        return self.digests.of((build_digest(), proj_grids(), inputs))[:32]

    def load(self, key: str) -> Entry | None:
        try:
            with (self.folder / key).open("rb") as file:
                entry = unpack(file, self.digests.paths.__getitem__)
        except Exception:  # absent, or spoiled in any way: it is made again
            return None
        return entry if isinstance(entry, Entry) else None

    def save(self, key: str, entry: Entry) -> Entry:
        """Returns it as a later run will find it, since even the layout of an array can change a sum."""
        self.folder.mkdir(exist_ok=True)
        half_written = self.folder / f"{uuid.uuid4().hex}.new"
        with half_written.open("w+b") as file:
            pack(entry, file, self.digests.name_of)
            entry = unpack(file, self.digests.paths.__getitem__)
        with suppress(PermissionError):  # on Windows, if another thread is reading the same result
            half_written.replace(self.folder / key)
        return entry

    def keep_file(self, path: Path) -> str:
        self.folder.mkdir(exist_ok=True)
        _link(path, self.folder / (digest := self.digests.of_file(path)))
        return digest

    def restore_file(self, path: Path, digest: str) -> bool:
        """Put it in the draft, from here or from the last run's results, if either is still as it was."""
        for source in (self.folder / Path(digest).name, self._out / path.relative_to(self._draft)):
            if source.is_file() and self.digests.of_file(source) == digest:
                _link(source, path)
                return True
        return False

    def size_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.folder.glob("*"))

    def keep_only(self, keys: set[str]) -> None:
        """Once a run's results are in place. Its files need no second copy, so they go too."""
        for path in self.folder.glob("*"):
            if path.name not in keys and _OURS.fullmatch(path.name):
                with suppress(OSError):  # on Windows, a viewer may hold the file by its other name
                    path.unlink()


_cache: ContextVar[Cache | None] = ContextVar("cache", default=None)
_uses: ContextVar[set[str]] = ContextVar("uses")
_turns: ContextVar[threading.Semaphore] = ContextVar("turns")


@contextmanager
def caching(cache: Cache) -> Iterator[set[str]]:
    """Yields the keys that the block has used so far."""
    token = _cache.set(cache)
    try:
        with _collecting() as uses:
            yield uses
    finally:
        _cache.reset(token)


def remembered(function: Callable[..., R], *inputs: Any, **how: Any) -> R:
    """A step. What it logged is logged again when its result is reused."""
    return remembered_files(function, [], *inputs, **how)


def remembered_files(function: Callable[..., R], targets: Sequence[Path], *inputs: Any, **how: Any) -> R:
    """A step that writes files in the draft. ``function`` takes their paths before its inputs."""
    if not (cache := _cache.get()):
        return function(*targets, *inputs, **how)
    key = cache.key(function.__module__, function.__qualname__, inputs)
    if (entry := cache.load(key)) and all(map(cache.restore_file, targets, entry.files)):
        for level, message in entry.told:
            logging.getLogger("fieldkit").log(level, "%s", message)
    else:
        with _collecting() as uses, _listening() as told:
            value = function(*targets, *inputs, **how)
        files = list(map(cache.keep_file, targets))
        entry = cache.save(key, Entry(value, told, [] if targets else sorted(uses), files))
        for tile in uses if targets else ():  # the files hold them now
            (cache.folder / tile).unlink(missing_ok=True)
    _uses.get().update([key, *entry.uses])
    return entry.value


def delegated(function: Callable[..., R], *inputs: Any) -> R:
    """The heavy part of a ``run_delegating`` task. A cluster may run it, so it logs and writes nothing."""
    if not (cache := _cache.get()):
        return function(*inputs)
    key = cache.key(function.__module__, function.__qualname__, inputs)
    if not (entry := cache.load(key)):
        value = _sent(cache.helpers, function, inputs) if cache.helpers else function(*inputs)
        entry = cache.save(key, Entry(value))
    _uses.get().add(key)
    return entry.value


def run_delegating(
    task: Callable[[T], R], items: Sequence[T], description: str, workers: int | None
) -> Iterator[R]:
    """``run_tasks``, for tasks that call ``delegated``.

    Enough are in hand to keep a cluster busy, but only ``workers`` of them work on this machine at a time.
    """
    cache, turns = _cache.get(), threading.Semaphore(worker_count(workers))

    def in_turn(item: T) -> R:
        _turns.set(turns)
        with turns:
            return task(item)

    away = cache.helpers.threads if cache and cache.helpers else 0
    return run_tasks(in_turn, items, description, worker_count(workers) + away)


def _sent(helpers: Helpers, function: Callable[..., R], inputs: Sequence[Any]) -> R:
    turns = _turns.get()
    turns.release()
    try:
        return helpers.call(function, inputs)
    finally:
        turns.acquire()


@contextmanager
def _collecting() -> Iterator[set[str]]:
    uses: set[str] = set()
    token = _uses.set(uses)
    try:
        yield uses
    finally:
        _uses.reset(token)


@contextmanager
def _listening() -> Iterator[list[tuple[int, str]]]:
    told: list[tuple[int, str]] = []

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            told.append((record.levelno, record.getMessage()))

    log, listener = logging.getLogger("fieldkit"), Listener()
    log.addHandler(listener)
    try:
        yield told
    finally:
        log.removeHandler(listener)


def _link(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:  # memory cards and some shares have no links
        shutil.copyfile(source, target)
