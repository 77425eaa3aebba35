"""This section gives each surface's figures, its class and the surveyor's comment on it."""

from collections.abc import Sequence

from fieldkit.core.classes import Label
from fieldkit.export.register import Register, group_by, inspected_share
from fieldkit.export.report.document import ReportTable, Section, Tag, Text
from fieldkit.export.report.prose import parse_prose
from fieldkit.export.wording import NONE, figure, percent
from fieldkit.measure.condition import MEANINGS
from fieldkit.survey.defect import Defect

_GRADE_COLOURS = {"CC0": "#4f7a5a", "CC1": "#1f4e6b", "CC2": "#b26a00", "CC3": "#b3261e"}
_LINE_NAMES = {Label.CRACK.key: "Cracks", Label.OPEN_JOINT.key: "Open joints"}
_OTHER_LINES = "Other lines"


def condition_section(register: Register) -> Section | None:
    if not (surfaces := register.survey.surfaces):
        return None
    lines = list(line_lengths_m(register, register.defects)) if register.scaled else []
    rows: list[list[str | Tag]] = []
    for name, surface in surfaces.items():
        here, share = register.outstanding_on(name), inspected_share([surface])
        lengths_m = line_lengths_m(register, here)
        sizes = [lengths_m.get(line) for line in lines]
        sizes += [sum(defect.area_m2 or 0 for defect in here)] * register.scaled
        found = f"{len(here):,}" if here or share else NONE, *(figure(size or None) for size in sizes)
        rows.append([register.surface_title(name), percent(share), *found, *_grade(register, name)])
    measures = [*(f"{line}\nm" for line in lines), *["Areas\nm²"] * register.scaled]
    head = ["Surface", "Inspected", "Defects", *measures, "Class", "Basis"]
    key = "; ".join(f"CC{grade} {meaning}" for grade, meaning in enumerate(MEANINGS)) + "."
    if not all(surface.grade for surface in surfaces.values()):
        key += " A suggested class follows from thresholds, and is not the surveyor's opinion."
    blocks = ReportTable(head, f"wrr{'r' * len(measures)}lw", rows).under("Condition of each surface", key)
    for name, surface in surfaces.items():
        if comment := parse_prose(surface.comment):
            blocks += [Text(register.surface_title(name), "heading"), *comment]
    return Section("Condition by surface", blocks)


def line_lengths_m(register: Register, defects: Sequence[Defect]) -> dict[str, float]:
    """Return the length of the cracks, and apart from it those of open joints and of any other lines."""
    others = {
        one.class_name: one for one in register.defects if one.is_line and one.class_name not in _LINE_NAMES
    }
    other = register.class_title(*others.values()) if len(others) == 1 else _OTHER_LINES
    groups = group_by(
        (one for one in defects if one.is_line), lambda one: _LINE_NAMES.get(one.class_name, other)
    )
    names = [name for name in (*_LINE_NAMES.values(), other) if name in groups or name == "Cracks"]
    return {name: sum(line.length_m or 0 for line in groups.get(name, [])) for name in names}


def grade_tag(grade: str) -> Tag:
    return Tag(grade, _GRADE_COLOURS[grade])


def _grade(register: Register, name: str) -> tuple[str | Tag, str]:
    """Return a surface's class and its basis. Where the surveyor gave a class, ours is not shown."""
    if grade := register.survey.surfaces[name].grade:
        return grade_tag(grade), "The surveyor's judgement"
    condition = register.conditions[name]
    label = condition.label if condition.grade is None else f"Suggested:\n{condition.label}"
    return label, condition.reason[:1].upper() + condition.reason[1:]
