"""This module measures a review, and writes it and all that follows from it into a draft."""

import json
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from fieldkit.core.cache import Cache, caching
from fieldkit.core.messages import warn
from fieldkit.core.overwrite import file_sha256
from fieldkit.export.deliverables import DOCUMENTS, write_reports
from fieldkit.export.qgis.projects import ELEVATIONS, SITE, write_projects
from fieldkit.export.qgis.styles import read_own_columns, write_styles
from fieldkit.export.report.build import LOGO_FILE
from fieldkit.measure.defects import measure_defects
from fieldkit.measure.walls import record_lean_and_bulge
from fieldkit.pipeline.guides import Guide
from fieldkit.pipeline.record import make_paths_portable, stamp_survey
from fieldkit.pipeline.restoration import PreviewRequest, hold_previews, update_previews
from fieldkit.restore.previews import preview_names
from fieldkit.review.numbering import number_defects
from fieldkit.store.authored import ensure_authored, read_authored
from fieldkit.store.crops import write_crops
from fieldkit.store.derived import write_derived
from fieldkit.store.entries import Review
from fieldkit.store.geopackage import Database
from fieldkit.store.ledger import write_review
from fieldkit.store.manifest import Manifest, write_manifest
from fieldkit.store.marks import apply_marks
from fieldkit.store.migrations import complete_digests
from fieldkit.store.ownership import UNSEALED, Files, is_changed
from fieldkit.store.prices import apply_prices, warn_of_conflicts
from fieldkit.store.schema import RUN_FILE
from fieldkit.store.transaction import Draft, is_survey_data
from fieldkit.survey.defect import Defect
from fieldkit.survey.record import RunRecord
from fieldkit.survey.survey import Survey


def write_outputs(
    database: Database,
    draft: Draft,
    survey: Survey,
    review: Review,
    manifest: Manifest,
    earlier: Files,
    *,
    in_use: bool,
    is_rebuild: bool = False,
    layers_only: bool = False,
    asked: PreviewRequest | None = None,
    workers: int | None = None,
    moved_guides: Sequence[Guide] | None = None,
) -> tuple[Survey, Files]:
    """Fill the GeoPackage and the draft. Return the survey, and those ``earlier`` files that must stay.

    A rebuild keeps the folder's rasters, and a new run has its own in the draft. While the GeoPackage is
    ``in_use``, another program may hold unsaved edits of withdrawn proposals, so their rows are kept.
    A rebuild of the ``layers_only`` leaves the documents and the previews, and records that they are stale.
    """
    started, before = time.monotonic(), manifest.record.previews
    review = number_defects(review if in_use else review.without_withdrawn(), survey)
    ensure_authored(database)
    survey = apply_prices(database, replace(survey, authored=read_authored(database)))
    warn_of_conflicts(database, survey)
    survey = apply_marks(stamp_survey(survey), review.marks)
    with_cache = (
        partial(caching, Cache(draft.out, draft.folder)) if is_rebuild else nullcontext
    )  # A run has one.
    if not layers_only:
        with with_cache():
            survey = record_lean_and_bulge(survey, workers)
    survey, surfaces = replace(survey, defects=_write_defects(database, survey, review)), survey.surfaces
    if layers_only:
        survey, staying = (
            update_previews(survey, draft, earlier, before, asked, workers, is_rebuild=True, only_asked=True)
            if asked
            else hold_previews(survey, earlier)
        )
        survey, documents = _hold_documents(survey, manifest.record, draft, earlier)
        staying += documents
    else:
        survey, staying = update_previews(
            survey, draft, earlier, before, asked, workers, is_rebuild=is_rebuild, moved_guides=moved_guides
        )
    digests = write_derived(database, survey, manifest.digests)
    write_styles(database, survey.catalogue, own := read_own_columns(database))
    write_projects(survey, draft.folder, own)
    if not layers_only and (is_rebuild or survey.record.settings.until == "deliver"):
        with with_cache():
            write_reports(survey, draft.folder, workers)
        if survey.record.stale_documents:
            survey = replace(survey, record=survey.record.replace(stale_documents=False))
    kept = _keep_saved_projects(draft, earlier) | {name: earlier[name] for name in staying}
    # A person's own photo stays where it is, and is never listed as ours.
    theirs = {defect.crop: None for defect in survey.defects if defect.crop and "crop" in defect.by_hand}
    if is_rebuild:
        rasters = earlier.keys() - {file for name in before for file in preview_names(name)}
        kept |= {name: earlier[name] for name in sorted(rasters) if is_survey_data(name)}
        crops = (defect.crop for defect in survey.defects if defect.crop and defect.crop not in theirs)
        kept |= complete_digests(draft.out, {name: earlier.get(name) for name in crops})
    files, survey = draft.files() | kept | dict.fromkeys(UNSEALED), make_paths_portable(survey)
    record = survey.record.replace(files=files, report_seconds=round(time.monotonic() - started, 2))
    text = json.dumps(record.to_json(), indent=2, allow_nan=False)
    (draft.folder / RUN_FILE).write_text(f"{text}\n", encoding="utf-8")
    manifest = manifest.replace(record=record, photos=survey.photos, marks=dict(review.marks))
    write_manifest(
        database, manifest.replace(last_number=review.last_number, digests=digests, draft=draft.name)
    )
    return replace(survey, surfaces=surfaces, record=record, last_number=review.last_number), kept | theirs


def _write_defects(database: Database, survey: Survey, review: Review) -> list[Defect]:
    """Measure the defects, write their crops, and write the editable layers."""
    entries = measure_defects(review.entries, survey)
    defects = write_crops([entry.defect for entry in entries], survey)
    entries = [replace(entry, defect=defect) for entry, defect in zip(entries, defects, strict=True)]
    write_review(database, replace(review, entries=entries), survey.frame)
    defects = [entry.defect for entry in entries if not entry.withdrawn]
    if flagged := [defect for defect in defects if defect.flag and defect.status != "rejected"]:
        example = f"{flagged[0].defect_id}: {flagged[0].flag}"
        warn(f"Defects to check: {len(flagged)}. The column 'flag' says why. {example}.")
    return defects


def _hold_documents(
    survey: Survey, before: RunRecord, draft: Draft, earlier: Files
) -> tuple[Survey, list[str]]:
    """Return the survey with its documents marked as stale, and the names of their files."""
    documents = [name for name in DOCUMENTS if name in earlier and (draft.out / name).is_file()]
    stale = documents + ["the restoration previews"] * any(
        one.stale for one in survey.record.previews.values()
    )
    if stale:
        warn(f"Out of date until you run 'fieldkit report {draft.out}': {', '.join(stale)}.")
    record = survey.record.replace(stale_documents=bool(documents), reported=before.reported)
    return replace(survey, record=record), [*documents, *[LOGO_FILE] * (LOGO_FILE in earlier)]


def _keep_saved_projects(draft: Draft, earlier: Files) -> dict[str, str | None]:
    """A project that someone saved in QGIS is theirs from then on. Ours goes beside it, if it has changed."""
    saved = {}
    for name in (SITE, ELEVATIONS):
        theirs, ours = draft.out / name, draft.folder / name
        if is_changed(draft.out, name, earlier):
            saved[name] = earlier[name]
            if file_sha256(ours) == earlier[name]:
                ours.unlink()
            else:
                beside = ours.replace(ours.with_suffix(".new.qgz")).name
                warn(f"{theirs} holds your changes, so it is kept. {beside} has this run's layers.")
    return saved
