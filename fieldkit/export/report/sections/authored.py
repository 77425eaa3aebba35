"""These sections hold only the surveyor's own words, and their signature."""

from fieldkit.export.register import Register
from fieldkit.export.report.document import ReportBlock, Section, Signature, Text
from fieldkit.export.report.prose import parse_prose
from fieldkit.export.wording import one_line
from fieldkit.survey.authored import LABELS


def brief_section(register: Register) -> Section | None:
    return _prose_section(register, "brief")


def recommendations_section(register: Register) -> Section | None:
    return _prose_section(register, "recommendations")


def _prose_section(register: Register, name: str) -> Section | None:
    blocks = parse_prose(getattr(register.settings, name))
    return Section(LABELS[name], blocks) if blocks else None


def signature_section(register: Register) -> Section:
    text = register.settings
    blocks: list[ReportBlock] = []
    if register.unreviewed or any(defect.status == "proposed" for defect in register.defects):
        blocks.append(Text("This report is provisional: the surveyor's review is not complete.", "caution"))
    lines = [one_line(words) for words in (text.surveyor, text.qualifications, text.firm) if words]
    blocks.append(Signature("Prepared by", lines))
    blocks += [Signature(LABELS["checked_by"], [one_line(text.checked_by)])] * bool(text.checked_by)
    return Section("Signature", blocks)
