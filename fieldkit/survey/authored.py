"""The authored text is what the surveyor writes in the report: its particulars, and their opinion."""

import datetime
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from fieldkit.core.settings import Settings

MAX_LINE, MAX_PROSE = 160, 50_000  # characters


def as_text(value: Any) -> Any:
    """Return trimmed text with plain line ends. TOML reads ``revision = 2`` or a date as another type."""
    if isinstance(value, str | int | datetime.date) and not isinstance(value, bool):
        return "\n".join(str(value).splitlines()).strip()
    return value


Line = Annotated[str, Field(max_length=MAX_LINE), BeforeValidator(as_text)]
Prose = Annotated[str, Field(max_length=MAX_PROSE), BeforeValidator(as_text)]


class AuthoredText(Settings):
    """Each field's title is its label in the report and in the forms that edit it."""

    title: Line = Field(default="", title="Title")
    address: Line = Field(default="", title="Address")
    client: Line = Field(default="", title="Client")
    job_number: Line = Field(default="", title="Job number")
    inspection_date: Line = Field(default="", title="Date of inspection")
    weather: Line = Field(default="", title="Weather")
    revision: Line = Field(default="", title="Revision")
    issue_date: Line = Field(default="", title="Date of issue")
    surveyor: Line = Field(default="", title="Surveyor")
    qualifications: Line = Field(default="", title="Qualifications")
    firm: Line = Field(default="", title="Firm")
    checked_by: Line = Field(default="", title="Checked by")
    brief: Prose = Field(default="", title="Instructions and scope")
    summary: Prose = Field(default="", title="Summary")
    recommendations: Prose = Field(default="", title="Recommendations")
    limitations: Prose = Field(default="", title="Limitations")


LABELS = {name: str(field.title) for name, field in AuthoredText.model_fields.items()}
PROSE_FIELDS = ("brief", "summary", "recommendations", "limitations")  # these hold paragraphs and lists
