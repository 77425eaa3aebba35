"""The last stage of a run merges it with the review in its folder, and puts it in the place of the last."""

from fieldkit.core.messages import warn
from fieldkit.pipeline.guards import another_site_error, refuse_smaller_survey
from fieldkit.pipeline.guides import Guide, move_guides, store_moved_guides
from fieldkit.pipeline.job import Job
from fieldkit.pipeline.learning import learn_again
from fieldkit.pipeline.outputs import write_outputs
from fieldkit.pipeline.record import inherit_settings
from fieldkit.review.edits import read_review
from fieldkit.review.history import SurfaceFootprint
from fieldkit.review.identity import is_new_imagery, overlaps_on_map, shares_input
from fieldkit.review.merge import Findings, first_review, merge_run, replace_lost_rasters
from fieldkit.review.transfer import ReviewTransfer
from fieldkit.store.authored import set_authored_aside
from fieldkit.store.derived import SET_ASIDE, set_aside
from fieldkit.store.entries import Review
from fieldkit.store.geopackage import Database, is_open_elsewhere, open_geopackage
from fieldkit.store.manifest import Manifest, read_survey
from fieldkit.store.migrations import complete_digests, finish_upgrade
from fieldkit.store.prices import set_prices_aside
from fieldkit.store.schema import GEOPACKAGE
from fieldkit.store.transaction import Draft, listed_files
from fieldkit.survey.orthophotos import open_orthophotos
from fieldkit.survey.photo import camera_centres
from fieldkit.survey.survey import Survey


def deliver(draft: Draft, survey: Survey, findings: Findings, job: Job) -> None:
    out, places = draft.out, [SurfaceFootprint.of(surface) for surface in survey.surfaces.values()]
    is_first, in_use = not (out / GEOPACKAGE).exists(), is_open_elsewhere(out / GEOPACKAGE)
    with open_geopackage((draft.folder if is_first else out) / GEOPACKAGE, write=True) as database:
        if is_first:
            database.start()
            manifest, merged = Manifest(record=survey.record.replace(files=listed_files(out))), None
        else:
            before, manifest = read_survey(database, out)
            merged = _merge(database, draft, before, survey, findings, job)
        survey, review, absent, guides = merged or (survey, first_review(survey, findings), [], None)
        footprints = [place.to_json() for place in places + absent]
        manifest = manifest.replace(imagery=list(job.imagery), places=footprints)
        earlier = complete_digests(out, manifest.record.files)
        _, kept = write_outputs(
            database, draft, survey, review, manifest, earlier,
            in_use=in_use, workers=job.options.workers, moved_guides=guides,
        )  # fmt: skip
        if not is_first:
            draft.swap(earlier, kept)
    if is_first:  # A first GeoPackage is moved into place too, so it must be closed.
        draft.swap(earlier, kept)
    if guides:
        store_moved_guides(survey, guides)
    finish_upgrade(out, manifest.record.format_version)


def _merge(
    database: Database, draft: Draft, before: Survey, now: Survey, findings: Findings, job: Job
) -> tuple[Survey, Review, list[SurfaceFootprint], list[Guide] | None] | None:
    """Return the new survey, its review, the earlier surfaces that it lacks, and its guides if they move.

    For another site, return None.
    """
    history = job.history
    guess = history.motion(now.frame, camera_centres(now.photos))
    now = inherit_settings(now, before.record)
    with open_orthophotos() as orthos:
        is_later = is_new_imagery(history, job.imagery, now)
        transfer = ReviewTransfer(replace_lost_rasters(before, now, orthos), now, orthos, guess, is_later)
        if (
            shares_input(history, job.imagery, now)
            or transfer.recognises_site
            or overlaps_on_map(history, now)
        ):
            refuse_smaller_survey(before.record, now.record, job, draft)
            # A surface that this run lacks keeps its id and its place, in case it comes back.
            absent = [place.moved(guess) for place in history.places if place.id not in now.surfaces]
            review = merge_run(database, transfer, findings)
            if learned := before.record.learned:
                now, review = learn_again(now, review, learned, job)
            return now, review, absent, move_guides(transfer)
        if history.places and not draft.overwrite:
            raise another_site_error(job.journal.inputs["source"] or "", draft.out)
        _set_review_aside(database, transfer.before)
    return None


def _set_review_aside(database: Database, before: Survey) -> None:
    reviewed = [entry for entry in read_review(database, before).entries if entry.reviewed]
    for entry in reviewed:
        assert entry.row and entry.row_layer
        set_aside(database, entry.row_layer, [entry.row])
    if reviewed:
        warn(f"The {len(reviewed)} reviewed defects of the other site are kept in {SET_ASIDE}.")
    if set_authored_aside(database):
        warn(f"The text of the other site's report is kept in {SET_ASIDE}.")
    if set_prices_aside(database):
        warn(f"The other site's prices are kept in {SET_ASIDE}.")
