"""Keeping an output folder's restoration previews true to its defects."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fieldkit.core.errors import InputError
from fieldkit.deliver.publish import Draft, Files
from fieldkit.deliver.results import UNCLASSIFIED, Results
from fieldkit.pipeline.profile import load_profile
from fieldkit.restore import Method, Request, RestoreSettings
from fieldkit.restore.inpainter import Inpainter
from fieldkit.restore.previews import is_current, preview_files, preview_names, to_fill, write_preview
from fieldkit.restore.tiles import tile_method
from fieldkit.review.folder import open_review
from fieldkit.tilework.settings import TileSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Order:
    """Previews that a person has asked for: of the ``surfaces`` named, or else of all."""

    request: Request
    surfaces: Collection[str] = ()


def restore_settings(out: Path) -> RestoreSettings:
    """Those that an output folder was made with."""
    return _settings_of(open_review(out)[0].record)


def tile_settings(out: Path) -> TileSettings:
    """Those that an output folder was made with."""
    return _tiles_of(open_review(out)[0].record)


def _tiles_of(record: dict[str, Any]) -> TileSettings:
    """With the shipped detector, if the run's own is not on this machine."""
    settings = TileSettings.model_validate(record["settings"].get("tiles", {}))
    return (
        settings
        if settings.model and settings.model.is_file()
        else settings.model_copy(update={"model": None})
    )


def _settings_of(record: dict[str, Any]) -> RestoreSettings:
    """A run that records none made no previews."""
    if "restore" not in record["settings"]:
        return load_profile().restore.model_copy(update={"previews": False})
    return RestoreSettings.model_validate(record["settings"]["restore"])


def with_previews(
    results: Results, draft: Draft, earlier: Files, order: Order | None, workers: int | None
) -> tuple[Results, set[str]]:
    """Draft the previews that are ordered, missing or stale, and name the earlier files that they outdate.

    The surfaces that come back show the drafted previews, and none that is stale.
    """
    before, surfaces = results.record.get("previews", {}), dict(results.surfaces)
    on_each = {name: [d for d in results.defects if d.counted and d.surface == name] for name in surfaces}
    previews = {name: one for name, one in before.items() if is_current(one, surfaces[name], on_each[name])}
    requests = dict.fromkeys(_ordered(order, results), order.request) if order else {}
    settings = _settings_of(results.record)
    tiles = _tiles_of(results.record)
    usual = tile_method(tiles, workers=workers) if tiles.enabled else Method()
    by_default = settings.previews and results.record["settings"]["until"] == "deliver"
    for name in [name for name in surfaces if name not in previews and name not in requests]:
        old = before.get(name)
        if old and (old["method"] != usual.name or old["candidate"] != 1):
            log.warning("The defects of %s have changed, so the preview that you chose is out of date.", name)
        chosen = settings.model_copy(update={"classes": tuple(old["classes"])}) if old else settings
        if (old or by_default) and surfaces[name].raster("ortho") and to_fill(on_each[name], chosen.classes):
            requests[name] = Request(chosen, usual, workers=workers)

    changed = requests.keys() | (before.keys() - previews.keys())
    draft.require_free((file for name in requests for file in preview_names(name)), earlier)
    draft.require_closed(file for name in changed for file in preview_names(name))
    models = {request.method.model for request in requests.values()}
    inpainters = {model: Inpainter(model) for model in models}
    for name, request in requests.items():
        outputs, inpainter = preview_files(draft.folder, name), inpainters[request.method.model]
        previews[name] = write_preview(outputs, surfaces[name], on_each[name], request, inpainter)
    for name in changed:
        drafted = preview_files(draft.folder, name).restored
        surfaces[name] = replace(surfaces[name], moved={"restored": drafted})
    record = results.record | {"previews": {name: previews[name] for name in surfaces if name in previews}}
    return replace(results, surfaces=surfaces, record=record), {
        f for name in changed for f in preview_names(name)
    }


def _ordered(order: Order, results: Results) -> list[str]:
    classes = [*results.catalogue.classes, UNCLASSIFIED]
    if unknown := [name for name in order.request.settings.classes if name not in classes]:
        raise InputError(f"{results.folder} has no class '{unknown[0]}'. Choose from: {', '.join(classes)}.")
    drawn = [name for name, surface in results.surfaces.items() if surface.raster("ortho")]
    if not drawn:
        raise InputError(f"{results.folder} has no orthophoto to restore. Run inspect to the end first.")
    if unknown := [name for name in order.surfaces if name not in drawn]:
        raise InputError(
            f"{results.folder} has no orthophoto '{unknown[0]}'. Choose from: {', '.join(drawn)}."
        )
    return [name for name in drawn if name in order.surfaces or not order.surfaces]
