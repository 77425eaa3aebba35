"""What a run takes over from the runs before it in the same folder."""

import glob
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from fieldkit.core.cache import Cache, Entry, caching
from fieldkit.core.cluster import connected
from fieldkit.core.files import require_room, scratch_beside
from fieldkit.core.tasks import run_tasks
from fieldkit.deliver.publish import Draft, listed_files
from fieldkit.deliver.results import Results
from fieldkit.deliver.schema import GEOPACKAGE
from fieldkit.pipeline.job import Journal, Options
from fieldkit.read.flight import Flight
from fieldkit.read.poses import Poses
from fieldkit.review.folder import read_results
from fieldkit.surfaces.scope import Scope

log = logging.getLogger(__name__)

_LEAST_BYTES, _BYTES_A_PHOTO = 20e6, 4e6


@dataclass(frozen=True)
class Request:
    """All that a run's results depend on, but for the review in its folder."""

    source: Path
    options: Options
    scope: Scope
    flight: Flight | None
    poses: Poses | None


class Resumption:
    def __init__(self, request: Request, draft: Draft, journal: Journal) -> None:
        self._draft, self._journal, self._options = draft, journal, request.options
        self._cache = Cache(draft.out, draft.folder)
        photos = [photo.path for photo in request.flight.photos] if request.flight else []
        list(run_tasks(self._cache.digests.of_file, photos, "Looking for changes", request.options.workers))
        # A flight that carries on has most of this on the disk already.
        self._room_bytes = _LEAST_BYTES + _BYTES_A_PHOTO * len(photos) * (not self._cache.folder.exists())
        # The results name their inputs by their full paths.
        places = [str(path.resolve()) for path in (draft.out, *journal.inputs.values()) if path]
        what = replace(request, options=replace(request.options, workers=None, scheduler=None))
        self._asked = self._cache.key(what, places, with_sidecars(request.source))

    def unchanged(self) -> Results | None:
        """The folder's results, if this very request made them and nothing has touched them since."""
        if not self._cache.load(self._finished()):
            return None
        results, told = read_results(self._draft.out), set(self._journal.warnings)
        for warning in results.record["warnings"]:
            if warning not in told:
                log.warning("%s", warning)
        log.info("Nothing has changed since the last run.")
        return results

    @contextmanager
    def carrying_on(self) -> Iterator[None]:
        """Steps in the block reuse what they can. When it has delivered, all else is forgotten."""
        cache = self._cache
        require_room(self._draft.out, self._room_bytes, "this run")
        with caching(cache) as used, ExitStack() as stack:
            if address := self._options.scheduler:
                parcels = stack.enter_context(scratch_beside(self._draft.folder))
                cache.helpers = stack.enter_context(connected(address, parcels, cache.digests))
            yield
        if self._options.reaches("detect"):
            cache.keep_only(used)
        cache.save(self._finished(), Entry(None))

    def _finished(self) -> str:
        out = self._draft.out
        present = [(name, (out / name).stat()) for name in listed_files(out) if (out / name).is_file()]
        stamps = [(name, status.st_size, status.st_mtime_ns) for name, status in present]
        return self._cache.key(self._asked, stamps, out / GEOPACKAGE, out / f"{GEOPACKAGE}-wal")


def with_sidecars(source: Path) -> list[Path]:
    """A picture's world file and mask lie beside it, and begin with its name."""
    return sorted(source.parent.glob(f"{glob.escape(source.stem)}.*")) if source.is_file() else []
