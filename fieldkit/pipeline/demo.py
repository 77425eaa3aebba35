"""The demo: a rendered flight, inspected like any other."""

import shutil
from pathlib import Path

from fieldkit.core.digests import Digests, build_digest
from fieldkit.core.files import SCRATCH
from fieldkit.deliver.publish import drafting
from fieldkit.pipeline.job import Options
from fieldkit.pipeline.run import Inspection, inspect
from fieldkit.synth.site import load_scene, render_flight
from fieldkit.synth.site.scene import Scene

_RECEIPT = "flight/.rendered"


def run_demo(out: Path, workers: int | None = None) -> Inspection:
    """Render the sample temple into ``out/flight``, and inspect that folder into ``out``."""
    flight, scene = out / "flight", load_scene()
    with drafting(out):
        for left_by_a_kill in out.glob(f"{SCRATCH}*"):
            shutil.rmtree(left_by_a_kill)
        receipt = out / _RECEIPT
        if not receipt.is_file() or receipt.read_bytes() != _state(scene, flight):
            render_flight(scene, flight, workers)
            receipt.write_bytes(_state(scene, flight))
    return inspect(flight, out, Options(workers=workers))


def _state(scene: Scene, flight: Path) -> bytes:
    return Digests().of((build_digest(), scene, sorted(flight.glob("[!.]*")))).encode()
