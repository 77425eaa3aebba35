"""What a profile may change about restoration previews."""

from pydantic import Field

from fieldkit.core.settings import Settings


class RestoreSettings(Settings):
    """See docs/restoration.md. The defaults are those of a single picture."""

    previews: bool = True  # whether inspect makes them
    classes: tuple[str, ...] = ()  # none means all
    views: int = Field(default=4, ge=1, le=16)
    budget_megapixels: float = Field(default=30, gt=0)  # of tiles, times views; larger jobs get fewer views
    multi_scale: bool = True
    grain_from_px: int = Field(default=60, ge=8)  # across the widest circle that fits in a hole
    honest_px: int = Field(default=60, ge=16)  # so that any hole with copied patches in it is flagged
