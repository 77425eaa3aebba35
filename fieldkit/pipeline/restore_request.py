"""This module chooses the settings for restoring an output folder or a single picture."""

from collections.abc import Sequence
from pathlib import Path

from fieldkit.pipeline.profile import load_profile
from fieldkit.pipeline.restoration import restore_settings, tile_settings
from fieldkit.restore import Method, RestoreSettings
from fieldkit.restore.settings import Treatment
from fieldkit.restore.tiles import tile_method


def choose_restore_settings(
    source: Path, profile: str | None, classes: Sequence[str] | None, treatment: Treatment | None = None
) -> RestoreSettings:
    """Return the settings of the profile, or else those stored in the folder, or else the defaults."""
    settings = restore_settings(source) if source.is_dir() else RestoreSettings()
    settings = load_profile(profile).restore if profile else settings
    settings = settings.model_copy(update={"treatment": treatment}) if treatment else settings
    return settings if classes is None else settings.model_copy(update={"classes": tuple(classes)})


def choose_tile_method(
    source: Path, profile: str | None, generator: Path | None, workers: int | None
) -> Method:
    """Use the tile settings of the profile, or else those of the folder, or else the 'tiles' profile."""
    is_stored = source.is_dir() and not profile
    settings = tile_settings(source) if is_stored else load_profile(profile or "tiles").tiles
    return tile_method(settings, generator, workers)
