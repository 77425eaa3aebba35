"""Running delegated tasks on a Dask cluster, whose machines all see the same folders by the same paths."""

import io
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from fieldkit.core.digests import Digests, build_digest
from fieldkit.core.errors import FieldkitError, InputError, MissingExtraError
from fieldkit.core.packing import pack, unpack
from fieldkit.core.sources import files_behind
from fieldkit.core.tasks import stop_if_unwanted

R = TypeVar("R")

_CONNECT_S = 10
_PATIENCE_S = 2
_NO_WORKERS_S = 60  # time enough for one to be started again
_PARCELS_HELD = 3
_OPENING = threading.Lock()


class Cluster:
    """Large inputs go through ``folder``, once each. The scheduler holds only small, repeatable tasks."""

    def __init__(self, client: Any, folder: Path, digests: Digests, photos: Sequence[Path]) -> None:
        self._client, self._folder, self._digests = client, folder.resolve(), digests
        self._writing = threading.Lock()
        self._await_workers()
        (token := self._folder / secrets.token_hex(8)).touch()
        self._check_workers(
            [str(path.resolve()) for path in (*(files_behind(photos[0]) if photos else []), token)]
        )
        self.threads: int = sum(client.nthreads().values())

    def call(self, function: Callable[..., R], inputs: Sequence[Any]) -> R:
        from distributed import KilledWorker

        parcels = [self._parcel(value) if is_dataclass(value) else _packed(value) for value in inputs]
        with self._in_touch():
            future, done = (
                self._client.submit(_work, build_digest(), function, *parcels, pure=False),
                threading.Event(),
            )
            future.add_done_callback(lambda _: done.set())
            while not done.wait(_PATIENCE_S):
                stop_if_unwanted()
                self._await_workers()
            if (error := future.exception()) is None:
                return unpack(io.BytesIO(future.result()), Path)
        if isinstance(error, KilledWorker):
            raise FieldkitError(
                "One task has killed several workers. Give each more memory, and run again to carry on."
            ) from error
        raise error

    @contextmanager
    def _in_touch(self) -> Iterator[None]:
        try:
            yield
        except FieldkitError:
            raise
        except Exception as error:  # Dask reports a lost connection in many ways, with no base in common
            raise FieldkitError(f"The scheduler was lost ({error}). Run again to carry on.") from error

    def _parcel(self, value: Any) -> str:
        path = self._folder / self._digests.of(value)
        with self._writing:
            if not path.exists():
                path.write_bytes(_packed(value))
        return str(path)

    def _await_workers(self) -> None:
        deadline = time.monotonic() + _NO_WORKERS_S
        while not self._client.nthreads():
            if time.monotonic() > deadline:
                raise FieldkitError(
                    f"The scheduler at {self._client.scheduler.address} has no workers. "
                    "Start some, and run again to carry on."
                )
            stop_if_unwanted()
            time.sleep(0.2)

    def _check_workers(self, shared: list[str]) -> None:
        for worker, fault in self._client.run(_fault, build_digest(), shared, on_error="return").items():
            if fault:
                cause = fault if isinstance(fault, str) else f"cannot load fieldkit ({fault})"
                raise InputError(f"The worker at {worker} {cause}.")


@contextmanager
def connected(address: str, folder: Path, digests: Digests, photos: Sequence[Path]) -> Iterator[Cluster]:
    """``folder`` is an empty one that the workers can read."""
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise MissingExtraError("cluster") from error
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler: no Dask scheduler answers at {address}. Give it as tcp://HOST:8786."
        ) from error
    with client:
        yield Cluster(client, folder, digests, photos)


def _packed(value: Any) -> bytes:
    file = io.BytesIO()
    pack(value, file, lambda path: str(path.resolve()))
    return file.getvalue()


def _fault(build: str, shared: Sequence[str] = ()) -> str | None:
    if build != build_digest():
        return "has another fieldkit, or other versions of its libraries. Install all from the same wheels"
    if unseen := [path for path in shared if not Path(path).exists()]:
        return f"cannot see {unseen[0]}. Put the flight and -o on a share that has one path for all"
    return None


def _work(build: str, function: Callable[..., Any], *parcels: str | bytes) -> bytes:
    if fault := _fault(build):
        raise InputError(f"A worker that joined late {fault}.")
    _one_thread_in_blas()
    with _OPENING:
        inputs = [_opened(one) if isinstance(one, str) else unpack(io.BytesIO(one), Path) for one in parcels]
    return _packed(function(*inputs))


@lru_cache(1)
def _one_thread_in_blas() -> None:
    threadpool_limits(1, "blas")


@lru_cache(_PARCELS_HELD)
def _opened(parcel: str) -> Any:
    with Path(parcel).open("rb") as file:
        return unpack(file, Path)
