"""This section says how the survey was made, how accurate it is, and how defects are graded."""

import re
from collections import Counter

from fieldkit.export.register import Register, inspected_share
from fieldkit.export.report.defects import is_suggested
from fieldkit.export.report.document import Bullets, Particulars, ReportBlock, ReportTable, Section, Text
from fieldkit.export.wording import (
    NONE,
    accuracy_facts,
    figure,
    join_names,
    plural,
    residuals_mm,
    shorten,
    source_name,
    surface_title,
)
from fieldkit.measure.walls import noise_floor_mm
from fieldkit.store.paths import strip_folders
from fieldkit.survey.record import RunRecord, UnplacedPart
from fieldkit.survey.survey import Survey

_MAX_NOTES = 30
_NEXT_SENTENCE = re.compile(
    r"(?<=\.)(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.) (?=[A-Z]|--|'fieldkit)"
)  # not "St. Mary"
_DETECTION = (
    " Defects were detected automatically, for the surveyor to accept, correct or reject. Automatic "
    "detection misses some damage, and mistakes some sound fabric for damage. The inspection is visual only."
)


def method_section(register: Register) -> Section:
    record = register.survey.record
    blocks: list[ReportBlock] = [
        Text(_describe_source(record) + _DETECTION * register.searched + _describe_review(register)),
        Particulars([("Source", source_name(register.survey)), *accuracy_facts(register.survey)]),
    ]
    if corrections := [shorten(words, 400) for words in record.corrections.values()]:
        blocks += [Text("Corrections by the surveyor", "heading"), Bullets(corrections)]
    blocks += _residuals(record)
    blocks += _photo_alignment(register.survey)
    blocks += _unplaced_fabric(register.survey)
    blocks += _lean_and_bulge(register.survey)
    if (register.scaled and register.searched) or any(map(is_suggested, register.defects)):
        blocks += _grading(register)
    notes = [*dict.fromkeys(map(_drop_advice, strip_folders(record.warnings, record.inputs.values())))]
    notes += [f"{one.name} was not used: {one.note}" for one in record.photos if not one.used]
    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES:] = [f"run.json lists {len(notes) - _MAX_NOTES} more."]
    if notes:
        blocks += [Text("Processing notes", "heading"), Bullets([shorten(note, 400) for note in notes])]
    return Section("Method and accuracy", blocks, new_page=True, appendix=True)


def _drop_advice(warning: str) -> str:
    """Return a warning's first sentence. The rest tells the surveyor what to do, and is not for a client."""
    return _NEXT_SENTENCE.split(warning)[0]


def _describe_source(record: RunRecord) -> str:
    if record.settings.close_ups:
        return (
            f"The survey was made from {plural(len(record.surfaces), 'picture')}, each searched on its own."
        )
    if not (photos := record.photos):
        return "The survey was made from an existing image or point cloud, whose geometry is taken as given."
    used = sum(photo.used for photo in photos)
    which = f"All {used:,} photos" if used == len(photos) else f"Of {plural(len(photos), 'photo')}, {used:,}"
    return f"{which} were aligned and projected onto the site's surfaces, to give an orthophoto of each."


def _describe_review(register: Register) -> str:
    rejected = sum(defect.status == "rejected" for defect in register.uncounted)
    words = f" The surveyor rejected {plural(rejected, 'finding')}, which no figure or drawing includes."
    return words * bool(rejected) + _describe_learning(register)


def _describe_learning(register: Register) -> str:
    survey = register.survey
    if not ((learned := survey.record.learned) and learned.classes):
        return ""
    titles = [survey.catalogue.describe(name).title.lower() for name in learned.classes]
    areas = sum(learned.examples.values()) + sum(learned.counterexamples.values())
    others = [name for name, one in survey.surfaces.items() if inspected_share([one])]
    others = [name for name in others if name not in learned.surfaces]
    return (
        f" A model ({learned.model[:12]}) was fitted to {plural(areas, 'area')} that the surveyor marked on "
        f"this site, and searched the orthophotos for: {'; '.join(titles)}. Its findings were not checked "
        "against the separate photos."
    ) + f" It did not search {join_names(others, 20)}, which had been reviewed." * bool(others)


def _residuals(record: RunRecord) -> list[ReportBlock]:
    rows = [
        [shorten(point.point, 60), point.role.capitalize(), str(point.photos), *residuals_mm(point)]
        for point in record.control.points
    ]
    words = "A residual is the computed minus the surveyed position. Only check points are independent."
    table = ReportTable(["Point", "Role", "Photos", "East mm", "North mm", "Up mm"], "wlrrrr", rows)
    return table.under("Control point residuals", words)


def _photo_alignment(survey: Survey) -> list[ReportBlock]:
    rows = []
    for surface in survey.surfaces.values():
        if (px := surface.record.disagreement_px) is not None:
            mm = 1000 * px * surface.grid.pixel if survey.frame.scaled else None
            rows.append([surface_title(surface), f"{px:.1f}", figure(mm, 0)])
    words = (
        "Overlapping photos should place the same detail at the same point of an orthophoto. In 95% of the "
        "samples they differ by no more than this. Where it is large, outlines and widths are less certain."
    )
    table = ReportTable(["Surface", "Offset, pixels", "Offset, mm"], "wrr", rows)
    return table.under("Alignment of overlapping photos", words)


def _lean_and_bulge(survey: Survey) -> list[ReportBlock]:
    rows = []
    for surface in survey.surfaces.values():
        if (bulge := surface.record.bulge_mm) is not None:
            lean = NONE if (degrees := surface.record.lean_deg) is None else f"{round(degrees, 1) + 0:+.1f}"
            rows.append([surface_title(surface), lean, f"{bulge:+.0f}", str(noise_floor_mm(surface))])
    words = (
        "These figures come from the point cloud and share its accuracy. A wall may have been built this "
        "way. Positive values are outwards. Lean is given only where the vertical was measured. "
        "A sound wall may show a bulge as large as the noise. An appendix maps each wall."
    )
    table = ReportTable(["Wall", "Lean, degrees", "Bulge, mm", "Noise, mm"], "wrrr", rows)
    return table.under("Lean and bulge of the walls", words)


def _unplaced_fabric(survey: Survey) -> list[ReportBlock]:
    if not (unplaced := survey.record.subject and survey.record.subject.unplaced):
        return []
    if survey.frame.scaled:
        rows = [
            [_name_part(one, survey), figure(one.area_m2, 1), *(f"{n:.1f}" for n in one.centre)]
            for one in unplaced
        ]
        table = ReportTable(["Part", "Area, m²", "Centre X", "Centre Y", "Centre Z"], "wrrrr", rows)
    else:
        counts = Counter(_name_part(one, survey) for one in unplaced)
        rows = [[description, str(count)] for description, count in counts.items()]
        table = ReportTable(["Part", "Number"], "wr", rows)
    words = "These parts were photographed, but neither drawn nor inspected. Only the largest are listed."
    return table.under("Fabric outside the drawings", words)


def _name_part(part: UnplacedPart, survey: Survey) -> str:
    """Describe a part by the title that its neighbour has now, since the surveyor may have renamed it."""
    kind, beside, title = part.description.partition(", beside ")
    titles = [surface.title for surface in survey.surfaces.values() if surface.default_title == title]
    return shorten(kind + beside + (titles[0] if len(titles) == 1 else title), 160)


def _grading(register: Register) -> list[ReportBlock]:
    catalogue, settings = register.survey.catalogue, register.settings
    limits = (
        ("Severity: medium / high", "Maximum crack width", catalogue.severity.crack_width_mm, " mm"),
        ("", "Area of any other defect", catalogue.severity.area_m2, " m²"),
        ("Condition: CC2 / CC3", "Widest measured crack", settings.condition_crack_width_mm, " mm"),
        ("", "Share of the inspected area that is damaged", settings.condition_area_percent, "%"),
        ("", "Crack length per square metre", settings.condition_crack_m_per_m2, " m"),
    )
    rows = [[*names, *(f"{n:g}{unit}" for n in pair)] for *names, pair, unit in limits]
    superficial = [catalogue.describe(name).title.lower() for name in settings.condition_superficial]
    superficial += dict.fromkeys(register.class_title(d).lower() for d in register.defects if d.is_open_joint)
    notes = [
        "Lengths and areas are measured along the slope of the fabric. A width is the crack's typical "
        "opening, with its uncertainty. Where the pixels cannot resolve it, only an upper bound is given. "
        "An area's uncertainty is the effect of moving its outline by one pixel.",
        "A class is suggested only for a surface that the surveyor has reviewed and not graded.",
        "The suggestion is at least CC1 with any defect, and is the worst class that any criterion reaches."
        + f" These never raise it above CC1: {', '.join(dict.fromkeys(superficial))}." * bool(superficial),
        "An item that needs immediate or urgent action makes the suggestion at least CC2, whatever it is.",
        f"With under {settings.condition_min_inspected_percent:g}% inspected, no class is suggested "
        "unless what was seen already makes it CC2 or worse.",
        "The classes are named after those of EN 16096, where they are a surveyor's judgement. This report "
        "claims compliance with no standard, and is not a structural appraisal.",
    ]
    table = ReportTable(["Grade", "Criterion", "Lower\nthreshold", "Upper\nthreshold"], "lwrr", rows)
    caption = "Thresholds from which grades are suggested"
    return [Text("Measurement and grading", "heading"), Bullets(notes), *table.under(caption)]
