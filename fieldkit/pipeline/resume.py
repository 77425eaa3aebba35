"""A run takes over from earlier runs every result whose inputs have not changed."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import Context
from dataclasses import replace
from pathlib import Path

from fieldkit.core.cache import Cache, CacheEntry, caching
from fieldkit.core.cluster import connect_cluster
from fieldkit.core.digests import Digests
from fieldkit.core.files import require_room, scratch_beside
from fieldkit.core.forecast import forecasting
from fieldkit.core.messages import inform, warn
from fieldkit.core.progress import step
from fieldkit.features.encoder import weights_path
from fieldkit.pipeline.inputs import RunInputs
from fieldkit.pipeline.job import Journal
from fieldkit.store.schema import GEOPACKAGE
from fieldkit.store.transaction import Draft, listed_files

_LEAST_BYTES = 20e6


class _AnnouncingCache(Cache):
    """This cache tells the user when it first supplies a result of an earlier run."""

    def __init__(self, out: Path, draft: Path, digests: Digests) -> None:
        super().__init__(out, draft, digests)
        self._once = threading.Lock()

    def load(self, key: str) -> CacheEntry | None:
        is_from_this_run = key in self._keys
        if (entry := super().load(key)) and not is_from_this_run and self._once.acquire(blocking=False):
            # In this context, the enclosing step would cache the message and repeat it in later runs.
            Context().run(inform, "Reusing the work of an earlier run where its inputs have not changed.")
        return entry


class ResumableRun:
    def __init__(self, inputs: RunInputs, draft: Draft, journal: Journal) -> None:
        self._inputs, self._draft, self._journal = inputs, draft, journal
        self._cache = _AnnouncingCache(draft.out, draft.folder, journal.digests)
        # The results record where their inputs lie.
        places = [str(path.resolve()) for path in (draft.out, *journal.inputs.values()) if path]
        what = replace(inputs, options=replace(inputs.options, workers=None, scheduler=None, overwrite=False))
        with step("Looking for changes"):
            # Our own models count as code, and the user's are among the options.
            self._asked = self._cache.key(what, places, weights_path().exists())

    def is_needed(self) -> bool:
        """Return false if these very inputs made the folder's results, and nothing has touched them."""
        # Finding the last run's record is not yet reuse, so this goes past the announcement.
        if not (last := Cache.load(self._cache, self._finished())):
            return True
        told = set(self._journal.warnings)
        for warning in last.value:
            if warning not in told:
                warn(warning)
        inform("Nothing has changed since the last run.")
        return False

    @contextmanager
    def reuse_results(self) -> Iterator[None]:
        """Let the steps in the block use the cache, and the cluster if there is one."""
        cache, options, flight = self._cache, self._inputs.options, self._inputs.flight
        photos = [photo.path for photo in flight.photos] if flight else []
        require_room(self._draft.out, _LEAST_BYTES, "this run")
        with caching(cache), forecasting(self._journal.forecast), ExitStack() as stack:
            if options.scheduler:
                payloads = stack.enter_context(scratch_beside(self._draft.folder))
                cache.cluster = stack.enter_context(
                    connect_cluster(options.scheduler, payloads, cache.digests, photos)
                )
            yield
            cache.save(self._finished(), CacheEntry(self._journal.warnings))

    def _finished(self) -> str:
        out = self._draft.out
        present = [(name, (out / name).stat()) for name in listed_files(out) if (out / name).is_file()]
        stamps = [(name, status.st_size, status.st_mtime_ns) for name, status in present]
        return self._cache.key(self._asked, stamps, out / GEOPACKAGE, out / f"{GEOPACKAGE}-wal")
