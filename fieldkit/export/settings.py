"""These are the settings of the report that a profile may change."""

from pathlib import Path
from typing import Literal

from PIL import Image
from pydantic import Field, ValidationInfo, field_validator

from fieldkit.core.messages import inform
from fieldkit.measure.condition import ConditionSettings
from fieldkit.survey.authored import AuthoredText, Line
from fieldkit.survey.survey import Survey


class ReportSettings(ConditionSettings, AuthoredText):
    """This is the table ``[report]`` of a profile."""

    title: Line = Field(default="Condition survey", min_length=1)
    logo: Path | None = None
    drawing_paper: Literal["A4", "A3"] = "A4"
    cards: int = Field(default=20, ge=0, le=500)

    @field_validator("drawing_paper", mode="before")
    @classmethod
    def _ignore_case(cls, paper: object) -> object:
        return paper.upper() if isinstance(paper, str) else paper

    @field_validator("logo")
    @classmethod
    def _resolve_logo(cls, logo: Path | None, info: ValidationInfo) -> Path | None:
        """Resolve the logo only while a profile is read, since a finished run has its own copy of it."""
        if logo is None or not info.context:
            return logo
        path = (info.context["folder"] / logo).resolve()
        try:
            with Image.open(path) as image:
                image.load()
        except (OSError, Image.DecompressionBombError) as error:
            raise ValueError(f"{path} is missing, or is not a PNG or JPEG picture") from error
        return path


def profile_settings(survey: Survey) -> ReportSettings:
    """Return the ``[report]`` table of the profile that the folder was last given."""
    return survey.record.settings.load("report", ReportSettings)


def report_settings(survey: Survey) -> ReportSettings:
    """Return the settings that the report uses. Text in the GeoPackage takes the place of the profile's."""
    return profile_settings(survey).model_copy(update=survey.authored)


def inform_of_displaced_text(survey: Survey) -> None:
    """Say which of the profile's text is not used, or else a change to it would seem to do nothing."""
    profile, default = profile_settings(survey), ReportSettings()
    displaced = [
        name
        for name, text in survey.authored.items()
        if getattr(profile, name) not in (text, getattr(default, name))
    ]
    if displaced:
        inform(f"The text in the GeoPackage is used, and not the profile's, for: {', '.join(displaced)}.")
