"""This section draws the plan and each elevation to scale, with every defect numbered."""

from fieldkit.export.register import Register
from fieldkit.export.report.document import Section
from fieldkit.export.report.drafter import draw_sheets
from fieldkit.export.wording import plural


def drawings_section(register: Register) -> Section | None:
    remarks = {}
    for name, defects in register.on.items():
        condition = register.conditions[name]
        remark = f"{plural(len(defects), 'defect')}." if defects else ""
        remarks[name] = (
            remark + f" Suggested class {condition.label}." * (condition.grade is not None)
        ).strip()
    sheets = draw_sheets(register, register.drawings, remarks)
    return Section("Drawings", sheets) if sheets else None
