"""This module builds the report of a comparison."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import shapely

from fieldkit.comparison.changes import Change, ChangeKind, Comparison
from fieldkit.export import wording
from fieldkit.export.drawings.layout import DrawingSet
from fieldkit.export.drawings.symbols import DefectMark
from fieldkit.export.register import Register, inspected_share
from fieldkit.export.report.build import build_document
from fieldkit.export.report.defects import status_tag
from fieldkit.export.report.document import (
    MAX_TABLE_ROWS,
    Bullets,
    Card,
    Document,
    Facts,
    Headlines,
    ReportBlock,
    ReportTable,
    Section,
    Tag,
    Text,
    ViewerEntry,
)
from fieldkit.export.report.drafter import draw_sheets
from fieldkit.export.report.pictures import close_up, draw_outline, on_white, picture
from fieldkit.export.wording import NONE, figure, format_date, join_names, plural, shorten, source_name
from fieldkit.registration.site import sample_own_fabric
from fieldkit.store.schema import CHOICES, JUDGEMENTS
from fieldkit.survey.defect import Defect
from fieldkit.survey.orthophotos import Orthophotos, open_orthophotos
from fieldkit.survey.survey import Survey

Numbered: TypeAlias = tuple[int, Change]

TAGS = {
    ChangeKind.RECURRED: Tag("Seen again", "#b26a00"),
    ChangeKind.NEW: Tag("New", "#d7191c"),
    ChangeKind.GROWN: Tag("Grown", "#c2189b"),
    ChangeKind.REPAIRED: Tag("Repaired", "#12873f"),
    ChangeKind.NOT_COMPARABLE: Tag("Not comparable", "#55606b"),
    ChangeKind.UNCHANGED: Tag("Unchanged", "#1f6fd0"),
}
_URGENCY = dict(zip(TAGS, (0, 1, 1, 2, 3, 4), strict=True))
_MAX_CARDS = 500
_CHANGED = (ChangeKind.RECURRED, ChangeKind.NEW, ChangeKind.GROWN, ChangeKind.REPAIRED)
_DEFINITIONS = (
    "Seen again: it was marked as repaired, and the later survey lists it or still shows it.",
    "New: the earlier survey inspected the place, lists no such defect there, and does not show one.",
    "Grown: it reaches further, or is wider, by more than the uncertainty. A crack is wider only if the "
    "ranges of its two widths do not overlap.",
    "Repaired: the later survey inspected the place, and the defect no longer shows; or the surveyor "
    "marked it so. Photographs cannot tell a sound repair from a coat of paint.",
    "Not comparable: one survey did not inspect the place, or could not have shown the defect. Nothing "
    "is known of its change.",
    "Unchanged: no growth beyond the uncertainty. Smaller movement needs a gauge on the wall.",
)


def comparison_document(comparison: Comparison) -> Document:
    catalogue = comparison.later.catalogue.with_classes(comparison.earlier.catalogue.classes)
    register = Register(replace(comparison.later, catalogue=catalogue))
    numbered = [(change.defect.number or 0, change) for change in comparison.changes]
    ranked = sorted(numbered, key=lambda one: (_URGENCY[one[1].kind], register.rank(one[1].defect)))
    sections = (
        _summary_section(comparison),
        _changes_section(comparison, register, ranked),
        _drawings_section(comparison, register, ranked),
        _method_section(comparison),
        _schedule_section(register, ranked) if ranked else None,
    )
    facts = {"Earlier": _describe_survey(comparison.earlier), "Later": _describe_survey(comparison.later)}
    entries = {number: _entry(register, number, change) for number, change in ranked}
    return build_document(register, "Change between two surveys", facts, sections, entries)


def count_changes(comparison: Comparison) -> dict[ChangeKind, int]:
    """Return how many there are of each kind. That of defects seen again is left out if there is none."""
    totals = Counter(change.kind for change in comparison.changes)
    return {kind: totals[kind] for kind in TAGS if totals[kind] or kind != ChangeKind.RECURRED}


def _describe_survey(survey: Survey) -> str:
    return source_name(survey) + (f", flown {format_date(flown)}" if (flown := survey.record.flown) else "")


def _summary_section(comparison: Comparison) -> Section:
    changes = comparison.changes
    tally = Counter((change.surface, change.kind) for change in changes)
    totals = count_changes(comparison)
    blocks: list[ReportBlock] = [Text(words, "caution") for words in _cautions(comparison)]
    blocks.append(Headlines([(TAGS[kind].text, f"{total:,}") for kind, total in totals.items()]))
    if not any(totals.get(kind) for kind in _CHANGED):
        blocks.append(Text("No change beyond the uncertainty was found where both surveys inspected."))
    links = comparison.links
    searched = {one.here.id for one in links if inspected_share([one.here]) and inspected_share([one.there])}
    rows = []
    for name in [*comparison.later.surfaces, *[None] * any(change.surface is None for change in changes)]:
        counts = [f"{count:,}" if (count := tally[name, kind]) else NONE for kind in totals]
        remark = "" if name in searched else "Not compared: not searched in both surveys"
        rows.append([name or "Earlier survey only", remark, *counts])
    head = ["Surface", "Remark", *(TAGS[kind].text for kind in totals)]
    blocks += [ReportTable(head, "lw" + "r" * len(totals), rows)]
    blocks += [Bullets(_DEFINITIONS[ChangeKind.RECURRED not in totals :])]
    if repeats := plural(len(comparison.rejected), "later proposal") * bool(comparison.rejected):
        blocks.append(Text(f"Left out, as the surveyor rejected the same in the earlier survey: {repeats}."))
    numbers = "Defects keep the numbers of the earlier survey, and new ones follow on from its last."
    differ = any(change.later and change.later.number != change.defect.number for change in changes)
    own = " The later survey's own report numbers them differently, and the schedule gives both." * differ
    return Section("Summary", [*blocks, Text(numbers + own)])


def _cautions(comparison: Comparison) -> Iterator[str]:
    if comparison.dates_are_reversed:
        yield "The survey given as the earlier has the later date. New and repaired may be swapped."
    if proposed := sum(change.status == "proposed" for change in comparison.changes):
        yield (
            f"Findings that the surveyor has not confirmed underlie {proposed:,} of the "
            f"{plural(len(comparison.changes), 'result')}. A false finding can look like a change."
        )
    if not (comparison.earlier.frame.scaled and comparison.later.frame.scaled):
        yield "With no scale there are no widths, so a crack that only widened is given as unchanged."


def _drawings_section(comparison: Comparison, register: Register, ranked: Sequence[Numbered]) -> Section:
    marks = {
        name: [
            DefectMark(number, change.geometry_layer, tag.colour, tag.text, change.status != "accepted")
            for number, change in ranked
            if change.surface == name and (tag := TAGS[change.kind])
        ]
        for name in comparison.later.surfaces
    }
    drawings = DrawingSet(comparison.later, marks, register.settings.drawing_paper)
    remarks = dict.fromkeys(marks, "Orthophoto of the later survey.")
    return Section("Drawings", draw_sheets(register, drawings, remarks))


def _changes_section(
    comparison: Comparison, register: Register, ranked: Sequence[Numbered]
) -> Section | None:
    changed = [(number, change) for number, change in ranked if change.kind in _CHANGED and change.link]
    if not (shown := changed[:_MAX_CARDS]):
        return None
    part = f"The {len(shown)} most important of {plural(len(changed), 'change')}. " * (shown != changed)
    lead = Text(f"{part}Each pair of pictures shows the same place at the same scale.")
    captions = [
        when + (f", {format_date(survey.record.flown)}" if survey.record.flown else "")
        for when, survey in (("Then", comparison.earlier), ("Now", comparison.later))
    ]
    with open_orthophotos() as orthos:
        cards = [_card(register, *one, captions, orthos) for one in shown]
    return Section("Then and now", [lead, *cards], new_page=True)


def _describe_sizes(defects: Sequence[Defect]) -> str:
    def describe(one: Defect) -> str:
        size = "a point" if one.shape == "point" else wording.size(one)
        return (
            f"No. {one.number}, " * bool(one.number)
            + size
            + f", {wording.width(one)} wide" * bool(one.width_band)
        )

    return join_names([describe(one) for one in defects], 3) if defects else "Not listed"


def _describe_numbers(change: Change) -> str:
    """Return the numbers, other than the change's own, under which the two surveys list it."""
    return "".join(
        f"\nNo. {', '.join(map(str, numbers))} in the {when} survey"
        for when, defects in change.records.items()
        if (numbers := [one.number for one in defects if one.number]) not in ([], [change.defect.number])
    )


def _facts(change: Change) -> Facts:
    facts = [("Reason", change.reason)]
    facts += [(when.capitalize(), _describe_sizes(defects)) for when, defects in change.records.items()]
    if change.growth:
        added, uncertainty = (figure(value) for value in change.growth)
        facts.append(("Added", f"{added} ± {uncertainty} {'m' if change.defect.is_line else 'm²'}"))
    if change.widening_mm:
        facts.append(("Width change", "{:+.1f} ± {:.1f} mm".format(*change.widening_mm)))
    for name in JUDGEMENTS:
        if text := getattr(change.defect, name):
            facts.append((name.capitalize(), text.capitalize() if name in CHOICES else shorten(text, 300)))
    return [*facts, ("Identifier", shorten(change.defect.defect_id, 60))]


def _entry(register: Register, number: int, change: Change) -> ViewerEntry:
    title, kind = register.class_title(change.defect), TAGS[change.kind].text
    facets = {"Change": kind, "Class": title, "Status": change.status.capitalize()}
    note = [("Note", change.defect.note)] if change.defect.note else []
    return ViewerEntry(f"No. {number}: {title}, {kind.lower()}", facets, [*_facts(change), *note])


def _card(
    register: Register, number: int, change: Change, captions: Sequence[str], orthos: Orthophotos
) -> Card:
    link, geometry, tag = change.link, change.geometry_layer, TAGS[change.kind]
    assert link
    # Each picture has its own survey's outline, or the other's where it has none.
    olds = [
        link.reversed().map_geometry(old.geometry_layer)
        for old in change.earlier
        if old.surface == link.there.id
    ]
    outlines = shapely.union_all(olds) if olds else geometry, geometry
    grid = close_up(shapely.union_all(outlines), link.here.grid.pixel)
    pictures = [
        picture(draw_outline(on_white(rgba), grid, outline, tag.colour), grid, caption, register.scaled)
        for rgba, outline, caption in zip(link.read_pair(grid, orthos)[::-1], outlines, captions, strict=True)
    ]
    return Card(
        f"No. {number}: {register.class_title(change.defect)}, {change.surface}",
        [tag, status_tag(change.status)],
        pictures,
        _facts(change),
        shorten(change.defect.note, 1200),
        number,
    )


def _method_section(comparison: Comparison) -> Section:
    earlier, later, fit = comparison.earlier, comparison.later, comparison.registration.fit
    words = f"The surveys were first registered as a whole, by their {comparison.registration.method}."
    if later.frame.crs and later.frame.crs == earlier.frame.crs:
        here = comparison.links[0].here
        xyz = here.to_site(sample_own_fabric(here, 100))
        offset_m = np.linalg.norm(fit.apply(xyz) - xyz, axis=1).mean()
        words += f" Their coordinates differed by {figure(offset_m)} m."
    if later.frame.scaled and earlier.frame.scaled:
        words += f" Their scales differed by {100 * abs(fit.scale - 1):.1f}%, which is not counted as growth."
    words += " Each surface was then registered by correlating patches of its two orthophotos."
    rows = [
        [
            link.here.id,
            link.there.id,
            f"{link.patches} patches" if link.patches else "Whole-site registration",
            *(f"{1000 * size:.1f}" if later.frame.scaled else NONE for size in (link.pixel, link.error)),
        ]
        for link in comparison.links
    ]
    head = ["Later surface", "Earlier surface", "Registered by", "Coarser GSD, mm", "RMS error, mm"]
    return Section("Method and accuracy", [Text(words), ReportTable(head, "llwrr", rows)], new_page=True)


def _schedule_section(register: Register, ranked: Sequence[Numbered]) -> Section:
    rows: list[list[str | Tag]] = [
        [
            str(number),
            change.surface or NONE,
            register.class_title(change.defect),
            TAGS[change.kind],
            change.status.capitalize(),
            f"{change.reason}{_describe_numbers(change)}\n{shorten(change.defect.defect_id, 40)}",
        ]
        for number, change in sorted(ranked[:MAX_TABLE_ROWS], key=lambda one: one[0])
    ]
    cut = f"The {len(rows)} most important of {len(ranked):,}. comparison.gpkg has all."
    head = ["No.", "Surface", "Class", "Change", "Status", "Reason and identifier"]
    return Section("Schedule", [*[Text(cut)] * (len(rows) < len(ranked)), ReportTable(head, "rllllw", rows)])
