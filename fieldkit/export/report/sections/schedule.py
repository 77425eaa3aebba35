"""This section lists every defect that counts, surface by surface, with where to find it."""

from collections.abc import Mapping, Sequence

from fieldkit.export import wording
from fieldkit.export.register import Register
from fieldkit.export.report.defects import describe_status, is_suggested, own_facts, severity, urgency_tag
from fieldkit.export.report.document import ReportBlock, ReportTable, Section, Tag, Text
from fieldkit.export.wording import NONE, one_line
from fieldkit.survey.defect import Defect

_WIDTH = "Width, mm\n(widest)"
_COLUMNS = {
    "No.": "r", "Sheet/grid": "l", "Element": "w", "Defect": "l", "Size": "r", _WIDTH: "r",
    "Severity": "l", "Urgency": "l", "Cause": "w", "Action": "w", "Repair": "l", "Status": "l", "Notes": "w",
}  # fmt: skip


def schedule_section(register: Register) -> Section | None:
    if not register.defects:
        return None
    lead = "A defect keeps its number in every issue. Sheet/grid gives its drawing, and its square there."
    blocks: list[ReportBlock] = [Text(lead + explain_severity(register.defects))]
    for name, here in register.on.items():
        table = _table({register.number(defect): _cells(register, defect) for defect in here})
        blocks += table.under(f"Defects on {register.surface_title(name)}")
    return Section("Schedule of defects", blocks, landscape=True, appendix=True)


def explain_severity(defects: Sequence[Defect]) -> str:
    return " A severity marked * is suggested by size alone." * any(map(is_suggested, defects))


def narrow_schedule(register: Register, defects: Sequence[Defect]) -> ReportTable:
    """Return the schedule for an upright page, with all of the surveyor's words in one column."""
    rows = {register.number(defect): _cells(register, defect) for defect in defects}
    for row in rows.values():
        named = [f"{name}: {words}" for name in ("Element", "Cause", "Action") if (words := row.pop(name))]
        row["Notes"] = "\n".join(filter(None, [*named, str(row["Notes"])]))
    return _table(rows)


def _table(rows: Mapping[int, Mapping[str, str | Tag]]) -> ReportTable:
    """Return the rows in order of number, without the columns that would be empty."""
    numbers = sorted(rows)
    head = [name for name in _COLUMNS if any(row.get(name) for row in rows.values())]
    cells = [[rows[number][name] for name in head] for number in numbers]
    return ReportTable(head, "".join(_COLUMNS[name] for name in head), cells, numbers=numbers)


def _cells(register: Register, defect: Defect) -> dict[str, str | Tag]:
    notes = [defect.note, *(f"{name}: {value}" for name, value in own_facts(defect))]
    return {
        "No.": str(register.number(defect)),
        "Sheet/grid": str(register.reference(defect)),
        "Element": one_line(defect.element),
        "Defect": register.class_title(defect) + "\non ornament" * defect.on_ornament,
        "Size": _lines(wording.size(defect)),
        _WIDTH: _width_mm(defect),
        "Severity": severity(defect) + "*" * is_suggested(defect) if defect.severity else "",
        "Urgency": urgency_tag(defect.urgency) if defect.urgency else "",
        "Cause": one_line(defect.cause),
        "Action": one_line(defect.action),
        "Repair": wording.shorten(defect.repair, 30),
        "Status": describe_status(defect),
        "Notes": _lines(*notes, defect.flag and f"To check: {defect.flag}"),
    }


def _lines(*texts: str | None) -> str:
    return "\n".join(line for line in map(one_line, texts) if line not in ("", NONE))


def _width_mm(defect: Defect) -> str:
    """Return a line's width, and its greatest width too, since severity follows from that."""
    widest = f"({defect.max_width_mm:.1f})" if defect.max_width_mm else ""
    typical = "" if widest and defect.width_mm is None else _lines(wording.width(defect)).removesuffix(" mm")
    return f"{typical} {widest}".strip()
