"""This module defines the settings of the align stage."""

from pydantic import Field

from fieldkit.core.settings import Settings


class AlignSettings(Settings):
    image_px: int = Field(default=1200, ge=640, le=4000)  # photos are matched at this size
    features: int = Field(default=4000, ge=500, le=20_000)  # kept in each photo
    neighbours: int = Field(default=8, ge=3, le=50)  # photos that each one is matched with
    stereo_px: int = Field(default=1000, ge=320, le=2400)  # depth is measured at this size
