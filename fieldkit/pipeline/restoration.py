"""This module keeps an output folder's restoration previews true to its defects."""

import filecmp
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fieldkit.core.errors import InputError
from fieldkit.core.messages import warn
from fieldkit.pipeline.guides import Guide, list_guides
from fieldkit.pipeline.profile import load_profile
from fieldkit.restore import Method, Request, RestoreSettings
from fieldkit.restore.damage import NoIntactPixelsError
from fieldkit.restore.guides import PixelGuide
from fieldkit.restore.inpainter import Inpainter
from fieldkit.restore.previews import (
    defects_to_fill,
    is_current,
    preview_files,
    preview_names,
    select_defects,
    write_preview,
)
from fieldkit.restore.tiles import tile_method
from fieldkit.review.folder import open_review
from fieldkit.store.ownership import Files, is_changed
from fieldkit.store.paths import Locations
from fieldkit.store.transaction import Draft
from fieldkit.survey.defect import UNCLASSIFIED
from fieldkit.survey.record import PreviewRecord, RunRecord
from fieldkit.survey.survey import Survey
from fieldkit.tilework.settings import TileSettings


@dataclass(frozen=True)
class PreviewRequest:
    """A person asks for previews of the ``surfaces`` named, or else of all."""

    request: Request
    surfaces: Collection[str] = ()
    is_chosen: bool = True  # Otherwise the previews are the usual ones, which follow later edits.


def restore_settings(out: Path) -> RestoreSettings:
    """Return the restoration settings stored in an output folder."""
    return _settings_of(open_review(out)[0].record)


def tile_settings(out: Path) -> TileSettings:
    """Return the settings for wall tiles stored in an output folder."""
    return _tiles_of(open_review(out)[0])


def _tiles_of(survey: Survey) -> TileSettings:
    """Return the run's settings, with the shipped detector if its own is not on this machine."""
    settings = survey.record.settings.tables.get("tiles", {})
    model = settings.get("model") and Locations(survey.out, survey.record.id).find(settings["model"])
    return TileSettings.model_validate({**settings, "model": model})


def _settings_of(record: RunRecord) -> RestoreSettings:
    """A run that records no such settings made no previews."""
    if "restore" not in record.settings.tables:
        return load_profile().restore.model_copy(update={"previews": False})
    return record.settings.load("restore", RestoreSettings)


def update_previews(
    survey: Survey,
    draft: Draft,
    earlier: Files,
    before: Mapping[str, PreviewRecord],
    asked: PreviewRequest | None,
    workers: int | None,
    *,
    is_rebuild: bool,
    only_asked: bool = False,
    moved_guides: Sequence[Guide] | None = None,
) -> tuple[Survey, list[str]]:
    """Draft the previews that are ordered, missing or stale, and name the files of those that stay.

    ``before`` are the previews on the folder's record. One that a person chose or retouched is never
    replaced unasked: it stays while its orthophoto does, marked as stale if the defects have changed.
    With ``only_asked``, all others stay too. Any ``moved_guides`` are used in place of the stored ones.
    """
    theirs = {name for name, one in before.items() if one.chosen or _is_retouched(name, draft.out, earlier)}
    guides = _read_guides(survey, moved_guides)
    previews = {
        name: one
        for name, one in _mark_stale(before, survey, guides).items()
        if _is_kept(name, one, survey, only_asked or name in theirs, is_rebuild)
    }
    requests = dict.fromkeys(_asked_surfaces(asked, survey), asked.request) if asked else {}
    draft.require_unchanged((file for name in requests for file in preview_names(name)), earlier, "restore")
    for name in sorted(theirs - requests.keys()):
        if name not in previews:
            draft.spared.update(preview_names(name))
        elif previews[name].stale:
            warn(
                f"Your preview of {name} is kept, but its defects have changed since, or its guides. "
                "'fieldkit restore' makes a new one."
            )
    usual = {} if only_asked else _default_requests(survey, before if is_rebuild else {}, workers)
    requests = {name: request for name, request in usual.items() if name not in previews} | requests
    previews = {name: one for name, one in previews.items() if name not in requests}
    staying = [
        file
        for name in previews
        for file in preview_names(name)
        if file in earlier and (draft.out / file).is_file()
    ]
    places = {
        name: preview_files(draft.out if name in previews else draft.folder, name) for name in survey.surfaces
    }

    draft.require_free((file for name in requests for file in preview_names(name)), earlier)
    draft.require_closed(file for name in requests for file in preview_names(name))
    inpainters = {
        model: Inpainter(model) for model in {request.method.model for request in requests.values()}
    }
    for name, request in requests.items():
        surface, inpainter = survey.surfaces[name], inpainters[request.method.model]
        try:
            sheet = preview_files(draft.out, name).sheet
            defects = defects_to_fill(survey, name)
            entry = write_preview(places[name], surface, defects, guides[name], request, inpainter, sheet)
            previews[name] = entry.replace(
                chosen=bool(asked and asked.is_chosen and request is asked.request), stale=False
            )
        except NoIntactPixelsError:
            warn(f"Defects cover all of {name}, so it has no restoration preview.")
    surfaces = {
        name: replace(surface, elsewhere={"restored": places[name].restored})
        if name in previews or name in before
        else surface
        for name, surface in survey.surfaces.items()
    }
    record = survey.record.replace(previews={name: previews[name] for name in surfaces if name in previews})
    return replace(survey, surfaces=surfaces, record=record), staying


def hold_previews(survey: Survey, earlier: Files) -> tuple[Survey, list[str]]:
    """Leave every preview as it is, marked as stale if its defects have changed, and name their files."""
    previews = _mark_stale(survey.record.previews, survey, _read_guides(survey))
    staying = [file for name in previews for file in preview_names(name) if file in earlier]
    return replace(survey, record=survey.record.replace(previews=previews)), staying


def _read_guides(survey: Survey, moved: Sequence[Guide] | None = None) -> dict[str, list[PixelGuide]]:
    """Return each surface's stored guides. A spoilt file must not stop a run, so it only gets a warning."""
    guides: dict[str, list[PixelGuide]] = {name: [] for name in survey.surfaces}
    try:
        for guide in (guide for guide in moved or list_guides(survey) if guide.surface in guides):
            guides[guide.surface].append(guide.in_pixels(survey))
    except InputError as error:
        warn(f"{error} Until that is mended, previews are made without some or all of the guides.")
    return guides


def _mark_stale(
    previews: Mapping[str, PreviewRecord], survey: Survey, guides: Mapping[str, list[PixelGuide]]
) -> dict[str, PreviewRecord]:
    return {
        name: one.replace(stale=not is_current(one, defects_to_fill(survey, name), guides.get(name, [])))
        for name, one in previews.items()
    }


def _is_retouched(name: str, out: Path, earlier: Files) -> bool:
    return any(is_changed(out, file, earlier) for file in preview_names(name))


def _is_kept(name: str, preview: PreviewRecord, survey: Survey, is_theirs: bool, is_rebuild: bool) -> bool:
    """A new run makes its own previews, unless one is a person's and its orthophoto is drawn the same."""
    restored = preview_files(survey.out, name).restored
    if name not in survey.surfaces or not restored.is_file():
        return False
    if is_rebuild:
        return is_theirs or not preview.stale
    old, new = restored.with_name("ortho.tif"), survey.surfaces[name].raster("ortho")
    return bool(is_theirs and new and old.is_file() and filecmp.cmp(old, new, shallow=False))


def usual_request(survey: Survey, workers: int | None = None) -> Request:
    """Return the request that the folder's own settings make."""
    tiles = _tiles_of(survey)
    method = tile_method(tiles, workers=workers) if tiles.enabled else Method()
    return Request(_settings_of(survey.record), method, workers=workers)


def _default_requests(
    survey: Survey, before: Mapping[str, PreviewRecord], workers: int | None
) -> dict[str, Request]:
    """Return a request for each damaged surface that gets a preview by default, or that had one."""
    usual = usual_request(survey, workers)
    settings = usual.settings
    run, requests = survey.record.settings, {}
    by_default = settings.previews and run.until == "deliver" and not run.close_ups
    for name, surface in survey.surfaces.items():
        classes = tuple(before[name].classes) if name in before else settings.classes
        if (
            (by_default or name in before)
            and surface.raster("ortho")
            and select_defects(defects_to_fill(survey, name), classes)
        ):
            requests[name] = replace(usual, settings=settings.model_copy(update={"classes": classes}))
    return requests


def _asked_surfaces(asked: PreviewRequest, survey: Survey) -> list[str]:
    classes = [*survey.catalogue.classes, UNCLASSIFIED]
    if unknown := [name for name in asked.request.settings.classes if name not in classes]:
        raise InputError(f"{survey.folder} has no class '{unknown[0]}'. Choose from: {', '.join(classes)}.")
    drawn = [name for name, surface in survey.surfaces.items() if surface.raster("ortho")]
    if not drawn:
        raise InputError(f"{survey.folder} has no orthophoto to restore. Run inspect to the end first.")
    if unknown := [name for name in asked.surfaces if name not in drawn]:
        raise InputError(
            f"{survey.folder} has no orthophoto '{unknown[0]}'. Choose from: {', '.join(drawn)}."
        )
    return [name for name in drawn if name in asked.surfaces or not asked.surfaces]
