"""This module caches the result of each step and task of a run, so that the next run can reuse it.

``cached(f, a, b, workers=2)`` is ``f(a, b, workers=2)``. The key is the function and the content of its
positional arguments, so the result may depend on nothing else: keywords only say how to do the work.
Outside ``caching`` these are plain calls.
"""

import io
import os
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, TypeVar

from fieldkit.core.cache_store import CacheStore, delete_old_cache
from fieldkit.core.cluster import Cluster
from fieldkit.core.context import scoped
from fieldkit.core.digests import Digests, build_digest, proj_grids
from fieldkit.core.forecast import current_forecast
from fieldkit.core.messages import Message, collect_into, send
from fieldkit.core.packing import pack, unpack
from fieldkit.core.tasks import run_tasks, worker_count

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class CacheEntry:
    value: Any
    messages: list[Message] = field(default_factory=list)
    uses: list[str] = field(default_factory=list)  # the keys of the steps and tasks within it
    files: list[str] = field(default_factory=list)  # the digests of those that it wrote


class Cache:
    """A cache serves one run, which writes its files in ``draft`` and then moves them to ``out``."""

    def __init__(self, out: Path, draft: Path, digests: Digests | None = None) -> None:
        self.store, self.digests = CacheStore(), digests or Digests()
        self.cluster: Cluster | None = None
        self._out, self._draft = out, draft
        self._keys: set[str] = set()
        self._file_digests: set[str] = set()

    def key(self, *inputs: Any) -> str:
        return self.digests.of((build_digest(), proj_grids(), inputs))[:32]

    def load(self, key: str) -> CacheEntry | None:
        try:
            with self.store.path(key).open("rb") as file:
                entry = unpack(file, self.digests.paths.__getitem__)
        except Exception:  # An entry that is absent or corrupt is computed again.
            return None
        if not isinstance(entry, CacheEntry):
            return None
        if key not in self._keys:
            current_forecast().note_result(is_reused=True)
        self.store.mark_used([key, *entry.uses])
        self._keys.update([key, *entry.uses])
        return entry

    def save(self, key: str, entry: CacheEntry) -> CacheEntry:
        """Store the entry and return it as a later run will load it, since array layout can change a sum."""
        current_forecast().note_result(is_reused=False)
        self._keys.add(key)
        stored = None
        if self.store.has_room():
            with self.store.writing(key) as path, path.open("w+b") as file:
                stored = self._round_trip(entry, file)
        return stored or self._round_trip(entry, io.BytesIO())

    def keep_file(self, path: Path) -> str:
        """Keep a copy of the file until the run succeeds, in case it is stopped. Return its digest."""
        self._file_digests.add(digest := self.digests.of_file(path))
        if self.store.has_room():
            with self.store.writing(digest) as kept:
                _link(path, kept)
        return digest

    def restore_file(self, path: Path, digest: str) -> bool:
        """Put the file in the draft, from the last results or the cache. Return False if neither has it."""
        self._file_digests.add(digest)
        path.parent.mkdir(parents=True, exist_ok=True)
        # A link to the cache's file could tie the results of two output folders together.
        sources = (
            (self._out / path.relative_to(self._draft), _link),
            (self.store.path(digest), shutil.copyfile),
        )
        for source, put in sources:
            with suppress(OSError):  # It is absent, or another run has just deleted it.
                if self.digests.of_file(source) == digest:
                    path.unlink(missing_ok=True)
                    put(source, path)
                    return True
        return False

    def clean_up(self, succeeded: bool) -> None:
        """Trim the cache to its limit. A run that was stopped keeps all that it needs to resume."""
        if succeeded:
            self.store.delete(self._file_digests)
            delete_old_cache(self._out)
        self.store.trim(spared=() if succeeded else self._keys | self._file_digests)

    def _round_trip(self, entry: CacheEntry, file: IO[bytes]) -> CacheEntry:
        pack(entry, file, self.digests.name_of)
        return unpack(file, self.digests.paths.__getitem__)


_cache: ContextVar[Cache | None] = ContextVar("cache", default=None)
_uses: ContextVar[set[str]] = ContextVar("uses")
_local_slots: ContextVar[threading.Semaphore] = ContextVar("slots")


@contextmanager
def caching(cache: Cache) -> Iterator[None]:
    """Enable the cache for a ``with`` block, which must commit its output files before it ends."""
    succeeded = False
    try:
        with scoped(_cache, cache), scoped(_uses, set()):
            yield
        succeeded = True
    finally:
        cache.clean_up(succeeded)


def cached(function: Callable[..., R], *inputs: Any, **options: Any) -> R:
    """Call a step, or reuse its result and send its messages again."""
    return cached_files(function, [], *inputs, **options)


def cached_files(function: Callable[..., R], targets: Sequence[Path], *inputs: Any, **options: Any) -> R:
    """Cache a step that writes files in the draft. ``function`` takes their paths before its inputs."""
    if not (cache := _cache.get()):
        return function(*targets, *inputs, **options)
    key = cache.key(function.__module__, function.__qualname__, inputs)
    if (entry := cache.load(key)) and all(map(cache.restore_file, targets, entry.files)):
        for message in entry.messages:
            send(message)
    else:
        messages: list[Message] = []
        uses: set[str] = set()
        with scoped(_uses, uses), collect_into(messages):
            value = function(*targets, *inputs, **options)
        files = list(map(cache.keep_file, targets))
        entry = cache.save(key, CacheEntry(value, messages, [] if targets else sorted(uses), files))
        if targets:
            cache.store.delete(uses)  # The files hold these blocks now.
    _uses.get().update([key, *entry.uses])
    return entry.value


def submit(function: Callable[..., R], *inputs: Any) -> R:
    """Run and cache the heavy part of a task. It may run on a cluster, so it must not log or write files."""
    if not (cache := _cache.get()):
        return function(*inputs)
    key = cache.key(function.__module__, function.__qualname__, inputs)
    if not (entry := cache.load(key)):
        value = _call_remotely(cache.cluster, function, inputs) if cache.cluster else function(*inputs)
        entry = cache.save(key, CacheEntry(value))
    _uses.get().add(key)
    return entry.value


def run_distributed(
    task: Callable[[T], R], items: Sequence[T], description: str, workers: int | None
) -> Iterator[R]:
    """Run tasks that call ``submit``, as ``run_tasks`` does.

    Enough are in flight to keep a cluster busy, but only ``workers`` of them work on this machine at a time.
    """
    cache, slots = _cache.get(), threading.Semaphore(worker_count(workers))

    def run_in_slot(item: T) -> R:
        _local_slots.set(slots)
        with slots:
            return task(item)

    # Each of the cluster's threads has its next task waiting while its last result travels back.
    remote = 2 * cache.cluster.threads if cache and cache.cluster else 0
    return run_tasks(run_in_slot, items, description, worker_count(workers) + remote)


def _call_remotely(cluster: Cluster, function: Callable[..., R], inputs: Sequence[Any]) -> R:
    slots = _local_slots.get()
    slots.release()
    try:
        return cluster.call(function, inputs)
    finally:
        slots.acquire()


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # The two are on different disks, or on one that has no links.
        shutil.copyfile(source, target)
