"""This module reports the progress of long steps. Only the command line draws it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

from fieldkit.core.context import scoped
from fieldkit.core.forecast import current_forecast

T = TypeVar("T")
Advance: TypeAlias = Callable[[int], None]
Reporter: TypeAlias = Callable[[str, int | None], AbstractContextManager[Advance]]

_reporter: ContextVar[Reporter | None] = ContextVar("reporter", default=None)


def reporting_to(reporter: Reporter | None) -> AbstractContextManager[None]:
    """Send the steps that start inside the block to ``reporter``."""
    return scoped(_reporter, reporter)


@contextmanager
def step(description: str, total: int | None = None) -> Iterator[Advance]:
    """Start a step of ``total`` units of work. Call what it yields with each number of units done."""
    if not (reporter := _reporter.get()):
        yield lambda _done: None
        return
    forecast, done = current_forecast(), 0
    forecast.start_step(description)
    with reporter(description, total) as report:

        def advance(units: int) -> None:
            nonlocal done
            done += units
            if total:
                forecast.advance_step(description, units, done, total)
            report(units)

        yield advance


def track(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Iterate over ``items`` as one step."""
    with step(description, total) as advance:
        for item in items:
            yield item
            advance(1)
