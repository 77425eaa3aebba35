"""This module estimates the time left for a whole job, from the speed of the part that is done."""

import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass

from fieldkit.core.context import scoped

_PRIOR_S = 2.0  # What was expected counts as much as this much measured work.
_PRIOR_SHARE = 0.1  # The same, for the speed of one kind of phase.
_OVERRUN = 0.15  # A phase that gives no count has at least this share of its time left.


@dataclass
class Phase:
    """A phase starts with the stage or the step of its name, and lasts until a later phase starts."""

    name: str
    expected_s: float  # on the computer where the costs were measured
    surface_id: str | None = None
    units: int | None = None  # in all, if its step is repeated for each batch of them
    seconds: float = 0
    share_done: float = 0
    reused: int = 0  # results that an earlier run left in the cache
    computed: int = 0

    @property
    def is_reused(self) -> bool:
        return self.reused > self.computed

    @property
    def computed_s(self) -> float:
        """Return the expected time of the work that this run has done itself."""
        return self.expected_s * self.share_done * (1 - self.reused / max(self.reused + self.computed, 1))


@dataclass(frozen=True)
class TimeLeft:
    seconds: float

    def __str__(self) -> str:
        minutes = round(self.seconds / 60)
        if self.seconds < 90:
            left = f"{max(5 * round(self.seconds / 5), 5)} s"
        else:
            left = f"{minutes} min" if minutes < 90 else f"{self.seconds / 3600:.1f} h"
        return f"About {left} left in all"


class Forecast:
    """A forecast follows a job through its phases. One that the job passes over, it forgets."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.started: list[Phase] = []
        self._ahead: list[Phase] = []
        self._clock = clock
        self._entered = self._step_began = self._step_ends = clock()
        self._is_reusing = False

    def expect(self, phases: Iterable[Phase], after: str | None = None) -> None:
        """Replace the phases that have not started, except for one that is named ``after``."""
        self._ahead = [*(phase for phase in self._ahead if phase.name == after), *phases]

    def lengthen(self, name: str, expected_s: float) -> None:
        """Add work to the phase of this name, if it lies ahead."""
        for phase in self._ahead:
            phase.expected_s += expected_s * (phase.name == name)

    def enter(self, name: str, surface_id: str | None = None) -> None:
        """Start the phase of this name, if it lies ahead."""
        keys = [(phase.name, phase.surface_id) for phase in self._ahead]
        if (name, surface_id) in keys:
            if self.started:
                self.started[-1].seconds, self.started[-1].share_done = self._clock() - self._entered, 1
            phase, *self._ahead = self._ahead[keys.index((name, surface_id)) :]
            self.started.append(phase)
            self._entered = self._clock()

    def start_step(self, description: str) -> None:
        self.enter(description)
        self._step_began = self._step_ends = self._clock()

    def advance_step(self, description: str, units: int, done: int, total: int) -> None:
        """Note that a step has done ``units`` more, and so ``done`` of its ``total``."""
        now = self._clock()
        if done > _PRIOR_SHARE * total:
            self._step_ends = self._step_began + (now - self._step_began) * total / done
        if self.started and (phase := self.started[-1]).name == description and phase.share_done < 1:
            phase.seconds = now - self._entered
            phase.share_done = min(phase.share_done + units / (phase.units or total), 1)

    def note_result(self, *, is_reused: bool) -> None:
        self._is_reusing = is_reused
        if self.started:
            self.started[-1].reused += is_reused
            self.started[-1].computed += not is_reused

    def estimate(self) -> TimeLeft | None:
        """Return None until the job has done enough work itself to show its speed."""
        if not self.started:
            return None
        now, (*ended, current) = self._clock(), self.started
        current_s = now - self._entered
        if sum(one.seconds for one in ended if one.computed) + current_s < _PRIOR_S:
            return None
        measured = [phase for phase in self.started if not phase.is_reused]
        pace = _blend_pace(measured, 1, _PRIOR_S)
        expected_s = current.expected_s * self._pace_of(current, pace)
        left_s = expected_s * (1 - current.share_done) - (current_s - current.seconds)
        left_s = max(left_s, _OVERRUN * expected_s * (1 - current.share_done), self._step_ends - now)
        next_of_name = {phase.name: phase for phase in reversed(self._ahead)}
        paces = {name: self._pace_of(phase, pace) for name, phase in next_of_name.items()}
        left_s += sum(phase.expected_s * paces.get(phase.name, pace) for phase in self._ahead)
        return TimeLeft(left_s)

    def _pace_of(self, phase: Phase, usual: float) -> float:
        """Return the seconds that a phase will take for each one expected, going by those of its name."""
        alike = [one for one in self.started if one.name == phase.name and one.share_done]
        if alike and (last := alike[-1]).is_reused and (self._is_reusing or last is not phase):
            return last.seconds / (last.expected_s * last.share_done)
        measured = [one for one in alike if not one.is_reused or one is phase]
        return _blend_pace(measured, usual, _PRIOR_SHARE * phase.expected_s)


def _blend_pace(measured: list[Phase], prior: float, prior_s: float) -> float:
    took_s, expected_s = sum(one.seconds for one in measured), sum(one.computed_s for one in measured)
    return (took_s + prior * prior_s) / (expected_s + prior_s)


_forecast: ContextVar[Forecast | None] = ContextVar("forecast", default=None)


def forecasting(forecast: Forecast) -> AbstractContextManager[None]:
    """Tell ``forecast`` of the steps and the cached results of the block."""
    return scoped(_forecast, forecast)


def current_forecast() -> Forecast:
    """Return the forecast of the running job. Outside a job, it is one that expects nothing."""
    return _forecast.get() or Forecast()
