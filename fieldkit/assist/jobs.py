"""This module runs one long command at a time on an output folder, in a child process that can be stopped."""

import logging
import multiprocessing
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

from fieldkit.core.errors import FieldkitError, InputError
from fieldkit.core.forecast import current_forecast
from fieldkit.core.messages import Message
from fieldkit.core.progress import Advance, reporting_to
from fieldkit.store.transaction import open_draft

JobKind: TypeAlias = Literal["redo", "learn", "report", "remake_preview"]

_PROGRESS_EVERY_S = 0.1
_BETWEEN_STEPS = "Working"


@dataclass(frozen=True)
class JobStatus:
    kind: JobKind
    state: Literal["running", "done", "failed", "cancelled"] = "running"
    step: str = "Starting"
    done: int = 0
    total: int | None = None  # of the step, if that is known
    time_left: str | None = None  # for the whole job, in words
    messages: tuple[Message, ...] = ()
    error: str | None = None
    seconds: float = 0


class Jobs:
    """Threads may share this. A job that is cancelled leaves the folder as it was, unless it had finished."""

    def __init__(self, out: str | Path) -> None:
        self._out, self._lock = Path(out), threading.Lock()
        self._status: JobStatus | None = None
        self._process: BaseProcess | None = None
        self._watcher: threading.Thread | None = None
        self._started, self._is_cancelled = 0.0, False

    def start(self, kind: JobKind, *arguments: str) -> None:
        """Start the pipeline's function of that name, on the folder and any further ``arguments``."""
        if kind not in get_args(JobKind):
            raise InputError(f"There is no job '{kind}'. The jobs are {', '.join(get_args(JobKind))}.")
        with self._lock:
            if self._status and self._status.state == "running":
                raise InputError(
                    f"The job '{self._status.kind}' is still running. Wait for it, or cancel it."
                )
            context = multiprocessing.get_context("spawn")
            receiver, sender = context.Pipe(duplex=False)
            self._process = context.Process(
                target=_work, args=(sender, kind, self._out, *arguments), daemon=True
            )
            with sender:  # The pipe ends when the child has the only copy of this end, and exits.
                self._process.start()
            self._status, self._started, self._is_cancelled = JobStatus(kind), time.monotonic(), False
            self._watcher = threading.Thread(target=self._watch, args=(receiver, self._process), daemon=True)
            self._watcher.start()

    def status(self) -> JobStatus | None:
        """Return how the running job stands, or how the last one ended."""
        status = self._status
        return self._timed(status) if status and status.state == "running" else status

    def wait(self) -> JobStatus | None:
        if watcher := self._watcher:
            watcher.join()
        return self.status()

    def cancel(self) -> None:
        """Stop the running job, if there is one, and return once the folder is free."""
        with self._lock:
            if self._process and self._status and self._status.state == "running":
                self._is_cancelled = True
                self._process.kill()
        self.wait()

    def close(self) -> None:
        self.cancel()

    def _timed(self, status: JobStatus) -> JobStatus:
        return replace(status, seconds=round(time.monotonic() - self._started, 1))

    def _watch(self, receiver: Connection, process: BaseProcess) -> None:
        assert self._status
        ending: dict[str, Any] = {}
        with receiver, suppress(EOFError, OSError):
            while True:
                if isinstance(event := receiver.recv(), Message):
                    self._status = replace(self._status, messages=(*self._status.messages, event))
                elif "state" in event:
                    ending = event
                else:
                    self._status = replace(self._status, **event)
        process.join()
        if not ending:
            with suppress(FieldkitError, OSError), open_draft(self._out):
                pass  # Opening the folder undoes what was left half done. If it fails, the next command does.
            error = f"The job ended unexpectedly ({process.exitcode}). The computer may be short of memory."
            ending = {"state": "cancelled"} if self._is_cancelled else {"state": "failed", "error": error}
        self._status = self._timed(replace(self._status, **ending))


class _Relay(logging.Handler):
    """In the child, this sends progress and messages to the parent."""

    def __init__(self, sender: Connection) -> None:
        super().__init__()
        self._sender, self._sending = sender, threading.Lock()

    def send(self, event: Message | dict[str, Any]) -> None:
        with self._sending:
            self._sender.send(event)

    def emit(self, record: logging.LogRecord) -> None:
        self.send(Message(record.getMessage(), record.levelno >= logging.WARNING))

    @contextmanager
    def report_step(self, description: str, total: int | None) -> Iterator[Advance]:
        done, sent, forecast = 0, 0.0, current_forecast()

        def advance(units: int) -> None:
            nonlocal done, sent
            done += units
            if time.monotonic() - sent >= _PROGRESS_EVERY_S:
                sent, left = time.monotonic(), forecast.estimate()
                self.send(
                    {"step": description, "done": done, "total": total, "time_left": left and str(left)}
                )

        advance(0)
        yield advance
        self.send({"step": _BETWEEN_STEPS, "done": 0, "total": None})


def _work(sender: Connection, kind: JobKind, out: Path, *arguments: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the parent too, which cancels the job.
    from fieldkit import pipeline

    relay, log = _Relay(sender), logging.getLogger("fieldkit")
    log.setLevel(logging.INFO)
    log.addHandler(relay)
    try:
        with reporting_to(relay.report_step):
            getattr(pipeline, kind)(out, *arguments)
    except (FieldkitError, OSError) as error:
        relay.send({"state": "failed", "error": str(error)})
    except Exception as error:
        relay.send({"state": "failed", "error": f"fieldkit failed: {error!r}. Its terminal shows where."})
        raise
    else:
        relay.send({"state": "done"})
