"""Two single-thread Dask workers, against one on the steps that they share, and against two local threads.

python benchmarks/cluster.py FLIGHT      with FIELDKIT_DATA set, on an idle machine with two cores

The cluster is started here, on loopback. Each job is a new process with an empty cache. The workers stay up
from job to job, as a real cluster's do, so their first job is listed apart: it includes their imports. They
forget the photos that they have decoded before each job. A shared step is one that sent work to the cluster,
and it is timed whole, with what it does on this side. FLIGHT may also be a path. Exits 1 if a bar is missed.
"""

import argparse
import logging
import os
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import psutil
from cold import empty_cache

LEAST_SPEED_UP, MOST_OVER_LOCAL = 1.6, 1.15


def run_job(flight: Path, scheduler: str | None, until: str) -> tuple[float, Counter, float]:
    """Return the job's wall time, that of each step that used the cluster, and this process's CPU time."""
    began = time.monotonic()
    from fieldkit.core.cluster import Cluster
    from fieldkit.core.progress import reporting_to
    from fieldkit.pipeline import Options, inspect

    logging.disable()
    shared, calls, call = Counter(), Counter(), Cluster.call

    def counted_call(*arguments):
        calls["all"] += 1
        return call(*arguments)

    @contextmanager
    def time_step(description, _total):
        started, before = time.monotonic(), calls["all"]
        yield lambda _done: None
        if calls["all"] > before:
            shared[description.split()[0]] += time.monotonic() - started
            calls["all"] = before  # A step round this one must not count the same time again.

    options = Options(cloud=None, poses=None, gcp=None, until=until, workers=2, scheduler=scheduler)
    with (
        tempfile.TemporaryDirectory() as out,
        reporting_to(time_step),
        patch.object(Cluster, "call", counted_call),
    ):
        inspect(flight, out, options)
    return time.monotonic() - began, shared, time.process_time()


def measure(title: str, flight: Path, until: str, client=None) -> tuple[float, Counter]:
    """Run a job, and print its row."""
    from fieldkit.read.photo_cache import forget_photos

    workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()] if client else []

    def cpu_seconds() -> tuple[float, float]:
        return sum(sum(one.cpu_times()[:2]) for one in workers), time.process_time()

    empty_cache()
    if client:
        client.run(forget_photos)
    before = cpu_seconds()
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        address = client and client.scheduler.address
        wall_s, shared, own_s = process.submit(run_job, flight, address, until).result()
    others = [after - start for after, start in zip(cpu_seconds(), before, strict=True)]
    figures = " | ".join(f"{seconds:.1f}" for seconds in (wall_s, shared.total(), own_s, *others))
    print(f"| {title} | {figures} |", flush=True)
    return wall_s, shared


def main() -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does
    # The manual gives these settings. Dask reads them as it is imported.
    os.environ["DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED"] = "False"
    os.environ["DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL"] = "1s"
    from distributed import Client, LocalCluster

    parser = argparse.ArgumentParser()
    parser.add_argument("flight")
    parser.add_argument("--until", default="deliver")
    asked = parser.parse_args()
    job = Path(os.environ["FIELDKIT_DATA"], "flights", asked.flight), asked.until
    print("| Run | Seconds | In shared steps | CPU: fieldkit | Workers | Scheduler |\n" + "|---" * 6 + "|")
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with patch.dict(os.environ):  # Dask sets its workers' variables here too, and they would slow each job.
        cluster = LocalCluster(n_workers=2, threads_per_worker=1, **loopback)
    with cluster, Client(cluster) as client:
        measure("Two workers, their first job", *job, client)
        two_s, two = measure("Two workers", *job, client)
        cluster.scale(1)
        while len(client.nthreads()) > 1:
            time.sleep(0.2)
        _, one = measure("One worker", *job, client)
    local_s, _ = measure("Two local threads", *job)
    print("\nOne worker over two: " + ", ".join(f"{name} {one[name] / two[name]:.2f}" for name in two))
    speed_up, over_local = one.total() / two.total(), two_s / local_s
    print(f"On all shared steps: {speed_up:.2f} (the bar is {LEAST_SPEED_UP} or more)")
    print(f"Two workers over two local threads, whole job: {over_local:.2f} (the bar is {MOST_OVER_LOCAL})")
    return int(speed_up < LEAST_SPEED_UP or over_local > MOST_OVER_LOCAL)


if __name__ == "__main__":
    sys.exit(main())
