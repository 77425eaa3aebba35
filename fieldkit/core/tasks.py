"""This module runs a stage's tasks, one for each block or photo, on all cores."""

import ctypes
import gc
import platform
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from threading import Event
from typing import TypeVar

from fieldkit.core.progress import reporting_to, step
from fieldkit.core.resources import core_count, memory_bytes

T = TypeVar("T")
R = TypeVar("R")

_SHARED_BYTES = 2 * 2**30  # for the system, and for what the workers have in common
_BYTES_PER_WORKER = 600 * 2**20
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # as in malloc.h
_CANCEL_EVENTS: ContextVar[tuple[Event, ...]] = ContextVar("cancel_events", default=())


def worker_count(workers: int | None) -> int:
    """Return the number requested, or else one for each core that there is enough memory for."""
    affordable = (memory_bytes() - _SHARED_BYTES) // _BYTES_PER_WORKER
    return workers or max(min(core_count(), affordable), 1)


def run_tasks(
    task: Callable[[T], R], items: Sequence[T], description: str, workers: int | None = None
) -> Iterator[R]:
    """Yield ``task(item)`` for each item, in order, as one step of progress.

    Threads suffice because the heavy libraries release the GIL. Only a few results are ever
    waiting, so memory does not grow with the number of items.
    """
    count = worker_count(workers)
    pending: deque[Future[R]] = deque()
    executor, ended = ThreadPoolExecutor(count), Event()
    try:
        with step(description, len(items)) as advance:
            for item in items:
                pending.append(executor.submit(copy_context().run, _run_silently, task, item, ended))
                if len(pending) > 2 * count:
                    yield pending.popleft().result()
                    advance(1)
            while pending:
                yield pending.popleft().result()
                advance(1)
    finally:
        ended.set()
        executor.shutdown(cancel_futures=True)
    release_memory()


def run_together(first: Callable[[], T], second: Callable[[], R], workers: int | None = 2) -> tuple[T, R]:
    """Do two unlike jobs at once, or in turn with one worker. The first stays where Ctrl-C reaches it."""
    if worker_count(workers) == 1:
        return first(), second()
    ended = Event()
    with ThreadPoolExecutor(1) as executor:
        other = executor.submit(copy_context().run, _run_silently, lambda _: second(), None, ended)
        try:
            return first(), other.result()
        finally:
            ended.set()


def release_memory() -> None:
    """Hand back what was freed. Otherwise the process keeps each thread's share, stage after stage."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def keep_freed_memory() -> None:
    """Let large arrays reuse freed memory. Under Dask's setting, each takes new pages from the system."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


@contextmanager
def without_full_collections() -> Iterator[None]:
    """Keep Python from searching all objects for garbage again and again while millions are being made."""
    young, middle, _ = thresholds = gc.get_threshold()
    gc.set_threshold(young, middle, 10**6)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def raise_if_cancelled() -> None:
    """Cancel a waiting task once Ctrl-C, or another task's error, has ended its step."""
    if any(ended.is_set() for ended in _CANCEL_EVENTS.get()):
        raise CancelledError


def _run_silently(task: Callable[[T], R], item: T, ended: Event) -> R:
    _CANCEL_EVENTS.set((*_CANCEL_EVENTS.get(), ended))
    raise_if_cancelled()  # The step may be part of a task whose own step has ended.
    with reporting_to(None):
        return task(item)
