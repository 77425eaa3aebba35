"""This module prints results to stdout, and progress and warnings to stderr."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, Task, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column
from rich.text import Text

from fieldkit.core.forecast import Forecast, current_forecast
from fieldkit.core.progress import Advance

# File names are the user's text: never read them as markup, and never fold them.
stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

_LOG_EVERY_S = 15.0
_BESIDE_DESCRIPTION = 40  # columns for a short bar, the percentage and the time left
_STATUS_STYLES = {"ok": "green", "warning": "yellow", "fault": "red"}
_open_bars: list[Progress] = []  # from the top one down


class ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            stderr.print(f"Warning: {record.getMessage()}", style="yellow")
        else:
            stderr.print(record.getMessage())


@contextmanager
def printing_messages() -> Iterator[None]:
    """Print what fieldkit logs within the ``with`` block."""
    log, handler = logging.getLogger("fieldkit"), ConsoleHandler()
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


class _TimeLeftColumn(TimeRemainingColumn):
    """This column gives the time left for the whole job where that is known, and else for the step."""

    def __init__(self, forecast: Forecast) -> None:
        super().__init__(table_column=Column(no_wrap=True))
        self._forecast, self._is_nested = forecast, bool(_open_bars)

    def render(self, task: Task) -> Text:
        if not (left := self._forecast.estimate()):
            return super().render(task)
        return Text("" if self._is_nested else str(left), style="progress.remaining")


@contextmanager
def show_progress(description: str, total: int | None) -> Iterator[Advance]:
    """Show a progress bar in a terminal, or print an occasional line when stderr goes to a file."""
    forecast = current_forecast()
    one_line = Column(no_wrap=True, max_width=max(stderr.width - _BESIDE_DESCRIPTION, 10))
    bar = Progress(
        TextColumn("{task.description}", markup=False, table_column=one_line),
        BarColumn(),
        TaskProgressColumn(),
        _TimeLeftColumn(forecast),
        console=stderr,
        transient=True,
        disable=not stderr.is_terminal,
    )
    task = bar.add_task(description, total=total)
    started = logged = time.monotonic()

    def advance(units: int) -> None:
        nonlocal logged
        bar.advance(task, units)
        now, done = time.monotonic(), bar.tasks[0].completed
        if bar.disable and total and 0 < done < total and now - logged > _LOG_EVERY_S:
            logged, left = now, forecast.estimate()
            own = f", about {(now - started) * (total - done) / done:.0f} s left"
            stderr.print(f"{description}: {done / total:.0%}" + (f". {left}" if left else own))

    _open_bars.append(bar)
    try:
        with bar:
            yield advance
    finally:
        _open_bars.remove(bar)
    if (elapsed_s := time.monotonic() - started) >= 1:
        left = forecast.estimate()
        stderr.print(f"{description}: {elapsed_s:.0f} s" + (f". {left}" if left else ""), style="dim")


def print_status(topic: str, status: str, message: str) -> None:
    """Print one row of a list of checks."""
    stdout.print(topic, end="")
    stdout.print(f"{status:<9}", style=_STATUS_STYLES.get(status, "dim"), end="")
    stdout.print(message)
