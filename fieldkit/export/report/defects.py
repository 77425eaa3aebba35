"""This module describes one defect, for its card, its row of the schedule and the HTML viewer."""

from collections.abc import Sequence

from fieldkit.export import wording
from fieldkit.export.register import Register
from fieldkit.export.report.document import Facts, ReportPicture, Tag, ViewerEntry
from fieldkit.export.wording import NONE, UNITS, figure, one_line, plural, shorten
from fieldkit.survey.defect import Defect

_URGENCY_COLOURS = {
    "immediate": "#8c1510",
    "urgent": "#c2410c",
    "necessary": "#1f4e6b",
    "desirable": "#4f7a5a",
}
_TYPED = {
    "width_mm": "width", "max_width_mm": "maximum width", "depth_mm": "depth", "volume_m3": "volume",
    "crop": "photo", "photo": "name of the photo",
}  # fmt: skip
_ORIGINS = {
    "detected": "Detected automatically",
    "edited": "Corrected by the surveyor",
    "drawn": "Drawn by the surveyor",
    "carried": "Carried from the earlier survey",
}


def defect_facts(register: Register, defect: Defect) -> Facts:
    """Return all that the report says of a defect: where and what it is, the opinion, and the evidence."""
    evidence = [_ORIGINS.get(defect.origin, defect.origin)]
    evidence += [f"seen in {plural(defect.views, 'photo')}"] if defect.views else []
    reference = register.reference(defect)
    facts = [
        ("Location", register.surface_title(defect.surface) + f", sheet/grid {reference}" * bool(reference)),
        ("Element", defect.element),
        *_size_facts(defect, register.survey.surfaces[str(defect.surface)].grid.pixel),
        ("Severity", defect.severity and severity(defect) + ", suggested by its size" * is_suggested(defect)),
        ("On ornament", f"{wording.percent(defect.ornament_share or 0)} of the defect" * defect.on_ornament),
        ("Cause", defect.cause),
        ("Action", defect.action),
        ("Repair", describe_repair(register, defect)),
        ("Note", defect.note),
        *own_facts(defect),
        ("To check", defect.flag),
        ("Evidence", ", ".join(evidence)),
        ("Entered by hand", ", ".join(_TYPED.get(name, name) for name in defect.by_hand)),
        ("Photo", defect.photo),
        ("Identifier", shorten(defect.defect_id, 60)),
    ]
    return [(name, words) for name, value in facts if (words := one_line(value))]


def own_facts(defect: Defect) -> Facts:
    """Return the columns that the surveyor added and filled in, but for those that hold a file."""
    facts = []
    for column, value in defect.own.items():
        if value not in (None, "") and not isinstance(value, bytes):
            name = one_line(column.replace("_", " "))
            words = f"{value:.10g}" if isinstance(value, float) else one_line(str(value))
            facts.append((name[:1].upper() + name[1:], words))
    return facts


def describe_repair(register: Register, defect: Defect) -> str:
    if not defect.repair:
        return ""
    unit, repair = UNITS.get(str(defect.unit), ""), f"{defect.repair} {register.repair_title(defect.repair)}"
    is_measured = defect.quantity is not None and (unit, defect.quantity) != ("each", 1)
    return shorten(repair, 160) + f", {figure(defect.quantity)} {unit}" * is_measured


def viewer_entry(register: Register, defect: Defect, photos: Sequence[ReportPicture] = ()) -> ViewerEntry:
    facets = {
        "Class": register.class_title(defect),
        "Urgency": (defect.urgency or "not given").capitalize(),
        "Severity": severity(defect),
        "Status": describe_status(defect),
        "Location": register.surface_title(defect.surface),
    }
    if register.on_ornament:
        facets["Lies on"] = "Ornament" if defect.on_ornament else "Plain fabric"
    return ViewerEntry(defect_title(register, defect), facets, defect_facts(register, defect), photos)


def defect_title(register: Register, defect: Defect) -> str:
    return f"No. {register.number(defect)}: {register.class_title(defect)}"


def _size_facts(defect: Defect, pixel_m: float) -> Facts:
    facts = []
    if defect.length_m is not None:
        facts.append(("Length", wording.size(defect)))
        if defect.width_mm is not None:
            widest = f"; {defect.max_width_mm:.1f} mm at its widest" if defect.max_width_mm else ""
            facts.append(("Width", wording.width(defect) + widest))
        elif defect.max_width_mm or not defect.is_open_joint:
            is_bound = defect.width_bound_mm is not None and not defect.widest_mm
            why = "; too fine to measure at this resolution" * is_bound
            facts.append(("Width", wording.width(defect) + why))
    if defect.area_m2 is not None and defect.geometry_layer:
        uncertainty = f" ± {figure(defect.geometry_layer.length * pixel_m)}" * (
            "area_m2" not in defect.by_hand
        )
        facts.append(("Area", f"{figure(defect.area_m2)}{uncertainty} m²"))
    if defect.depth_mm:
        volume = NONE if defect.volume_m3 is None else figure(1000 * defect.volume_m3, 1)
        facts.append(("Loss", f"{defect.depth_mm:.0f} mm deep, {volume} litres"))
    return facts


def severity(defect: Defect) -> str:
    return shorten(defect.severity or "ungraded", 20).capitalize()


def is_suggested(defect: Defect) -> bool:
    """Return whether the defect's severity follows from its size, and is not the surveyor's own."""
    return bool(defect.severity) and "severity" not in defect.by_hand


def urgency_tag(urgency: str) -> Tag:
    return Tag(urgency.capitalize(), _URGENCY_COLOURS[urgency])


def describe_status(defect: Defect) -> str:
    return (defect.work or defect.status).capitalize()


def status_tag(status: str) -> Tag:
    return Tag(status.capitalize(), "#6b7580" if status == "proposed" else "#3d5566")
