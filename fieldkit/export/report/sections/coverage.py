"""This section gives the survey's coverage and limitations: what was not inspected, and why."""

from collections.abc import Iterator

from fieldkit.export import wording
from fieldkit.export.register import Register, areas_m2
from fieldkit.export.report.document import MAX_TABLE_ROWS, Bullets, ReportBlock, ReportTable, Section, Text
from fieldkit.export.report.prose import parse_prose
from fieldkit.export.wording import NONE, figure, percent, search_caution, shorten, surface_title
from fieldkit.survey.surface import SurveySurface

_INSPECTED = (
    "A part counts as inspected only if it was photographed clearly enough to be searched. The rest was "
    "hidden, too dark, overexposed or blurred, or seen from too far or too obliquely, and its condition is "
    "unknown. The drawings hatch it, or say that a whole surface was not searched. The finest detectable "
    "crack is about one pixel wide: the ground sample distance (GSD)."
)
_CLOSE_UPS = (
    "This report rests on separate pictures of chosen places. It says nothing of the fabric between them.",
    "A defect that shows in two pictures is listed, and counted, twice.",
)


def coverage_section(register: Register) -> Section:
    blocks = parse_prose(register.settings.limitations)
    blocks += [Text("Limits of the imagery", "heading")] * bool(blocks)
    if register.close_ups:
        blocks.append(Bullets([*_CLOSE_UPS, *_limitations(register)]))
    else:
        blocks += [Text(_INSPECTED), Bullets([*_limitations(register)]), *_coverage_table(register)]
    return Section("Limitations and coverage", [*blocks, *_uncounted_table(register)])


def _coverage_table(register: Register) -> list[ReportBlock]:
    rows, scaled = [], register.scaled
    for name, surface in register.survey.surfaces.items():
        share, pixel_mm = register.inspected_shares[name], 1000 * surface.grid.pixel if scaled else None
        why = f"{search_caution(surface, share)} {_describe_gaps(surface, scaled) if share else ''}".strip()
        areas = [figure(area, 1) for area in areas_m2(surface)]
        gsd = figure(pixel_mm if share else None, 1)
        rows.append([surface_title(surface), gsd, *areas, percent(share), why])
    head = ["Surface", "GSD\nmm", "Inspected\nm²", "Not inspected\nm²", "Coverage", "Remark"]
    return ReportTable(head, "wrrrrw", rows).under("Coverage of each surface")


def _uncounted_table(register: Register) -> list[ReportBlock]:
    rows = [
        [
            str(defect.number or NONE),
            shorten(defect.defect_id, 40),
            register.class_title(defect),
            shorten(f"{defect.flag or ''} {defect.note or ''}", 400),
        ]
        for defect in [one for one in register.uncounted if one.status != "rejected"][:MAX_TABLE_ROWS]
    ]
    table = ReportTable(["No.", "Identifier", "Class", "To check"], "rllw", rows)
    return table.under("Findings outside the drawings, which are not counted")


def _describe_gaps(surface: SurveySurface, scaled: bool) -> str:
    if not surface.unseen:
        return ""
    largest = f", of up to {figure(max(patch.area for patch in surface.unseen), 1)} m²" if scaled else ""
    return wording.plural(len(surface.unseen), "hatched area") + largest


def _limitations(register: Register) -> Iterator[str]:
    survey, sought = register.survey, register.sought
    yield "Interiors, and faces that no photo shows, are excluded from this report and its areas."
    yield "Damage beneath the surface, and cracks much finer than a pixel, cannot be seen in photographs."
    if subject := survey.record.subject:
        yield wording.subject_coverage(subject)
    classes = {name: kind for name, kind in survey.catalogue.classes.items() if kind.shape != "point"}
    if unsought := [kind.title.lower() for name, kind in classes.items() if name not in sought]:
        yield f"Not searched for, so listed only where drawn by hand: {wording.join_names(unsought, 20)}."
    if "open_joint" in {defect.class_name for defect in register.defects}:
        yield "A stepped or upright crack in open-jointed masonry may be listed as an open joint."
    if "encoder" in survey.record.models and "plan" in survey.surfaces:
        yield "By default the site plan is not searched for growth or plants, because lawn looks the same."
    if dropped := survey.record.settings.drop:
        yield f"Excluded on request: {wording.join_names(dropped, 20)}."
    if {"area", "exclude"} & set(survey.record.inputs):
        yield "The surveyor limited the inspection to a part of the site."
