"""This section gives the survey's coverage and limitations: what was not inspected, and why."""

from collections.abc import Iterator

from fieldkit.export import wording
from fieldkit.export.register import Register, areas_m2, inspected_share
from fieldkit.export.report.document import MAX_TABLE_ROWS, Bullets, ReportBlock, ReportTable, Section, Text
from fieldkit.export.report.prose import parse_prose
from fieldkit.export.wording import NONE, figure, percent, shorten, surface_title, why_unsearched
from fieldkit.survey.surface import SurveySurface


def coverage_section(register: Register) -> Section:
    survey, scaled = register.survey, register.scaled
    rows = []
    for surface in survey.surfaces.values():
        share, pixel_mm = inspected_share([surface]), 1000 * surface.grid.pixel if scaled else None
        why = _describe_gaps(surface, scaled) if share else f"Not searched: {why_unsearched(surface)}"
        areas = [figure(area, 1) for area in areas_m2(surface)]
        gsd = figure(pixel_mm if share else None, 1)
        rows.append([surface_title(surface), gsd, *areas, percent(share), why])
    head = ["Surface", "GSD\nmm", "Inspected\nm²", "Not inspected\nm²", "Coverage", "Remark"]
    blocks: list[ReportBlock] = [
        *(theirs := parse_prose(register.settings.limitations)),
        *[Text("Limits of the imagery", "heading")] * bool(theirs),
        Text(
            "A part counts as inspected only if it was photographed clearly enough to be searched. The rest "
            "was hidden, too dark, overexposed or blurred, or seen from too far or too obliquely, and its "
            "condition is unknown. The drawings hatch it, or say that a whole surface was not searched. The "
            "finest detectable crack is about one pixel wide: the ground sample distance (GSD)."
        ),
        Bullets([*_limitations(register)]),
        *ReportTable(head, "wrrrrw", rows).under("Coverage of each surface"),
    ]
    rows = []
    for defect in [one for one in register.uncounted if one.status != "rejected"][:MAX_TABLE_ROWS]:
        remark = shorten(f"{defect.flag or ''} {defect.note or ''}", 400)
        rows.append(
            [str(defect.number or NONE), shorten(defect.defect_id, 40), register.class_title(defect), remark]
        )
    stranded = ReportTable(["No.", "Identifier", "Class", "To check"], "rllw", rows)
    blocks += stranded.under("Findings outside the drawings, which are not counted")
    return Section("Limitations and coverage", blocks)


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
    classes = survey.catalogue.classes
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
