"""This module reads the inputs of a run, as far as headers and small files tell them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pyproj import CRS

from fieldkit.core.tasks import run_tasks
from fieldkit.pipeline.job import Journal, Options
from fieldkit.read.card import record_skipped
from fieldkit.read.close_ups import read_close_ups
from fieldkit.read.cloud import open_cloud
from fieldkit.read.flight import Flight, is_flight, read_flight
from fieldkit.read.geoid import apply_geoid
from fieldkit.read.images import SUFFIXES, ImageFile
from fieldkit.read.photos import Photo
from fieldkit.read.poses import Poses, read_poses
from fieldkit.read.vectors import read_vector_layers
from fieldkit.surfaces.scope import Scope


@dataclass(frozen=True)
class RunInputs:
    """These are all that a run's results depend on, but for the review in its folder."""

    options: Options
    scope: Scope
    files: list[Path]  # of an input that is not a flight
    flight: Flight | None = None
    poses: Poses | None = None
    close_ups: Sequence[Photo] = ()

    @property
    def photos(self) -> Sequence[Photo]:
        return self.flight.photos if self.flight else self.close_ups


def read_inputs(source: Path, out: Path, options: Options, crs: CRS | None, journal: Journal) -> RunInputs:
    wanted = ((options.area, "Polygon"), (options.exclude, "Polygon"), (options.walls, "LineString"))
    area, exclude, walls = (read_vector_layers(path, kind) if path else [] for path, kind in wanted)
    scope = Scope(area, exclude, walls, frozenset(name.lower() for name in options.drop))
    if options.close_ups:
        with journal.timing("read"):
            return RunInputs(options, scope, [], close_ups=read_close_ups(source, out))
    if not is_flight(source):
        return RunInputs(options, scope, _files_of(source))
    with journal.timing("read"):
        flight = read_flight(
            source, options.geo, options.cloud, gcp=options.gcp, poses=options.poses,
            check_points=options.check_points,
        )  # fmt: skip
        flight = flight if options.geoid is None else apply_geoid(flight, options.geoid)
        flight = _drop_unreadable(flight, journal, options.workers)
        poses = read_poses(flight.poses, flight.photos, crs) if flight.poses else None
    journal.inputs |= flight.companions
    if poses and options.cloud != "auto":
        poses = replace(poses, cloud=None, dsm=None)
    return RunInputs(options, scope, [], flight, poses)


def _files_of(source: Path) -> list[Path]:
    """Return the input's files. One that is too large is refused before it is read for its digest."""
    if source.is_dir() or source.suffix.lower() not in SUFFIXES:
        return [open_cloud(source).path]
    with ImageFile(source) as image:
        return image.files


def _drop_unreadable(flight: Flight, journal: Journal, workers: int | None) -> Flight:
    """Take each photo's digest, and leave out those with a bad sector."""

    def fault(photo: Photo) -> OSError | None:
        try:
            journal.digests.of_file(photo.path)
        except OSError as error:
            return error
        return None

    skipped, faults = dict(flight.skipped), run_tasks(fault, flight.photos, "Looking for changes", workers)
    for photo, error in zip(flight.photos, faults, strict=True):
        if error:
            record_skipped(skipped, photo.name, f"it cannot be read ({error.strerror})")
    return replace(flight, photos=[p for p in flight.photos if p.name not in skipped], skipped=skipped)
