"""This module runs tasks on a Dask cluster, whose machines all see the same folders by the same paths."""

import io
import re
import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from fieldkit.core.digests import Digests, build_digest
from fieldkit.core.errors import FieldkitError, InputError, MissingExtraError
from fieldkit.core.messages import inform
from fieldkit.core.packing import pack, unpack
from fieldkit.core.sources import backing_files
from fieldkit.core.tasks import keep_freed_memory, raise_if_cancelled

R = TypeVar("R")

_CONNECT_S = 10
_POLL_S = 2
_NO_WORKERS_S = 60  # long enough for a worker to restart
_INLINE_BYTES = 16_000  # A smaller payload goes with its task, and not through a file.
_HELD_BYTES, _RUNS_HELD = 300e6, 2
_LOADING = threading.Lock()


@dataclass(frozen=True)
class _Payload:
    """A payload is an input that many tasks may share."""

    content: bytes | str  # itself, or the path of its file


class Cluster:
    """A cluster gets each large payload once, through ``folder``. Its scheduler holds only small tasks."""

    def __init__(self, client: Any, folder: Path, digests: Digests, photos: Sequence[Path]) -> None:
        self._client, self._folder, self._digests = client, folder.resolve(), digests
        self._writing, self._payloads = threading.Lock(), dict[str, _Payload]()
        if not client.nthreads():
            inform(f"The scheduler has no workers yet. Waiting up to {_NO_WORKERS_S} s for one.")
        self._await_workers()
        (token := self._folder / secrets.token_hex(8)).touch()
        shared = [*(backing_files(photos[0]) if photos else []), token]
        self._check_workers([str(path.resolve()) for path in shared])
        workers = client.nthreads()
        self.threads: int = sum(workers.values())
        inform(
            f"Connected to {len(workers)} worker{'s' * (len(workers) != 1)}, "
            f"with {self.threads} thread{'s' * (self.threads != 1)} in all."
        )

    def call(self, function: Callable[..., R], inputs: Sequence[Any]) -> R:
        from distributed import KilledWorker

        payloads = [self._store(value) if is_dataclass(value) else _pack_bytes(value) for value in inputs]
        # The scheduler learns how long each kind of task takes by the start of its key.
        key, run = f"{function.__name__}-{secrets.token_hex(16)}", self._folder.name
        with self._reporting_lost_connection():
            future = self._client.submit(_run_on_worker, build_digest(), run, function, *payloads, key=key)
            done = threading.Event()
            future.add_done_callback(lambda _: done.set())
            while not done.wait(_POLL_S):
                raise_if_cancelled()
                self._await_workers()
            if future.status == "finished" or (error := future.exception()) is None:
                return _unpack_bytes(future.result())
        if isinstance(error, KilledWorker):
            raise FieldkitError(
                "One task has killed several workers. Give each more memory, and run again to carry on."
            ) from error
        raise error

    @contextmanager
    def _reporting_lost_connection(self) -> Iterator[None]:
        try:
            yield
        except FieldkitError:
            raise
        except Exception as error:  # Dask reports a lost connection in many ways, with no base in common
            raise FieldkitError(f"The scheduler was lost ({error}). Run again to carry on.") from error

    def _store(self, value: Any) -> _Payload:
        digest = self._digests.of(value)
        with self._writing:
            if digest not in self._payloads:
                if is_large := len(content := _pack_bytes(value)) > _INLINE_BYTES:
                    (self._folder / digest).write_bytes(content)
                self._payloads[digest] = _Payload(str(self._folder / digest) if is_large else content)
        return self._payloads[digest]

    def _await_workers(self) -> None:
        deadline = time.monotonic() + _NO_WORKERS_S
        while not self._client.nthreads():
            if time.monotonic() > deadline:
                raise FieldkitError(
                    f"The scheduler at {self._client.scheduler.address} has no workers. "
                    "Start some, and run again to carry on."
                )
            raise_if_cancelled()
            time.sleep(0.2)

    def _check_workers(self, shared: list[str]) -> None:
        for worker, fault in self._client.run(
            _worker_fault, build_digest(), shared, on_error="return"
        ).items():
            if fault:
                cause = fault if isinstance(fault, str) else f"cannot load fieldkit ({fault})"
                raise InputError(f"The worker at {worker} {cause}.")


@contextmanager
def connect_cluster(
    address: str, folder: Path, digests: Digests, photos: Sequence[Path]
) -> Iterator[Cluster]:
    """Connect to a Dask scheduler. ``folder`` must be empty, and readable by the workers."""
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise MissingExtraError("cluster") from error
    inform(f"Connecting to the Dask scheduler at {address}.")
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        remedy = (
            "Check that 'dask scheduler' is running there, and that no firewall blocks its port"
            if re.fullmatch(r"((tcp|tls)://)?[^/\s]+:\d+/?", address)
            else "Give it as tcp://HOST:8786"
        )
        raise InputError(f"--scheduler: no Dask scheduler answers at {address}. {remedy}.") from error
    with client:
        yield Cluster(client, folder, digests, photos)


def _pack_bytes(value: Any) -> bytes:
    file = io.BytesIO()
    pack(value, file, lambda path: str(path.resolve()))
    return file.getvalue()


def _unpack_bytes(content: bytes) -> Any:
    return unpack(io.BytesIO(content), Path)


def _worker_fault(build: str, shared: Sequence[str] = ()) -> str | None:
    if build != build_digest():
        return "has another fieldkit, or other versions of its libraries. Install all from the same wheels"
    if unseen := [path for path in shared if not Path(path).exists()]:
        return f"cannot see {unseen[0]}. Put the flight and -o on a share that has one path for all"
    return None


def _run_on_worker(build: str, run: str, function: Callable[..., Any], *inputs: _Payload | bytes) -> bytes:
    if fault := _worker_fault(build):
        raise InputError(f"A worker that joined late {fault}.")
    with _LOADING:
        held = _payloads_of(run)
        loaded = [one if isinstance(one, bytes) else held.load(one) for one in inputs]
    return _pack_bytes(function(*(_unpack_bytes(one) if isinstance(one, bytes) else one for one in loaded)))


class _HeldPayloads:
    """A worker keeps what it has unpacked. The small payloads stay, since they hold the loaded networks."""

    def __init__(self) -> None:
        self._small: dict[bytes, Any] = {}
        self._large: OrderedDict[str, tuple[Any, int]] = OrderedDict()

    def load(self, payload: _Payload) -> Any:
        if isinstance(content := payload.content, bytes):
            if content not in self._small:
                self._small[content] = _unpack_bytes(content)
            return self._small[content]
        if content not in self._large:
            with Path(content).open("rb") as file:
                self._large[content] = unpack(file, Path), Path(content).stat().st_size
        self._large.move_to_end(content)
        while len(self._large) > 2 and sum(size for _, size in self._large.values()) > _HELD_BYTES:
            self._large.popitem(last=False)
        return self._large[content][0]


@lru_cache(_RUNS_HELD)
def _payloads_of(_run: str) -> _HeldPayloads:
    """Prepare this worker for a run. Each task uses one core, so that ``--nthreads`` holds."""
    import cv2

    threadpool_limits(1, "blas")
    cv2.setNumThreads(1)
    keep_freed_memory()
    return _HeldPayloads()
