"""The last stage, and all of ``report`` and ``restore``: bringing an output folder up to date."""

import json
import logging
import time
from collections.abc import Collection, Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldkit.core.errors import InputError
from fieldkit.deliver.crops import photo_file, with_crops
from fieldkit.deliver.database import Database, transaction
from fieldkit.deliver.derived import write_derived
from fieldkit.deliver.publish import Draft, Files, drafting, fingerprint, listed_files
from fieldkit.deliver.results import Results
from fieldkit.deliver.schema import FORMAT_VERSION, GEOPACKAGE, RUN_FILE, read_info, write_info
from fieldkit.deliver.storing import photo_entry
from fieldkit.deliver.survey import Survey
from fieldkit.pipeline.profile import Profile
from fieldkit.pipeline.record import now_utc, restated
from fieldkit.pipeline.restoration import Order, with_previews
from fieldkit.qgis.projects import ELEVATIONS, SITE, write_projects
from fieldkit.qgis.styles import write_styles
from fieldkit.report import write_reports
from fieldkit.restore import Request, Restoration
from fieldkit.restore.previews import preview_names, recorded
from fieldkit.review.edits import read_review
from fieldkit.review.entries import Review
from fieldkit.review.folder import described
from fieldkit.review.ledger import write_review
from fieldkit.review.marks import with_marks
from fieldkit.review.merge import merge_run
from fieldkit.review.places import History, Place
from fieldkit.review.remeasure import remeasured

log = logging.getLogger(__name__)

_DOCUMENTS = ("report.pdf", "report.html", "defects.xlsx", "plan.dxf", "elevations.dxf")
_TOP_LEVEL = (RUN_FILE, SITE, ELEVATIONS, "cloud.laz", "dtm.tif", "dsm.tif", *_DOCUMENTS)


def prepare(draft: Draft, inputs: Iterable[Path]) -> History:
    """Before the long work: refuse a folder that could not take its results, and recall earlier runs."""
    out, history, earlier = draft.out, History(), listed_files(draft.out)
    if (out / GEOPACKAGE).exists():
        with transaction(out / GEOPACKAGE, write=True) as database:
            info = read_info(database)
            folder, earlier = described(out, info["record"]), info["record"]["files"]
            surfaces = {name: surface.forgiving() for name, surface in folder.surfaces.items()}
            reviewed = read_review(database, replace(folder, surfaces=surfaces)).begun
        history = History(folder.frame, info["photos"], list(map(Place.from_json, info["places"])), reviewed)
    else:  # SQLite would play the log of a deleted file into the new one
        draft.require_free([f"{GEOPACKAGE}-wal", f"{GEOPACKAGE}-journal"], {})
    pictures = [*out.glob("surfaces/*/ortho.tif"), *out.glob("surfaces/*/restored.tif")]
    draft.require_free([*_TOP_LEVEL, *(path.relative_to(out).as_posix() for path in pictures)], earlier)
    draft.require_closed(name for name in earlier if name.endswith((".tif", ".pdf", ".xlsx")))
    replaced = {(out / name).resolve() for name in earlier if name != GEOPACKAGE} | {out.resolve()}
    if clash := next((path for path in inputs if path.resolve() in replaced), None):
        raise InputError(f"{clash} is an input, and the results would be written over it. Choose another -o.")
    return history


def deliver(
    draft: Draft, survey: Survey, record: dict[str, Any], history: History, workers: int | None = None
) -> None:
    """Merge a run with the folder's review, and put it in the place of the last."""
    out, now = draft.out, described(draft.folder, record)
    photos = [photo_entry(photo, survey, out) for photo in survey.photos]
    guess = history.motion(now.frame, {p["name"]: np.array(p["centre"]) for p in photos if p["used"]})
    # A surface that this run lacks keeps its id and its place, in case it comes back.
    places = [Place.of(surface) for surface in now.surfaces.values()]
    places += [place.moved(guess) for place in history.places if place.id not in now.surfaces]
    findings = {surveyed.surface.id: surveyed.findings for surveyed in survey.surfaces}
    is_first = not (out / GEOPACKAGE).exists()
    with transaction((draft.folder if is_first else out) / GEOPACKAGE, write=True) as database:
        if is_first:
            database.start()
        info = {} if is_first else read_info(database)
        before = None if is_first else described(out, info["record"])
        earlier = before.record["files"] if before else listed_files(out)
        review = merge_run(database, before, now, findings, guess)
        info |= {"photos": photos, "places": [place.to_json() for place in places]}
        _, kept = _write(database, draft, now, review, info, earlier, workers=workers)
        if not is_first:
            draft.swap(earlier, kept)
    if is_first:
        draft.swap(earlier, kept)


def report(out: Path, profile: Profile | None = None) -> Results:
    """Measure the edited layers again, and rebuild all that is derived from them.

    ``profile`` replaces the classes, repairs, thresholds and report settings that the folder was made with.
    """
    return _rebuild(out, profile, None)


def restore(out: Path, request: Request, surfaces: Collection[str] = ()) -> dict[str, Restoration]:
    """Make the previews of the ``surfaces`` named, or of all, from the defects as reviewed, and report."""
    previews = _rebuild(out, None, Order(request, surfaces)).record["previews"]
    made = {name: recorded(one) for name, one in previews.items() if name in surfaces or not surfaces}
    for name, restoration in made.items():
        if caution := restoration.caution():
            log.warning("%s: %s", name, caution)
    return made


def _rebuild(out: Path, profile: Profile | None, order: Order | None) -> Results:
    if not (out / GEOPACKAGE).is_file():
        raise InputError(f"{out} has no {GEOPACKAGE}. Give a folder that fieldkit inspect wrote.")
    with drafting(out) as draft, transaction(out / GEOPACKAGE, write=True) as database:
        info = read_info(database)
        record = restated(info["record"], profile) if profile else info["record"]
        folder, earlier = described(out, record), record["files"]
        for name, surface in folder.surfaces.items():
            if f"surfaces/{name}/ortho.tif" in earlier and not surface.raster("ortho"):
                raise surface.missing("ortho")
        review = read_review(database, folder)
        results, kept = _write(
            database, draft, folder, _without_stale_crops(review, info["photos"], out), info, earlier, order
        )
        draft.swap(earlier, kept)
    return results


def _without_stale_crops(review: Review, photos: list[dict[str, Any]], out: Path) -> Review:
    """A reshaped defect is cut out afresh, unless that would trade its photo for the orthophoto."""
    away = {photo["name"] for photo in photos if not photo_file(photo, out)}
    entries = [
        replace(e, defect=replace(e.defect, crop=None)) if e.needs_width and e.defect.photo not in away else e
        for e in review.entries
    ]
    return replace(review, entries=entries)


def _write(
    database: Database,
    draft: Draft,
    folder: Results,
    review: Review,
    info: dict[str, Any],
    earlier: Files,
    order: Order | None = None,
    workers: int | None = None,
) -> tuple[Results, Files]:
    """Fill the GeoPackage and the draft. Also returns those of the earlier files that must stay."""
    started, folder = time.monotonic(), with_marks(folder, review.marks)
    entries = remeasured(review.entries, folder)
    defects = with_crops([entry.defect for entry in entries], folder.surfaces, info["photos"], folder.folder)
    entries = [replace(entry, defect=defect) for entry, defect in zip(entries, defects, strict=True)]
    if flagged := [defect for defect in defects if defect.flag and defect.status != "rejected"]:
        log.warning(
            "Defects to check: %d. The column 'flag' says why. %s: %s.",
            len(flagged),
            flagged[0].defect_id,
            flagged[0].flag,
        )
    write_review(database, replace(review, entries=entries), folder.frame)
    record = folder.record | {"format_version": FORMAT_VERSION, "reported": now_utc()}
    results = replace(folder, defects=defects, record=record)
    previews = info.get("record", {}).get("previews", {})
    results, staying = with_previews(results, draft, earlier, previews, order, workers)
    digests = write_derived(database, results, info["photos"], info.get("digests", {}))
    write_styles(database, results.catalogue)
    write_projects(results, draft.folder)
    is_rebuild = folder.folder == draft.out
    if is_rebuild or folder.record["settings"]["until"] == "deliver":
        write_reports(results, draft.folder)
    kept = _saved_projects(draft, earlier) | dict.fromkeys(staying)
    if is_rebuild:
        surveyed = earlier.keys() - {file for name in previews for file in preview_names(name)}
        kept |= {name: None for name in sorted(surveyed) if name.endswith((".tif", ".laz"))}
        kept |= {defect.crop: None for defect in defects if defect.crop}
    files = draft.files() | kept | {GEOPACKAGE: None, RUN_FILE: None}
    results = replace(
        results,
        surfaces=folder.surfaces,
        record=results.record | {"files": files, "report_seconds": round(time.monotonic() - started, 2)},
    )
    text = json.dumps(results.record, indent=2, allow_nan=False)
    (draft.folder / RUN_FILE).write_text(text + "\n", encoding="utf-8")
    info = info | {"marks": {name: asdict(mark) for name, mark in review.marks.items()}}
    write_info(database, info | {"record": results.record, "digests": digests, "draft": draft.name})
    return results, kept


def _saved_projects(draft: Draft, earlier: Files) -> dict[str, str | None]:
    """A project that someone saved in QGIS is theirs from then on. Ours goes beside it, if it has changed."""
    saved = {}
    for name in (SITE, ELEVATIONS):
        theirs, ours = draft.out / name, draft.folder / name
        if name in earlier and theirs.is_file() and fingerprint(theirs) != earlier[name]:
            saved[name] = earlier[name]
            if fingerprint(ours) == earlier[name]:
                ours.unlink()
            else:
                beside = ours.replace(ours.with_suffix(".new.qgz")).name
                log.warning("%s holds your changes, so it is kept. %s has this run's layers.", theirs, beside)
    return saved
