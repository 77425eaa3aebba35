"""This section opens the report with the urgent items, the surveyor's opinion and the main figures."""

from collections.abc import Iterator

import numpy as np
import shapely

from fieldkit.core.classes import Label
from fieldkit.export import wording
from fieldkit.export.pricing import price_works
from fieldkit.export.register import Register, group_by, inspected_share
from fieldkit.export.report.defects import urgency_tag
from fieldkit.export.report.document import Bullets, Headlines, ReportBlock, ReportTable, Section, Tag, Text
from fieldkit.export.report.prose import parse_prose
from fieldkit.export.report.sections.condition import line_lengths_m
from fieldkit.export.wording import NONE, figure, join_names, one_line, percent, plural, why_unsearched
from fieldkit.measure.condition import MEANINGS
from fieldkit.measure.walls import is_bulging, is_leaning
from fieldkit.store.schema import OUTDATED
from fieldkit.survey.defect import PRESSING, Defect

_MAX_URGENT_ROWS = 40
_MAX_NUMBERS = 30  # in one row
_MAX_WALLS = 5


def summary_section(register: Register) -> Section:
    cautions = [Text(words, "caution") for words in _cautions(register)]
    blocks = _urgent_items(register)
    if opinion := parse_prose(register.settings.summary):
        blocks += [Text("The surveyor's opinion", "heading"), *opinion]
    if (works := price_works(register)).has_rates and works.headline:
        cost = "{}: {}.".format(*works.headline)
        blocks += [Text("Cost of the works", "heading"), Text(" ".join([cost, *works.caveats]))]
    if blocks:
        blocks.append(Text("Findings in figures", "heading"))
    if register.defects or register.searched:
        blocks.append(_headlines(register))
    points = Bullets([*_findings(register), *_deformed_walls(register), *_coverage(register)])
    return Section("Summary", [*cautions, *blocks, points])


def _urgent_items(register: Register) -> list[ReportBlock]:
    """List what cannot wait. Defects of which the surveyor says the same share a row."""

    def describe(defect: Defect) -> tuple[str | Tag, ...]:
        doubt = ", not yet confirmed" * (defect.status == "proposed")
        return (
            urgency_tag(str(defect.urgency)),
            "\n".join(filter(None, (register.surface_title(defect.surface), one_line(defect.element)))),
            register.class_title(defect) + doubt + ", work instructed" * (defect.work == "instructed"),
            one_line(
                defect.action or defect.note or (defect.repair and register.repair_title(defect.repair))
            ),
        )

    pressing = [one for one in register.defects if one.urgency in PRESSING and one.outstanding]
    groups = list(group_by(register.worst_first(pressing), describe).items())
    rows, numbers = [], []
    for (urgency, *words), defects in groups[:_MAX_URGENT_ROWS]:
        some = sorted(map(register.number, defects))
        rows.append([join_names([*map(str, some)], _MAX_NUMBERS), urgency, *(one or NONE for one in words)])
        numbers.append(some[0] if len(some) == 1 else None)
    more = sum(len(defects) for _, defects in groups[_MAX_URGENT_ROWS:])
    table = ReportTable(["No.", "Urgency", "Location", "Defect", "Action"], "llwww", rows, numbers=numbers)
    notes = [f"The schedule of defects has {more:,} more immediate or urgent items."] * bool(more)
    return table.under("Items that need immediate or urgent action", *notes)


def _cautions(register: Register) -> Iterator[str]:
    if not register.searched:
        yield "No surface was searched for defects, so this report says nothing of the site's condition."
    if titles := join_names([register.surface_title(name) for name in register.unreviewed], 3):
        yield (
            f"Not yet reviewed by the surveyor: {titles}. "
            "Automatic detection misses some damage, even large losses."
        )
    if proposed := sum(defect.status == "proposed" for defect in register.defects):
        some = "All findings are" if proposed == len(register.defects) else f"{proposed:,} findings are"
        yield (
            f"{'One finding is' if proposed == 1 else some} only proposed: detected automatically, and "
            "not yet confirmed by the surveyor. The figures in this summary include proposed findings."
        )
    if outdated := sum(OUTDATED in (defect.flag or "") for defect in register.defects):
        yield (
            f"Outlined on earlier imagery, and not yet rechecked: {plural(outdated, 'finding')}. "
            "Their lengths, areas and any gauged widths date from then."
        )
    if register.close_ups and not register.scaled:
        unscaled = [one for one in register.survey.surfaces.values() if one.record.pixel_size_m is None]
        yield f"No sizes are given for the defects in {plural(len(unscaled), 'picture')} with no scale."
    elif not register.scaled:
        yield "This survey has no scale. Nothing in it is measured, and no grade is suggested."


def _headlines(register: Register) -> Headlines:
    defects = [defect for defect in register.defects if defect.outstanding]
    figures = [("Defects", f"{len(defects):,}")]
    if any(defect.urgency for defect in defects):
        figures.append(("Immediate or urgent", f"{sum(defect.urgency in PRESSING for defect in defects):,}"))
    if register.close_ups:  # Pictures may overlap, and are no measure of how much was inspected.
        return Headlines([("Pictures", f"{len(register.survey.surfaces):,}"), *figures])
    if not register.scaled:
        commonest = sorted(group_by(defects, register.class_title).items(), key=lambda item: -len(item[1]))
        return Headlines([*figures, *((title, f"{len(some):,}") for title, some in commonest[:3])])
    figures += [
        (name, f"{figure(metres, 1)} m") for name, metres in line_lengths_m(register, defects).items()
    ]
    figures.append(("Affected area", f"{figure(sum(defect.area_m2 or 0 for defect in defects), 1)} m²"))
    # The plan is mostly lawn and paving, which are no part of the building.
    surfaces = register.survey.surfaces.values()
    walls = [surface for surface in surfaces if surface.sheet != "plan"]
    inspected_m2 = sum(surface.record.inspected_m2 or 0 for surface in walls or surfaces)
    return Headlines(
        [*figures, ("Inspected" if walls else "Site plan searched", f"{figure(inspected_m2, 0)} m²")]
    )


def _findings(register: Register) -> Iterator[str]:
    defects = [defect for defect in register.defects if defect.outstanding]
    if classes := sorted(group_by(defects, register.class_title).items(), key=lambda item: -len(item[1])):
        yield f"Found: {'; '.join(f'{title.lower()} ({len(group):,})' for title, group in classes)}."
    elif register.searched and not register.defects:
        yield "No defect is recorded on the inspected parts. Finer or hidden damage may still exist."
    if repaired := len(register.defects) - len(defects):
        yield f"Repaired, and so in the schedule but in none of these figures: {plural(repaired, 'defect')}."
    yield from _tile_counts(register)
    # A suggestion must not argue with the surveyor's opinion, or rest on a hand-picked picture.
    if not (register.settings.summary or register.close_ups):
        yield from _worst_conditions(register)
    if widest := max((d for d in defects if d.widest_mm), key=lambda d: d.widest_mm or 0, default=None):
        yield (
            f"The widest measured crack is No. {register.number(widest)} on "
            f"{register.surface_title(widest.surface)}: {widest.widest_mm:.1f} mm at its widest, and "
            f"{wording.size(widest)} long{_doubt(widest)}."
        )
    if bounded := sum(defect.width_bound_mm is not None and not defect.widest_mm for defect in defects):
        yield f"Only an upper bound is given for the width of {plural(bounded, 'crack')} too fine to measure."
    if largest := max((d for d in defects if d.area_m2), key=lambda d: d.area_m2 or 0, default=None):
        yield (
            f"The largest affected area is No. {register.number(largest)} on "
            f"{register.surface_title(largest.surface)}: {wording.size(largest)} of "
            f"{register.class_title(largest).lower()}{_doubt(largest)}."
        )
    if ornate := sum(defect.on_ornament for defect in defects):
        yield f"On ornament: {plural(ornate, 'defect')}, identified by the density of surrounding detail."
    if stranded := sum(defect.status != "rejected" for defect in register.uncounted):
        yield f"Outside the drawings, and not counted: {plural(stranded, 'finding')}, to be checked."


def _deformed_walls(register: Register) -> Iterator[str]:
    """Name the walls whose bulge or lean is more than noise, the worst first."""
    bulges, leans = {}, {}
    for name, found in register.deformations.items():
        wall = register.survey.surfaces[name]
        if is_bulging(wall, found):
            bulges[name] = round(1000 * found.bulge_m)
        if register.survey.record.accuracy.surveyed_level and is_leaning(wall, found):
            leans[name] = found.overhang_mm(found.lean_deg)
    for kind, sizes_mm in (("Bulging", bulges), ("Leaning", leans)):
        walls = [
            f"{register.surface_title(name)} by {abs(mm):,} mm {'outwards' if mm > 0 else 'inwards'}"
            for name, mm in sorted(sizes_mm.items(), key=lambda item: -abs(item[1]))
        ]
        if walls:
            yield (
                f"{kind} by more than the survey's noise: {join_names(walls, _MAX_WALLS)}. An appendix maps "
                "each wall. One survey cannot tell movement from how a wall was built."
            )


def _doubt(defect: Defect) -> str:
    return " (proposed)" * (defect.status == "proposed")


def _worst_conditions(register: Register) -> Iterator[str]:
    """Name the surveyor's worst class, and then any worse one suggested for a surface that has none."""
    surfaces = register.survey.surfaces
    given = {name: int(one.grade[-1]) for name, one in surfaces.items() if one.grade}
    if (worst := max([1, *given.values()])) > 1:
        titles = [register.surface_title(name) for name, grade in given.items() if grade == worst]
        yield f"The surveyor's worst class is CC{worst}, {MEANINGS[worst]}, on {join_names(titles)}."
    for is_assessed, words in (
        (True, "The worst suggested condition is"),
        (False, "If the review confirms them, the findings suggest"),
    ):
        grades = {
            name: one.grade or 0
            for name, one in register.suggestions.items()
            if name not in given and is_assessed == (one.confirmed and surfaces[name].reviewed)
        }
        if max(grades.values(), default=0) > worst:
            worst = max(grades.values())
            titles = [register.surface_title(name) for name, grade in grades.items() if grade == worst]
            yield f"{words} CC{worst}, {MEANINGS[worst]}, on {join_names(titles)}."


def _tile_counts(register: Register) -> Iterator[str]:
    for name, standing in register.survey.record.standing_tiles.items():
        lost = [defect for defect in register.on[name] if defect.class_name == Label.MISSING_TILE.key]
        words = f"Tiles on {name}: {len(lost):,} missing, and about {standing:,} in place"
        if lost and register.scaled:
            sides_m = [
                np.diff(shapely.get_coordinates(shapely.oriented_envelope(d.geometry_layer))[:3], axis=0)
                for d in lost
            ]
            short_mm, long_mm = 1000 * np.median(np.sort(np.linalg.norm(sides_m, axis=2)), axis=0)
            words += f". A missing one is typically {long_mm:,.0f} x {short_mm:,.0f} mm"
        yield f"{words}."


def _coverage(register: Register) -> Iterator[str]:
    surfaces = register.survey.surfaces.values()
    parts = {
        "the elevations": [one for one in surfaces if one.sheet != "plan"],
        "the plan": [one for one in surfaces if one.sheet == "plan"],
    }
    if register.close_ups:
        yield "Only what the pictures show was inspected. The condition of the rest is unknown."
    elif shares := [f"{percent(inspected_share(some))} of {name}" for name, some in parts.items() if some]:
        yield f"Inspected: {join_names(shares)}. The condition of the rest is unknown."
    unsearched = [one for one in surfaces if not inspected_share([one])]
    if reasons := [f"{wording.surface_title(one)}: {why_unsearched(one)}" for one in unsearched]:
        more = [f"and {len(reasons) - 3} more"] * (len(reasons) > 3)
        yield f"Not searched at all: {'; '.join([*reasons[:3], *more])}."
    if coarse := [
        wording.surface_title(one) for one in surfaces if one.record.note and one not in unsearched
    ]:
        yield f"Too coarse to show cracks, and searched only for areas of decay: {join_names(coarse)}."
    if subject := register.survey.record.subject:
        yield f"The drawings show {percent(subject.share_on_surfaces)} of the fabric that was photographed."
    if register.searched:
        yield _describe_search(register)
    if not surfaces:
        yield "The run stopped before any surface was found."


def _describe_search(register: Register) -> str:
    sought = [register.survey.catalogue.describe(name).title.lower() for name in register.sought]
    words = f"Automatic detection searched for: {'; '.join(sought) or 'nothing'}."
    fine = [
        one for one in register.survey.surfaces.values() if inspected_share([one]) and not one.record.note
    ]
    if not (pixels_mm := [1000 * one.grid.pixel for one in fine]):
        return words
    if not register.scaled:
        return f"{words} A crack finer than one pixel cannot be detected."
    span = " to ".join(dict.fromkeys(figure(end(pixels_mm), 0) for end in (min, max)))
    return f"{words} The finest detectable crack is about {span} mm wide, which is one pixel."
