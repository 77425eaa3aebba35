"""``report``, ``restore``, ``learn`` and ``compare --carry`` bring a folder up to date with its review."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from fieldkit.core.cache import Cache, caching
from fieldkit.core.errors import InputError
from fieldkit.core.messages import inform, warn
from fieldkit.core.overwrite import OutputGuard
from fieldkit.core.tasks import without_full_collections
from fieldkit.detect.area_head import AreaHead
from fieldkit.detect.head_file import HEAD_SUFFIX, is_head_file, read_head, write_head
from fieldkit.features.encoder import load_encoder
from fieldkit.pipeline.guides import GUIDES_FILE, check_guides, import_guides, list_guides
from fieldkit.pipeline.outputs import write_outputs
from fieldkit.pipeline.profile import Profile, load_profile
from fieldkit.pipeline.record import apply_profile
from fieldkit.pipeline.restoration import PreviewRequest, usual_request
from fieldkit.restore import Request, Restoration
from fieldkit.restore.previews import restoration_from_record
from fieldkit.review.edits import read_review
from fieldkit.review.folder import read_results
from fieldkit.store.crops import drop_stale_crops
from fieldkit.store.entries import Review
from fieldkit.store.geopackage import Database, is_open_elsewhere, open_geopackage
from fieldkit.store.manifest import Manifest, read_survey
from fieldkit.store.migrations import complete_digests, finish_upgrade
from fieldkit.store.ownership import Files
from fieldkit.store.paths import Locations
from fieldkit.store.schema import GEOPACKAGE
from fieldkit.store.transaction import Draft, open_draft, require_survey
from fieldkit.survey.survey import Survey

if TYPE_CHECKING:  # ``report`` starts sooner without detection and comparison.
    from fieldkit.comparison.changes import Comparison
    from fieldkit.pipeline.learning import Learning


@dataclass(frozen=True)
class _OpenFolder:
    """This is an output folder during the one transaction that changes it."""

    survey: Survey
    review: Review
    database: Database
    draft: Draft
    manifest: Manifest
    earlier: Files
    in_use: bool

    def write(
        self,
        survey: Survey,
        review: Review,
        asked: PreviewRequest | None = None,
        *,
        layers_only: bool = False,
    ) -> Survey:
        survey, kept = write_outputs(
            self.database, self.draft, survey, review, self.manifest, self.earlier,
            in_use=self.in_use, is_rebuild=True, layers_only=layers_only, asked=asked,
        )  # fmt: skip
        self.draft.swap(self.earlier, kept)
        return survey


def report(
    out: str | Path, profile: Profile | str | Path | None = None, *, overwrite: bool = False
) -> Survey:
    """Measure the edited layers again, and rebuild the reports and all else that is derived from them.

    ``profile`` replaces those of the folder's thresholds, classes and repairs, prices and report settings
    that it sets. A shipped profile replaces them all.
    """
    profile = load_profile(profile) if isinstance(profile, str | Path) else profile
    return _rebuild(Path(out), profile, None, overwrite)


def restore(
    out: str | Path,
    request: Request,
    surfaces: Collection[str] = (),
    *,
    guides: str | Path | None = None,
    overwrite: bool = False,
) -> dict[str, Restoration]:
    """Make the previews of the ``surfaces`` named, or of all, from the defects as reviewed, and report.

    The guides in the file ``guides`` are stored with the survey, and apply from then on.
    """
    if guides or Path(out, GUIDES_FILE).is_file():
        survey = read_results(out)
        if guides:
            import_guides(survey, Path(guides), surfaces)
        check_guides(survey, [one for one in list_guides(survey) if one.surface in surfaces or not surfaces])
    previews = _rebuild(Path(out), None, PreviewRequest(request, surfaces), overwrite).record.previews
    made = {
        name: restoration_from_record(one)
        for name, one in previews.items()
        if name in surfaces or not surfaces
    }
    for name, restoration in made.items():
        if caution := restoration.describe_large_holes():
            warn(f"{name}: {caution}")
    return made


def remake_preview(out: str | Path, surface_id: str) -> Restoration:
    """Make one surface's usual preview again, from its defects and guides. The documents are not rebuilt."""
    with _open_folder(Path(out), None, overwrite=False) as folder:
        asked = PreviewRequest(usual_request(folder.survey), [surface_id], is_chosen=False)
        previews = folder.write(folder.survey, folder.review, asked, layers_only=True).record.previews
    if surface_id not in previews:
        raise InputError(f"Defects cover all of {surface_id}, so there is nothing to restore it from.")
    return restoration_from_record(previews[surface_id])


def learn(
    out: str | Path, model: str | Path | None = None, *, workers: int | None = None, overwrite: bool = False
) -> "Learning":
    """Fit the area head to the review, and propose again. ``model`` names a file in which to save the fit.

    Only the layers and the QGIS projects are rebuilt, since the documents take far longer than learning.
    """
    from fieldkit.pipeline.learning import learn_from_review

    out, model = Path(out), Path(model) if model else None
    if model and model.suffix.lower() != HEAD_SUFFIX:
        raise InputError(f"{model} is not the name of a {HEAD_SUFFIX} file. Give one.")
    with ExitStack() as saving, _open_folder(out, None, overwrite) as folder, threadpool_limits(1, "blas"):
        survey, start = folder.survey, _head_file(folder.survey)
        guard = OutputGuard("learn", filter(None, [model]), inputs=filter(None, [start]), overwrite=overwrite)
        head, encoder = read_head(start) if start else AreaHead(), load_encoder()
        with caching(Cache(out, folder.draft.folder)):
            done = learn_from_review(survey, folder.review, survey.record.learned, head, encoder, workers)
        for draft in saving.enter_context(guard.drafts()).values():
            write_head(draft, done.fit.head)
        return replace(done, survey=folder.write(done.survey, done.review, layers_only=True))


def carry_forward(comparison: "Comparison", *, overwrite: bool = False) -> Survey:
    """Write the earlier survey's numbers, notes and classes into the later one, and rebuild its reports.

    This is the one time that a survey's numbers change, so it is done only once.
    """
    from fieldkit.comparison.carrying import carry_classes, carry_review
    from fieldkit.comparison.continuity import is_carried

    earlier, out = comparison.earlier, comparison.later.out
    if earlier.out.samefile(out) or comparison.dates_are_reversed:
        raise InputError(f"{out} is not later than {earlier.out}, so nothing was carried into it.")
    with _open_folder(out, None, overwrite) as folder:
        survey, review = folder.survey, folder.review
        if is_carried(earlier, survey):
            inform(f"{out} already continues the numbers of {earlier.out}, so they stay as they are.")
        elif survey.record.carried_from:
            raise InputError(
                f"{out} already continues the numbers of another survey. Compare without --carry."
            )
        elif survey.record.finished != comparison.later.record.finished:
            raise InputError(f"{out} was inspected again during the comparison. Compare again.")
        else:
            survey = carry_classes(comparison, survey)
            review = drop_stale_crops(carry_review(folder.database, comparison, survey, review), survey)
        return folder.write(survey, review)


def _head_file(survey: Survey) -> Path | None:
    """Return the learned model that the run was given, from which learning goes on."""
    if not (name := survey.record.inputs.get("model")):
        return None
    path = Locations(survey.out, survey.record.id).find(name)
    if not path and name.lower().endswith(HEAD_SUFFIX):
        warn(
            f"{name}, which this survey was searched with, has gone. Learning starts from the shipped model."
        )
    return path if path and is_head_file(path) else None


def _rebuild(out: Path, profile: Profile | None, asked: PreviewRequest | None, overwrite: bool) -> Survey:
    with without_full_collections(), _open_folder(out, profile, overwrite) as folder:
        return folder.write(folder.survey, folder.review, asked)


@contextmanager
def _open_folder(out: Path, profile: Profile | None, overwrite: bool) -> Iterator[_OpenFolder]:
    require_survey(out)
    path = out / GEOPACKAGE
    in_use = is_open_elsewhere(path)
    with open_draft(out, overwrite=overwrite) as draft, open_geopackage(path, write=True) as database:
        survey, manifest = read_survey(database, out)
        survey = apply_profile(survey, profile) if profile else survey
        earlier = complete_digests(out, survey.record.files)
        for name, surface in survey.surfaces.items():
            if f"surfaces/{name}/ortho.tif" in earlier and not surface.raster("ortho"):
                raise surface.missing("ortho")
        review = drop_stale_crops(read_review(database, survey), survey)
        yield _OpenFolder(survey, review, database, draft, manifest, earlier, in_use)
    finish_upgrade(out, manifest.record.format_version)
