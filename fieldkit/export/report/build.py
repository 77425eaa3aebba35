"""This module builds a report from its sections, and gives it a cover."""

import io
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from string import ascii_uppercase

from PIL import Image, ImageOps

from fieldkit.export.register import Register, review_state
from fieldkit.export.report.defects import viewer_entry
from fieldkit.export.report.document import Document, Section, ViewerEntry
from fieldkit.export.report.drafter import read_orthophoto
from fieldkit.export.report.photos import screen_photos
from fieldkit.export.report.pictures import encode_jpeg
from fieldkit.export.report.sections import CLOSE_UP_SECTIONS, SECTIONS
from fieldkit.export.report.sections.photo_schedule import screen_pictures
from fieldkit.export.wording import format_date, join_lines, shorten
from fieldkit.store.paths import Locations
from fieldkit.survey.authored import LABELS, MAX_LINE
from fieldkit.survey.orthophotos import overview_grid
from fieldkit.survey.survey import Survey

LOGO_FILE = "report-logo.png"
_LOGO_PX = (1200, 400)
_PICTURE_PX = 1.5e6


def printed_document(register: Register) -> Document:
    """Return the report as paper shows it."""
    flown, settings = register.survey.record.flown, register.settings
    imagery = f"From imagery of {format_date(flown)}" if flown else "From undated imagery"
    facts = {
        LABELS["inspection_date"]: format_date(settings.inspection_date),
        LABELS["weather"]: settings.weather,
        "Imagery": format_date(flown) if flown and settings.address else "",
        "Findings": review_state(register),
    }
    sections = [build(register) for build in (CLOSE_UP_SECTIONS if register.close_ups else SECTIONS)]
    return build_document(register, settings.address or imagery, facts, sections, {})


def screen_document(register: Register, printed: Document, model: Section | None) -> Document:
    """Return the report with what only a screen shows: the model after the summary, and every card."""
    summary, *rest = printed.sections
    sections = [summary, *filter(None, [model]), *rest]
    ranked = register.worst_first(register.defects)
    entries = {
        register.number(defect): viewer_entry(register, defect, photos)
        for defect, photos in zip(ranked, screen_photos(register.survey, ranked), strict=True)
    }
    pictures = screen_pictures(register) if register.close_ups else ()
    return replace(printed, sections=sections, entries=entries, screen_pictures=pictures)


def build_document(
    register: Register,
    subtitle: str,
    facts: dict[str, str],
    sections: Iterable[Section | None],
    entries: dict[int, ViewerEntry],
) -> Document:
    """Add the job's particulars to ``facts``, number the sections, and leave out whatever is empty."""
    settings, survey = register.settings, register.survey
    people = {LABELS[name]: getattr(settings, name) for name in ("client", "job_number", "surveyor", "firm")}
    facts = people | facts | {LABELS["revision"]: settings.revision, LABELS["issue_date"]: register.issued}
    shown = [(name, shorten(value, MAX_LINE)) for name, value in facts.items() if value]
    parts = [shorten(settings.title, 60), shorten(settings.job_number, 30)]
    parts += [f"Revision {shorten(settings.revision, 20)}"] * bool(settings.revision)
    return Document(
        title=shorten(settings.title, MAX_LINE),
        subtitle=shorten(join_lines(subtitle), 300),
        particulars=shown,
        logo_png=_read_logo(survey),
        cover_jpeg=_cover_picture(survey),
        sections=_label_sections([section for section in sections if section]),
        entries=entries,
        footer=" · ".join(filter(None, parts)),
    )


def _label_sections(sections: list[Section]) -> list[Section]:
    """Number the printed sections, and letter the appendices."""
    numbers, letters = map(str, count(1)), iter(ascii_uppercase)
    return [
        one if one.screen_only else replace(one, label=next(letters if one.appendix else numbers))
        for one in sections
    ]


def _cover_picture(survey: Survey) -> bytes | None:
    """Return a JPEG of the first elevation, or else of the plan."""
    if not (first := min(survey.surfaces.values(), key=lambda one: one.sheet == "plan", default=None)):
        return None
    return encode_jpeg(
        read_orthophoto(first, overview_grid(first.grid.bounds, first.grid.pixel, _PICTURE_PX))
    )


def _read_logo(survey: Survey) -> bytes | None:
    """Return the profile's logo as a PNG. If its file is out of reach, use the folder's own copy."""
    if not (named := survey.record.settings.tables.get("report", {}).get("logo")):
        return None
    places = (*Locations(survey.out, survey.record.id).candidates(named), survey.out / LOGO_FILE)
    if not (path := next((one for one in places if one.is_file()), None)):
        return None
    with Image.open(path) as image:
        logo, png = ImageOps.exif_transpose(image).convert("RGBA"), io.BytesIO()
    logo.thumbnail(_LOGO_PX)
    logo.save(png, "PNG", icc_profile=None)
    return png.getvalue()
