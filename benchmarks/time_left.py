"""How wrong the time left is during real runs, and the costs for pipeline/time_left.py that fit them.

python benchmarks/time_left.py herz-jesu castle       with FIELDKIT_DATA set, on an idle machine
python benchmarks/time_left.py --cpu cyprus-arch      on a busy one: one worker, with CPU time as the clock

A flight may also be a path. Score the costs on other flights than those they were fitted to.
--cpu cannot fit the parallel shares.
"""

import argparse
import os
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
from cold import empty_cache

from fieldkit.core.forecast import Forecast
from fieldkit.core.progress import reporting_to
from fieldkit.core.tasks import worker_count
from fieldkit.pipeline import Options, inspect
from fieldkit.pipeline.time_left import COSTS


class TimedForecast(Forecast):
    """This forecast notes both clocks at the start of each phase."""

    def __init__(self, clock) -> None:
        super().__init__(clock)
        self.marks: list[tuple[float, float]] = []

    def enter(self, name, surface_id=None) -> None:
        super().enter(name, surface_id)
        if len(self.started) > len(self.marks):
            self.mark()

    def mark(self) -> None:
        self.marks.append((time.process_time(), time.monotonic()))


def watch_run(
    flight: Path, options: Options, clock
) -> tuple[TimedForecast, list[tuple[float, float]], float]:
    """Return the forecast of one run, what it said at each time, and how long the run took."""
    forecast, said, ended, began = TimedForecast(clock), [], threading.Event(), clock()

    def sample() -> None:
        while not ended.wait(0.2):
            if left := forecast.estimate():
                said.append((clock() - began, left.seconds))

    empty_cache()
    threading.Thread(target=sample, daemon=True).start()
    with (
        tempfile.TemporaryDirectory() as out,
        patch("fieldkit.pipeline.job.Forecast", lambda: forecast),
        reporting_to(lambda *_: nullcontext(lambda _done: None)),
    ):
        inspect(flight, out, options)
        forecast.mark()
        ended.set()
        return forecast, said, clock() - began


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("flights", nargs="+")
    parser.add_argument("--cpu", action="store_true")
    asked = parser.parse_args()
    workers, clock = (1, time.process_time) if asked.cpu else (worker_count(None), time.monotonic)
    options = Options(cloud=None, poses=None, gcp=None, workers=workers)
    totals = defaultdict(lambda: defaultdict(lambda: np.zeros(3)))  # the size, the CPU time and the wall time
    print("| Flight | Seconds | Error at a quarter | At a half | At three quarters |\n" + "|---" * 5 + "|")
    for name in asked.flights:
        forecast, said, total_s = watch_run(
            Path(os.environ["FIELDKIT_DATA"], "flights", name), options, clock
        )
        times = total_s * np.array([0.25, 0.5, 0.75])
        errors = np.interp(times, *np.transpose(said)) / (total_s - times) - 1
        print(f"| `{name}` | {total_s:.0f} | {' | '.join(f'{error:+.0%}' for error in errors)} |", flush=True)
        for phase, took in zip(forecast.started, np.diff(forecast.marks, axis=0), strict=True):
            totals[phase.name][name] += phase.expected_s / COSTS[phase.name].on_cores(workers), *took
    print("\nThe costs that fit, and each flight's own:")
    for name, flights in totals.items():
        size, cpu_s, wall_s = sum(flights.values())
        parallel = (1 - wall_s / cpu_s) / (1 - 1 / workers) if workers > 1 else COSTS[name].parallel
        own = ", ".join(f"{took_s / its_size:.2g}" for its_size, took_s, _ in flights.values())
        print(f'    "{name}": Cost({cpu_s / size:.2g}, {np.clip(parallel, 0, 0.95):.2f}),  # {own}')


if __name__ == "__main__":
    main()
